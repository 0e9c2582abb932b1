/* Keeps the HTTP server's snapshot fresh. */
#include "daemon/manager.h"
#include "daemon/server/server.h"

int serve_start(struct manager *manager, struct error *error)
{
	const struct settings *settings = &manager->settings;
	int result;

	if (!settings->listen)
		return 0;
	result = server_start(settings->listen, settings->show_command_lines, &manager->server,
			      error);
	if (result >= 0)
		log_line("listening on %s", server_address(manager->server));
	return result;
}

void serve_refresh(struct manager *manager)
{
	const struct schedule *schedule = &manager->schedule;
	CLEARED(report) struct report report = { 0 };
	struct server_status status = manager->status;

	if (!manager->server || announce_gather(manager, true, &report) < 0)
		return;
	status.interval = manager->settings.interval;
	status.budget = manager->settings.budget;
	status.target_cpu_seconds += schedule->used_seconds;
	status.surveys = manager->surveys;
	status.investigations_running = schedule->key != 0;
	status.store_bytes = manager->keeper.store ? store_size(manager->keeper.store) : 0;
	status.paused = manager->consent.paused;
	status.store_failing = manager->keeper.trouble.text[0] != '\0';
	server_publish(manager->server, &report, &status);
}
