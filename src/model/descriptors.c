#include "model/shape_table.h"

/* clang-format off */
#define EACH_TYPE(ROW) ROW(SOCKET, "socket"), ROW(PIPE, "pipe"), ROW(FILE, "file"), \
	ROW(EVENTFD, "eventfd"), ROW(EPOLL, "epoll"), ROW(TIMERFD, "timerfd"), \
	ROW(INOTIFY, "inotify"), ROW(PIDFD, "pidfd"), ROW(OTHER, "other")

#define NAME_ROW(type, name) [DESCRIPTOR_##type] = name
static const char *const type_names[] = { EACH_TYPE(NAME_ROW) };

#define OWNER struct by_type
#define FIELD_ROW(type, name) { name, FIELD_MEASURE, offsetof(OWNER, of[DESCRIPTOR_##type]) }
static const struct field by_type_fields[] = { EACH_TYPE(FIELD_ROW) };
static const struct shape by_type_shape = SHAPE(by_type_fields);
#undef OWNER

#define OWNER struct descriptor_look
static const struct field look_fields[] = {
	FIELD(time, TIME), FIELD(count, U32), FIELD(limit, U32),
	FIELD(open, STRUCT, .shape = &by_type_shape),
	FIELD(since, TIME), FIELD(closed, MEASURE),
};
const struct shape descriptor_look_shape = SHAPE(look_fields);
#undef OWNER

#define OWNER struct descriptors
static const struct field descriptors_fields[] = {
	FIELD(leaks, BOOL), FIELD(count, U32), FIELD(per_second, MEASURE),
	FIELD(limit, U32), FIELD(seconds_to_limit, REAL), FIELD(estimated_kernel_bytes, U64),
	FIELD(open, STRUCT, .shape = &by_type_shape),
	{ "per_second_by_type", FIELD_STRUCT, offsetof(OWNER, opening), .shape = &by_type_shape },
};
const struct shape descriptors_shape = SHAPE(descriptors_fields);
#undef OWNER
/* clang-format on */

const char *descriptor_type_name(enum descriptor_type type)
{
	return type_names[type];
}
