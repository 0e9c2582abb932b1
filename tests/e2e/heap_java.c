/* HotSpot's heap, signals and frames. LEAKD_TEST_JAVA names another JVM. */
#include "heap/reader.h"
#include "heaps.h"
#include "lang/runtime.h"
#include "runtimes.h"
#include "stacks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define ITEMS 1000
#define ITEM_BYTES 1000
#define BUFFER_BYTES 2000
#define HEAP_LIMIT (128 * MIB)

static const char *java(void)
{
	return optional_program("LEAKD_TEST_JAVA", "/usr/bin/java");
}

#define START(habit, ...)                                                                          \
	child_start_ready(WORDS(java(), "-Xmx128m", "-XX:+PerfDisableSharedMem", __VA_ARGS__,      \
				"-cp", TARGET(""), "JavaHeap", habit))

static void need_option(const char *option)
{
	if (run_program(WORDS(java(), "-Xmx128m", "-XX:+UnlockExperimentalVMOptions", option,
			      "-version"))
		    .status != 0)
		cr_skip_test("this JVM does not have %s", option);
}

static const struct holder *expect_holder(const struct finding *finding, const char *ending,
					  const char *contents, uint64_t count)
{
	for (const struct holder *holder = finding->holders;
	     holder < finding->holders + finding->holder_count; holder++) {
		if (!text_ends_with(holder->path, ending))
			continue;
		cr_expect_str_eq(holder->contents, contents);
		cr_expect_eq(holder->count, count, "%s has %lu", holder->path, holder->count);
		cr_expect_geq(holder->bytes, ITEMS * ITEM_BYTES, "%s keeps %lu", holder->path,
			      holder->bytes);
		return holder;
	}
	cr_assert_fail("no holder's path ends in %s", ending);
	return NULL;
}

static void expect_holders(struct child target)
{
	CLEARED(finding) struct finding finding = heap_finding(&target);
	AUTO(json_decref) json_t *json = finding_to_json(&finding);
	AUTO(free) char *text = json_dumps(json, 0);

	expect_sound_census(&finding);
	/* Being registered for finalization holds nothing. */
	cr_expect_lt(expect_holder(&finding, "JavaHeap.openOrders", "JavaHeap$Order", ITEMS)
			     ->shared_bytes,
		     10 * ITEM_BYTES);
	expect_holder(&finding, "JavaHeap.latest", "JavaHeap$Link", ITEMS);
	expect_holder(&finding, "thread worker-*: threadLocals[JavaHeap.audit]", "JavaHeap$Audit",
		      ITEMS);
	expect_holder(&finding, ").backlog", "JavaHeap$Job", ITEMS);
	/* Each keeps a loader, and through it a class's static array. */
	expect_holder(&finding, "threadLocals[JavaHeap$Plugin.ACTIVE]", "JavaHeap$Plugin", 20);
	cr_expect_geq(expect_holder(&finding, "JavaHeap.registry.buffers",
				    "java.nio.DirectByteBuffer", ITEMS)
			      ->bytes,
		      ITEMS * BUFFER_BYTES);
	cr_expect_null(type_named(&finding, "JavaHeap$Weak"));
	cr_expect_null(strstr(text, "hunter"));
	cr_expect(child_is_alive(&target));
}

static void drop_file_pages(const struct child *target, const char *name)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	AUTO(close) int pidfd = (int)syscall(SYS_pidfd_open, target->pid, 0);
	const struct mapping *mappings;
	size_t count, dropped = 0;

	cr_assert(modules_new(&modules) == 0 && image_new(modules, target->pid, &image) == 0);
	mappings = image_mappings(image, &count);
	for (size_t i = 0; i < count; i++) {
		struct iovec range = { (void *)mappings[i].start,
				       mappings[i].end - mappings[i].start };
		AUTO(close)
		int fd = text_ends_with(mappings[i].path, name) ? open(mappings[i].path, O_RDONLY)
								: -1;

		dropped += fd >= 0 && fsync(fd) == 0 &&
			   syscall(SYS_process_madvise, pidfd, &range, 1, MADV_PAGEOUT, 0) > 0;
	}
	cr_assert_gt(dropped, 0);
}

Test(java_heap, g1)
{
	expect_holders(START("idle", "-XX:+UseG1GC"));
}

Test(java_heap, parallel_with_wide_pointers)
{
	expect_holders(START("idle", "-XX:+UseParallelGC", "-XX:-UseCompressedOops",
			     "-XX:-UseCompressedClassPointers"));
}

Test(java_heap, serial_while_young_objects_are_collected)
{
	expect_holders(START("busy", "-XX:+UseSerialGC", "-Xmn2m", "-XX:-UsePerfData"));
}

Test(java_heap, compact_headers)
{
	need_option("-XX:+UseCompactObjectHeaders");
	expect_holders(
		START("idle", "-XX:+UnlockExperimentalVMOptions", "-XX:+UseCompactObjectHeaders"));
}

Test(java_heap, native_code_holds_by_global_and_local_references)
{
	AUTO(free) char *option = text_format("-Djava.library.path=%s", TARGET(""));
	struct child target = START("native", "-XX:+UseSerialGC", option);
	CLEARED(finding) struct finding finding = heap_finding(&target);
	const struct holder *global = finding.holders;

	/* The JVM has a few of its own, of other types. */
	while (global < finding.holders + finding.holder_count &&
	       !text_equal(global->path, "(JNI global references)"))
		global++;
	cr_assert_lt(global, finding.holders + finding.holder_count);
	cr_expect_str_eq(global->contents, "JavaHeap$Global");
	cr_expect(global->count >= ITEMS && global->bytes >= ITEMS * ITEM_BYTES);
	expect_holder(&finding, "thread bridge: (JNI local references)", "JavaHeap$Local", ITEMS);
}

/* As a shortage of memory does. The archive is a copy, since pages that others map would stay. */
Test(java_heap, is_read_after_the_kernel_has_dropped_its_class_archive)
{
	AUTO(free)
	char *option = text_format("-XX:SharedArchiveFile=%s/classes.jsa", scratch_folder());
	struct child target;

	cr_assert_eq(run_program(WORDS(java(), "-Xmx128m", option, "-Xshare:dump")).status, 0);
	target = START("idle", option, "-Xshare:on");
	drop_file_pages(&target, "classes.jsa");
	expect_holders(target);
}

Test(java_heap, survives_damage)
{
	struct child target = START("idle", "-XX:+UseSerialGC");

	expect_survives_damage(&target, 10);
}

static bool has_collected(struct heap_reader *reader, struct heap_signals *signals)
{
	*signals = (struct heap_signals){ 0 };
	cr_assert_eq(reader->methods->signals(reader, signals), 0);
	return signals->pools[HEAP_POOL_OBJECTS].live_bytes > 5 * ITEMS * ITEM_BYTES &&
	       signals->pools[HEAP_POOL_CLASSES].live_bytes > 0;
}

static struct heap_signals signals_under(const char *collector, int begun)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	AUTO(runtime_free) struct runtime *runtime = NULL;
	AUTO(heap_reader_close) struct heap_reader *reader = NULL;
	struct heap_signals signals;
	struct child target;
	const char *name;

	need_option(collector);
	target = START("idle", "-XX:+UnlockExperimentalVMOptions", "-XX:MaxMetaspaceSize=64m",
		       "-XX:MaxDirectMemorySize=32m", collector);
	cr_assert(modules_new(&modules) == 0 && image_new(modules, target.pid, &image) == 0);
	cr_assert_eq(runtime_new(modules, image, target.pid, &runtime), 0);
	cr_assert_eq(runtime_open_heap(runtime, &reader, &name, NULL), 0);
	WAIT_FOR(has_collected(reader, &signals));
	cr_expect_lt(signals.pools[HEAP_POOL_OBJECTS].live_bytes, 32 * MIB);
	cr_expect_eq(signals.pools[HEAP_POOL_OBJECTS].limit_bytes, HEAP_LIMIT);
	cr_expect_eq(signals.pools[HEAP_POOL_CLASSES].limit_bytes, 64 * MIB);
	cr_expect_gt(signals.full_collections, 0);
	cr_expect_eq(reader->methods->begin(reader, NULL), begun);
	return signals;
}

static void expect_buffers(struct heap_signals signals)
{
	cr_expect_eq(signals.pools[HEAP_POOL_BUFFERS].live_bytes / (ITEMS * BUFFER_BYTES), 1);
	cr_expect_eq(signals.pools[HEAP_POOL_BUFFERS].limit_bytes, 32 * MIB);
}

Test(java_signals, g1)
{
	expect_buffers(signals_under("-XX:+UseG1GC", 0));
}

Test(java_signals, parallel)
{
	expect_buffers(signals_under("-XX:+UseParallelGC", 0));
}

Test(java_signals, shenandoah)
{
	expect_buffers(signals_under("-XX:+UseShenandoahGC", 0));
}

/* The buffers' total is a Java object, which ZGC may have moved out of sight. */
Test(java_signals, z_has_them_but_no_census)
{
	signals_under("-XX:+UseZGC", -ENOTSUP);
}

static const struct site *deflater_site(const struct finding *finding)
{
	return site_with(finding, WORDS("java.util.zip.Deflater.init", "JavaHeap.compressReply",
					"JavaHeap.serve", "JavaHeap.main", "JavaMain"));
}

static bool names_the_deflater(const struct finding *finding)
{
	return deflater_site(finding);
}

static void expect_named(struct child target)
{
	CLEARED(finding) struct finding finding = trace_until(&target, names_the_deflater, NULL);
	const struct frame *own = frame_named(deflater_site(&finding), "compressReply");

	cr_expect(own->own);
	cr_expect_not(frame_named(deflater_site(&finding), "Deflater.init")->own);
	cr_expect_str_eq(own->file, "JavaHeap.java");
	cr_expect_eq(own->line, line_with("tests/targets/JavaHeap.java", "new Deflater()"));
}

Test(java_frames, interpreted)
{
	expect_named(START("deflating", "-Xint"));
}

Test(java_frames, compiled_and_inlined)
{
	expect_named(START("deflating", "-Xcomp", "-XX:CompileCommand=quiet",
			   "-XX:CompileCommand=compileonly,JavaHeap::serve",
			   "-XX:CompileCommand=compileonly,JavaHeap::compressReply"));
}
