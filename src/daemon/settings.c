#include "daemon/settings.h"

void settings_clear(struct settings *settings)
{
	texts_clear(&settings->exclusions);
	texts_clear(&settings->allocators);
	texts_clear(&settings->strings);
	suppressions_free(settings->suppressions);
	*settings = (struct settings){ 0 };
}

static bool lists_differ(const struct texts *one, const struct texts *other)
{
	for (size_t i = 0; i < one->count && i < other->count; i++)
		if (!text_equal(one->items[i], other->items[i]))
			return true;
	return one->count != other->count;
}

void settings_keep_fixed(const struct settings *old, struct settings *fresh)
{
	const struct {
		const char *name;
		bool changed;
	} fixed[] = {
		{ "the scope", old->scope.type != fresh->scope.type ||
				       old->scope.pid != fresh->scope.pid ||
				       !text_equal(old->scope.path, fresh->scope.path) },
		{ "state-dir", !text_equal(old->state_folder, fresh->state_folder) },
		{ "listen", !text_equal(old->listen, fresh->listen) },
		{ "listen-token-file", !text_equal(old->token_file, fresh->token_file) },
		{ "duration", old->duration != fresh->duration },
	};

	for (size_t i = 0; i < COUNT(fixed); i++)
		if (fixed[i].changed)
			log_line("the change to %s takes effect when leakd is restarted",
				 fixed[i].name);
	fresh->scope = old->scope;
	fresh->state_folder = old->state_folder;
	fresh->token_file = old->token_file;
	fresh->listen = old->listen;
	fresh->duration = old->duration;
}

bool settings_allocators_differ(const struct settings *one, const struct settings *other)
{
	return lists_differ(&one->allocators, &other->allocators);
}

bool settings_probe_differently(const struct settings *one, const struct settings *other)
{
	return one->mode != other->mode || one->budget != other->budget ||
	       one->investigation_memory != other->investigation_memory ||
	       settings_allocators_differ(one, other) ||
	       lists_differ(&one->exclusions, &other->exclusions);
}
