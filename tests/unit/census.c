/* The walker, comparisons and holders, on heaps made of arrays. */
#include "heaps.h"
#include "model/holders.h"
#include "toy_heap.h"

#include <math.h>

#define ITEM_BYTES 1000

struct world {
	struct toy toy;
	uint32_t object, map, table, item, code, module;
	struct census censuses[8];
	size_t count;
	struct finding finding;
};

static void world_clear(struct world *world)
{
	toy_clear(&world->toy);
	while (world->count > 0)
		census_clear(&world->censuses[--world->count]);
	finding_clear(&world->finding);
}

#define WORLD CLEARED(world) struct world world = make_world()

static struct world make_world(void)
{
	struct world world = { toy_new() };
	struct toy *toy = &world.toy;

	world.object = toy_type(toy, "Object", 0);
	world.map = toy_type(toy, "Map", 0);
	world.table = toy_type(toy, "table", HEAP_INTERNAL);
	world.item = toy_type(toy, "Item", 0);
	world.code = toy_type(toy, "code", HEAP_RUNTIME);
	world.module = toy_root(toy, HEAP_ROOT_RUNTIME, NULL,
				toy_object(toy, toy_type(toy, "app", HEAP_SCOPE), 0));
	return world;
}

static uint32_t add(struct world *world, uint32_t from, const char *name, uint32_t type)
{
	return toy_edge(&world->toy, from, name,
			toy_object(&world->toy, type, type == world->item ? ITEM_BYTES : 0));
}

/* Returns its table. */
static uint32_t add_map(struct world *world, uint32_t from, const char *name)
{
	return add(world, add(world, from, name, world->map), "table", world->table);
}

/* To one table or two. */
static void fill(struct world *world, uint32_t table, uint32_t other, int count)
{
	for (int i = 0; i < count; i++) {
		uint32_t item = add(world, table, NULL, world->item);

		if (other)
			toy_edge(&world->toy, other, NULL, item);
	}
}

/* They are a second apart. */
static void take(struct world *world, struct census_options options)
{
	struct census *census = &world->censuses[world->count];

	cr_assert_eq(census_take(&world->toy.reader, &options, census, NULL), 0);
	census->time = (double)++world->count;
}

static const struct finding *conclude(struct world *world, enum ranking ranking)
{
	take(world, (struct census_options){ 0 });
	cr_assert_eq(census_compare(world->censuses, world->count, &world->finding.heap), 0);
	cr_assert_eq(finding_add_holders(&world->finding, ranking), 0);
	expect_sound_census(&world->finding);
	return &world->finding;
}

static const struct holder *expect_first(struct world *world, enum ranking ranking,
					 const char *path)
{
	const struct finding *finding = conclude(world, ranking);

	cr_assert_gt(finding->holder_count, 0);
	cr_assert_str_eq(finding->holders[0].path, path);
	return finding->holders;
}

Test(census, names_a_container_and_skips_its_internals)
{
	WORLD;
	const struct holder *holder;

	fill(&world, add_map(&world, add(&world, world.module, "server", world.object), "open"), 0,
	     500);
	toy_object(&world.toy, world.item, ITEM_BYTES); /* garbage */
	holder = expect_first(&world, BY_SIZE, "app.server.open");
	cr_expect(holder->bytes == 500UL * ITEM_BYTES && holder->count == 500 &&
		  holder->shared_bytes == 0 && holder->item_bytes == ITEM_BYTES);
	cr_expect_str_eq(holder->type, "Map");
	cr_expect_str_eq(holder->trail, "[…] → Item");
	cr_expect_eq(type_named(&world.finding, "Item")->count, 500);
	cr_expect_eq(world.toy.visits, world.finding.heap.objects);
}

Test(census, prefers_the_applications_path_to_any_shorter_one)
{
	WORLD;
	uint32_t inner =
		add(&world, add(&world, world.module, "a", world.object), "b", world.object);
	uint32_t table = add_map(&world, inner, "kept"), map = table - 1;
	uint32_t library = toy_object(
		&world.toy, toy_type(&world.toy, "library", HEAP_SCOPE | HEAP_LIBRARY), 0);

	fill(&world, table, 0, 100);
	toy_edge(&world.toy, toy_root(&world.toy, HEAP_ROOT_RUNTIME, NULL, library), "last", map);
	toy_edge(&world.toy, add(&world, world.module, "function", world.code), "constant", map);
	toy_root(&world.toy, HEAP_ROOT_STACK, "local", map);
	toy_root(&world.toy, HEAP_ROOT_RUNTIME, NULL, map);
	cr_expect_eq(expect_first(&world, BY_SIZE, "app.a.b.kept")->shared_bytes, 0);
}

Test(census, finds_the_same_by_levels)
{
	WORLD;
	uint32_t table = add_map(&world, world.module, "index");

	for (int i = 0; i < 50; i++)
		fill(&world, add_map(&world, table, NULL), table, i);
	take(&world, (struct census_options){ 0 });
	world.toy.is_scattered = true;
	cr_expect_eq(expect_first(&world, BY_SIZE, "app.index")->bytes,
		     world.censuses[0].live_bytes);
	cr_expect_eq(world.toy.visits, 2 * world.censuses[0].objects);
}

Test(census, takes_a_doubtful_edge_only_if_there_is_no_other)
{
	WORLD;
	uint32_t server = toy_root(&world.toy, HEAP_ROOT_STACK, "server",
				   toy_object(&world.toy, world.object, 0));
	uint32_t table = add_map(&world, server, "kept");
	uint32_t gauge = add(&world, world.module, "gauge", world.object);

	fill(&world, table, 0, 100);
	toy_link(&world.toy, gauge, (struct toy_edge){ table - 1, .link = TOY_DOUBTFUL });
	toy_link(&world.toy, gauge,
		 (struct toy_edge){ toy_object(&world.toy, world.item, 10UL * ITEM_BYTES),
				    .link = TOY_DOUBTFUL });
	cr_expect_eq(expect_first(&world, BY_SIZE, "server.kept")->shared_bytes, 0);
	cr_assert_eq(world.finding.holder_count, 2);
	cr_expect_str_eq(world.finding.holders[1].path, "app.gauge[…]");
}

Test(census, doubts_a_pointer_that_a_collection_outdated)
{
	WORLD;
	uint32_t table = add_map(&world, add(&world, world.module, "state", world.object), "root");
	uint32_t newer = toy_object(&world.toy, world.table, 0); /* where a cached item was */

	fill(&world, table, newer, 100);
	toy_link(&world.toy, world.module,
		 (struct toy_edge){ newer, toy_name(&world.toy, "cache"), TOY_OUTDATED });
	cr_expect_eq(expect_first(&world, BY_SIZE, "app.state.root")->count, 100);
}

Test(census, keeps_a_holders_path_when_a_snapshot_offers_a_shorter_one)
{
	WORLD;
	uint32_t state = add(&world, add(&world, world.module, "server", world.object), "state",
			     world.object);
	uint32_t table = add_map(&world, add(&world, state, "db", world.object), "root");
	uint32_t snapshot =
		add_map(&world, add(&world, world.module, "planner", world.object), "snapshot");
	const struct holder *holder;

	fill(&world, table, 0, 100);
	for (int i = 0; i < 4; i++) {
		struct toy_object *copy;

		take(&world, (struct census_options){ 0 });
		fill(&world, table, 0, 100);
		copy = &world.toy.objects[snapshot - 1];
		free(TAKE(copy->edges));
		copy->edge_count = 0;
		for (size_t j = 0; i != 1 && j < world.toy.objects[table - 1].edge_count; j++)
			toy_link(&world.toy, snapshot, world.toy.objects[table - 1].edges[j]);
	}
	holder = expect_first(&world, BY_GROWTH, "app.server.state.db.root");
	cr_expect_float_eq(holder->bytes_per_second, 100 * ITEM_BYTES, 1);
	cr_expect_eq(holder->count, 500);
}

Test(census, never_offers_the_runtimes_own_objects)
{
	WORLD;

	toy_root(&world.toy, HEAP_ROOT_RUNTIME, NULL, toy_object(&world.toy, world.code, MIB));
	toy_edge(&world.toy, world.module, "code", toy_object(&world.toy, world.code, MIB));
	cr_expect_eq(conclude(&world, BY_SIZE)->holder_count, 0);
	cr_expect_eq(world.finding.heap.live_bytes, 2 * MIB);
}

Test(census, joins_the_locals_of_many_threads)
{
	WORLD;

	for (int i = 0; i < 5000; i++)
		toy_root(&world.toy, HEAP_ROOT_STACK, "serve.request",
			 toy_object(&world.toy, world.item, ITEM_BYTES));
	cr_expect_eq(expect_first(&world, BY_SIZE, "serve.request")->count, 5000);
}

Test(census, folds_a_long_chain)
{
	WORLD;
	uint32_t link = add(&world, add(&world, world.module, "editor", world.object), "latest",
			    world.item);
	uint32_t shared = add(&world, world.module, "author", world.object);

	for (int i = 1; i < 200000; i++) {
		toy_edge(&world.toy, link, "author", shared);
		link = add(&world, link, "previous", world.item);
	}
	cr_expect_eq(expect_first(&world, BY_SIZE, "app.editor.latest")->count, 200000);
	cr_expect_lt(world.finding.heap.branch_count, 8);
}

Test(census, keeps_a_list_linked_both_ways_whole)
{
	WORLD;
	uint32_t list = add(&world, world.module, "timers", world.object);
	uint32_t link = add(&world, list, "head", world.item);

	for (int i = 1; i < 1000; i++) {
		uint32_t next = add(&world, link, "next", world.item);

		toy_edge(&world.toy, next, "previous", link);
		link = next;
	}
	toy_edge(&world.toy, list, "tail", link);
	cr_expect_eq(expect_first(&world, BY_SIZE, "app.timers")->count, 1000);
	cr_expect_eq(world.finding.holders->shared_bytes, 0);
}

Test(census, names_both_holders_of_shared_objects)
{
	WORLD;
	uint32_t first = add_map(&world, world.module, "by_id");
	uint32_t second = add_map(&world, world.module, "by_name");
	const struct holder *holder;

	world.toy.objects[second - 1].bytes = 200;
	fill(&world, first, second, 300);
	fill(&world, first, 0, 100);
	holder = expect_first(&world, BY_SIZE, "app.by_id");
	cr_expect_eq(holder->shared_bytes, 300UL * ITEM_BYTES);
	cr_expect_str_eq(holder->shared_with, "app.by_name");
}

Test(census, goes_down_a_path_that_another_joins)
{
	WORLD;
	uint32_t body = toy_edge(&world.toy, world.module, "body",
				 toy_object(&world.toy, world.object, 8 * KIB));
	uint32_t request =
		add(&world, add(&world, body, "state", world.object), "request", world.object);
	uint32_t socket = toy_root(&world.toy, HEAP_ROOT_LIBRARY, "socket",
				   toy_object(&world.toy, world.object, 0));

	toy_edge(&world.toy, socket, "message", request);
	fill(&world, add_map(&world, request, "chunks"), 0, 1000);
	expect_first(&world, BY_SIZE, "app.body.state.request.chunks");
}

Test(census, lets_a_live_key_hold_a_weak_maps_value)
{
	WORLD;
	uint32_t weak = add_map(&world, world.module, "weak");
	uint32_t key = add(&world, world.module, "key", world.object);
	uint32_t dead = toy_object(&world.toy, world.object, 0);
	uint32_t value = toy_object(&world.toy, world.object, 0);

	toy_link(&world.toy, weak,
		 (struct toy_edge){ toy_object(&world.toy, world.item, MIB), value,
				    TOY_WEAK_ENTRY });
	toy_link(&world.toy, weak, (struct toy_edge){ value, key, TOY_WEAK_ENTRY });
	toy_link(
		&world.toy, weak,
		(struct toy_edge){ toy_object(&world.toy, world.item, GIB), dead, TOY_WEAK_ENTRY });
	cr_expect_eq(expect_first(&world, BY_SIZE, "app.key[…][…]")->bytes, MIB);
	cr_expect_eq(world.finding.heap.live_bytes, MIB);
}

Test(census, counts_leaves_once_and_huge_objects_in_full)
{
	WORLD;
	uint32_t buffer = add(&world, world.module, "buffer", world.object);
	struct toy_edge leaf = { toy_object(&world.toy, world.item, 8 * KIB), 0, TOY_LEAF };

	world.toy.objects[buffer - 1].outside = 6 * GIB;
	toy_link(&world.toy, buffer, leaf);
	toy_link(&world.toy, buffer, leaf);
	cr_expect_eq(expect_first(&world, BY_SIZE, "app.buffer")->bytes, 6 * GIB + 8 * KIB);
	cr_expect_eq(world.finding.heap.outside_bytes, 6 * GIB);
	cr_expect_eq(type_named(&world.finding, "Item")->count, 1);
}

Test(census, says_where_most_of_a_holder_was_made)
{
	WORLD;
	static const char *const origins[] = { "parse",	 "decode", "decode", "copy",
					       "decode", "decode", "parse",  "decode",
					       "copy",	 "decode", "decode", "copy" };
	uint32_t tables[] = { add_map(&world, world.module, "open"),
			      add_map(&world, world.module, "mixed") };

	for (size_t i = 0; i < COUNT(origins); i++) {
		fill(&world, tables[i / 6], 0, i < 6 ? 20 : 10);
		world.toy.objects[world.toy.object_count - 1].origin =
			toy_name(&world.toy, origins[i]);
	}
	expect_first(&world, BY_SIZE, "app.open");
	cr_expect_str_eq(world.finding.holders[0].made_by, "decode");
	cr_expect_null(world.finding.holders[1].made_by);
}

#define RANDOM_OBJECTS 28

static uint64_t reachable_bytes(const struct toy *toy, uint32_t object, bool *seen)
{
	uint64_t bytes = toy->objects[object - 1].bytes;

	if (TAKE_AND_SET(seen[object], true))
		return 0;
	for (size_t i = 0; i < toy->objects[object - 1].edge_count; i++)
		bytes += reachable_bytes(toy, toy->objects[object - 1].edges[i].to, seen);
	return bytes;
}

static uint64_t bytes_without(const struct toy *toy, uint32_t object)
{
	bool seen[RANDOM_OBJECTS + 1] = { false };
	uint64_t bytes = 0;

	seen[object] = true;
	for (size_t i = 0; i < toy->root_count; i++)
		bytes += reachable_bytes(toy, toy->roots[i].object, seen);
	return bytes;
}

/* Each object has a type of its own, named by its number, and so a branch of its own. */
Test(census, retains_exactly_what_would_be_freed)
{
	struct label names[RANDOM_OBJECTS];

	for (uint64_t seed = 0; seed < 300; seed++) {
		CLEARED(toy) struct toy toy = toy_new();
		CLEARED(census) struct census census = { 0 };
		uint64_t chance = hash_word(seed + 1);

		for (int i = 0; i < RANDOM_OBJECTS; i++) {
			names[i] = format_count((uint64_t)i + 1);
			toy_object(&toy, toy_type(&toy, names[i].text, 0), (4 + i) * KIB);
		}
		for (uint64_t i = 0; i < 25 + seed % 40; i++, chance = hash_word(chance))
			toy_edge(&toy, chance % RANDOM_OBJECTS + 1, NULL,
				 (chance >> 32) % RANDOM_OBJECTS + 1);
		for (uint32_t i = 0; i <= seed % 3; i++)
			toy_root(&toy, (enum heap_root_kind)i, names[i].text, i + 1);
		cr_assert_eq(census_take(&toy.reader, &(struct census_options){ 0 }, &census, NULL),
			     0);
		cr_assert_eq(census.live_bytes, bytes_without(&toy, 0));
		cr_assert_eq(census.branch_count, census.objects);
		for (const struct branch *branch = census.tree;
		     branch < census.tree + census.branch_count; branch++)
			cr_assert_eq(branch->bytes - branch->shared_bytes,
				     census.live_bytes -
					     bytes_without(&toy, strtoul(branch->type, NULL, 10)),
				     "seed %d, object %s", (int)seed, branch->type);
	}
}

Test(census, is_taken_again_when_spoiled_and_refused_when_always_so)
{
	WORLD;
	struct census census;
	struct error error;

	fill(&world, add_map(&world, world.module, "open"), 0, 100);
	world.toy.busy_begins = world.toy.spoilings = 2;
	cr_expect_eq(conclude(&world, BY_SIZE)->heap.objects * 3, world.toy.visits);
	for (int i = 0; i < 50; i++)
		add(&world, world.module, NULL, 0);
	cr_expect_eq(census_take(&world.toy.reader, &(struct census_options){ 0 }, &census, &error),
		     -EAGAIN);
	cr_expect(!census.runtime && strstr(error.text, "try again"));
}

static bool refuse(void *context)
{
	(void)context;
	return false;
}

Test(census, is_partial_past_each_limit_and_then_gives_no_rates)
{
	WORLD;

	fill(&world, add_map(&world, world.module, "open"), 0, 100000);
	take(&world, (struct census_options){ .most_objects = 1000 });
	take(&world, (struct census_options){ .most_memory = 2 * MIB });
	take(&world, (struct census_options){ .pause = refuse });
	for (size_t i = 0; i < world.count; i++)
		cr_expect(world.censuses[i].partial == CUT_OBJECTS + i &&
			  world.censuses[i].objects < 100000);
	cr_expect_eq(world.censuses[0].objects, 1000);
	cr_expect(isnan(conclude(&world, BY_GROWTH)->heap.live_bytes_per_second));
}

Test(growth, ranks_what_grows_above_what_is_large)
{
	WORLD;
	uint32_t open = add_map(&world, world.module, "open");
	const struct holder *holder;

	fill(&world, add_map(&world, world.module, "catalogue"), 0, 5000);
	for (int i = 0; i < 3; i++) {
		take(&world, (struct census_options){ 0 });
		fill(&world, open, 0, 100);
	}
	holder = expect_first(&world, BY_GROWTH, "app.open");
	cr_expect_float_eq(holder->bytes_per_second, 100 * ITEM_BYTES, 1);
	cr_expect_float_eq(holder->items_per_second, 100, 0.01);
	cr_expect_eq(world.finding.holder_count, 1);
	cr_expect_float_eq(world.finding.heap.types[0].bytes_per_second, 100 * ITEM_BYTES, 1);
}

Test(growth, finds_the_lists_that_grow_in_a_steady_map)
{
	WORLD;
	uint32_t tenants = add_map(&world, world.module, "tenants"), logs[50];

	for (size_t i = 0; i < COUNT(logs); i++)
		logs[i] = add_map(&world, add(&world, tenants, NULL, world.object), "log");
	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < COUNT(logs); i++)
			fill(&world, logs[i], 0, 10);
		if (round < 2)
			take(&world, (struct census_options){ 0 });
	}
	expect_first(&world, BY_GROWTH, "app.tenants[…].log");
}

Test(growth, does_not_blame_a_variable_that_took_over_old_objects)
{
	WORLD;
	uint32_t open = add_map(&world, world.module, "open");
	uint32_t old = add_map(&world, add(&world, world.module, "store", world.object), "all");

	fill(&world, old, 0, 5000);
	for (int i = 0; i < 4; i++) {
		take(&world, (struct census_options){ 0 });
		fill(&world, open, 0, 100);
		if (i == 1)
			toy_edge(&world.toy, world.module, "alias", old - 1);
	}
	expect_first(&world, BY_GROWTH, "app.open");
	cr_expect_float_eq(world.finding.holders->bytes_per_second, 100 * ITEM_BYTES, 1);
	cr_expect_eq(world.finding.holder_count, 1);
}

Test(holders, shorten_only_a_long_package)
{
	cr_expect_str_eq(type_short_name("java.util.HashMap$Node[]"), "HashMap$Node[]");
	cr_expect_str_eq(type_short_name("main.Order"), "main.Order");
	cr_expect_str_eq(type_short_name("map[a.Key]b.Value"), "map[a.Key]b.Value");
}

Test(holders, shorten_a_long_path_in_its_middle)
{
	WORLD;
	struct label names[25];
	uint32_t object = world.module;
	const char *path;

	for (size_t i = 0; i < COUNT(names); i++) {
		snprintf(names[i].text, sizeof(names[i].text), "a_long_name_%zu", i);
		object = add(&world, object, names[i].text, world.object);
	}
	fill(&world, add_map(&world, object, "open"), 0, 100);
	path = conclude(&world, BY_SIZE)->holders[0].path;
	cr_expect(strlen(path) <= 160 && text_starts_with(path, "app.a_long_name_0.") &&
			  text_ends_with(path, "24.open") && strstr(path, " … "),
		  "%s", path);
	cr_expect_str_eq(world.finding.holders[0].name, "Object.open");
}
