#include "daemon/server/clients.h"
#include "daemon/server/pages.h"
#include "reports.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static struct server *start(void)
{
	struct server *server;
	struct error error;

	cr_assert(server_start("localhost:0", NULL, &server, &error) == 0, "%s", error.text);
	return server;
}

static struct server *serving(struct report report)
{
	struct server *server = start();

	server_publish(server, &report, &(struct server_status){ .surveys = 7 });
	return server;
}

static void expect_page(const struct server *server, const char *path, const char *part)
{
	AUTO(free) char *response = http_get(server_address(server), path);

	expect_text(response, part);
}

Test(server, serves_each_page)
{
	AUTO(server_stop) struct server *server = serving(incident());

	expect_page(server, "/healthz", "\r\n\r\nok\n");
	expect_page(server, "/report", "→ remember_token");
	expect_page(server, "/report.json?ignored=1", "\"comm\":\"server\"");
	expect_page(server, "/", "<!DOCTYPE html>");
	expect_page(server, "/debug/pprof/heap", "\r\n\r\n\x1f\x8b");
	expect_page(server, "/etc/passwd", " 404 ");
	for (size_t i = 0; i < ROUTE_COUNT; i++) {
		AUTO(free) char *response = http_get(server_address(server), routes[i].path);

		expect_text(response, " 200 ");
	}
}

Test(server, follows_what_is_published)
{
	AUTO(server_stop) struct server *server = start();
	struct report first = incident(), second = { .subjects = 5 };

	expect_page(server, "/healthz", " 503 ");
	expect_page(server, "/report", " 503 ");
	server_publish(server, &first, &(struct server_status){ 0 });
	expect_page(server, "/report.json", "remember_token");
	server_publish(server, &second, &(struct server_status){ .store_failing = true });
	expect_page(server, "/report.json", "\"findings\":[]");
	expect_page(server, "/healthz", "ok\nfindings are not reaching the disk");
}

Test(server, a_daemon_that_stops_publishing_is_unhealthy)
{
	const struct snapshot snapshot = { .status.interval = 10, .published = SECOND };
	AUTO(fclose) FILE *out = fopen("/dev/null", "we");

	cr_expect_eq(health_write(&snapshot, 60 * SECOND, out), 200);
	cr_expect_eq(health_write(&snapshot, 62 * SECOND, out), 503);
}

Test(server, refuses_all_but_small_reads)
{
	AUTO(server_stop) struct server *server = serving(incident());
	AUTO(free) char *huge = text_format("GET / HTTP/1.0\r\nA: %09000d\r\n\r\n", 0);
	const char *const cases[][2] = {
		{ "DELETE /report HTTP/1.1\r\n\r\n", " 405 " },
		{ "POST /report HTTP/1.1\r\nContent-Length: 0\r\n\r\n", " 405 " },
		{ "POST /report HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n", " 413 " },
		{ "nonsense\r\n\r\n", " 400 " },
		{ "HEAD /report HTTP/1.1\r\n\r\n", " 200 " },
		{ huge, " 400 " },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO(free) char *response = http_exchange(server_address(server), cases[i][0]);

		expect_text(response, cases[i][1]);
		expect_no_text(response, "LEAK");
	}
}

static size_t count_open(const int *fds, size_t count)
{
	size_t open = 0;

	for (size_t i = 0; i < count; i++)
		open += poll(&(struct pollfd){ fds[i], POLLRDHUP }, 1, 0) == 0;
	return open;
}

Test(server, idle_clients_are_bounded_and_lock_nobody_out)
{
	AUTO(server_stop) struct server *server = serving(incident());
	int idle[MOST_CLIENTS + 20];

	for (size_t i = 0; i < COUNT(idle); i++)
		idle[i] = http_connect(server_address(server));
	expect_page(server, "/healthz", " 200 ");
	cr_expect_lt(count_open(idle, COUNT(idle)), MOST_CLIENTS);
	for (size_t i = 0; i < COUNT(idle); i++)
		close(idle[i]);
}

Test(server, a_client_that_stops_reading_keeps_its_page_and_holds_up_nothing)
{
	struct report large = incident(), small = { .subjects = 5 };
	AUTO(server_stop) struct server *server = NULL;
	AUTO(free) char *response = NULL;
	AUTO(close) int slow = -1;

	free(large.findings[0].runtime);
	large.findings[0].runtime = text_format("%08000000d", 0);
	server = serving(large);
	slow = http_connect(server_address(server));
	dprintf(slow, "GET /report.json HTTP/1.0\r\n\r\n");
	cr_assert(poll(&(struct pollfd){ slow, POLLIN }, 1, -1) == 1);
	server_publish(server, &small, &(struct server_status){ 0 });
	expect_page(server, "/report", "No leak found in 5 subjects");
	response = http_read_all(slow);
	cr_expect(strlen(response) > 8000000 && strstr(response, "\"subjects\":42"));
}

Test(server, addresses)
{
	static const char *const good[] = { "127.0.0.1:9464", "localhost:0", "[::1]:80",
					    "0.0.0.0:65535",  "[::]:1",	     ":9464" };
	static const char *const bad[] = { "9464",	 ":",		"example.org:80", "::1:80",
					   "127.0.0.1:", "[::1]:65536", "127.1:80",	  "[]:80" };
	AUTO(server_stop) struct server *first = start(), *second = NULL;
	struct error error;

	for (size_t i = 0; i < COUNT(good); i++)
		cr_expect_eq(server_check_address(good[i], &error), 0, "%s", good[i]);
	for (size_t i = 0; i < COUNT(bad); i++)
		cr_expect_eq(server_check_address(bad[i], &error), -EINVAL, "%s", bad[i]);
	cr_expect_eq(server_start(server_address(first), NULL, &second, &error), -EADDRINUSE);
	expect_text(error.text, "Address already in use");
}

/* A server on every address, in a network of its own that has nothing but loopback. */
static struct server *serving_everywhere(const char *token_file)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	struct report report = incident();
	AUTO(close) int fd = -1;
	struct server *server;

	if (unshare(CLONE_NEWNET) < 0)
		cr_skip_test("a network namespace takes root");
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	cr_assert_eq(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
	cr_assert_eq(server_start(":9464", token_file, &server, NULL), 0);
	server_publish(server, &report, &(struct server_status){ 0 });
	return server;
}

/* From 127.0.0.`source`. Only 1 stands for this machine. */
static long status_from(int source, const char *path, const char *token)
{
	struct sockaddr_in from = { AF_INET, 0, { htonl(INADDR_LOOPBACK - 1 + source) } };
	struct sockaddr_in to = { AF_INET, htons(9464), { htonl(INADDR_LOOPBACK) } };
	AUTO(close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO(free) char *response = NULL;

	cr_assert_eq(bind(fd, (struct sockaddr *)&from, sizeof(from)), 0);
	cr_assert_eq(connect(fd, (struct sockaddr *)&to, sizeof(to)), 0);
	dprintf(fd, "GET %s HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n", path, token);
	response = http_read_all(fd);
	return strtol(response + strlen("HTTP/1.0 "), NULL, 10);
}

Test(server, gives_the_network_only_metrics_and_health)
{
	AUTO(server_stop) struct server *server = serving_everywhere(NULL);

	for (const struct route *route = routes; route < routes + ROUTE_COUNT; route++) {
		bool open = !strcmp(route->path, "/metrics") || !strcmp(route->path, "/healthz");

		cr_expect_eq(status_from(1, route->path, ""), 200, "%s", route->path);
		cr_expect_eq(status_from(6, route->path, ""), open ? 200 : 401, "%s", route->path);
	}
}

Test(server, gives_reports_for_the_token_that_is_in_its_file_now)
{
	AUTO(server_stop)
	struct server *server = serving_everywhere(scratch_file("token", "0123456789abcdef\n"));
	struct server *refused;

	cr_expect_eq(status_from(6, "/report", "0123456789abcdef"), 200);
	cr_expect_eq(status_from(6, "/report", "0123456789abcdeg"), 401);
	cr_expect_eq(status_from(6, "/report", "0123456789abcde"), 401);
	scratch_file("token", "");
	cr_expect_eq(status_from(6, "/report", "0123456789abcdef"), 401);
	cr_expect_eq(status_from(6, "/report", ""), 401);
	cr_expect_eq(server_start("localhost:0", scratch_file("weak", "secret"), &refused, NULL),
		     -EINVAL);
}

Test(server, every_address_includes_ipv6)
{
	AUTO(server_stop) struct server *server = serving_everywhere(NULL);
	const struct sockaddr_in6 to = { AF_INET6, htons(9464),
					 .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	AUTO(close) int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO(free) char *response = NULL;

	if (access("/proc/net/if_inet6", F_OK) < 0)
		cr_skip_test("this kernel has no IPv6");
	cr_assert_eq(connect(fd, (const struct sockaddr *)&to, sizeof(to)), 0);
	dprintf(fd, "GET /report HTTP/1.0\r\n\r\n");
	response = http_read_all(fd);
	expect_text(response, " 200 ");
}

static char *metrics_of(struct report report)
{
	AUTO(server_stop) struct server *server = serving(report);
	char *response = http_get(server_address(server), "/metrics");

	for (const char *line = http_body(response); *line; line = strchr(line, '\n') + 1) {
		const char *value = memrchr(line, ' ', strcspn(line, "\n"));
		AUTO(free) char *series = text_format("\n%.*s ", (int)(value - line), line);

		cr_assert(*line == '#' || !strstr(line, series), "twice: %s", series);
	}
	return response;
}

#define SERVER_LABELS                                                                              \
	"{type=\"process\",name=\"server\",unit=\"\",namespace=\"shop\","                          \
	"pod=\"api-7d9f8c6b5-x2k4q\",container=\"app\""

Test(metrics, add_up_subjects_with_the_same_names)
{
	struct report report = incident();
	struct finding *twin = report_add_finding(&report);
	AUTO(free) char *text = NULL;

	cr_assert(finding_copy(report.findings, twin) == 0);
	twin->subject.pid++;
	twin->seconds_to_limit = 60;
	text = metrics_of(report);
	expect_text(text, "\nleakd_subject_leaking" SERVER_LABELS "} 2\n");
	expect_text(text, "\nleakd_subject_time_to_limit_seconds" SERVER_LABELS "} 60\n");
	expect_text(text, "\nleakd_site_growth_bytes_per_second" SERVER_LABELS
			  ",fingerprint=\"4b3b46f48a8fc8cb\",function=\"remember_token\","
			  "source=\"malloc\",role=\"leak\"} 200000\n");
	expect_text(text, "\nleakd_leaks 2\n");
	expect_text(text, "\nleakd_lost_events_total 12\n");
	expect_text(text, "\nleakd_surveys_total 7\n");
	/* One that is dead has the time of its kill, and nothing that would keep an alert firing.
	 */
	cr_expect_eq(occurrences(text, "worker.py"), 1);
}

Test(metrics, a_subject_that_only_grows_is_no_leak)
{
	AUTO(free)
	char *text = metrics_of(report_of("{'subject':{'type':'process','comm':'cache'},"
					  "'verdict':'undecided','growing':true}"));

	expect_text(text, "\nleakd_subject_growing{type=\"process\",name=\"cache\",unit=\"\","
			  "namespace=\"\",pod=\"\",container=\"\"} 1\n");
	expect_text(text, "\nleakd_leaks 0\n");
}

Test(metrics, give_a_heap_and_its_first_three_holders)
{
	AUTO(free)
	char *text = metrics_of(report_of(
		"{'subject':{'type':'process','comm':'shop'},'verdict':'leak',"
		"'heap':{'runtime':'v8','live_bytes':700,'limit_bytes':900,'leads':true},"
		"'holders':[{'path':'carts','bytes':500,'bytes_per_second':4},{'path':'b'},"
		"{'path':'c'},{'path':'d'}]}"));

	expect_text(text, "\nleakd_heap_live_bytes{type=\"process\",name=\"shop\",unit=\"\","
			  "namespace=\"\",pod=\"\",container=\"\"} 700\n");
	expect_text(text, "container=\"\"} 900\n");
	expect_text(text, ",holder=\"carts\"} 4\n");
	cr_expect_eq(occurrences(text, "\nleakd_holder_bytes{"), 3);
}

Test(metrics, give_descriptors_only_where_they_grow)
{
	AUTO(free) char *without = metrics_of(incident());
	AUTO(free)
	char *text = metrics_of(report_of(
		"{'subject':{'type':'process','comm':'shop'},'verdict':'leak','kind':'descriptors',"
		"'descriptors':{'leaks':true,'count':700,'per_second':4,'limit':1024},"
		"'sites':[{'source':'descriptor','role':'leak','count_per_second':3,"
		"'frames':[{'function':'dial'}]}]}"));

#define SHOP "{type=\"process\",name=\"shop\",unit=\"\",namespace=\"\",pod=\"\",container=\"\""
	expect_text(text, "\nleakd_subject_descriptors" SHOP "} 700\n");
	expect_text(text, "\nleakd_subject_descriptors_per_second" SHOP "} 4\n");
	expect_text(text, "\nleakd_subject_descriptor_limit" SHOP "} 1024\n");
	expect_text(text, "\nleakd_site_descriptors_per_second" SHOP);
	expect_text(text, "function=\"dial\",source=\"descriptor\",role=\"leak\"} 3\n");
	cr_expect_eq(occurrences(without, "descriptors{") +
			     occurrences(without, "descriptors_per_second{"),
		     0);
}

Test(metrics, a_group_kill_is_one_series_named_for_its_largest)
{
	struct report report = { 0 };
	AUTO(free) char *text = NULL;

	for (int i = 1; i <= 6; i++) {
		struct finding *finding = report_add_finding(&report);

		finding->subject = (struct subject){ .pid = i,
						     .ended = ENDING_OOM_KILL,
						     .ended_at = 1.7e9 + i,
						     .name = text_format("worker%d", i),
						     .cgroup = strdup(i < 6 ? "/shop" : "/mail") };
		finding->bytes = i == 3 ? GIB : MIB;
	}
	text = metrics_of(report);
	cr_expect_eq(occurrences(text, "\nleakd_subject_oom_kill_timestamp_seconds{"), 2);
	expect_text(text, "worker3");
	expect_text(text, "worker6");
}

Test(metrics, are_bounded_and_keep_the_worst)
{
	struct report report = { 0 };
	AUTO(free) char *text = NULL;

	for (int i = 0; i < 300; i++) {
		struct finding *finding = report_add_finding(&report);

		finding->subject.name = text_format("%d %0900d", i, 0);
		finding->verdict = i == 299 ? VERDICT_LEAK : VERDICT_PLATEAU;
	}
	text = metrics_of(report);
	cr_expect_eq(occurrences(text, "\nleakd_subject_leaking{"), 100);
	cr_expect_lt(strlen(text), 200 * KIB);
	expect_text(text, "name=\"299 0");
	expect_text(text, "\nleakd_subjects_omitted 200\n");
}

Test(metrics, escape_labels)
{
	AUTO(free) char *text = metrics_of(hostile_incident());

	expect_text(text, "name=\"\\\\x1b[2J</title><script>'\\\"\\\\;\\\\x0a");
}
