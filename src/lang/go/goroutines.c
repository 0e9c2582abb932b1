/* Counts goroutines by the go statement that started them, and finds where they wait. */
#include "lang/go/go.h"

#include <math.h>
#include <string.h>

#define MOST_READ 65536 /* past this, every so many stand for the rest */
#define LONGEST_LIST (1 << 26)
#define MOST_GROUPS 1024
#define LEAST_GROWTH 16	   /* goroutines */
#define LEAST_NOTABLE 1000 /* a group this large is shown even if it does not grow */
#define EXAMPLES 5
#define DEEPEST 32

/* Words of runtime.g that have never moved, and how far the others are looked for. */
enum { STACK_LOW, STACK_HIGH, SAVED_SP = 7, SAVED_PC, SAVED_FP_EARLIEST = 12, WORDS_READ = 48 };
#define CREATOR_BEFORE_START 2

enum {
	STATUS_IDLE,
	STATUS_RUNNING = 2,
	STATUS_WAITING = 4,
	STATUS_DEAD = 6,
	STATUS_LEAKED = 10,
	STATUS_DEAD_EXTRA
};

struct waiting_place {
	uint64_t addresses[DEEPEST]; /* lookup addresses, then zeros */
};

struct group {
	uint64_t creator, start;
	double count, stack_bytes; /* in the reading that is under way */
	double mean_stack;
	uint64_t examples[EXAMPLES], waiting; /* a fair choice among those that wait */
	location_t locations[DEEPEST + 1];    /* where most wait, and then the creator */
	size_t depth;
	struct population history;
};

void goroutines_init(struct goroutines *goroutines)
{
	*goroutines = (struct goroutines){ 0 };
	table_init(&goroutines->groups, sizeof(struct group), MOST_GROUPS);
}

void goroutines_locate(struct goroutines *goroutines, const struct presence *go)
{
	struct module_symbol symbol;

	go_find_variables(go, "runtime.allgadd", &goroutines->list_candidates);
	if (module_find_symbol(go->module, "runtime.main", &symbol) == 0)
		goroutines->main_function =
			image_address_of(go->process->image, go->module, symbol.address);
}

void goroutines_clear(struct goroutines *goroutines)
{
	size_t cursor = 0;

	for (struct group *group; (group = table_next(&goroutines->groups, &cursor, NULL));)
		free(group->history.sizes.buckets);
	free(goroutines->total.sizes.buckets);
	table_clear(&goroutines->groups);
}

static bool read_list(struct pages *pages, uint64_t list, uint64_t slice[3])
{
	return pages_read(pages, list, slice, 24) == 0 && slice[1] > 0 && slice[1] <= slice[2] &&
	       slice[2] <= LONGEST_LIST;
}

/* The first goroutine has id 1, just after its status, and started at runtime.main. */
static void learn_layout(struct goroutines *goroutines, struct pages *pages, uint64_t list)
{
	uint64_t slice[3], words[WORDS_READ];
	size_t id = SAVED_FP_EARLIEST + 4, start;

	if (!read_list(pages, list, slice) ||
	    pages_read(pages, pages_read_word(pages, slice[0]), words, sizeof(words)) < 0)
		return;
	while (id < WORDS_READ && !(words[id] == 1 && (words[id - 1] & 0xfff) - 1 < STATUS_WAITING))
		id++;
	for (start = id + 1; start < WORDS_READ && words[start] != goroutines->main_function;)
		start++;
	if (start >= WORDS_READ || goroutines->main_function == 0)
		return;
	goroutines->list = list;
	goroutines->status_word = id - 1;
	goroutines->start_word = start;
}

bool goroutines_list(struct goroutines *goroutines, struct pages *pages, uint64_t slice[3])
{
	for (size_t i = 0; !goroutines->list && i < goroutines->list_candidates.count; i++)
		learn_layout(goroutines, pages, goroutines->list_candidates.addresses[i]);
	return goroutines->list && read_list(pages, goroutines->list, slice);
}

bool goroutine_read(const struct goroutines *goroutines, struct pages *pages, uint64_t address,
		    struct goroutine *goroutine)
{
	uint64_t words[WORDS_READ], status;

	if (pages_read(pages, address, words, 8 * (goroutines->start_word + 1)) < 0)
		return false;
	status = words[goroutines->status_word] & 0xfff;
	*goroutine = (struct goroutine){
		.stack_low = words[STACK_LOW],
		.stack_high = words[STACK_HIGH],
		.sp = status == STATUS_RUNNING ? 0 : words[SAVED_SP],
		.pc = words[SAVED_PC],
		.creator = words[goroutines->start_word - CREATOR_BEFORE_START],
		.start = words[goroutines->start_word],
		.is_waiting = status == STATUS_WAITING || status == STATUS_LEAKED,
	};
	return status != STATUS_IDLE && status != STATUS_DEAD && status < STATUS_DEAD_EXTRA &&
	       words[STACK_HIGH] - words[STACK_LOW] <= 2 * GIB;
}

static void count_one(struct goroutines *goroutines, struct pages *pages, uint64_t address,
		      double weight, double *total)
{
	struct goroutine one;
	struct group *group;
	uint64_t slot;

	if (!goroutine_read(goroutines, pages, address, &one))
		return;
	*total += weight;
	group = table_insert(&goroutines->groups,
			     hash_word(hash_word(one.creator) + one.start) | 1);
	if (!group)
		return;
	group->creator = one.creator;
	group->start = one.start;
	group->count += weight;
	group->stack_bytes += weight * (double)(one.stack_high - one.stack_low);
	if (!one.is_waiting)
		return;
	slot = group->waiting++;
	if (slot >= EXAMPLES)
		slot = hash_word(address) % group->waiting;
	if (slot < EXAMPLES)
		group->examples[slot] = address;
}

/* Follows the frame pointers of a goroutine that is not running. */
static struct waiting_place read_place(struct pages *pages, uint64_t address)
{
	struct waiting_place place = { 0 };
	uint64_t words[SAVED_FP_EARLIEST + 2], frame, links[2];

	if (pages_read(pages, address, words, sizeof(words)) < 0 || words[SAVED_PC] == 0)
		return place;
	place.addresses[0] = words[SAVED_PC] - 1;
	frame = words[SAVED_FP_EARLIEST]; /* from Go 1.25; until then it was one word on */
	if (frame < words[STACK_LOW] || frame >= words[STACK_HIGH])
		frame = words[SAVED_FP_EARLIEST + 1];
	for (size_t i = 1; i < DEEPEST; i++, frame = links[0]) {
		/* The outermost frame returns to runtime.goexit, which says nothing. */
		if (frame < words[STACK_LOW] || frame >= words[STACK_HIGH] ||
		    pages_read(pages, frame, links, sizeof(links)) < 0 || links[0] <= frame)
			break;
		place.addresses[i] = links[1] - 1;
	}
	return place;
}

static void locate_group(struct group *group, struct image *image, struct pages *pages)
{
	struct waiting_place places[EXAMPLES], usual = { { group->start } };
	size_t count = MIN(group->waiting, EXAMPLES), most = 0;

	for (size_t i = 0; i < count; i++) {
		size_t alike = 0;

		places[i] = read_place(pages, group->examples[i]);
		for (size_t j = 0; j <= i; j++)
			alike += memcmp(&places[i], &places[j], sizeof(usual)) == 0;
		if (alike > most && places[i].addresses[1] != 0) {
			most = alike;
			usual = places[i];
		}
	}
	if (most == 0 && group->depth > 0)
		return;
	for (group->depth = 0; group->depth < DEEPEST && usual.addresses[group->depth];
	     group->depth++)
		group->locations[group->depth] = image_locate(image, usual.addresses[group->depth]);
	group->locations[group->depth++] = image_locate(image, group->creator - 1);
}

/* Departures are not seen one by one, so each fall in the count stands for their noise. */
static void record(struct population *history, double seconds, double count, double weight)
{
	double departed = history->last.departed + pow(MAX(0, history->last.size - count), 2);

	population_add(history, seconds,
		       (struct headcount){ count, count * weight, count * (weight - 1), departed });
}

static void record_groups(struct goroutines *goroutines, struct image *image, struct pages *pages,
			  double seconds, double weight)
{
	size_t cursor = 0;

	for (struct group *group; (group = table_next(&goroutines->groups, &cursor, NULL));) {
		population_backdate(&group->history, &goroutines->total);
		record(&group->history, seconds, group->count, weight);
		if (group->count >= LEAST_GROWTH) {
			group->mean_stack = group->stack_bytes / group->count;
			locate_group(group, image, pages);
		}
	}
}

void goroutines_read(struct goroutines *goroutines, const struct process *process, double seconds)
{
	AUTO(free) struct pages *pages = pages_new(process->memory, PAGES_SMALL);
	uint64_t slice[3], step;
	size_t cursor = 0;
	double total = 0;

	if (!pages || !goroutines_list(goroutines, pages, slice))
		return;
	for (struct group *group; (group = table_next(&goroutines->groups, &cursor, NULL));) {
		group->count = group->stack_bytes = 0;
		group->waiting = 0;
	}
	step = slice[1] / MOST_READ + 1;
	goroutines->sampled = step > 1;
	for (uint64_t i = 0; i < slice[1]; i += step) {
		uint64_t index = MIN(i + hash_word(i) % step, slice[1] - 1);

		count_one(goroutines, pages, pages_read_word(pages, slice[0] + 8 * index),
			  (double)step, &total);
	}
	if (pages->ended)
		return;
	record_groups(goroutines, process->image, pages, seconds, (double)step);
	record(&goroutines->total, seconds, total, (double)step);
}

static int add_site(const struct goroutines *goroutines, const struct group *group,
		    struct modules *modules, struct trace_evidence *evidence)
{
	struct population_change growth = population_change(&group->history);
	double count = group->history.last.size;
	bool grew = growth.rose && growth.per_second * growth.span >= LEAST_GROWTH;
	struct site described = { 0 };
	struct site_evidence *site;
	int result;

	if (group->depth == 0 || (!grew && count < LEAST_NOTABLE))
		return 0;
	site = ARRAY_APPEND(evidence->sites, evidence->site_count);
	if (!site)
		return -ENOMEM;
	result = modules_describe(modules, group->locations, group->depth, &described);
	*site = (struct site_evidence){
		.source = SOURCE_GO_HEAP,
		.course = !grew		  ? COURSE_BOUNDED
			  : growth.steady ? COURSE_GROWING
					  : COURSE_UNCLEAR,
		.estimated = goroutines->sampled,
		.bytes = count * group->mean_stack,
		.count = count,
		.rate = grew ? growth.per_second * group->mean_stack : 0,
		.rate_error = grew && goroutines->sampled ? growth.error * group->mean_stack : NAN,
		.unseen_rate = INFINITY, /* what they hold is not counted here */
		.oldest = NAN,
		.named = true,
		.frames = described.frames,
		.frame_count = described.frame_count,
	};
	return result
		       ?: REMARK(&site->note, grew ? "goroutines_growing" : "goroutines", count,
				 site->frames[site->frame_count - 1].function ?: "?",
				 grew ? ceil(60 * growth.per_second) : 0);
}

int goroutines_add_evidence(const struct goroutines *goroutines, const struct process *process,
			    struct trace_evidence *evidence)
{
	size_t cursor = 0;
	int result;

	if (goroutines->total.looks == 0)
		return REMARK(&evidence->blind_spots, "goroutines_unread");
	result = evidence_add_counter(evidence, "goroutines", false, goroutines->total.last.size,
				      population_change(&goroutines->total).per_second);
	for (const struct group *group;
	     result == 0 && (group = table_next(&goroutines->groups, &cursor, NULL));)
		result = add_site(goroutines, group, process->modules, evidence);
	return result;
}
