/* What every module uses: cleanup attributes, errors, clocks, units, text, files and containers. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>
#include <unistd.h>

#define LEAKD_VERSION "0.1.0"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define PRINTF(text, first) __attribute__((format(printf, text, first)))

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define MILLISECOND 1000000ULL /* in nanoseconds */
#define SECOND (1000 * MILLISECOND)

/* Ownership. DEFINE_CLEANUP(struct x *, x_free) allows `AUTO(x_free) struct x *x = NULL;`. */
#define AUTO(destructor) __attribute__((cleanup(destructor##_cleanup)))
#define DEFINE_CLEANUP(type, destructor)                                                           \
	static inline void destructor##_cleanup(__typeof__(type) *owner)                           \
	{                                                                                          \
		if (*owner)                                                                        \
			(void)destructor(*owner);                                                  \
	}
/* For a struct on the stack: `CLEARED(report) struct report report = { 0 };`. */
#define CLEARED(type) __attribute__((cleanup(type##_clear)))
#define TAKE_AND_SET(owner, empty)                                                                 \
	({                                                                                         \
		__typeof__(owner) taken = (owner);                                                 \
		(owner) = (empty);                                                                 \
		taken;                                                                             \
	})
#define TAKE(owner) TAKE_AND_SET(owner, NULL)
#define TAKE_FD(owner) TAKE_AND_SET(owner, -1)

static inline void free_cleanup(void *owner)
{
	free(*(void **)owner);
}

static inline void close_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_CLEANUP(FILE *, fclose)

/* One line for the user: the thing, the cause and the remedy. */
struct error {
	char text[512];
};

/* Fills `error`, which may be NULL, and returns `code`: a negative errno. */
PRINTF(3, 4) int error_set(struct error *error, int code, const char *format, ...);
/* Writes "leakd: " and one line to standard error, cleaned as by text_clean(). */
PRINTF(1, 2) void log_line(const char *format, ...);

uint64_t clock_now(void);	 /* nanoseconds on CLOCK_MONOTONIC, as BPF programs stamp events */
double clock_wall_seconds(void); /* since the epoch */
double clock_seconds(clockid_t clock); /* 0 if it cannot be read */

/* Each parser takes the whole text, or returns -EINVAL or -ERANGE. */
int parse_duration(const char *text, double *seconds); /* 500ms, 30s, 10m, 2h, 7d; to 10 years */
/* 512, 4K, 16Mi and 2 GiB go by powers of 1,024; kB, MB, GB and TB by powers of 1,000. */
int parse_size(const char *text, uint64_t *bytes);
int parse_percent(const char *text, double *share); /* 5 or 5%, above 0 and up to 100 */
int parse_count(const char *text, uint64_t *count);

/* A short text returned by value: `printf("%s", format_bytes(size).text)`. */
struct label {
	char text[40];
};
PRINTF(1, 2) struct label format_label(const char *format, ...); /* cut to fit */

struct label format_count(uint64_t count);	   /* 1,000 */
struct label format_bytes(double bytes);	   /* 1,000 B, 1.2 GiB */
struct label format_rate(double bytes_per_second); /* 346 MiB/h */
struct label format_duration(double seconds);	   /* 25 ms, 40 s, 2 h 20 min */

/* A new copy that is valid UTF-8, with invalid bytes, control characters and characters that
 * reorder text written as \xNN. Cleaning clean text changes nothing. NULL when out of memory. */
char *text_clean(const char *text);
PRINTF(1, 2) char *text_format(const char *format, ...); /* a new string, or NULL */
bool text_equal(const char *left, const char *right);	 /* NULL equals only NULL */
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_contains_any(const char *text, const char *const *parts); /* up to a NULL */
/* Whether it matches one of some short shell patterns, as in "je_*|malloc". NULL matches none. */
bool text_matches(const char *text, const char *patterns);
/* The number after `key` at the start of a line, as in /proc/PID/status and memory.stat.
 * `key` includes its separator: "RssAnon:" or "anon ". -ENOENT if there is no such line. */
int text_field(const char *text, const char *key, uint64_t *value);

/* Reads a whole file into a new, terminated string. -EFBIG if it holds more than `limit` bytes. */
PRINTF(3, 4) int file_read(char **text, size_t limit, const char *path_format, ...);
PRINTF(2, 3) int file_open(int flags, const char *path_format, ...); /* a close-on-exec fd */

/* Appends a zeroed element to a malloc'd array and returns it, or NULL when out of memory.
 * Capacity is implied by the count, so an array must be grown by this alone. */
#define ARRAY_APPEND(items, count)                                                                 \
	((__typeof__(items))array_append(&(items), &(count), sizeof(__typeof__(*(items)))))
void *array_append(void *items, size_t *count, size_t size);
/* The same for an element that is given, as a value or in braces. Returns 0 or -ENOMEM. */
#define ARRAY_PUSH(items, count, ...)                                                              \
	array_push(&(items), &(count), sizeof(__typeof__(*(items))),                               \
		   (__typeof__(*(items))[]){ __VA_ARGS__ })
int array_push(void *items, size_t *count, size_t size, const void *element);

/* For items that each begin with a 64-bit start: their order, and the index in a sorted array of
 * the first that starts above `address`. */
int compare_starts(const void *left, const void *right);
size_t first_above(const void *items, size_t count, size_t size, uint64_t address);
double median_of(double *values, size_t count); /* sorts them; 0 if there are none */

/* A hash table from non-zero 64-bit keys to values of one size, held in place. Pointers to values
 * last until the next insertion or removal. */
struct table {
	char *slots;
	size_t slot_size, capacity, count, limit;
};

void table_init(struct table *table, size_t value_size, size_t limit);
void table_clear(struct table *table); /* gives back all memory; the table stays usable */
void *table_find(const struct table *table, uint64_t key);
/* The key's value, zeroed if it is new. NULL at the limit or when out of memory. */
void *table_insert(struct table *table, uint64_t key);
void table_remove(struct table *table, uint64_t key);
/* The next value, or NULL. `cursor` starts at 0; `key` may be NULL. */
void *table_next(const struct table *table, size_t *cursor, uint64_t *key);
/* Removes the entries that `keep` refuses. It sees each entry once. */
void table_filter(struct table *table, bool (*keep)(uint64_t key, void *value, void *context),
		  void *context);

uint64_t hash_word(uint64_t word);
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size); /* the same on every host */
