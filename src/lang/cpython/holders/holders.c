/* A container's length now is compared with its length when it was first seen, and with its length
 * a moment later: the first shows slow growth, and the second that the growth has not stopped. */
#include "lang/cpython/holders/holders.h"

#include "lang/cpython/holders/contents.h"
#include "lang/cpython/holders/walk.h"

#include <string.h>

#define LOOK_SECONDS 4
#define RECHECK_SECONDS 2.0
#define MOST_LENGTHS 190000
#define FEWEST_ITEMS 3	  /* gained, to count as growth */
#define SMALLEST_FAMILY 4 /* siblings that are reported as one */
#define MOST_WEIGHED 200
#define MOST_COMPARED 64
#define LEAST_SHARE 0.01 /* of the worst holder's rate */

struct length {
	float items, time;
};

struct grower {
	uint32_t node;
	uint64_t pattern, length;
	double first_length, first_time, time;
	double gained, items_per_second;
	bool goes_on;
};

/* Growers that are reported together; they lie next to each other. */
struct family {
	const struct grower *growers;
	size_t count;
	uint64_t length;
	double items_per_second, bytes_per_second;
	bool goes_on, has_stopped; /* a slow one may be seen to do neither */
	struct contents contents;
};

struct look {
	const struct cpython *python;
	struct walk walk;
	struct grower *growers;
	size_t grower_count;
	struct family *families;
	size_t family_count;
};

static void look_clear(struct look *look)
{
	walk_clear(&look->walk);
	free(look->growers);
	free(look->families);
}

static double seconds_since(uint64_t start)
{
	return (double)(clock_now() - start) / SECOND;
}

/* By its path, a container is known again when it has been replaced by a longer copy. */
static const struct length *first_seen(struct lengths *lengths, const struct node *node,
				       uint64_t items)
{
	struct length *length = table_find(&lengths->table, node->path);

	if (length)
		return length;
	length = table_insert(&lengths->table, node->path);
	if (length)
		*length = (struct length){ (float)items, (float)seconds_since(lengths->start) };
	return length;
}

/* Lists every container, as a possible grower. */
static int take_look(struct look *look, const struct image *image, struct reader *reader,
		     struct lengths *lengths)
{
	struct objects *objects = &look->walk.objects;

	if (!lengths->start) {
		table_init(&lengths->table, sizeof(struct length), MOST_LENGTHS);
		lengths->start = clock_now();
	}
	objects_init(objects, reader, image, look->python);
	reader_begin(reader, LOOK_SECONDS);
	walk_run(&look->walk);
	reader_begin(reader, LOOK_SECONDS);
	for (uint32_t i = 0; i < look->walk.count && reader_step(reader); i++) {
		const struct node *node = &look->walk.nodes[i];
		const struct type *type =
			node->link == LINK_FRAME ? NULL : object_type(objects, node->object);
		const struct length *first;
		struct grower *grower;
		uint64_t length;

		if (!type || !type_is_container(type) ||
		    object_is_bounded(objects, node->object, type))
			continue;
		length = object_length(objects, node->object, type);
		first = first_seen(lengths, node, length);
		if (length < FEWEST_ITEMS)
			continue;
		grower = ARRAY_APPEND(look->growers, look->grower_count);
		if (!grower)
			return -ENOMEM;
		*grower = (struct grower){ i, node->pattern, length,
					   .time = seconds_since(lengths->start) };
		grower->first_length = first ? first->items : (double)length;
		grower->first_time = first ? first->time : grower->time;
	}
	return 0;
}

/* Keeps those that have gained, and not given back. One that was first seen in this look, as the
 * items of a growing container are, must be seen to grow. */
static void recheck(struct look *look, const struct lengths *lengths)
{
	struct objects *objects = &look->walk.objects;
	size_t kept = 0;

	reader_begin(objects->reader, LOOK_SECONDS);
	for (size_t i = 0; i < look->grower_count; i++) {
		struct grower grower = look->growers[i];
		uint64_t object = look->walk.nodes[grower.node].object;
		const struct type *type =
			reader_step(objects->reader) ? object_type(objects, object) : NULL;
		uint64_t length = type && type_is_container(type)
					  ? object_length(objects, object, type)
					  : grower.length;

		grower.gained = (double)length - grower.first_length;
		grower.items_per_second =
			grower.gained / (seconds_since(lengths->start) - grower.first_time);
		grower.goes_on = length > grower.length;
		/* A module or an object gains attributes as it is set up. */
		if (look->walk.nodes[grower.node].link == LINK_NAMESPACE && !grower.goes_on)
			continue;
		if (length >= grower.length && grower.gained >= FEWEST_ITEMS) {
			grower.length = length;
			look->growers[kept++] = grower;
		}
	}
	look->grower_count = kept;
}

static int compare_growers(const void *left, const void *right)
{
	const struct grower *a = left, *b = right;

	if (a->pattern != b->pattern)
		return a->pattern < b->pattern ? -1 : 1;
	return (a->gained < b->gained) - (a->gained > b->gained);
}

/* Growth that has stopped comes last. Until families are weighed, their items decide. */
static int compare_families(const void *left, const void *right)
{
	const struct family *a = left, *b = right;

	if (a->has_stopped != b->has_stopped)
		return a->has_stopped - b->has_stopped;
	if (a->bytes_per_second != b->bytes_per_second)
		return a->bytes_per_second < b->bytes_per_second ? 1 : -1;
	return (a->items_per_second < b->items_per_second) -
	       (a->items_per_second > b->items_per_second);
}

static int group_growers(struct look *look)
{
	const struct grower *end = look->growers + look->grower_count;

	qsort(look->growers, look->grower_count, sizeof(*look->growers), compare_growers);
	for (const struct grower *first = look->growers; first < end;) {
		struct family *family = ARRAY_APPEND(look->families, look->family_count);
		size_t count = 1;

		if (!family)
			return -ENOMEM;
		while (first + count < end && first[count].pattern == first->pattern)
			count++;
		*family = (struct family){ first, count >= SMALLEST_FAMILY && first[1].gained * 4 >=
										      first->gained
							  ? count
							  : 1 };
		for (; first < family->growers + family->count; first++) {
			family->length += first->length;
			family->items_per_second += first->items_per_second;
			family->goes_on |= first->goes_on;
		}
		family->has_stopped =
			!family->goes_on && family->items_per_second * RECHECK_SECONDS >= 2;
		if (look->family_count == 16 * MOST_WEIGHED)
			break;
	}
	return 0;
}

static void weigh_families(struct look *look)
{
	qsort(look->families, look->family_count, sizeof(*look->families), compare_families);
	look->family_count = MIN(look->family_count, MOST_WEIGHED);
	reader_begin(look->walk.objects.reader, LOOK_SECONDS);
	for (struct family *family = look->families; family < look->families + look->family_count;
	     family++) {
		contents_sample(&look->walk.objects, look->walk.nodes[family->growers->node].object,
				(uint64_t)family->growers->gained, &family->contents);
		family->bytes_per_second = family->items_per_second * family->contents.item_bytes;
	}
	qsort(look->families, look->family_count, sizeof(*look->families), compare_families);
}

static int add_holder(struct look *look, const struct family *family,
		      struct trace_evidence *evidence)
{
	uint32_t node = family->growers->node, others[MOST_COMPARED];
	const struct type *type = object_type(&look->walk.objects, look->walk.nodes[node].object);
	struct holder *holder = ARRAY_APPEND(evidence->holders, evidence->holder_count);
	size_t count = MIN(family->count, MOST_COMPARED);

	if (!holder)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		others[i] = family->growers[i * family->count / count].node;
	*holder = (struct holder){
		.path = walk_path(&look->walk, node, others, count),
		.type = strdup(type ? type->name : "container"),
		.contents = *family->contents.types ? strdup(family->contents.types) : NULL,
		.count = family->length,
		.items_per_second = family->items_per_second,
		.bytes_per_second = family->bytes_per_second,
		.paused = !family->goes_on,
	};
	return holder->path && holder->type ? 0 : -ENOMEM;
}

static int add_holders(struct look *look, struct trace_evidence *evidence, uint64_t *containers)
{
	int result = look->grower_count ? group_growers(look) : 0;
	double least;

	if (result < 0 || !look->family_count)
		return result;
	weigh_families(look);
	reader_begin(look->walk.objects.reader, LOOK_SECONDS); /* for the paths */
	least = LEAST_SHARE * look->families->bytes_per_second;
	for (size_t i = 0;
	     result == 0 && i < look->family_count && evidence->holder_count < MOST_CONTAINERS;
	     i++) {
		const struct family *family = &look->families[i];

		/* A small item may be the handle of something large that Python does not see. */
		if (family->bytes_per_second < least &&
		    !(family->goes_on && family->items_per_second >= 1))
			continue;
		containers[evidence->holder_count] = look->walk.nodes[family->growers->node].object;
		result = add_holder(look, family, evidence);
	}
	return result;
}

void holders_remember(const struct cpython *python, const struct image *image,
		      struct reader *reader, struct lengths *lengths)
{
	CLEARED(look) struct look look = { python };

	(void)take_look(&look, image, reader, lengths);
}

int holders_find(const struct cpython *python, struct scan_target *target, struct lengths *lengths,
		 struct trace_evidence *evidence)
{
	CLEARED(look) struct look look = { python };
	int result = take_look(&look, target->image, target->reader, lengths);

	if (result < 0)
		return result;
	reader_wait(target->reader, RECHECK_SECONDS);
	recheck(&look, lengths);
	result = add_holders(&look, evidence, target->containers);
	if (result < 0 || !look.walk.is_partial)
		return result;
	return REMARK(&evidence->blind_spots, "python_walk_partial", look.walk.count);
}
