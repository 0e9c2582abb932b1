/* The fields of each struct, in the order and under the names that JSON gives them. */
#include "model/shape_table.h"

static NAMES(subject_types, "process", "cgroup", "host", "series");
static NAMES(endings, NULL, "exit", "oom_kill", "host_reboot");
static NAMES(verdicts, "undecided", "stable", "plateau", "reclaimable", "leak");
static NAMES(kinds, "unknown", "heap", "mapping", "thread_stacks", "fragmentation", "copy_on_write",
	     "lazy_free", "page_cache", "shared_memory", "kernel_slab", "socket_buffers",
	     "processes", "descriptors");
NAMES(sources, "malloc", "mmap", "fault", "go_heap", "kernel", "census", "descriptor");
static NAMES(roles, "bounded", "hint", "leak");
NAMES(reachabilities, NULL, "lost", "held");

/* clang-format off */
static const struct field text_fields[] = { { NULL, FIELD_TEXT, 0, ALWAYS } };
const struct shape text_shape = { sizeof(char *), text_fields, 1 };

#define OWNER struct texts
static const struct field texts_fields[] = { ARRAY(items, count, text_shape) };
const struct shape texts_shape = SHAPE(texts_fields);
#undef OWNER

static const struct field argument_fields[] = { { NULL, FIELD_ARGUMENT, 0, ALWAYS } };
static const struct shape argument_shape = { sizeof(struct argument), argument_fields, 1 };

#define OWNER struct remark
static const struct field remark_fields[] = {
	FIELD(code, TEXT, ALWAYS),
	ARRAY(arguments, argument_count, argument_shape),
};
const struct shape remark_shape = SHAPE(remark_fields);
#undef OWNER

#define OWNER struct remarks
static const struct field remarks_fields[] = { ARRAY(items, count, remark_shape) };
const struct shape remarks_shape = SHAPE(remarks_fields);
#undef OWNER

#define OWNER struct subject
static const struct field subject_fields[] = {
	FIELD(type, ENUM, ALWAYS, .names = &subject_types),
	FIELD(pid, U32),
	FIELD(inner_pid, U32),
	FIELD(host_pid, U32),
	FIELD(crash_signal, U32),
	FIELD(comm, TEXT),
	FIELD(name, TEXT),
	FIELD(command_line, TEXT),
	FIELD(cgroup, TEXT),
	FIELD(unit, TEXT),
	FIELD(container_id, TEXT),
	FIELD(container, TEXT),
	FIELD(pod, TEXT),
	FIELD(pod_namespace, TEXT),
	FIELD(host, TEXT),
	FIELD(image, TEXT),
	FIELD(version, TEXT),
	FIELD(started_at, TIME),
	FIELD(ended, ENUM, .names = &endings),
	FIELD(ended_at, TIME),
};
const struct shape subject_shape = SHAPE(subject_fields);
#undef OWNER

#define OWNER struct frame
static const struct field frame_fields[] = {
	FIELD(function, TEXT),
	FIELD(module, TEXT),
	FIELD(file, TEXT),
	FIELD(line, U32),
	FIELD(offset, ADDRESS),
	FIELD(build_id, TEXT),
	FIELD(inlined, BOOL),
	FIELD(inferred, BOOL),
	FIELD(own, BOOL),
	FIELD(debug_named, BOOL),
	FIELD(debug_disowned, BOOL),
};
const struct shape frame_shape = SHAPE(frame_fields);
#undef OWNER

#define OWNER struct block
static const struct field block_fields[] = {
	FIELD(address, ADDRESS, ALWAYS),
	FIELD(size, U64, ALWAYS),
	FIELD(age_seconds, REAL),
};
const struct shape block_shape = SHAPE(block_fields);
#undef OWNER

#define OWNER struct site
static const struct field site_fields[] = {
	FIELD(source, ENUM, ALWAYS, .names = &sources),
	FIELD(role, ENUM, ALWAYS, .names = &roles),
	FIELD(estimated, BOOL, ALWAYS),
	FIELD(bytes, U64, ALWAYS),
	FIELD(count, U64, ALWAYS),
	FIELD(bytes_per_second, REAL, ALWAYS),
	FIELD(bytes_per_second_error, MEASURE),
	FIELD(allocations, U64),
	FIELD(frees, U64),
	FIELD(smallest, U64),
	FIELD(largest, U64),
	FIELD(oldest_seconds, MEASURE),
	FIELD(descriptor_type, TEXT),
	FIELD(count_per_second, MEASURE),
	FIELD(reachability, ENUM, .names = &reachabilities),
	REMARKS(held_by, "held_by_codes", .paragraph = "held_by"),
	REMARKS(note, "note_codes", .paragraph = "note"),
	FIELD(truncated, BOOL),
	FIELD(uncut_fingerprint, ADDRESS),
	ARRAY(frames, frame_count, frame_shape, ALWAYS),
	ARRAY(blocks, block_count, block_shape),
};
const struct shape site_shape = SHAPE(site_fields);
#undef OWNER

#define OWNER struct holder
static const struct field holder_fields[] = {
	FIELD(path, TEXT, ALWAYS),
	FIELD(type, TEXT, ALWAYS),
	FIELD(contents, TEXT),
	FIELD(count, U64),
	FIELD(items_per_second, MEASURE),
	FIELD(bytes_per_second, MEASURE),
	FIELD(bytes, U64),
	FIELD(item_bytes, U64),
	FIELD(name, TEXT),
	FIELD(place, TEXT),
	FIELD(root, ENUM, .names = &steps),
	FIELD(shared_bytes, U64),
	FIELD(shared_with, TEXT),
	FIELD(trail, TEXT),
	FIELD(made_by, TEXT),
	FIELD(made_at, TEXT),
};
const struct shape holder_shape = SHAPE(holder_fields);
#undef OWNER

#define OWNER struct counter
static const struct field counter_fields[] = {
	FIELD(name, TEXT, ALWAYS),
	FIELD(is_bytes, BOOL, ALWAYS),
	FIELD(value, REAL),
	FIELD(per_second, REAL),
};
const struct shape counter_shape = SHAPE(counter_fields);
#undef OWNER

#define OWNER struct sample
static const struct field sample_fields[] = {
	FIELD(time, TIME, ALWAYS),
	FIELD(bytes, REAL, ALWAYS),
};
const struct shape sample_shape = SHAPE(sample_fields);
#undef OWNER

#define OWNER struct cost
static const struct field cost_fields[] = {
	FIELD(traced_seconds, MEASURE),
	FIELD(target_share, MEASURE),
	FIELD(own_share, MEASURE),
	FIELD(coverage, MEASURE),
	FIELD(longest_burst_seconds, MEASURE),
	FIELD(bursts, U64),
	FIELD(hits, U64),
	FIELD(method, TEXT),
};
const struct shape cost_shape = SHAPE(cost_fields);
#undef OWNER

#define OWNER struct finding
static const struct field finding_fields[] = {
	FIELD(subject, STRUCT, ALWAYS, .shape = &subject_shape),
	FIELD(verdict, ENUM, ALWAYS, .names = &verdicts),
	FIELD(kind, ENUM, ALWAYS, .names = &kinds),
	FIELD(growing, BOOL),
	FIELD(suppressed, BOOL),
	FIELD(time, TIME),
	FIELD(age_seconds, MEASURE),
	FIELD(bytes, U64),
	FIELD(growth_bytes_per_second, REAL),
	FIELD(span_seconds, REAL),
	FIELD(seconds_needed, REAL),
	FIELD(growing_since, TIME),
	FIELD(levelled_off_at, TIME),
	FIELD(limit_bytes, U64),
	FIELD(limit_used_bytes, U64),
	FIELD(limit_name, TEXT),
	FIELD(seconds_to_limit, REAL),
	FIELD(explained, REAL),
	FIELD(outstanding_bytes, U64),
	FIELD(outstanding_count, U64),
	FIELD(omitted_sites, U64),
	FIELD(suppressed_sites, U64),
	FIELD(runtime, TEXT),
	TEXTS(allocators),
	REMARKS(advice, "advice_codes", .paragraph = "advice"),
	REMARKS(notes, "note_codes", .sentences = "notes"),
	ARRAY(sites, site_count, site_shape, ALWAYS),
	FIELD(heap, STRUCT, .shape = &census_shape),
	FIELD(descriptors, STRUCT, .shape = &descriptors_shape),
	ARRAY(holders, holder_count, holder_shape, ALWAYS),
	REMARKS(blind_spots, "blind_spot_codes", ALWAYS, .sentences = "blind_spots"),
	ARRAY(counters, counter_count, counter_shape),
	FIELD(cost, STRUCT, .shape = &cost_shape),
	ARRAY(history, history_count, sample_shape),
};
const struct shape finding_shape = SHAPE(finding_fields);
#undef OWNER

#define OWNER struct report
static const struct field report_fields[] = {
	FIELD(time, TIME),
	FIELD(lost_events, U64, ALWAYS),
	FIELD(table_overflows, U64, ALWAYS),
	FIELD(subjects, U64),
	FIELD(undecided, U64),
	FIELD(incomplete, BOOL),
	REMARKS(notes, "note_codes", .sentences = "notes"),
	ARRAY(findings, finding_count, finding_shape, ALWAYS),
};
const struct shape report_shape = SHAPE(report_fields);
#undef OWNER
/* clang-format on */

DEFINE_NAME(subject_type, subject_types)
DEFINE_NAME(verdict, verdicts)
DEFINE_NAME(kind, kinds)
DEFINE_NAME(source, sources)
DEFINE_NAME(role, roles)

DEFINE_INIT(finding, finding_shape)
DEFINE_CLEAR(finding, finding_shape)
DEFINE_COPY(finding, finding_shape)
DEFINE_CLEAR(subject, subject_shape)
DEFINE_COPY(subject, subject_shape)
DEFINE_CLEAR(site, site_shape)
DEFINE_COPY(site, site_shape)
DEFINE_CLEAR(frame, frame_shape)
DEFINE_COPY(frame, frame_shape)
DEFINE_CLEAR(report, report_shape)
DEFINE_CLEAR(texts, texts_shape)
DEFINE_CLEAR(remarks, remarks_shape)
