/* The shipped rules and dashboard, unchanged, with a real Prometheus on loopback. */
#include "daemon/server/server.h"
#include "reports.h"

#include <event2/http.h>

static const char prometheus_path[] = BUILD_DIR "/prometheus/usr/bin/prometheus";
static const char promtool[] = BUILD_DIR "/prometheus/usr/bin/promtool";
static const char shop_path[] = TARGET("shop");
#define RULES "packaging/prometheus/leakd-alerts.yml"
#define DASHBOARD "packaging/grafana/leakd.json"

static void expect_success(struct outcome outcome)
{
	cr_expect_eq(outcome.status, 0, "%s%s", outcome.out, outcome.err);
}

static void lint_metrics(const char *address)
{
	AUTO(free) char *response = http_get(address, "/metrics");

	expect_text(response, "leakd_site_growth_bytes_per_second{");
	expect_success(run_program(WORDS("sh", "-c", "\"$0\" check metrics <\"$1\"", promtool,
					 scratch_file("metrics", http_body(response)))));
}

Test(promtool, passes_the_rules_and_their_tests)
{
	expect_success(run_program(WORDS(promtool, "check", "rules", "--lint-fatal", RULES)));
	expect_success(run_program(
		WORDS(promtool, "test", "rules", "packaging/prometheus/leakd-alerts.test.yml")));
}

Test(promtool, passes_the_rules_for_google_managed_prometheus)
{
	static const char test_them[] = "sed '1,/^kind: ClusterRules/d' "
					"packaging/kubernetes/google-managed-prometheus.yaml |"
					" sed '1,/^spec:/d' >\"$1/leakd-alerts.yml\" &&"
					" cp packaging/prometheus/leakd-alerts.test.yml \"$1\" &&"
					" \"$0\" test rules \"$1/leakd-alerts.test.yml\"";

	expect_success(run_program(WORDS("sh", "-c", test_them, promtool, scratch_folder())));
}

Test(promtool, passes_metrics_with_hostile_names)
{
	AUTO(server_stop) struct server *server = NULL;
	struct report report = hostile_incident();

	cr_assert(server_start("127.0.0.1:0", NULL, &server, NULL) == 0);
	server_publish(server, &report, &(struct server_status){ 0 });
	lint_metrics(server_address(server));
}

static struct label start_prometheus(const char *target)
{
	AUTO(free) char *rules = realpath(RULES, NULL);
	AUTO(free)
	char *settings = text_format("global: {scrape_interval: 1s, evaluation_interval: 1s}\n"
				     "rule_files: ['%s']\n"
				     "scrape_configs: [{job_name: leakd, honor_labels: true,\n"
				     "  static_configs: [{targets: ['%s']}]}]\n",
				     rules, target);
	AUTO(free) char *data = text_format("%s/data", scratch_folder());
	struct child prometheus = child_start(
		WORDS(prometheus_path, "--config.file", scratch_file("prometheus.yml", settings),
		      "--storage.tsdb.path", data, "--web.listen-address", "127.0.0.1:0"));

	WAIT_FOR(child_printed(prometheus.err, "Server is ready"));
	return logged_address(&prometheus, "msg=\"Listening on\" address=");
}

/* How many series the expression gives now. */
static size_t query(const char *address, const char *expression)
{
	AUTO(free) char *encoded = evhttp_uriencode(expression, -1, false);
	AUTO(free) char *path = text_format("/api/v1/query?query=%s", encoded);
	AUTO(free) char *response = http_get(address, path);
	AUTO(json_decref) json_t *json = json_loads(http_body(response), 0, NULL);
	json_t *series;

	cr_assert(json_unpack(json, "{s{so}}", "data", "result", &series) == 0, "%s: %s",
		  expression, response);
	return json_array_size(series);
}

static void expect_data_in_every_panel(const char *address)
{
	static const char fill_in[] =
		".panels[].targets[].expr | gsub(\"[$](instance|namespace)\"; \".*\")"
		" | gsub(\"[$]__range\"; \"1h\")";
	struct outcome listed = run_program(WORDS("jq", "-r", fill_in, DASHBOARD));

	cr_assert_gt(occurrences(listed.out, "\n"), 10, "%s", listed.err);
	for (char *rest = listed.out, *expression; (expression = strsep(&rest, "\n"))[0];)
		cr_expect_gt(query(address, expression), 0, "no data for %s", expression);
}

Test(prometheus, alerts_on_a_real_leak_alone)
{
	struct child shop = child_start_ready(WORDS(
		"sh", "-c", "\"$0\" checkout & \"$0\" storefront & node \"$1\" inside >&2 & wait",
		shop_path, "tests/targets/node_service.js"));
	struct child daemon =
		leakd_start("watch", "--tree", shop.pid_text.text, "--state-dir", scratch_folder(),
			    "--interval", "1s", "--min-span", "15s", "--listen", "127.0.0.1:0");
	struct label exporter = logged_address(&daemon, "listening on ");
	struct label prometheus = start_prometheus(exporter.text);

	WAIT_FOR(query(prometheus.text, "ALERTS{alertname='LeakdMemoryLeak'}"));
	WAIT_FOR(query(prometheus.text, "ALERTS{alertname='LeakdMemoryLeak',alertstate='firing'}"));
	WAIT_FOR(query(prometheus.text,
		       "leakd_site_growth_bytes_per_second{function='print_receipt',role='leak'}"));
	WAIT_FOR(query(prometheus.text, "leakd_holder_bytes{holder='kept'}"));
	cr_expect_eq(query(prometheus.text,
			   "ALERTS{name!~'checkout|node_service.js',alertstate='firing'}"),
		     0);
	cr_expect_eq(query(prometheus.text, "min_over_time(up[1h]) == 1"), 1);
	lint_metrics(exporter.text);
	expect_data_in_every_panel(prometheus.text);
}
