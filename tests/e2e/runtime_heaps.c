/* A trace names what keeps a managed heap growing, unasked. LEAKD_TEST_NODE names another Node. */
#include "runtimes.h"

#include <string.h>

static struct child start_node(const char *habit)
{
	return child_start_ready(WORDS(installed_program("LEAKD_TEST_NODE", "/usr/bin/node"),
				       "tests/targets/node_service.js", habit));
}

static struct child start_java(const char *collector, const char *habit)
{
	const char *classes = TARGET("");

	if (getenv("LEAKD_TEST_NODE"))
		cr_skip_test("only Node is being tested");
	if (access(TARGET("JavaService.class"), R_OK) != 0)
		cr_skip_test("javac is not installed");
	return child_start_ready(WORDS(optional_program("LEAKD_TEST_JAVA", "/usr/bin/java"),
				       "-XX:-UsePerfData", collector, "-cp", classes, "JavaService",
				       habit));
}

static bool follows_heap(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK && finding->heap.leads && finding->holder_count > 0;
}

/* Returns the share of the heap that lies in buffers. */
static double expect_holder(struct child target, const char *runtime, const char *path)
{
	CLEARED(finding) struct finding finding = trace_until(&target, follows_heap, NULL);

	cr_expect_str_eq(finding.heap.runtime, runtime);
	cr_expect_str_eq(finding.holders[0].path, path);
	cr_expect(finding.holders[0].bytes_per_second > 0 &&
		  finding.holders[0].bytes_per_second <=
			  1.001 * finding.heap.live_bytes_per_second);
	/* What the collector maps and touches is nobody's fault. */
	for (size_t i = 0; i < finding.site_count; i++)
		cr_expect(finding.sites[i].role != ROLE_LEAK ||
			  finding.sites[i].source == SOURCE_MALLOC);
	return (double)finding.heap.outside_bytes / (double)finding.heap.live_bytes;
}

Test(node, objects_are_kept)
{
	cr_expect_lt(expect_holder(start_node("inside"), "v8", "kept"), 0.2);
}

Test(node, buffers_are_kept)
{
	cr_expect_gt(expect_holder(start_node("outside"), "v8", "kept"), 0.2);
}

Test(java, direct_buffers_are_kept)
{
	cr_expect_gt(expect_holder(start_java("-XX:+UseSerialGC", "outside"), "hotspot",
				   "JavaService.kept"),
		     0.2);
}

Test(java, objects_are_kept)
{
	cr_expect_lt(
		expect_holder(start_java("-XX:+UseG1GC", "inside"), "hotspot", "JavaService.kept"),
		0.2);
}
