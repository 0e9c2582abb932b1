/* The table of paths. */
#include "daemon/server/pages.h"
#include "output/report.h"

#include <event2/http.h>

#define PLAIN "text/plain; charset=utf-8"
/* Before a silent daemon is called stuck. Restarting one that is merely slow helps nobody. */
#define MISSED_SURVEYS 3
#define GRACE_SECONDS 30

static int refuse_early(FILE *out)
{
	fputs("starting: the first survey has not finished\n", out);
	return HTTP_SERVUNAVAIL;
}

int health_write(const struct snapshot *snapshot, uint64_t now, FILE *out)
{
	double age = (double)(now - snapshot->published) / SECOND;

	if (!snapshot->published)
		return refuse_early(out);
	if (age > MISSED_SURVEYS * snapshot->status.interval + GRACE_SECONDS) {
		fprintf(out, "stuck: no survey has finished for %s\n", format_duration(age).text);
		return HTTP_SERVUNAVAIL;
	}
	fputs("ok\n", out);
	if (snapshot->status.paused)
		fputs("probes are paused; 'leakd resume' allows them again\n", out);
	if (snapshot->status.store_failing)
		fputs("findings are not reaching the disk; the log says why\n", out);
	return HTTP_OK;
}

static int write_health(const struct snapshot *snapshot, FILE *out)
{
	return health_write(snapshot, clock_now(), out);
}

static int write_metrics(const struct snapshot *snapshot, FILE *out)
{
	int result = metrics_write(snapshot, out);

	return result < 0 ? result : HTTP_OK;
}

/* An empty report before the first survey would read as "no leak". */
static int write_report(const struct snapshot *snapshot, enum format format, FILE *out)
{
	int result;

	if (!snapshot->published)
		return refuse_early(out);
	result = report_print(&snapshot->report, format, out);
	return result < 0 ? result : HTTP_OK;
}

#define REPORT_WRITER(name, format)                                                                \
	static int name(const struct snapshot *snapshot, FILE *out)                                \
	{                                                                                          \
		return write_report(snapshot, format, out);                                        \
	}

REPORT_WRITER(write_text, FORMAT_TEXT)
REPORT_WRITER(write_json, FORMAT_JSON)
REPORT_WRITER(write_html, FORMAT_HTML)
REPORT_WRITER(write_pprof, FORMAT_PPROF)
REPORT_WRITER(write_folded, FORMAT_FOLDED)

const struct route routes[ROUTE_COUNT] = {
	{ "/", "text/html; charset=utf-8", write_html },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", write_metrics, .varies = true },
	{ "/healthz", PLAIN, write_health, .varies = true },
	{ "/report", PLAIN, write_text },
	{ "/report.json", "application/json", write_json },
	{ "/report.html", "text/html; charset=utf-8", write_html },
	{ "/report.folded", PLAIN, write_folded },
	/* Where profile scrapers look for a Go program's memory. */
	{ "/debug/pprof/heap", "application/octet-stream", write_pprof },
	{ "/debug/pprof/allocs", "application/octet-stream", write_pprof },
};
