/* Passes each question to the languages that a process holds. */
#include "lang/language.h"
#include "lang/languages.h"
#include "lang/noted_frames.h"
#include "lang/strangers.h"
#include "model/holders.h"

#include <string.h>

#define DECLARE(name) extern const struct language name;
#define ADDRESS(name) &(name),
LANGUAGES(DECLARE)
static const struct language *const languages[] = { LANGUAGES(ADDRESS) };

/* Sets `presence` to each language in the process that has this hook. */
#define FOR_EACH_WITH(hook, runtime)                                                               \
	for (struct presence *const *next = (runtime)->present, *presence; (presence = *next);     \
	     next++)                                                                               \
		if (presence->language->hook)

struct runtime {
	struct process process;
	struct presence *present[COUNT(languages) + 1]; /* up to a NULL */
	size_t count;
	uint64_t files_hash; /* the image's, when the files that it may read were last opened */
	struct image *scan_image; /* refreshing the caller's would hide changes of code from it */
};

static bool is_read(const struct runtime *runtime, const struct mapping *mapping)
{
	FOR_EACH_WITH (detect, runtime)
		if (mapping->module
			    ? mapping->module == presence->module && !mapping->executable
			    : text_matches(mapping->path, presence->language->mapped_files ?: ""))
			return true;
	return false;
}

static void follow_files(struct runtime *runtime)
{
	const struct process *process = &runtime->process;
	size_t count;
	const struct mapping *mappings = image_mappings(process->image, &count);
	uint64_t hash = image_files_hash(process->image);

	if (runtime->count == 0 || hash == TAKE_AND_SET(runtime->files_hash, hash))
		return;
	memory_drop_files(process->memory);
	for (size_t i = 0; i < count; i++) {
		int fd = mappings[i].inode != 0 && is_read(runtime, &mappings[i])
				 ? mapping_open(process_living_thread(process->pid), &mappings[i])
				 : -ENOENT;

		if (fd >= 0)
			memory_add_file(process->memory, &mappings[i], fd);
	}
}

int runtime_new(struct modules *modules, struct image *image, pid_t pid, struct runtime **runtime)
{
	AUTO(runtime_free) struct runtime *made = calloc(1, sizeof(*made));
	int result;

	if (!made)
		return -ENOMEM;
	made->process = (struct process){ modules, image, pid };
	result = memory_open(pid, &made->process.memory);
	if (result == -ENOMEM)
		return result;
	for (size_t i = 0; made->process.memory && i < COUNT(languages); i++) {
		struct presence *presence;

		result = languages[i]->detect(&made->process, &presence);
		if (result == -ENOMEM)
			return result;
		if (result < 0)
			continue;
		presence->language = languages[i];
		made->present[made->count++] = presence;
	}
	follow_files(made);
	if (made->count == 0)
		memory_close(TAKE(made->process.memory));
	*runtime = TAKE(made);
	return 0;
}

void runtime_free(struct runtime *runtime)
{
	if (!runtime)
		return;
	FOR_EACH_WITH (clear, runtime)
		presence->language->clear(presence);
	while (runtime->count > 0)
		free(runtime->present[--runtime->count]);
	image_free(runtime->scan_image);
	memory_close(runtime->process.memory);
	free(runtime);
}

bool runtime_is_managed(const struct runtime *runtime)
{
	return runtime->count > 0;
}

bool runtime_keeps_garbage(const struct runtime *runtime)
{
	FOR_EACH_WITH (detect, runtime)
		if (!presence->language->frees_at_once)
			return true;
	return false;
}

bool runtime_owns(const struct runtime *runtime, location_t location)
{
	uint64_t address;
	struct module *module = modules_resolve(runtime->process.modules, location, &address);
	struct module_symbol symbol;

	FOR_EACH_WITH (maps_pools, runtime)
		if (presence->module == module &&
		    presence->language->maps_pools(
			    module_symbol_at(module, address, &symbol) == 0 ? symbol.name : ""))
			return true;
	return false;
}

void runtime_script_layout(const struct runtime *runtime, struct script_layout *layout)
{
	memset(layout, 0, sizeof(*layout));
	FOR_EACH_WITH (script_layout, runtime) {
		presence->language->script_layout(presence, layout);
		return;
	}
}

static bool ask_language(void *context, const struct bare_frame *frame, struct unwind_rule *rule)
{
	struct presence *presence = context;

	return presence->language->frame_rule(presence, frame, rule);
}

struct unwind_guide runtime_unwind_guide(struct runtime *runtime)
{
	FOR_EACH_WITH (script_layout, runtime)
		return (struct unwind_guide){ presence->language->frame_rule ? ask_language : NULL,
					      presence };
	return (struct unwind_guide){ 0 };
}

size_t runtime_note_frames(struct runtime *runtime, const struct snapshot *snapshot,
			   const struct unwound *unwound, size_t known, uint64_t *words,
			   size_t word_count)
{
	struct script_layout layout;

	runtime_script_layout(runtime, &layout);
	if (!layout.has_notes)
		return word_count;
	return noted_frames_add(runtime->process.memory, &layout.notes, snapshot, unwound, known,
				words, MIN(word_count, SCRIPT_MAX_WORDS));
}

size_t runtime_weave(struct runtime *runtime, const location_t *native, size_t native_count,
		     const uint64_t *words, size_t word_count, location_t *woven, size_t most)
{
	FOR_EACH_WITH (weave, runtime)
		return presence->language->weave(presence, native, native_count, words,
						 MIN(word_count, SCRIPT_MAX_WORDS), woven, most);
	native_count = MIN(native_count, most);
	for (size_t i = 0; i < native_count; i++)
		woven[i] = native[i];
	return native_count;
}

int runtime_open_heap(struct runtime *runtime, struct heap_reader **reader, const char **name,
		      struct error *error)
{
	int result = -ENOENT;

	if (runtime->count > 0)
		result = error_set(error, -ENOTSUP, "leakd cannot read the heap of %s",
				   runtime->present[0]->name.text);
	FOR_EACH_WITH (open_heap, runtime) {
		*name = presence->name.text;
		result = presence->language->open_heap(presence, reader, error);
		if (result >= 0)
			return 0;
	}
	return result == -ENOENT && runtime->count > 0 ? -ENOTSUP : result;
}

void runtime_sample(struct runtime *runtime, double seconds)
{
	follow_files(runtime);
	FOR_EACH_WITH (sample, runtime)
		presence->language->sample(presence, seconds);
}

int runtime_add_evidence(struct runtime *runtime, struct trace_evidence *evidence)
{
	int result = strangers_add_blind_spots(evidence);

	evidence->managed = runtime_is_managed(runtime);
	FOR_EACH_WITH (detect, runtime) {
		AUTO(free) char *others = TAKE(evidence->runtime);

		evidence->runtime = text_format("%s%s%s", others ?: "", others ? ", " : "",
						presence->name.text);
		if (!evidence->runtime)
			return -ENOMEM;
	}
	FOR_EACH_WITH (add_evidence, runtime)
		result = result ?: presence->language->add_evidence(presence, evidence);
	return result;
}

/* A collector may have moved them since, or left them among garbage. */
static int find_containers(const struct heap_record *record, struct finding *found)
{
	if (record->keeps_garbage)
		return 0;
	return census_compare(record->censuses, record->census_count, &found->heap)
		       ?: finding_add_holders(found, found->heap.live_bytes_per_second > 0
							     ? BY_GROWTH
							     : BY_SIZE);
}

int runtime_scan(struct runtime *runtime, const struct pacing *pacing,
		 const struct owner_block *blocks, size_t count, struct trace_evidence *evidence)
{
	const struct process *process = &runtime->process;
	CLEARED(reader) struct reader reader = { 0 };
	int result = runtime->scan_image
			     ? 0
			     : image_new(process->modules, process->pid, &runtime->scan_image);
	struct scan_target target = { runtime->scan_image, process->pid, &reader };
	CLEARED(finding) struct finding found = { 0 };

	result = result ?: reader_init(process->pid, pacing, &reader) ?: image_refresh(target.image);
	result = MIN(result, 0);
	result = result ?: find_containers(&evidence->objects, &found);
	target.containers = found.holders;
	target.container_count = found.holder_count;
	target.runtime = runtime->count > 0 ? runtime->present[0]->module : NULL;
	result = result ?: owners_find(&target, blocks, count, evidence);
	if (result == -ESRCH || result == -ENOENT)
		result = REMARK(&evidence->blind_spots, "ended_before_scan");
	else if (result < 0 && result != -ENOMEM)
		result = REMARK(&evidence->blind_spots, "scan_failed", result);
	return result;
}
