/* For writing the tables of shape.h. OWNER is the struct that a table describes. */
#pragma once

#include "model/shape.h"

#include <string.h>

/* clang-format off */
#define NAMES(name, ...) const struct names name = { (const char *const[]){ __VA_ARGS__ }, \
	COUNT(((const char *const[]){ __VA_ARGS__ })) }
#define FIELD(member, type, ...) { #member, FIELD_##type, offsetof(OWNER, member), __VA_ARGS__ }
#define ARRAY(member, count, element, ...) \
	FIELD(member, ARRAY, .shape = &(element), .count_offset = offsetof(OWNER, count), __VA_ARGS__)
#define TEXTS(member, ...) ARRAY(member, member.count, text_shape, __VA_ARGS__)
#define REMARKS(member, codes, ...) { codes, FIELD_ARRAY, offsetof(OWNER, member), \
	.shape = &remark_shape, .count_offset = offsetof(OWNER, member.count), __VA_ARGS__ }
#define ALWAYS .always = true
#define SHAPE(fields) { sizeof(OWNER), fields, COUNT(fields) }

/* Each defines the function of that name for a struct with a shape, as finding_clear(). */
#define DEFINE_INIT(type, shape) void type##_init(struct type *it) { shape_init(&(shape), it); }
#define DEFINE_CLEAR(type, shape) void type##_clear(struct type *it) { shape_clear(&(shape), it); }
#define DEFINE_COPY(type, shape) int type##_copy(const struct type *from, struct type *to) \
	{ return shape_copy(&(shape), from, to, strdup); }
/* Likewise for an enum, as verdict_name(). */
#define DEFINE_NAME(type, names) const char *type##_name(enum type value) \
	{ return value < (names).count ? (names).items[value] : NULL; }
/* clang-format on */

extern const struct names sources, reachabilities;
extern const struct names steps;
extern const struct shape descriptor_look_shape, descriptors_shape;
extern const struct shape census_shape, census_type_shape, branch_shape, heap_record_shape;
extern const struct shape text_shape, block_shape, holder_shape, counter_shape, sample_shape,
	cost_shape;
