#include "tracer/program.h"

#include "heap/reader.h"
#include "survey/survey.h"

#include <string.h>

/* Shared among the targets. These fill tables of 16, 2 and 4 MiB. */
static const size_t most_blocks[LAYERS] = { 390000, 48000, 96000 };

#define MOST_KEYS 196000
#define MOST_HEAP_REGIONS 12000

void program_free(struct program *program)
{
	if (!program)
		return;
	probe_remove_points(program->session->probe, program->serial, program->plan.uprobes,
			    program->plan.count);
	retirees_add(&program->session->retirees, program->attachment);
	heap_reader_close(program->heap_reader);
	probe_remove_points(program->session->probe, program->serial, &program->plan.exit, 1);
	retirees_add(&program->session->retirees, program->exit_attachment);
	table_clear(&program->lost);
	runtime_free(program->runtime);
	memory_close(program->memory);
	image_free(program->image);
	plan_clear(&program->plan);
	table_clear(&program->stack_by_key);
	table_clear(&program->heap_regions);
	ranges_clear(&program->ranges);
	openings_clear(&program->openings);
	for (int layer = 0; layer < LAYERS; layer++)
		ledger_free(program->ledgers[layer]);
	trace_evidence_clear(&program->noted);
	free(program);
}

DEFINE_CLEANUP(struct program *, program_free)

static void tell_script_layout(struct program *program)
{
	struct script_layout layout;

	runtime_script_layout(program->runtime, &layout);
	program->slot->script = layout;
}

/* An interpreter that is starting may only now show where its frames are. */
void program_sample_runtime(struct program *program, double now)
{
	runtime_sample(program->runtime, now);
	if (!program->slot->script.runtime_address && !program->slot->script.has_notes)
		tell_script_layout(program);
}

static void learn_runtime(struct program *program)
{
	struct runtime *runtime;

	if (!runtime_is_managed(program->runtime) && program->code_changed &&
	    runtime_new(program->session->modules, program->image, program->pid, &runtime) == 0) {
		runtime_free(program->runtime);
		program->runtime = runtime;
	}
	tell_script_layout(program);
}

int program_new(struct session *session, pid_t pid, volatile struct process_slot *slot,
		struct program **program)
{
	AUTO(program_free) struct program *made = malloc(sizeof(*made));
	int result;

	if (!made)
		return -ENOMEM;
	*made = (struct program){ session, pid, slot, probe_next_serial(session->probe) };
	made->began_at = made->refreshed_at = session_clock();
	trace_evidence_init(&made->noted);
	openings_init(&made->openings, pid, session->options->descriptors_grow);
	table_init(&made->lost, sizeof(struct amount), SIZE_MAX);
	table_init(&made->stack_by_key, sizeof(uint64_t), MOST_KEYS);
	table_init(&made->heap_regions, sizeof(uint64_t), MOST_HEAP_REGIONS);
	result = image_new(session->modules, pid, &made->image);
	result = result ?: memory_open(pid, &made->memory);
	result = result ?: runtime_new(session->modules, made->image, pid, &made->runtime);
	for (int layer = 0; result == 0 && layer < LAYERS; layer++)
		result = ledger_new(made->began_at, most_blocks[layer], layer != SOURCE_MALLOC,
				    &made->ledgers[layer]);
	made->ranges.ledger = made->ledgers[SOURCE_MMAP];
	if (result < 0)
		return result;
	survey_read_memory_detail(pid, &made->noted.first_detail);
	learn_runtime(made);
	slot->generation = slot->image = made->serial;
	*program = TAKE(made);
	return 0;
}

void program_share_tables(struct program *program, size_t among)
{
	for (int layer = 0; layer < LAYERS; layer++)
		ledger_set_limit(program->ledgers[layer], most_blocks[layer] / among);
	program->stack_by_key.limit = MAX(MOST_KEYS / among, 1024);
}

void program_refresh(struct program *program)
{
	int changes = image_refresh(program->image);

	program->refreshed_at = session_clock();
	if (changes <= 0)
		return;
	program->code_changed = true;
	if (changes & IMAGE_CODE_REMOVED)
		program->slot->generation = probe_next_serial(program->session->probe);
}

void program_open_channel(struct program *program, enum channel channel, double length)
{
	if (channel == CHANNEL_DESCRIPTORS)
		openings_begin(&program->openings, session_clock());
	else
		ledger_open(program->ledgers[SOURCE_MMAP + channel], session_clock(), length);
	if (channel == CHANNEL_MAPPINGS) /* it may have moved unseen */
		program->program_break = 0;
}

void program_close_channel(struct program *program, enum channel channel, double time)
{
	if (channel == CHANNEL_DESCRIPTORS)
		openings_end(&program->openings, time);
	else
		ledger_close(program->ledgers[SOURCE_MMAP + channel], time);
}

/* The new probes go in before the old come out, so that nothing is missed. */
static int attach(struct program *program, const struct plan *plan, bool on, struct error *error)
{
	struct session *session = program->session;
	struct uprobe_programs programs = probe_programs(session->probe);
	AUTO(attachment_free) struct attachment *attachment = NULL;
	int result = 0;

	if (plan->count > 0)
		result = attachment_new(&session->features, &programs, program->pid, plan->uprobes,
					plan->count, &attachment, error);
	if (result == 0 && attachment && on)
		result = attachment_start(attachment, error);
	if (result < 0)
		return result;
	retirees_add(&session->retirees, program->attachment);
	program->attachment = TAKE(attachment);
	return 0;
}

int program_reattach(struct program *program, struct error *error)
{
	return attach(program, &program->plan, false, error);
}

static bool has_probe_at(const struct plan *plan, uint64_t address)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->uprobes[i].address == address)
			return true;
	return false;
}

static size_t remove_points_not_in(struct program *program, const struct plan *from,
				   const struct plan *kept)
{
	size_t removed = 0;

	for (size_t i = 0; i < from->count; i++) {
		if (has_probe_at(kept, from->uprobes[i].address))
			continue;
		probe_remove_points(program->session->probe, program->serial, &from->uprobes[i], 1);
		removed++;
	}
	return removed;
}

/* A collector's heap hides pointers, and keeps its own objects, so a scan would settle nothing. */
static int attach_exit(struct program *program, struct error *error)
{
	struct session *session = program->session;
	struct uprobe_programs programs = probe_programs(session->probe);
	const struct uprobe *point = &program->plan.exit;
	int result;

	if (!point->module || program->exit_attachment || runtime_is_managed(program->runtime))
		return 0;
	result = probe_add_points(session->probe, program->serial, point, 1);
	if (result < 0)
		return error_set(error, result, "cannot probe its exit: %s", strerror(-result));
	result = attachment_new(&session->features, &programs, program->pid, point, 1,
				&program->exit_attachment, error);
	return result ?: attachment_start(program->exit_attachment, error);
}

int program_plan(struct program *program, bool on, struct error *error)
{
	const struct session *session = program->session;
	const struct plan_options options = { .no_return_probes = !session->features.return_probes,
					      .customs = session->options->customs,
					      .custom_count = session->options->custom_count,
					      .exit = program->from_start,
					      .pid = program->pid };
	CLEARED(plan) struct plan plan = { 0 };
	int result;

	learn_runtime(program);
	program->code_changed = false;
	result = plan_make(program->image, &options, &plan);
	result = result
			 ?: probe_add_points(session->probe, program->serial, plan.uprobes,
					     plan.count);
	if (result < 0)
		return error_set(error, result, "cannot place probes in %d: %s", program->pid,
				 strerror(-result));
	if (remove_points_not_in(program, &program->plan, &plan) > 0 ||
	    plan.count != program->plan.count)
		result = attach(program, &plan, on, error);
	if (result < 0) { /* the next change of code tries again */
		remove_points_not_in(program, &plan, &program->plan);
		return result;
	}
	program->plan = TAKE_AND_SET(plan, program->plan);
	program->slot->reads_headers = program->plan.layout == HEAP_GLIBC;
	return attach_exit(program, error);
}

void program_note_failure(struct program *program, int result, const struct error *error)
{
	if (result < 0 && result != -ESRCH)
		REMARK(&program->noted.blind_spots, "allocator_calls_unseen", error->text);
}
