/* A name for a call path that survives a rebuild, another host and a trip through JSON. It leaves
 * out what varies between those: addresses, lines, the compiler's suffixes, the depth of a
 * recursion, whatever only debug information tells, and start-up code. */
#include "model/identity.h"

#include <inttypes.h>
#include <string.h>

#define RUST_HASH "::h0123456789abcdef"

static size_t stable_length(const char *name)
{
	static const char *const suffixes[] = {
		" [clone ", ".isra.", ".constprop.", ".part.", ".lto_priv.", ".llvm.", "@",
	};
	size_t length = strlen(name), hash = strlen(RUST_HASH);

	if (text_ends_with(name, ".cold"))
		length -= strlen(".cold");
	for (size_t i = 0; i < COUNT(suffixes); i++) {
		const char *found = strstr(name, suffixes[i]);

		if (found && found > name)
			length = MIN(length, (size_t)(found - name));
	}
	if (length > hash && text_starts_with(name + length - hash, "::h") &&
	    strspn(name + length - hash + 3, "0123456789abcdef") == hash - 3)
		length -= hash;
	return length;
}

static uint64_t hash_frame(const struct frame *frame, bool by_offset)
{
	const char *name = frame->function ? frame->function : frame->module;
	AUTO(free) char *clean = name ? text_clean(name) : NULL;

	if (!clean)
		return 1;
	if (frame->function)
		return hash_bytes(0, clean, stable_length(clean));
	/* The version in a library's name changes with each upgrade. */
	return hash_bytes(by_offset ? frame->offset : 1, clean, strcspn(clean, "."));
}

/* The frame as a host with no debug information sees it. */
static struct frame without_debug(struct frame frame)
{
	if (frame.debug_named)
		frame.function = NULL;
	frame.own = frame.inlined && frame.debug_named ? false : frame.own || frame.debug_disowned;
	return frame;
}

enum debug_use { DEBUG_NONE, DEBUG_OWN, DEBUG_ALL };

static struct frame frame_as_used(struct frame frame, enum debug_use use)
{
	return use == DEBUG_ALL || (use == DEBUG_OWN && frame.own) ? frame : without_debug(frame);
}

static uint64_t hash_path(const struct site *site, enum debug_use use)
{
	uint64_t hash = hash_word(site->source + 1), previous = 0;
	bool any_own = false;

	for (size_t i = 0; i < site->frame_count; i++)
		any_own |= frame_as_used(site->frames[i], use).own;
	for (size_t i = 0; i < site->frame_count; i++) {
		struct frame frame = frame_as_used(site->frames[i], use);
		uint64_t word;

		if (frame.inlined && !frame.own)
			continue;
		/* In a stripped program only offsets tell one path from another. */
		word = hash_frame(&frame, frame.own || !any_own);
		if (word != previous)
			hash = hash_word(hash ^ word);
		previous = word;
		if (frame.function && strcmp(frame.function, "main") == 0)
			break;
	}
	return hash ? hash : 1;
}

uint64_t site_fingerprint(const struct site *site)
{
	return site->uncut_fingerprint ?: hash_path(site, DEBUG_NONE);
}

uint64_t site_name_hash(const struct site *site)
{
	return hash_path(site, DEBUG_ALL);
}

uint64_t site_own_name_hash(const struct site *site)
{
	return site->uncut_fingerprint ?: hash_path(site, DEBUG_OWN);
}

struct label site_fingerprint_label(const struct site *site)
{
	return format_label("%016" PRIx64, site_fingerprint(site));
}
