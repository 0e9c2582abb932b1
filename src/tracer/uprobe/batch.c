#include "tracer/uprobe/batch.h"

static struct label path_of(const struct batch *batch)
{
	struct label path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", batch->places[0].file);
	return path;
}

static int open_link(const struct batches *batches, const struct batch *batch, pid_t pid)
{
	AUTO(free) uint64_t *offsets = calloc(batch->count, sizeof(*offsets));
	bool session = batch->returns && batches->method == UPROBE_SESSION;
	struct label path = path_of(batch);

	if (!offsets)
		return -ENOMEM;
	for (size_t i = 0; i < batch->count; i++)
		offsets[i] = batch->places[i].offset;
	return kernel_link_uprobes(&(struct link_request){
		.program = session ? batches->programs.session_fd : batches->programs.multi_fd,
		.attach_type = session ? ATTACH_TYPE_UPROBE_SESSION : ATTACH_TYPE_UPROBE_MULTI,
		.path = path.text,
		.offsets = offsets,
		.count = (uint32_t)batch->count,
		.returns = batch->returns && !session,
		.pid = pid });
}

static int open_perf(const struct batches *batches, const struct batch *batch, pid_t thread)
{
	struct label path = path_of(batch);
	struct perf_event_attr attributes = {
		.type = (uint32_t)batches->perf_type,
		.config = batch->returns,
		.uprobe_path = (uintptr_t)path.text,
		.probe_offset = batch->places[0].offset,
	};

	return kernel_set_program(kernel_open_event(attributes, thread), batches->programs.perf_fd);
}

static bool batch_has(const struct batch *batch, struct probe_place place)
{
	for (size_t i = 0; i < batch->count; i++)
		if (batch->places[i].file == place.file && batch->places[i].offset == place.offset)
			return true;
	return false;
}

static int add_place(struct batches *batches, const struct uprobe *uprobe, bool returns)
{
	struct probe_place place = { module_fd(uprobe->module), uprobe->file_offset };
	struct batch *batch = NULL;

	for (size_t i = 0; i < batches->count; i++) {
		struct batch *other = &batches->items[i];

		if (other->returns != returns)
			continue;
		/* A file that is loaded twice has one probe for both addresses. */
		if (batch_has(other, place))
			return 0;
		/* A tracefs event holds any probes, a link those of one file, a perf event one. */
		if (batches->method == UPROBE_TRACEFS ||
		    (batches->method != UPROBE_PERF && other->places[0].file == place.file))
			batch = other;
	}
	batch = batch ?: ARRAY_APPEND(batches->items, batches->count);
	if (!batch)
		return -ENOMEM;
	batch->returns = returns;
	return ARRAY_PUSH(batch->places, batch->count, place);
}

int batches_make(struct batches *batches, enum uprobe_method method, struct tracefs tracefs,
		 const struct uprobe_programs *programs, const struct uprobe *uprobes, size_t count)
{
	int result = 0;

	*batches = (struct batches){ method, *programs, tracefs };
	for (size_t i = 0; result == 0 && i < count; i++)
		if (uprobes[i].return_probe)
			result = add_place(batches, &uprobes[i], true);
	for (size_t i = 0; result == 0 && i < count; i++)
		if (method != UPROBE_SESSION || !uprobes[i].return_probe)
			result = add_place(batches, &uprobes[i], false);
	for (size_t i = 0; result == 0 && method == UPROBE_TRACEFS && i < batches->count; i++) {
		struct batch *batch = &batches->items[i];

		result = tracefs_define(tracefs, batch->places, batch->count, batch->returns,
					programs->perf_fd, &batch->event);
	}
	if (result == 0 && method == UPROBE_PERF) {
		batches->perf_type = kernel_event_source("uprobe");
		result = MIN(batches->perf_type, 0);
	}
	if (result < 0)
		batches_clear(batches);
	return result;
}

void batches_clear(struct batches *batches)
{
	for (size_t i = 0; i < batches->count; i++) {
		tracefs_remove(batches->tracefs, &batches->items[i].event);
		free(batches->items[i].places);
	}
	free(batches->items);
	*batches = (struct batches){ 0 };
}

int batches_open(const struct batches *batches, size_t index, pid_t thread)
{
	const struct batch *batch = &batches->items[index];

	if (batches->method == UPROBE_TRACEFS)
		return tracefs_switch_on(&batch->event, thread);
	return (batches->method == UPROBE_PERF ? open_perf : open_link)(batches, batch, thread);
}
