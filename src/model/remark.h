/* What leakd has to say beside a verdict: notes, blind spots and advice. A remark is a code with
 * arguments, so that logic and users can match on it. Its wording is in output/words/. */
#pragma once

#include "base/base.h"

struct argument {
	char *text; /* NULL for a number */
	double number;
};

struct remark {
	char *code;
	struct argument *arguments;
	size_t argument_count;
};

struct remarks {
	struct remark *items;
	size_t count;
};

/* REMARK(&finding->notes, "events_dropped", lost) adds a remark unless an equal one is there, and
 * returns 0 or -ENOMEM. It takes up to eight strings, which are copied, or numbers of any type. */
#define REMARK(remarks, code, ...)                                                                 \
	remarks_add(remarks, code, (const struct argument[]){ ARGUMENTS_8(__VA_ARGS__){ 0 } },     \
		    sizeof((const struct argument[]){ ARGUMENTS_8(__VA_ARGS__){ 0 } }) /           \
				    sizeof(struct argument) -                                      \
			    1)
int remarks_add(struct remarks *remarks, const char *code, const struct argument *arguments,
		size_t count);
int remarks_add_all(struct remarks *remarks, const struct remarks *more);
const struct remark *remarks_find(const struct remarks *remarks, const char *code); /* or NULL */
void remarks_remove(struct remarks *remarks, const char *code);
bool remarks_equal(const struct remarks *left, const struct remarks *right);
void remarks_clear(struct remarks *remarks);

/* The code of a remark that was read as a sentence with no code. The sentence is its argument. */
#define BARE_SENTENCE "sentence"

static inline struct argument argument_of_text(const char *text)
{
	return (struct argument){ .text = (char *)(text ? text : "") };
}

static inline struct argument argument_of_number(double number)
{
	return (struct argument){ .number = number };
}

/* clang-format off */
#define ARGUMENT(value) _Generic((value), char *: argument_of_text, \
	const char *: argument_of_text, default: argument_of_number)(value),
#define ARGUMENTS_8(...) __VA_OPT__(ARGUMENTS_7(__VA_ARGS__))
#define ARGUMENTS_7(first, ...) ARGUMENT(first) __VA_OPT__(ARGUMENTS_6(__VA_ARGS__))
#define ARGUMENTS_6(first, ...) ARGUMENT(first) __VA_OPT__(ARGUMENTS_5(__VA_ARGS__))
#define ARGUMENTS_5(first, ...) ARGUMENT(first) __VA_OPT__(ARGUMENTS_4(__VA_ARGS__))
#define ARGUMENTS_4(first, ...) ARGUMENT(first) __VA_OPT__(ARGUMENTS_3(__VA_ARGS__))
#define ARGUMENTS_3(first, ...) ARGUMENT(first) __VA_OPT__(ARGUMENTS_2(__VA_ARGS__))
#define ARGUMENTS_2(first, ...) ARGUMENT(first) __VA_OPT__(ARGUMENTS_1(__VA_ARGS__))
#define ARGUMENTS_1(first, ...) ARGUMENT(first) __VA_OPT__(ARGUMENTS_0(__VA_ARGS__))
#define ARGUMENTS_0(last) ARGUMENT(last)
/* clang-format on */
