/* The daemon's settings: defaults, then the configuration file, then flags. One table of options
 * serves all three. */
#pragma once

#include "cli/cli.h"
#include "daemon/daemon.h"

#define DEFAULT_CONFIG "/etc/leakd/leakd.conf"

/* Reads the command line `argv`, and the file that it names. Returns what options_parse() does, or
 * EXIT_FAILED with `error` filled. With --check-config, prints the settings and returns EXIT_DONE.
 */
int watch_settings_read(int argc, char **argv, struct settings *settings, struct error *error);

/* Calls `set` for each NAME = VALUE, with the name in lower case and with hyphens, and the value
 * as written. A failure is given with the file's name and the line's number. */
typedef int config_setter(void *context, const char *name, char *value, struct error *error);
int config_read(const char *path, config_setter *set, void *context, struct error *error);
/* Takes the quotes or a trailing comment off a value, in place. */
char *config_plain_value(char *value);
/* Takes off only quotes that hold a whole command; the rest are the shell's. */
char *config_plain_command(char *value);
