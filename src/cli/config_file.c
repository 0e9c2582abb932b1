/* Reads a configuration file through inih, keeping count of lines for its messages. */
#include "cli/watch_settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#define LARGEST_FILE MIB
#define LONGEST_LINE 4096

struct reader {
	FILE *file;
	int line, failed_line;
	struct error cause;
	config_setter *set;
	void *context;
};

static void refuse(struct reader *reader, const char *cause)
{
	reader->failed_line = reader->line;
	error_set(&reader->cause, 0, "%s", cause);
}

/* Lines may end as any system ends them. */
static char *read_line(char *line, int size, void *context)
{
	struct reader *reader = context;
	int length = 0, next = 0;

	reader->line++;
	while (!reader->failed_line && (next = getc(reader->file)) != EOF && next != '\n' &&
	       next != '\r') {
		if (next == '\0')
			refuse(reader, "this is not plain text; save the file as UTF-8");
		else if (length >= MIN(size - 1, LONGEST_LINE))
			refuse(reader, "the line is longer than 4,096 bytes");
		else
			line[length++] = (char)next;
	}
	if (next == '\r' && (next = getc(reader->file)) != '\n')
		ungetc(next, reader->file);
	line[length] = '\0';
	return reader->failed_line || (next == EOF && length == 0) ? NULL : line;
}

static int take_pair(void *context, const char *section, const char *name, const char *value)
{
	AUTO(free) char *plain_name = strdup(name), *copy = strdup(value);
	struct reader *reader = context;
	struct error cause = { "out of memory" };

	for (char *next = plain_name; next && *next; next++)
		*next = *next == '_' ? '-' : (char)tolower((unsigned char)*next);
	if (section[0] && strcasecmp(section, "watch") != 0 && strcasecmp(section, "leakd") != 0)
		error_set(&cause, 0, "unknown section [%s]; settings need none, or [watch]",
			  section);
	else if (plain_name && copy && reader->set(reader->context, plain_name, copy, &cause) >= 0)
		return 1;
	refuse(reader, cause.text);
	return 0;
}

static int open_config(const char *path, FILE **file, struct error *error)
{
	AUTO(close) int fd = file_open(O_RDONLY | O_NONBLOCK, "%s", path);
	struct stat status;

	if (fd < 0)
		return error_set(error, fd, "cannot read %s: %s", path, strerror(-fd));
	if (fstat(fd, &status) < 0 || (uint64_t)status.st_size > LARGEST_FILE ||
	    (!S_ISREG(status.st_mode) && strcmp(path, "/dev/null") != 0))
		return error_set(error, -EINVAL, "cannot read %s: expected a file of up to 1 MiB",
				 path);
	if (S_ISREG(status.st_mode) && status.st_mode & S_IWOTH)
		return error_set(error, -EPERM,
				 "will not read %s: every user can change it, and it can name a "
				 "command to run; chmod o-w it",
				 path);
	*file = fdopen(fd, "r");
	if (!*file)
		return error_set(error, -ENOMEM, "cannot read %s: out of memory", path);
	fd = -1;
	return 0;
}

int config_read(const char *path, config_setter *set, void *context, struct error *error)
{
	AUTO(fclose) FILE *file = NULL;
	int result = open_config(path, &file, error);
	struct reader reader = { file, .set = set, .context = context };

	if (result < 0)
		return result;
	ini_allow_multiline = false;	   /* an indented line is a setting like any other */
	ini_allow_inline_comments = false; /* a command has semicolons of its own */
	ini_max_line = LONGEST_LINE + 2;
	result = ini_parse_stream(read_line, &reader, take_pair, &reader);
	if (result > 0 && result != reader.failed_line)
		return error_set(error, -EINVAL,
				 "%s, line %d: expected NAME = VALUE, or a comment after #", path,
				 result);
	if (reader.failed_line)
		return error_set(error, -EINVAL, "%s, line %d: %s", path, reader.failed_line,
				 reader.cause.text);
	return result < 0 || ferror(file) ? error_set(error, -EIO, "cannot read %s", path) : 0;
}

char *config_plain_value(char *value)
{
	char *end = value[0] == '"' || value[0] == '\'' ? strchr(value + 1, value[0]) : NULL;

	if (end && strchr("#;", end[1 + strspn(end + 1, " \t")])) {
		*end = '\0';
		return value + 1;
	}
	for (end = value; *end; end++)
		if (strchr("#;", *end) && (end == value || isblank((unsigned char)end[-1])))
			break;
	while (end > value && isblank((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return value;
}

char *config_plain_command(char *value)
{
	char *end = value[0] == '"' || value[0] == '\'' ? strchr(value + 1, value[0]) : NULL;

	if (!end || end[1])
		return value;
	*end = '\0';
	if (access(value + 1, X_OK) < 0)
		return value + 1;
	*end = value[0]; /* a program's path, which may have spaces in it */
	return value;
}

static int note_state_folder(void *context, const char *name, char *value, struct error *error)
{
	char **folder = context;

	(void)error;
	if (strcmp(name, "state-dir") == 0 && !*folder)
		*folder = strdup(config_plain_value(value));
	return 0;
}

char *state_folder(const char *given)
{
	char *folder = NULL;

	if (given)
		return strdup(given);
	config_read(DEFAULT_CONFIG, note_state_folder, &folder, NULL);
	return folder;
}
