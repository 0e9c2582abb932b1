#include "lang/cpython/holders/contents.h"

#include <string.h>

#define MOST_SAMPLED 16
#define MOST_OBJECTS 4000 /* weighed for one item */
#define MOST_DEPTH 12
#define MOST_WEIGHED_ITEMS 200 /* of a container inside an item; the rest are taken to be alike */
#define MOST_TYPES_NAMED 2
/* An item may also be in a local variable, or in a second container. */
#define MOST_ITEM_REFERENCES 3

struct scale {
	struct objects *objects;
	double bytes;
	unsigned depth, *left;
	size_t links;
};

struct tally {
	const struct type *types[MOST_SAMPLED];
	size_t counts[MOST_SAMPLED], count;
};

struct sampler {
	struct objects *objects;
	struct tally keys, values;
	double bytes;
	size_t items;
};

static double weigh(struct objects *objects, uint64_t object, uint32_t most_references,
		    unsigned depth, unsigned *left);

static void weigh_link(struct link link, void *context)
{
	struct scale *scale = context;

	if (link.kind == LINK_FRAME)
		return;
	scale->links++;
	scale->bytes += weigh(scale->objects, link.object, 1, scale->depth, scale->left);
	if (link.kind == LINK_KEY)
		scale->bytes += weigh(scale->objects, link.key, 1, scale->depth, scale->left);
}

/* What has one reference belongs to its referrer, so nothing is counted twice. */
static double weigh(struct objects *objects, uint64_t object, uint32_t most_references,
		    unsigned depth, unsigned *left)
{
	const struct type *type = object_type(objects, object);
	struct scale attributes = { objects, 0, depth + 1, left }, items = attributes;

	if (!type || !*left || (uint32_t)reader_word(objects->reader, object) > most_references)
		return 0;
	--*left;
	if (type_may_hold(type) && depth < MOST_DEPTH) {
		object_visit_attributes(objects, object, type, weigh_link, &attributes);
		object_visit_items(objects, object, type, MOST_WEIGHED_ITEMS, weigh_link, &items);
	}
	if (items.links == MOST_WEIGHED_ITEMS)
		items.bytes *= (double)object_length(objects, object, type) / MOST_WEIGHED_ITEMS;
	return (double)((object_size(objects, object, type) + 15) & ~15ULL) + attributes.bytes +
	       items.bytes;
}

static void count_object(struct sampler *sampler, struct tally *tally, uint64_t object)
{
	const struct type *type = object_type(sampler->objects, object);
	unsigned left = MOST_OBJECTS;
	size_t i = 0;

	sampler->bytes += weigh(sampler->objects, object, MOST_ITEM_REFERENCES, 0, &left);
	while (i < tally->count && tally->types[i] != type)
		i++;
	if (!type || i == MOST_SAMPLED)
		return;
	tally->types[i] = type;
	tally->counts[i]++;
	tally->count = MAX(tally->count, i + 1);
}

static void sample_item(struct link link, void *context)
{
	struct sampler *sampler = context;

	sampler->items++;
	sampler->bytes +=
		link.kind == LINK_INDEX ? 8 : 40; /* its place, and its share of spare room */
	count_object(sampler, &sampler->values, link.object);
	if (link.kind == LINK_KEY)
		count_object(sampler, &sampler->keys, link.key);
}

static void name_commonest(struct tally *tally, const char *prefix, struct contents *contents)
{
	for (size_t named = 0; named < MIN(tally->count, MOST_TYPES_NAMED); named++) {
		size_t best = 0, used = strlen(contents->types);

		for (size_t i = 1; i < tally->count; i++)
			best = tally->counts[i] > tally->counts[best] ? i : best;
		snprintf(contents->types + used, sizeof(contents->types) - used, "%s%s",
			 named ? ", " : prefix, tally->types[best]->name);
		tally->counts[best] = 0;
	}
}

void contents_sample(struct objects *objects, uint64_t container, uint64_t newest,
		     struct contents *contents)
{
	const struct type *type = object_type(objects, container);
	struct sampler sampler = { objects };

	if (type)
		object_visit_items(objects, container, type, MIN(newest, MOST_SAMPLED), sample_item,
				   &sampler);
	*contents =
		(struct contents){ .item_bytes = sampler.bytes / (double)MAX(sampler.items, 1) };
	name_commonest(&sampler.keys, "", contents);
	name_commonest(&sampler.values, sampler.keys.count ? ": " : "", contents);
}
