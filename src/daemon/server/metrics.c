/* Metrics about leakd itself: what it has looked at, what it costs and what it has lost. */
#include "daemon/server/metrics.h"
#include "proc/process.h"

#include <math.h>
#include <sys/resource.h>
#include <time.h>

/* Investigations are child processes, counted here once they have been waited for. */
static double children_cpu_seconds(void)
{
	struct rusage used;

	if (getrusage(RUSAGE_CHILDREN, &used) < 0)
		return NAN;
	return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
	       (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

void metrics_write(const struct report *report, const struct server_status *status, double age,
		   FILE *out)
{
	const struct {
		const char *name;
		double value;
		const char *help;
	} totals[] = {
		{ "leakd_subjects", (double)MAX(report->subjects, report->finding_count),
		  "Processes, cgroups and hosts that are watched." },
		{ "leakd_subjects_undecided", (double)report->undecided,
		  "Those that have no verdict yet." },
		{ "leakd_surveys_total", (double)status->surveys, "Surveys taken." },
		{ "leakd_survey_failures_total", (double)status->survey_failures,
		  "Surveys that failed." },
		{ "leakd_survey_duration_seconds", status->survey_seconds,
		  "How long the latest survey took." },
		{ "leakd_survey_interval_seconds", status->interval, "The time between surveys." },
		{ "leakd_survey_age_seconds", age, "The time since the latest survey." },
		{ "leakd_investigations_total", (double)status->investigations,
		  "Investigations started." },
		{ "leakd_investigation_failures_total", (double)status->investigation_failures,
		  "Investigations that failed." },
		{ "leakd_investigations_running", (double)status->investigations_running,
		  "Processes that are being traced now." },
		{ "leakd_investigation_cpu_seconds_total", children_cpu_seconds(),
		  "CPU time used by leakd's finished investigations and hooks." },
		{ "leakd_target_cpu_seconds_total", status->target_cpu_seconds,
		  "CPU time that probes have taken from targets." },
		{ "leakd_censuses_total", (double)status->censuses,
		  "Censuses taken of managed heaps." },
		{ "leakd_heap_failures_total", (double)status->heap_failures,
		  "Looks at managed heaps that failed." },
		{ "leakd_heap_cpu_seconds_total", status->heap_cpu_seconds,
		  "CPU time spent reading managed heaps, which counts against the budget." },
		{ "leakd_budget_ratio", status->budget,
		  "The share of one core that probes may take from targets." },
		{ "leakd_paused", status->paused, "1 while probes are paused." },
		{ "leakd_lost_events_total", (double)report->lost_events,
		  "Events dropped before they were counted." },
		{ "leakd_table_overflows_total", (double)report->table_overflows,
		  "Entries that a full table refused or thinned out." },
		{ "leakd_oom_kills_total", (double)status->oom_kills,
		  "Watched processes that the kernel killed for lack of memory." },
		{ "leakd_store_bytes", (double)status->store_bytes, "The size of the store." },
		{ "leakd_store_failing", status->store_failing,
		  "1 while findings are not reaching the disk." },
		{ "process_cpu_seconds_total", clock_seconds(CLOCK_PROCESS_CPUTIME_ID),
		  "CPU time used by the daemon." },
		{ "process_resident_memory_bytes", (double)process_own_bytes("VmRSS:"),
		  "The daemon's resident memory." },
		{ "process_open_fds", process_count_descriptors(getpid()),
		  "The daemon's open descriptors." },
	};

	metrics_describe(out, "leakd_build_info", "Always 1; the label gives the version.");
	fputs("leakd_build_info{version=\"" LEAKD_VERSION "\"} 1\n", out);
	for (size_t i = 0; i < COUNT(totals); i++) {
		if (!isfinite(totals[i].value))
			continue;
		metrics_describe(out, totals[i].name, totals[i].help);
		fprintf(out, "%s %.15g\n", totals[i].name, totals[i].value);
	}
	metrics_write_subjects(report, out);
}
