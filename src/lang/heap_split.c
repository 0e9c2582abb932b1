#include "lang/heap_split.h"

#include <math.h>
#include <string.h>

#define READING_SHARE 0.003 /* of a core */
#define LEAST_GROWTH MIB    /* less is not worth a note */
#define MOST_ENTRIES 131072 /* more take seconds to read */
#define MOST_SHARE 0.75	    /* of the growth, for one side to be named alone */

struct entry {
	struct region region;
	char path[256];
	uint64_t anonymous, proportional, swap; /* KiB */
};

static void start_entry(struct entry *entry, const char *line)
{
	char *rest;

	*entry = (struct entry){ .region.path = entry->path };
	entry->region.start = strtoull(line, &rest, 16);
	entry->region.end = strtoull(rest + (*rest == '-'), &rest, 16);
	for (int field = 0; field < 4; field++) {
		rest += strspn(rest, " ");
		rest += strcspn(rest, " \n");
	}
	rest += strspn(rest, " ");
	snprintf(entry->path, sizeof(entry->path), "%.*s", (int)strcspn(rest, "\n"), rest);
}

/* A heap in a file of its own may be mapped several times over: its proportional size is not. */
static void add_entry(const struct entry *entry, bool is_heap, struct heap_sizes *sizes)
{
	double swap = (double)entry->swap, anonymous = (double)entry->anonymous;

	if (is_heap)
		sizes->inside += KIB * (MAX(anonymous, (double)entry->proportional) + swap);
	else
		sizes->outside += KIB * (anonymous + swap);
}

struct heap_sizes heap_measure(FILE *smaps, heap_test is_heap, const void *context)
{
	struct heap_sizes sizes = { 0 };
	struct entry entry = { .region.path = "" };
	AUTO(free) char *line = NULL;
	size_t capacity = 0, entries = 0;

	while (getline(&line, &capacity, smaps) > 0) {
		if (line[strspn(line, "0123456789abcdef")] == '-') {
			if (++entries > MOST_ENTRIES)
				return (struct heap_sizes){ 0 };
			start_entry(&entry, line);
		} else if (text_starts_with(line, "VmFlags:")) { /* an entry's last line */
			entry.region.not_inherited = strstr(line, " dc");
			add_entry(&entry, is_heap(&entry.region, context), &sizes);
		} else if (line[0] == 'A') {
			text_field(line, "Anonymous:", &entry.anonymous);
		} else if (line[0] == 'P') {
			text_field(line, "Pss:", &entry.proportional);
		} else if (line[0] == 'S') {
			text_field(line, "Swap:", &entry.swap);
		}
	}
	return sizes;
}

static void add_sizes(struct heap_split *split, struct heap_sizes sizes, double seconds)
{
	if (split->count++ == 0)
		split->first_at = seconds;
	split->sizes = sizes;
	split->span = seconds - split->first_at;
	split->time_sum += split->span;
	split->time_squares += split->span * split->span;
	split->size_sums.inside += sizes.inside;
	split->size_sums.outside += sizes.outside;
	split->products.inside += split->span * sizes.inside;
	split->products.outside += split->span * sizes.outside;
}

void heap_split_sample(struct heap_split *split, pid_t pid, heap_test is_heap, const void *context,
		       double seconds)
{
	AUTO(fclose) FILE *smaps = NULL;
	struct heap_sizes sizes;
	char path[64];

	if (!pace_begin(&split->pace, READING_SHARE, seconds))
		return;
	snprintf(path, sizeof(path), "/proc/%d/task/%d/smaps", pid, process_living_thread(pid));
	smaps = fopen(path, "re");
	if (!smaps)
		return;
	sizes = heap_measure(smaps, is_heap, context);
	pace_end(&split->pace);
	/* The file ends early, with no error, if the process does. */
	if (sizes.inside > 0 && process_living_thread(pid) > 0)
		add_sizes(split, sizes, seconds);
}

static double slope(const struct heap_split *split, double size_sum, double products)
{
	double spread = split->count * split->time_squares - split->time_sum * split->time_sum;

	return spread > 0 ? (split->count * products - split->time_sum * size_sum) / spread : NAN;
}

static struct label format_change(double rate, double span)
{
	struct label label = { "is flat" };

	if (fabs(rate) * span >= LEAST_GROWTH / 4.0)
		snprintf(label.text, sizeof(label.text), "%s %.30s", rate > 0 ? "grows" : "shrinks",
			 format_rate(fabs(rate)).text);
	return label;
}

static int add_note(const struct heap_split *split, const struct heap_words *words,
		    struct heap_sizes rates, struct finding *finding)
{
	double span = split->span;
	double growth = MAX(0, rates.inside) + MAX(0, rates.outside);
	bool inside = rates.inside >= MOST_SHARE * growth;
	bool outside = rates.outside >= MOST_SHARE * growth;
	int result;

	if (!(growth * span >= LEAST_GROWTH))
		return 0;
	result = texts_add(
		&finding->notes, "The growth is %s %s: the heap (%s) %s, and the rest (%s) %s.%s%s",
		inside	  ? "in"
		: outside ? "outside"
			  : "both in and outside",
		words->heap, format_bytes(split->sizes.inside).text,
		format_change(rates.inside, span).text, format_bytes(split->sizes.outside).text,
		format_change(rates.outside, span).text, inside ? "" : " ",
		inside ? "" : words->outside_advice);
	if (result < 0 || outside)
		return result;
	return texts_add(&finding->blind_spots, "leakd cannot see what holds objects in %s. %s",
			 words->heap, words->inside_advice);
}

int heap_split_conclude(const struct heap_split *split, const struct heap_words *words,
			struct finding *finding)
{
	struct heap_sizes rates;
	int result;

	if (split->count == 0)
		return texts_add(&finding->blind_spots,
				 "leakd could not tell %s from the rest of the process's memory.",
				 words->heap);
	rates.inside = slope(split, split->size_sums.inside, split->products.inside);
	rates.outside = slope(split, split->size_sums.outside, split->products.outside);
	result = finding_add_counter(finding, words->inside_counter, true, split->sizes.inside,
				     rates.inside);
	if (result == 0)
		result = finding_add_counter(finding, words->outside_counter, true,
					     split->sizes.outside, rates.outside);
	return result < 0 ? result : add_note(split, words, rates, finding);
}
