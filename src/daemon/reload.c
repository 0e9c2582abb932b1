/* SIGHUP: takes all of the new settings, or none. */
#include "daemon/manager.h"

#include <string.h>

#define STOP_GRACE 3.0

static bool differ(const char *one, const char *other)
{
	return one && other ? strcmp(one, other) != 0 : one != other;
}

static bool lists_differ(const struct texts *one, const struct texts *other)
{
	for (size_t i = 0; i < one->count && i < other->count; i++)
		if (differ(one->items[i], other->items[i]))
			return true;
	return one->count != other->count;
}

static void keep_fixed(const struct settings *old, struct settings *fresh)
{
	const struct {
		const char *name;
		bool changed;
	} fixed[] = {
		{ "the scope", old->scope.type != fresh->scope.type ||
				       old->scope.pid != fresh->scope.pid ||
				       differ(old->scope.path, fresh->scope.path) },
		{ "state-dir", differ(old->state_folder, fresh->state_folder) },
		{ "listen", differ(old->listen, fresh->listen) },
		{ "show-command-lines", old->show_command_lines != fresh->show_command_lines },
		{ "duration", old->duration != fresh->duration },
	};

	for (size_t i = 0; i < COUNT(fixed); i++)
		if (fixed[i].changed)
			log_line("the change to %s takes effect when leakd is restarted",
				 fixed[i].name);
	fresh->scope = old->scope;
	fresh->state_folder = old->state_folder;
	fresh->show_command_lines = old->show_command_lines;
	fresh->listen = old->listen;
	fresh->duration = old->duration;
}

static void review_records(struct manager *manager, bool trace_again)
{
	struct record *record;

	for (size_t cursor = 0; (record = table_next(&manager->records, &cursor, NULL));) {
		record->changed |= record->grew; /* suppressions may have changed */
		if (record->dossier && trace_again)
			record->dossier->turns.not_before = 0;
	}
}

static void adopt(struct manager *manager, struct settings *fresh)
{
	struct settings old = manager->settings;
	bool allocators_changed = lists_differ(&old.allocators, &fresh->allocators);

	keep_fixed(&old, fresh);
	manager->settings = *fresh;
	if (old.interval != fresh->interval)
		manager_set_timer(manager, TIMER_SURVEY, fresh->interval);
	if (old.report_every != fresh->report_every && !manager->stopping)
		manager_set_timer(manager, TIMER_REPORT, fresh->report_every);
	if (old.mode != fresh->mode || old.budget != fresh->budget || allocators_changed ||
	    old.investigation_memory != fresh->investigation_memory ||
	    lists_differ(&old.exclusions, &fresh->exclusions))
		schedule_stop(manager, "the settings have changed", STOP_GRACE);
	/* The next survey says who is still in scope. */
	manager->schedule.held_at_survey = manager->surveys;
	manager->keeper.pruned_at = 0;
	review_records(manager, allocators_changed);
	/* What cannot change points into the first settings, which therefore stay. */
	if (!manager->first_settings.state_folder)
		manager->first_settings = old;
	else
		settings_clear(&old);
}

void reload_settings(struct manager *manager)
{
	struct error error = { "out of memory" };
	struct settings fresh = { 0 };
	struct monitor_rules rules;
	int result;

	notifier_send(manager->notifier, "RELOADING=1\nMONOTONIC_USEC=%llu",
		      (unsigned long long)(clock_now() / 1000));
	result = manager->source->load(manager->source->context, &fresh, &error);
	rules = manager_rules(&fresh);
	if (result >= 0)
		result = monitor_set_rules(manager->monitor, &rules);
	if (result >= 0) {
		adopt(manager, &fresh);
		log_line("reloaded the settings");
	} else {
		settings_clear(&fresh);
		log_line("%s; the old settings stay", error.text);
	}
	notifier_send(manager->notifier, "READY=1");
}
