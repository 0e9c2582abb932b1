/* Runs the operator's command for each subject that comes near its limit. Nothing waits for it. */
#include "daemon/launch.h"
#include "daemon/manager.h"
#include "output/json.h"

#include <signal.h>
#include <string.h>

#define LONGEST_COMMAND 600.0

static void run_command(struct manager *manager, uint64_t key, struct running_command *slot)
{
	char *words[] = { "sh", "-c", (char *)manager->settings.near_limit_command, NULL };
	AUTO(json_decref) json_t *json = NULL;
	AUTO(free) char *name = NULL;
	struct finding finding;
	pid_t pid = -ENOMEM;

	if (record_finding(manager, key, &finding) >= 0)
		json = json_of_finding(&finding);
	name = announce_name(&finding.subject);
	finding_clear(&finding);
	/* Standard output is for reports alone. */
	if (json && name)
		pid = launch_with_input("/bin/sh", words, json, STDERR_FILENO);
	if (pid < 0) {
		log_line("cannot run the near-limit command with /bin/sh: %s", strerror(-pid));
		return;
	}
	launch_set_oom_score(pid, 0); /* it does not share the daemon's protection */
	*slot = (struct running_command){ pid, survey_clock() };
	log_line("running the near-limit command for %s", name);
}

static struct running_command *slot_of(struct manager *manager, pid_t pid)
{
	for (size_t i = 0; i < MOST_COMMANDS; i++)
		if (manager->commands[i].pid == pid)
			return &manager->commands[i];
	return NULL;
}

void alarm_review(struct manager *manager)
{
	const struct monitor_entry *entries;
	size_t count;

	for (size_t i = 0; i < MOST_COMMANDS; i++)
		if (manager->commands[i].pid != 0 &&
		    survey_clock() - manager->commands[i].started_at > LONGEST_COMMAND)
			kill(-manager->commands[i].pid, SIGKILL);
	monitor_entries(manager->monitor, &entries, &count);
	for (size_t i = 0; i < count; i++) {
		struct record *record = entries[i].near_limit
						? table_find(&manager->records, entries[i].key)
						: NULL;

		if (!record || !record->alarm_due || !slot_of(manager, 0))
			continue;
		record->alarm_due = false;
		if (manager->settings.near_limit_command)
			run_command(manager, entries[i].key, slot_of(manager, 0));
	}
}

void alarm_reaped(struct manager *manager, pid_t pid, int status)
{
	struct running_command *slot = slot_of(manager, pid);

	if (!slot)
		return;
	slot->pid = 0;
	if (status != 0)
		log_line("the near-limit command %s", launch_describe_status(status).text);
}
