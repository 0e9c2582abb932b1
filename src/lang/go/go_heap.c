/* Follows Go's heap profile. The runtime samples about one block in every MemProfileRate bytes, and
 * counts its allocation and its free in a bucket for that stack and size. Buckets form a list and
 * are never removed. Counts wait in a bucket's `future` until a collection has settled them, so the
 * published ones describe the heap as it was one collection before the last. */
#include "lang/go/go.h"

#include "binary/contents.h"

#include <math.h>
#include <string.h>

#define MOST_FOLLOWED 131072
#define MOST_SITES 4096
#define CALLER_FRAMES 12 /* that tell one of the application's calls from another */
#define DEEPEST 1026
#define MEMORY_PROFILE 1 /* the type of bucket */

struct bucket_header {
	uint64_t next_in_hash, next, type, hash, size, depth;
};

struct bucket_cycle {
	uint64_t allocations, frees, allocated_bytes, freed_bytes;
};

struct go_bucket {
	uint64_t address, size, stack_key;
	uint32_t depth, caller;
	bool joined;	/* its site's frames allow for its stack */
	bool allocated; /* since the reading before */
	uint64_t published_allocations, published_frees, allocations, frees;
};

void go_heap_init(struct go_heap *heap)
{
	*heap = (struct go_heap){ 0 };
	table_init(&heap->sites, sizeof(struct go_site), MOST_SITES);
}

static void site_forget(struct go_site *site)
{
	free(site->collected.sizes.buckets);
	free(site->arrived.sizes.buckets);
	*site = (struct go_site){ 0 };
}

static void forget_sites(struct go_heap *heap)
{
	size_t cursor = 0;

	for (struct go_site *site; (site = table_next(&heap->sites, &cursor, NULL));)
		site_forget(site);
	table_clear(&heap->sites);
	site_forget(&heap->total);
	heap->readings = 0;
}

void go_heap_clear(struct go_heap *heap)
{
	forget_sites(heap);
	free(TAKE(heap->buckets));
}

/* As runtime.stkbucket works it out. Nothing but a whole bucket has the right one. */
static uint64_t bucket_hash(const uint64_t *stack, size_t depth, uint64_t size)
{
	uint64_t hash = 0;

	for (size_t i = 0; i <= depth; i++) {
		hash += i < depth ? stack[i] : size;
		hash += hash << 10;
		hash ^= hash >> 6;
	}
	hash += hash << 3;
	return hash ^ hash >> 11;
}

/* Of any profile. */
static bool read_header(struct pages *pages, uint64_t address, struct bucket_header *header,
			uint64_t stack[DEEPEST])
{
	return pages_read(pages, address, header, sizeof(*header)) == 0 && header->type != 0 &&
	       header->depth <= DEEPEST &&
	       pages_read(pages, address + sizeof(*header), stack, 8 * header->depth) == 0 &&
	       header->hash == bucket_hash(stack, header->depth, header->size);
}

static bool read_bucket(struct pages *pages, uint64_t address, struct bucket_header *header,
			uint64_t stack[DEEPEST])
{
	return read_header(pages, address, header, stack) && header->type == MEMORY_PROFILE &&
	       header->size > 0;
}

size_t go_bucket_stack(struct pages *pages, uint64_t bucket, uint64_t stack[GO_MOST_FRAMES])
{
	struct bucket_header header;
	uint64_t whole[DEEPEST];
	size_t depth =
		read_bucket(pages, bucket, &header, whole) ? MIN(header.depth, GO_MOST_FRAMES) : 0;

	memcpy(stack, whole, 8 * depth);
	return depth;
}

/* The lists are empty until the first sample. False if some lead somewhere, and none to a bucket.
 */
static bool find_list(struct go_heap *heap, struct pages *pages)
{
	bool has_pointer = false, has_bucket = heap->list != 0;
	struct bucket_header header;
	uint64_t stack[DEEPEST];

	for (size_t i = 0; heap->list == 0 && i < heap->list_candidates.count; i++) {
		uint64_t first = pages_read_word(pages, heap->list_candidates.addresses[i]);

		has_pointer |= pages_borrow(pages, first, sizeof(header)) != NULL;
		has_bucket |= read_header(pages, first, &header, stack);
		if (read_bucket(pages, first, &header, stack))
			heap->list = heap->list_candidates.addresses[i];
	}
	return has_bucket || !has_pointer;
}

/* The only other variable that the sampler uses is a pointer, and nil once the program runs. */
static int read_rate(const struct go_heap *heap, struct pages *pages, uint64_t *rate)
{
	*rate = 0;
	for (size_t i = 0; i < heap->rate_candidates.count; i++) {
		uint64_t value;
		int result = pages_read(pages, heap->rate_candidates.addresses[i], &value, 8);

		if (result < 0)
			return result;
		if (value <= UINT32_MAX)
			*rate = MAX(*rate, value);
	}
	return 0;
}

/* One call into a decoder allocates by dozens of stacks, each with too few samples to show growth.
 * So they are one site, known by the application's frames. */
static void find_caller(const struct go_heap *heap, const struct process *process,
			const uint64_t *stack, struct go_bucket *bucket)
{
	size_t length = bucket->depth;

	for (size_t i = 0; heap->build && i < MIN(bucket->depth, GO_MOST_FRAMES); i++) {
		uint64_t address;
		struct module *module = modules_resolve(
			process->modules, image_locate(process->image, stack[i] - 1), &address);
		struct go_function function;

		if (module && go_function_at(module_go_table(module), address, &function) == 0 &&
		    go_build_declares(heap->build, function.symbol.name)) {
			bucket->caller = (uint32_t)i;
			length = MIN(bucket->depth - i, CALLER_FRAMES);
			break;
		}
	}
	bucket->stack_key = hash_bytes(0, stack + bucket->caller, 8 * length) | 1;
}

/* New buckets are put first. */
static void add_new_buckets(struct go_heap *heap, const struct process *process,
			    struct pages *pages)
{
	uint64_t head = pages_read_word(pages, heap->list), address = head, stack[DEEPEST];
	struct bucket_header header;
	size_t known = heap->bucket_count;
	struct table seen;

	table_init(&seen, 1, MOST_FOLLOWED - heap->bucket_count);
	for (; address != 0 && address != heap->head; address = header.next) {
		struct go_bucket *bucket;

		if (table_find(&seen, address) || !table_insert(&seen, address) ||
		    !read_bucket(pages, address, &header, stack) ||
		    !(bucket = ARRAY_APPEND(heap->buckets, heap->bucket_count)))
			break;
		*bucket =
			(struct go_bucket){ address, header.size, .depth = (uint32_t)header.depth };
		find_caller(heap, process, stack, bucket);
	}
	/* A head that is newer than the copy of its page will be whole at the next reading. */
	if (heap->bucket_count > known) {
		heap->incomplete |= address != heap->head;
		heap->head = head;
	}
	table_clear(&seen);
}

/* Keeps the old counts if these are torn, or are not laid out as expected. A bucket is made for an
 * allocation, so zeros, which would fit any layout, are refused too. */
static bool read_counts(struct pages *pages, struct go_bucket *bucket)
{
	uint64_t address = bucket->address + sizeof(struct bucket_header) + 8ULL * bucket->depth;
	uint64_t allocations = 0, frees = 0;
	struct bucket_cycle cycles[4];

	bucket->allocated = false;
	if (pages_read(pages, address, cycles, sizeof(cycles)) < 0)
		return true;
	for (size_t i = 0; i < COUNT(cycles); i++) {
		if (cycles[i].allocated_bytes != cycles[i].allocations * bucket->size ||
		    cycles[i].freed_bytes != cycles[i].frees * bucket->size)
			return false;
		allocations += cycles[i].allocations;
		frees += cycles[i].frees;
	}
	if (allocations == 0 || cycles[0].frees > cycles[0].allocations || frees > allocations)
		return false;
	bucket->allocated = allocations > bucket->allocations;
	bucket->published_allocations = cycles[0].allocations;
	bucket->published_frees = cycles[0].frees;
	bucket->allocations = allocations;
	bucket->frees = frees;
	return true;
}

static void add_to_point(struct headcount *point, double weight, double odds, uint64_t allocations,
			 uint64_t frees)
{
	double live = (double)(allocations - frees), square = weight * weight;

	point->size += live * weight;
	point->chance += live * square;
	point->sampling += live * square * (1 - odds);
	point->departed += (double)frees * square;
}

static void tally(struct go_site *site, const struct go_bucket *bucket, uint64_t rate,
		  double seconds)
{
	double odds = rate == 1 ? 1 : -expm1(-(double)bucket->size / (double)rate);
	double weight = (double)bucket->size / odds;
	uint64_t live = bucket->published_allocations - bucket->published_frees;
	struct go_tally *now = &site->now;

	add_to_point(&now->collected, weight, odds, bucket->published_allocations,
		     bucket->published_frees);
	add_to_point(&now->arrived, weight, odds, bucket->allocations, bucket->frees);
	now->blocks += (double)live / odds;
	now->allocations += (double)bucket->allocations / odds;
	now->frees += (double)bucket->frees / odds;
	now->live_samples += live;
	now->freed_samples += bucket->frees;
	now->smallest = MIN(now->smallest ?: UINT64_MAX, bucket->size);
	now->largest = MAX(now->largest, bucket->size);
	if (bucket->allocated)
		site->last_allocated_at = seconds;
}

static void keep_shared_frames(struct go_site *site, const location_t *other, size_t depth,
			       size_t caller)
{
	size_t inner = 0, outer = 0;

	while (inner < MIN(site->caller, caller) &&
	       site->locations[site->caller - inner - 1] == other[caller - inner - 1])
		inner++;
	while (outer < MIN(site->depth - site->caller, depth - caller) &&
	       site->locations[site->caller + outer] == other[caller + outer])
		outer++;
	site->truncated |= site->caller + outer < site->depth;
	memmove(site->locations, site->locations + site->caller - inner,
		(inner + outer) * sizeof(*other));
	site->caller = inner;
	site->depth = inner + outer;
}

static bool join_site(struct go_heap *heap, struct image *image, struct pages *pages,
		      struct go_bucket *bucket)
{
	struct go_site *site = table_find(&heap->sites, bucket->stack_key);
	uint64_t stack[GO_MOST_FRAMES];
	size_t depth = go_bucket_stack(pages, bucket->address, stack);

	if (depth <= bucket->caller)
		return false;
	for (size_t i = 0; i < depth; i++)
		stack[i] = image_locate(image, stack[i] - 1);
	bucket->joined = true;
	if (site) {
		keep_shared_frames(site, stack, depth, bucket->caller);
		return true;
	}
	site = table_insert(&heap->sites, bucket->stack_key);
	if (!site)
		return false;
	memcpy(site->locations, stack, depth * sizeof(*stack));
	site->depth = depth;
	site->caller = bucket->caller;
	/* Until 1.23 Go kept 32 frames, and since then 128. */
	site->truncated = depth == 32 || depth == GO_MOST_FRAMES;
	site->last_allocated_at = heap->last_read_at;
	if (!heap->incomplete) /* it held nothing until now, unless it was overlooked */
		population_backdate(&site->collected, &heap->total.collected);
	return true;
}

static bool keep_if_live(uint64_t key, void *value, void *context)
{
	struct go_site *site = value;
	bool live = site->now.live_samples > 0;

	(void)key;
	(void)context;
	if (!live)
		site_forget(site);
	return live;
}

/* Only stacks that hold something get a site: most never do. */
static void add_new_sites(struct go_heap *heap, struct image *image, struct pages *pages,
			  bool collected)
{
	if (heap->sites.count > MOST_SITES * 3 / 4)
		table_filter(&heap->sites, keep_if_live, NULL);
	for (size_t i = 0; i < heap->bucket_count; i++) {
		struct go_bucket *bucket = &heap->buckets[i];

		if ((collected && bucket->published_allocations == bucket->published_frees) ||
		    (bucket->joined && table_find(&heap->sites, bucket->stack_key)))
			continue;
		heap->incomplete |= !join_site(heap, image, pages, bucket) && !pages->ended;
	}
}

static void tally_all(struct go_heap *heap, double seconds)
{
	size_t cursor = 0;
	struct go_site *site;

	heap->total.now = (struct go_tally){ 0 };
	while ((site = table_next(&heap->sites, &cursor, NULL)))
		site->now = (struct go_tally){ 0 };
	for (size_t i = 0; i < heap->bucket_count; i++) {
		tally(&heap->total, &heap->buckets[i], heap->rate, seconds);
		site = table_find(&heap->sites, heap->buckets[i].stack_key);
		if (site)
			tally(site, &heap->buckets[i], heap->rate, seconds);
	}
}

/* When so many samples had been taken, which is the moment that published counts describe. NAN if
 * that was before the readings that are kept. */
static double time_of_arrival(const struct go_heap *heap, double samples)
{
	for (size_t back = 1; back < MIN(heap->readings, GO_ARRIVAL_POINTS); back++) {
		const struct sample *after =
			&heap->arrivals[(heap->readings - back) % GO_ARRIVAL_POINTS];
		const struct sample *before =
			&heap->arrivals[(heap->readings - back - 1) % GO_ARRIVAL_POINTS];

		if (before->bytes < samples && samples <= after->bytes)
			return before->time + (after->time - before->time) *
						      (samples - before->bytes) /
						      (after->bytes - before->bytes);
	}
	return NAN;
}

static void record(struct go_site *site, double seconds, double collected_at)
{
	population_add(&site->arrived, seconds, site->now.arrived);
	if (!isnan(collected_at))
		population_add(&site->collected, collected_at, site->now.collected);
}

static void follow(struct go_heap *heap, struct image *image, struct pages *pages, double seconds)
{
	uint64_t published[2] = { 0 }, samples = 0;
	size_t refused = 0, cursor = 0;
	double collected_at = NAN;

	for (size_t i = 0; i < heap->bucket_count; i++) {
		refused += !read_counts(pages, &heap->buckets[i]);
		published[0] += heap->buckets[i].published_allocations;
		published[1] += heap->buckets[i].published_frees;
		samples += heap->buckets[i].allocations;
	}
	if (pages->ended)
		return;
	heap->unrecognised = refused > heap->bucket_count / 2 && (refused > 1 || samples == 0);
	if (heap->readings == 0)
		heap->first_read_at = seconds;
	heap->last_read_at = seconds;
	heap->arrivals[heap->readings++ % GO_ARRIVAL_POINTS] =
		(struct sample){ seconds, (double)samples };
	if (memcmp(published, heap->published, sizeof(published)) != 0)
		collected_at = time_of_arrival(heap, (double)published[0]);
	memcpy(heap->published, published, sizeof(published));
	add_new_sites(heap, image, pages, published[0] > 0);
	tally_all(heap, seconds);
	record(&heap->total, seconds, collected_at);
	for (struct go_site *site; (site = table_next(&heap->sites, &cursor, NULL));)
		record(site, seconds, collected_at);
}

void go_heap_read(struct go_heap *heap, const struct process *process, double seconds)
{
	AUTO(free) struct pages *pages = pages_new(process->memory, PAGES_SMALL);
	uint64_t rate;

	heap->unrecognised |= heap->list_candidates.count == 0 || heap->rate_candidates.count == 0;
	if (!pages || read_rate(heap, pages, &rate) < 0)
		return;
	if (rate != heap->rate)
		forget_sites(heap);
	heap->rate = rate;
	heap->rate_known = true;
	if (rate == 0 || heap->list_candidates.count == 0)
		return;
	heap->unrecognised = !find_list(heap, pages);
	if (heap->unrecognised)
		return;
	if (heap->list != 0)
		add_new_buckets(heap, process, pages);
	follow(heap, process->image, pages, seconds);
}
