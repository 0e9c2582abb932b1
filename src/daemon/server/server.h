/* The read-only HTTP server behind `leakd watch --listen`. It answers on a thread of its own, from
 * the snapshot last published, so no client can hold up the survey. docs/metrics.md lists what it
 * serves. */
#pragma once

#include "model/finding.h"

/* The daemon's account of itself. Counts are since it started. The server adds the process's own
 * CPU time, memory and descriptors, and takes lost events and overflows from the report. */
struct server_status {
	double interval;       /* seconds between publications; a snapshot far older is unhealthy */
	double survey_seconds; /* how long the latest survey took */
	double budget;	       /* the share of one core that probes may take */
	double target_cpu_seconds; /* taken from targets by probes */
	uint64_t surveys, survey_failures;
	uint64_t investigations, investigation_failures;
	uint64_t investigations_running;
	uint64_t censuses, heap_failures;
	double heap_cpu_seconds; /* used by the readers of managed heaps */
	uint64_t oom_kills;
	uint64_t store_bytes;
	bool paused;
	bool store_failing; /* findings are not reaching the disk */
};

struct server;

/* Checks the form of HOST:PORT without using it. HOST is a numeric address, [IPv6], localhost, or
 * nothing for every address of both families. */
int server_check_address(const char *address, struct error *error);
/* Listens, and starts the thread, with all signals blocked in it. Its descriptors close on exec.
 * Reports go only to this machine, and to clients with the bearer token in `token_file`, which may
 * be NULL. It is read at each use, so it may be changed. */
int server_start(const char *address, const char *token_file, struct server **server,
		 struct error *error);
void server_stop(struct server *server);
DEFINE_CLEANUP(struct server *, server_stop)
/* HOST:PORT as bound, which tells the port when 0 was asked for. It lasts until server_stop(). */
const char *server_address(const struct server *server);

/* Replaces the snapshot; call it after each survey. It takes what `report` owns and leaves it
 * empty, and never waits for a client. The report should hold the subjects that
 * grow, or grew and ended lately, with their sites, and count the rest in `subjects`. */
void server_publish(struct server *server, struct report *report,
		    const struct server_status *status);
