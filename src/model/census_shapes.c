/* The fields of a census, as a finding's `heap` has them in JSON. */
#include "model/heap_record.h"
#include "model/shape_table.h"

NAMES(steps, "variable", "scope", "stack", "runtime", "field", "element");
static NAMES(pools, "objects", "classes", "buffers");
static NAMES(cuts, NULL, "objects", "memory", "time");

/* clang-format off */
#define OWNER struct census_type
static const struct field type_fields[] = {
	FIELD(name, TEXT, ALWAYS),
	FIELD(count, U64, ALWAYS),
	FIELD(bytes, U64, ALWAYS),
	FIELD(items_per_second, REAL),
	FIELD(bytes_per_second, REAL),
	FIELD(of_runtime, BOOL),
};
const struct shape census_type_shape = SHAPE(type_fields);
#undef OWNER

#define OWNER struct branch
static const struct field branch_fields[] = {
	FIELD(parent, U32),
	FIELD(step, ENUM, ALWAYS, .names = &steps),
	FIELD(name, TEXT),
	FIELD(place, TEXT),
	FIELD(type, TEXT),
	FIELD(made_by, TEXT),
	FIELD(made_at, TEXT),
	FIELD(repeats, BOOL),
	FIELD(count, U64),
	FIELD(bytes, U64, ALWAYS),
	FIELD(shared_bytes, U64),
	FIELD(rival, U32),
	FIELD(items_per_second, MEASURE),
	FIELD(bytes_per_second, MEASURE),
	FIELD(shared_bytes_per_second, MEASURE),
	FIELD(unsteady, BOOL),
};
const struct shape branch_shape = SHAPE(branch_fields);
#undef OWNER

#define OWNER struct census
static const struct field census_fields[] = {
	FIELD(runtime, TEXT),
	FIELD(live_bytes, U64),
	FIELD(live_bytes_per_second, REAL),
	FIELD(limit_bytes, U64),
	FIELD(outside_bytes, U64),
	FIELD(objects, U64),
	FIELD(partial, ENUM, .names = &cuts),
	FIELD(unjudged, BOOL),
	FIELD(leads, BOOL),
	FIELD(pool, ENUM, .names = &pools),
	FIELD(pool_bytes, U64),
	FIELD(meets_limit, BOOL),
	FIELD(limit_pool, ENUM, .names = &pools),
	FIELD(time, TIME),
	FIELD(seconds_taken, MEASURE),
	ARRAY(types, type_count, census_type_shape),
	ARRAY(tree, branch_count, branch_shape),
};
const struct shape census_shape = SHAPE(census_fields);
#undef OWNER

#define OWNER struct heap_level
static const struct field level_fields[] = {
	FIELD(live_bytes, U64), FIELD(used_bytes, U64), FIELD(limit_bytes, U64),
};
static const struct shape level_shape = SHAPE(level_fields);
#undef OWNER

#define OWNER struct heap_record
#define POOL(name, pool) { name, FIELD_STRUCT, offsetof(OWNER, signals.pools[pool]), .shape = &level_shape }
static const struct field record_fields[] = {
	FIELD(is_managed, BOOL), FIELD(keeps_garbage, BOOL), FIELD(is_unreadable, BOOL),
	FIELD(runtime, TEXT),
	ARRAY(censuses, census_count, census_shape),
	POOL("objects", HEAP_POOL_OBJECTS), POOL("classes", HEAP_POOL_CLASSES),
	POOL("buffers", HEAP_POOL_BUFFERS),
	FIELD(signals.full_collections, U64), FIELD(full_collections, U64), FIELD(most_used_bytes, U64),
};
const struct shape heap_record_shape = SHAPE(record_fields);
#undef OWNER
/* clang-format on */
