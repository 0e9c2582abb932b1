/* The words for a site, its frames and what holds its blocks. */
#include "base/go_names.h"
#include "output/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SCATTERED_SITES 4
#define MOST 0.8 /* of the leaking sites' growth */
#define DEEPEST_CALLER 128
#define DEEP_INSIDE 4 /* frames */
#define START_FRAMES 4

static const struct {
	const char *noun, *released;
} sources[] = {
	[SOURCE_MALLOC] = { "block", "freed" },
	[SOURCE_MMAP] = { "mapping", "unmapped" },
	[SOURCE_FAULT] = { "page", NULL },
	[SOURCE_GO_HEAP] = { "Go object", "collected" },
	[SOURCE_KERNEL] = { "kernel block", "freed" },
	[SOURCE_CENSUS] = { "object", "collected" },
	[SOURCE_DESCRIPTOR] = { "descriptor", "closed" },
};

static void add_rate(struct phrase *phrase, const struct site *site)
{
	struct label rate = format_rate(site->bytes_per_second);
	double error = site->bytes_per_second_error / site->bytes_per_second;

	if (!site->estimated)
		phrase_add(phrase, "%s", rate.text);
	else if (error >= 1)
		phrase_add(phrase, "very roughly %s", rate.text);
	else if (error > 0)
		phrase_add(phrase, "an estimated %s (±%s)", rate.text, phrase_share(error).text);
	else
		phrase_add(phrase, "an estimated %s", rate.text);
}

static void add_blocks(struct phrase *phrase, const struct site *site)
{
	if (site->source == SOURCE_FAULT) {
		phrase_add(phrase, " in pages first touched here");
		return;
	}
	phrase_add(phrase, " in %ss", sources[site->source].noun);
	if (site->largest)
		phrase_add(phrase, " of %s", format_bytes((double)site->smallest).text);
	if (site->largest > site->smallest)
		phrase_add(phrase, " to %s", format_bytes((double)site->largest).text);
	if (site->allocations && !site->frees)
		phrase_add(phrase, ", none %s%s", site->estimated ? "seen " : "",
			   sources[site->source].released);
	else if (site->allocations)
		phrase_add(phrase, ", %s of %s %s%s", format_count(site->frees).text,
			   format_count(site->allocations).text, site->estimated ? "seen " : "",
			   sources[site->source].released);
}

struct phrase phrase_site(const struct finding *finding, const struct site *site)
{
	double share = finding->kind == KIND_DESCRIPTORS
			       ? NAN
			       : site->bytes_per_second / finding->growth_bytes_per_second;
	struct phrase phrase = { "" };

	if (site->source == SOURCE_DESCRIPTOR)
		return phrase_descriptor_site(finding, site);
	if (site->role == ROLE_BOUNDED)
		return phrase_of("Not growing: %s", phrase_site_size(site).text);
	if (site->role == ROLE_HINT)
		phrase_add(&phrase, "A hint, not proof: ");
	else if (share > 0 && share <= 1)
		phrase_add(&phrase, "%s of the growth: ", phrase_share(share).text);
	else if (share > 1 && share <= 1.25)
		phrase_add(&phrase, "All of the growth: ");
	else
		phrase_add(&phrase, "Leaks ");
	if (site->bytes_per_second > 0)
		add_rate(&phrase, site);
	else
		phrase_add(&phrase, "%s", format_bytes((double)site->bytes).text);
	add_blocks(&phrase, site);
	return phrase;
}

struct phrase phrase_site_size(const struct site *site)
{
	struct phrase phrase =
		phrase_of("%s%s", site->estimated || site->descriptor_type ? "about " : "",
			  format_bytes((double)site->bytes).text);

	if (site->count)
		phrase_add(&phrase, " in %s",
			   phrase_counted(site->estimated ? phrase_round(site->count) : site->count,
					  sources[site->source].noun)
				   .text);
	if (site->oldest_seconds > 0)
		phrase_add(&phrase, ", the oldest %s old",
			   format_duration(site->oldest_seconds).text);
	return phrase;
}

struct phrase phrase_site_owner(const struct site *site)
{
	if (site->reachability == REACHABILITY_LOST)
		return phrase_of("lost: nothing reachable points to these blocks");
	if (site->held_by.count)
		return phrase_of("held by %s",
				 phrase_remarks(site->held_by.items, site->held_by.count).text);
	if (site->reachability == REACHABILITY_HELD)
		return phrase_of("held: the program still points to these blocks");
	return (struct phrase){ "" };
}

struct phrase phrase_holder(const struct holder *holder)
{
	struct phrase phrase = phrase_of("%s", holder->type ?: "root");

	if (holder->count)
		phrase_add(&phrase, " with %s", phrase_counted(holder->count, "item").text);
	if (holder->contents)
		phrase_add(&phrase, " (%s)", holder->contents);
	if (holder->items_per_second * 3600 >= 1)
		phrase_add(
			&phrase, ", +%s items/h",
			format_count((uint64_t)fmin(holder->items_per_second * 3600, 1e18)).text);
	if (holder->bytes_per_second > 0)
		phrase_add(&phrase, ", %s", phrase_growth(holder->bytes_per_second).text);
	return phrase;
}

struct phrase phrase_function(const struct frame *frame)
{
	if (frame->function && frame->function[0])
		return phrase_of("%s", frame->function);
	if (frame->module)
		return phrase_of("%s+0x%" PRIx64, frame->module, frame->offset);
	return frame->offset ? phrase_of("0x%" PRIx64, frame->offset) : phrase_of("(unknown)");
}

struct phrase phrase_short_function(const struct frame *frame, size_t width)
{
	struct phrase phrase;

	if (!frame->function || !text_ends_with(frame->file ?: "", ".go"))
		return phrase_fit(phrase_function(frame).text, width);
	go_shorten(frame->function, phrase.text, sizeof(phrase.text));
	return phrase_fit(phrase.text, sizeof(phrase.text));
}

/* Some names say nothing without their folder. */
static const char *short_path(const char *path)
{
	const char *name = basename(path);
	const char *slash = name > path ? memrchr(path, '/', (size_t)(name - 1 - path)) : NULL;

	if (!text_matches(name, "__init__.py|index.js|mod.rs"))
		return name;
	return slash ? slash + 1 : path;
}

struct phrase phrase_place(const struct frame *frame)
{
	struct phrase phrase = { "" };

	if (frame->file) {
		phrase_add(&phrase, "%s", short_path(frame->file));
		if (frame->line)
			phrase_add(&phrase, ":%u", frame->line);
		if (!frame->own && frame_is_in_library(frame))
			phrase_add(&phrase, " in %s", frame->module);
	} else if (frame->function && frame->module) {
		phrase_add(&phrase, "%s", frame->module);
	} else if (!frame->function && frame->build_id) {
		phrase_add(&phrase, "build id %s", frame->build_id);
	}
	if (frame->inlined)
		phrase_add(&phrase, "%s(inlined)", phrase.text[0] ? " " : "");
	if (frame->inferred)
		phrase_add(&phrase, "%s(inferred)", phrase.text[0] ? " " : "");
	return phrase;
}

struct phrase phrase_site_name(const struct site *site)
{
	const struct frame *best = site_best_frame(site), *caller;
	struct phrase phrase;
	struct frame frame;

	if (!best)
		return (struct phrase){ "(no stack)" };
	phrase = phrase_short_function(best, 60);
	frame = (struct frame){ .file = best->file, .line = best->line };
	if (frame.file)
		phrase_add(&phrase, " at %s", phrase_place(&frame).text);
	/* Sites deep inside a library differ in where they end, not in who called. */
	for (const struct frame *inner = site->frames; inner + DEEP_INSIDE < best; inner++)
		if (inner->function)
			return phrase_of("%s, down in %s", phrase.text,
					 phrase_short_function(inner, 40).text);
	for (caller = best + 1; caller < site->frames + site->frame_count; caller++)
		if (caller->function)
			return phrase_of("%s, from %s", phrase.text,
					 phrase_short_function(caller, 40).text);
	return phrase;
}

/* The growth of the leaking sites whose outermost `shared` frames are the first one's. */
static double rate_under(const struct finding *finding, size_t shared, size_t *count)
{
	double rate = 0;

	*count = 0;
	for (size_t i = 0; i < finding->site_count; i++) {
		const struct site *site = &finding->sites[i];

		if (site->role == ROLE_LEAK &&
		    sites_shared_frames(finding->sites, site) >= shared) {
			rate += site->bytes_per_second;
			++*count;
		}
	}
	return rate;
}

struct phrase phrase_common_caller(const struct finding *finding)
{
	const struct site *first = finding->sites;
	struct phrase phrase = { "" };
	size_t count;
	double all = rate_under(finding, 0, &count);

	if (count < SCATTERED_SITES || first->bytes_per_second >= MOST * all)
		return phrase;
	for (size_t i = 0; i < MIN(first->frame_count, DEEPEST_CALLER); i++) {
		const struct frame *frame = &first->frames[i], *own = site_own_frame(first);

		if (!frame->function ||
		    rate_under(finding, first->frame_count - i, &count) < MOST * all)
			continue;
		/* Every path in a program is under main(), or under a thread's start. */
		if (first->frame_count - i <= START_FRAMES || strcmp(frame->function, "main") == 0)
			break;
		phrase_add(&phrase, "%s leaking sites are under %s", format_count(count).text,
			   phrase_short_function(frame, 100).text);
		if (frame->file || frame->module) /* an interpreter's built-in has neither */
			phrase_add(&phrase, " (%s)", phrase_place(frame).text);
		if (own && frame < own)
			phrase_add(&phrase, ", reached by %s (%s)",
				   phrase_short_function(own, 100).text, phrase_place(own).text);
		phrase_add(&phrase, ". They may be parts of one object that is never freed.");
		break;
	}
	return phrase;
}
