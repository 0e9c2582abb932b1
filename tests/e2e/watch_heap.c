/* The daemon with a real managed heap. */
#include "watching.h"

#include <signal.h>
#include <string.h>

static struct child start_hoarder(void)
{
	return child_start_ready(WORDS("/usr/bin/python3", "tests/targets/hoarder.py"));
}

static bool is_held(pid_t pid)
{
	const struct finding *finding = stored_finding(pid);

	return finding && finding->verdict == VERDICT_LEAK && finding->heap.live_bytes > 0 &&
	       finding->holder_count > 0 && strstr(finding->holders[0].path, "receipts");
}

Test(watch_heap, names_the_holder_unasked_and_keeps_it_after_the_end)
{
	struct child target = start_hoarder();
	struct child daemon = watch_start(WORDS("--tree", target.pid_text.text, "--budget", "10"));

	WAIT_FOR(is_held(target.pid));
	watch_stop(&daemon);
	daemon = watch_start(WORDS("--tree", target.pid_text.text));
	kill(target.pid, SIGKILL);
	WAIT_FOR(stored_finding(target.pid)->subject.ended);
	watch_stop(&daemon);
	cr_assert(is_held(target.pid));
}

Test(watch_heap, probe_mode_reads_no_heap)
{
	struct child target = start_hoarder();
	struct child daemon = watch_start(WORDS("--tree", target.pid_text.text, "--mode", "probe"));

	WAIT_FOR(child_printed(daemon.err, "attaching"));
	watch_stop(&daemon);
	cr_assert_null(stored_finding(target.pid)->heap.runtime);
}
