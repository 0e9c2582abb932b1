#include "model/trace_evidence.h"

#include "model/shape_table.h"

#define MOST_SAMPLES 1024

static NAMES(courses, "bounded", "unclear", "growing");
static NAMES(doubts, NULL, "too_brief", "too_rare", "slowing", "rewritten", "emptied", "uneven");
static NAMES(measures, "size", "reclaimable", "remainder", "family", "population", "descriptors",
	     "live_objects", "live_classes", "live_buffers");

/* clang-format off */
#define TABLE(name, ...) static const struct field name##_fields[] = { __VA_ARGS__ }; \
	static const struct shape name##_shape = SHAPE(name##_fields)

#define OWNER struct filling
TABLE(filling,
	FIELD(bytes, MEASURE), FIELD(rate, MEASURE), FIELD(precision, MEASURE), FIELD(outgrew, BOOL));
#undef OWNER

#define OWNER struct amount
TABLE(amount, FIELD(bytes, MEASURE), FIELD(count, MEASURE));
#undef OWNER

#define OWNER struct holding
TABLE(holding, FIELD(path, TEXT, ALWAYS), FIELD(type, TEXT, ALWAYS), FIELD(share, MEASURE));
#undef OWNER

#define OWNER struct site_evidence
TABLE(site_evidence,
	FIELD(stack, U32), FIELD(group, U32), FIELD(marks, U32),
	FIELD(source, ENUM, ALWAYS, .names = &sources),
	FIELD(course, ENUM, ALWAYS, .names = &courses),
	FIELD(doubt, ENUM, .names = &doubts),
	FIELD(estimated, BOOL), FIELD(resized, BOOL), FIELD(keeps, BOOL),
	FIELD(doubtful, BOOL), FIELD(replacing, BOOL), FIELD(reusing, BOOL),
	FIELD(merged, BOOL), FIELD(example, BOOL), FIELD(inside, BOOL),
	FIELD(allocations, U64), FIELD(frees, U64), FIELD(smallest, U64), FIELD(largest, U64),
	FIELD(moments, U32), FIELD(kept, U32),
	FIELD(bytes, MEASURE), FIELD(count, MEASURE), FIELD(oldest, MEASURE),
	FIELD(rate, MEASURE), FIELD(rate_error, MEASURE), FIELD(count_rate, MEASURE),
	FIELD(unseen_rate, MEASURE),
	FIELD(lost, STRUCT, .shape = &amount_shape),
	FIELD(recorded, STRUCT, .shape = &amount_shape), FIELD(hidden, STRUCT, .shape = &amount_shape),
	FIELD(filling, STRUCT, .shape = &filling_shape),
	FIELD(named, BOOL), FIELD(truncated, BOOL),
	ARRAY(frames, frame_count, frame_shape),
	ARRAY(blocks, block_count, block_shape),
	REMARKS(note, "note"),
	FIELD(reachability, ENUM, .names = &reachabilities), REMARKS(held_by, "held_by"),
	ARRAY(holdings, holding_count, holding_shape));
#undef OWNER

#define OWNER struct opener
TABLE(opener,
	FIELD(stack, U32), FIELD(type, U32), FIELD(moments, U32), FIELD(estimated, BOOL),
	FIELD(count, MEASURE), FIELD(oldest, MEASURE), FIELD(rate, MEASURE), FIELD(seen, U32),
	FIELD(site, STRUCT, .shape = &site_shape));
#undef OWNER

#define OWNER struct size_record
TABLE(size_record,
	FIELD(measure, ENUM, ALWAYS, .names = &measures), FIELD(noise, MEASURE),
	ARRAY(samples, count, sample_shape));
#undef OWNER

#define OWNER struct memory_detail
TABLE(detail,
	FIELD(time, TIME), FIELD(anonymous, U64), FIELD(shared, U64), FIELD(swap, U64),
	FIELD(lazy_free, U64), FIELD(private_dirty, U64), FIELD(proportional, U64),
	FIELD(faults, U64));
#undef OWNER

#define OWNER struct limit
TABLE(limit, FIELD(name, TEXT), FIELD(bytes, U64), FIELD(used, U64), FIELD(evicts, BOOL));
#undef OWNER

#define OWNER struct exit_sight
TABLE(exit,
	FIELD(scanned, BOOL), FIELD(whole, BOOL), FIELD(unsure, U64), FIELD(copies, U64),
	FIELD(strays, BOOL), FIELD(awaited, BOOL));
#undef OWNER

#define OWNER struct heap_sight
TABLE(sight,
	FIELD(seen, BOOL), FIELD(exact, BOOL), FIELD(slowed, BOOL), FIELD(slowdown, MEASURE),
	FIELD(demand, MEASURE), FIELD(net_rate, REAL), FIELD(net_rate_error, REAL),
	FIELD(most_count_change, REAL));
#undef OWNER

#define OWNER struct remainder
TABLE(remainder, FIELD(sites, U64), FIELD(bytes, MEASURE), FIELD(count, MEASURE),
	FIELD(rate, MEASURE));
#undef OWNER

#define OWNER struct trace_evidence
TABLE(trace,
	FIELD(subject, STRUCT, ALWAYS, .shape = &subject_shape),
	FIELD(time, TIME), FIELD(replaced, BOOL),
	ARRAY(sizes, size_count, size_record_shape),
	FIELD(first_detail, STRUCT, .shape = &detail_shape),
	FIELD(last_detail, STRUCT, .shape = &detail_shape),
	FIELD(limit, STRUCT, .shape = &limit_shape),
	FIELD(heap, STRUCT, .shape = &sight_shape), FIELD(exit, STRUCT, .shape = &exit_shape),
	ARRAY(sites, site_count, site_evidence_shape),
	FIELD(unlisted, STRUCT, .shape = &remainder_shape), FIELD(most_listed, U64),
	FIELD(first_look, STRUCT, .shape = &descriptor_look_shape),
	FIELD(last_look, STRUCT, .shape = &descriptor_look_shape),
	ARRAY(openers, opener_count, opener_shape),
	FIELD(cost, STRUCT, .shape = &cost_shape),
	TEXTS(allocators),
	FIELD(runtime, TEXT), FIELD(managed, BOOL),
	FIELD(objects, STRUCT, .shape = &heap_record_shape),
	ARRAY(counters, counter_count, counter_shape),
	REMARKS(notes, "notes"), REMARKS(blind_spots, "blind_spots"));
#undef OWNER

#define OWNER struct trace_report
TABLE(trace_report,
	FIELD(time, TIME), FIELD(lost_events, U64), FIELD(table_overflows, U64), FIELD(subjects, U64),
	FIELD(command_failed, BOOL), REMARKS(notes, "notes"),
	ARRAY(traces, trace_count, trace_shape, ALWAYS));
#undef OWNER
/* clang-format on */

DEFINE_INIT(trace_evidence, trace_shape)
DEFINE_CLEAR(trace_evidence, trace_shape)
DEFINE_COPY(trace_evidence, trace_shape)
DEFINE_CLEAR(site_evidence, site_evidence_shape)
DEFINE_CLEAR(trace_report, trace_report_shape)

int trace_evidence_sample(struct trace_evidence *trace, enum measure measure, double noise,
			  struct sample sample)
{
	struct size_record *record = NULL;

	for (size_t i = 0; i < trace->size_count; i++)
		record = trace->sizes[i].measure == measure ? &trace->sizes[i] : record;
	if (!record && !(record = ARRAY_APPEND(trace->sizes, trace->size_count)))
		return -ENOMEM;
	record->measure = measure;
	record->noise = noise;
	if (record->count == MOST_SAMPLES) {
		record->count /= 2;
		for (size_t i = 0; i < record->count; i++)
			record->samples[i] = record->samples[2 * i];
	}
	return ARRAY_PUSH(record->samples, record->count, sample);
}

json_t *trace_report_to_json(const struct trace_report *report)
{
	return shape_to_json(&trace_report_shape, report, &(struct json_style){ 0 });
}

int trace_report_from_json(const json_t *json, struct trace_report *report, struct error *error)
{
	return shape_from_json(&trace_report_shape, json, report, error);
}
