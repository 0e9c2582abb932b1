/* Growing containers, in Debian's interpreter or the one in LEAKD_TEST_PYTHON. */
#include "owner_scene.h"
#include "runtimes.h"

static const struct holder *expect_holder(const struct trace_evidence *evidence, const char *path,
					  const char *type, const char *contents)
{
	for (const struct holder *holder = evidence->holders;
	     holder < evidence->holders + evidence->holder_count; holder++) {
		if (strcmp(holder->path, path) != 0)
			continue;
		cr_expect_str_eq(holder->type, type);
		cr_expect_str_eq(holder->contents, contents);
		return holder;
	}
	cr_expect_fail("%s is no holder", path);
	return NULL;
}

static const struct trace_evidence *scan(struct scene *scene, const char *mode)
{
	const char *python = installed_program("LEAKD_TEST_PYTHON", "/usr/bin/python3");
	AUTO(free) char *worker = NULL;

	scene->child = child_start_ready(WORDS(python, "tests/targets/owners.py", mode));
	worker = read_errors(&scene->child);
	attach(scene, *worker ? (pid_t)strtol(worker, NULL, 10) : scene->child.pid, NULL);
	return find(scene);
}

static void expect_containers(const char *mode)
{
	SCENE scene = { 0 };
	const struct trace_evidence *evidence = scan(&scene, mode);
	const struct holder *events;

	events = expect_holder(evidence, "__main__.events", "list", "Event");
	cr_assert(events && events == evidence->holders);
	cr_expect_float_eq(events->bytes_per_second / events->items_per_second, 1200, 150);
	cr_expect(events->count > 100 && events->items_per_second > 1 &&
		  events->items_per_second < 110);
	expect_holder(evidence, "__main__.Depends.registry[...]", "set", "int");
	expect_holder(evidence, "__main__.accounts.<attribute>", "list", "int");
	expect_holder(evidence, "__main__.service.queue", "collections.deque", "int");
	expect_holder(evidence, "__main__.holder.slotted.seen", "collections.OrderedDict",
		      "int: str");
	expect_holder(evidence, "__main__.record.__closure__[0].cell_contents", "list", "float");
	expect_holder(evidence, "__main__.remember.__defaults__[0]", "dict", "str: NoneType");
	expect_holder(evidence, "__main__.lookup.<internal>", "dict", "int: float");
	expect_holder(evidence, "__main__.shards[*]", "list", "int");
	expect_holder(evidence, "<locals of serve>.pending", "list", "int");
	cr_expect_eq(evidence->holder_count, 10);
}

Test(python, names_each_growing_container)
{
	expect_containers("single");
}

Test(python, reads_a_forked_worker)
{
	expect_containers("fork");
}

Test(python, sees_into_a_suspended_coroutine)
{
	SCENE scene = { 0 };

	expect_holder(scan(&scene, "coroutine"), "<locals of consume>.backlog", "list", "str");
}
