/* The table of paths. */
#include "daemon/server/pages.h"
#include "daemon/server/metrics.h"

#include <event2/http.h>
#include <math.h>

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

static int write_metrics(const struct snapshot *snapshot, uint64_t now, FILE *out)
{
	double age = snapshot->published ? (double)(now - snapshot->published) / SECOND : NAN;

	metrics_write(&snapshot->report, &snapshot->status, age, out);
	return HTTP_OK;
}

int route_write(const struct route *route, const struct snapshot *snapshot, FILE *out)
{
	int result;

	if (route->write)
		return route->write(snapshot, clock_now(), out);
	if (!snapshot->published) /* an empty report would read as "no leak" */
		return refuse_early(out);
	result = report_print(&snapshot->report, route->format, out);
	return result < 0 ? result : HTTP_OK;
}

const struct route routes[ROUTE_COUNT] = {
	{ "/", "text/html; charset=utf-8", FORMAT_HTML },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", .write = write_metrics },
	{ "/healthz", PLAIN, .write = health_write },
	{ "/report", PLAIN, FORMAT_TEXT },
	{ "/report.json", "application/json", FORMAT_JSON },
	{ "/report.html", "text/html; charset=utf-8", FORMAT_HTML },
	{ "/report.folded", PLAIN, FORMAT_FOLDED },
	/* Where profile scrapers look for a Go program's memory. */
	{ "/debug/pprof/heap", "application/octet-stream", FORMAT_PPROF },
	{ "/debug/pprof/allocs", "application/octet-stream", FORMAT_PPROF },
};
