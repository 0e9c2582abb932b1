#include "tracer/progress.h"

#include <sys/ioctl.h>

void progress_draw(const struct bursts *bursts)
{
	double seconds = session_clock() - bursts->session->began_at;
	struct winsize window = { 0 };
	uint64_t bytes = 0, blocks = 0;
	char line[512];

	FOR_EACH_TARGET (target, bursts->targets) {
		bytes += process_size(&target->counters);
		if (target->program)
			blocks += ledger_block_count(target->program->ledgers[SOURCE_MALLOC]);
	}
	snprintf(line, sizeof(line),
		 "tracing for %s: %s, %s blocks kept, %.1f%% of a core; Ctrl-C reports",
		 format_duration(fmax(1, seconds)).text, format_bytes((double)bytes).text,
		 format_count(blocks).text, 100 * bursts->spent / seconds);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r\033[K%.*s", window.ws_col > 0 ? window.ws_col - 1 : 79, line);
}

void progress_predict_slowdown(const struct bursts *bursts)
{
	double demand = bursts->spent / (bursts->paced_at - bursts->probing_since);
	char share[16] = "most";

	if (demand <= 0.6)
		snprintf(share, sizeof(share), "%.1f%%", 100 * demand);
	session_erase_progress(bursts->session);
	log_line("--exact keeps the probes on: expect a slowdown of about %.1f us for each malloc "
		 "and free, which at the present pace takes %s of a core%s",
		 1e6 * 3 * bursts->session->costs.trap, share,
		 demand > 0.6 ? " or more, and holds the target back" : "");
}
