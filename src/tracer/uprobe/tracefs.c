#include "tracer/uprobe/tracefs.h"

#include "tracer/uprobe/kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>

#define GROUP "leakd"
#define DEFINITIONS "uprobe_events"
#define MOST_ATTEMPTS 5

static int mount_privately(void)
{
	AUTO(close) int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	int root;

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	root = fsmount(context, FSMOUNT_CLOEXEC, 0);
	return root < 0 ? -errno : root;
}

static int check_root(int candidate)
{
	AUTO(close) int root = candidate;

	if (root >= 0 && faccessat(root, DEFINITIONS, W_OK, AT_EACCESS) < 0)
		return -errno;
	return TAKE_FD(root);
}

int tracefs_open(void)
{
	int root = check_root(file_open(O_PATH | O_DIRECTORY, "/sys/kernel/tracing"));

	return root >= 0 ? root : check_root(mount_privately());
}

static int command(int root, const char *line)
{
	/* Without O_APPEND, or with O_TRUNC, this would remove everybody's probes. */
	AUTO(close) int fd = openat(root, DEFINITIONS, O_WRONLY | O_APPEND | O_CLOEXEC);

	return fd < 0 || write(fd, line, strlen(line)) < 0 ? -errno : 0;
}

static void undefine(int root, const char *name)
{
	char line[64];

	snprintf(line, sizeof(line), "-:" GROUP "/%s\n", name);
	command(root, line);
}

/* The kernel refuses to remove a definition that has a keeper, so only dead owners lose theirs.
 * That holds across PID namespaces, where an owner's id would mean nothing. */
void tracefs_sweep(int root)
{
	AUTO(free) char *definitions = NULL;
	char name[24], previous[24] = "";

	if (file_read(&definitions, 16 * MIB, "/proc/self/fd/%d/" DEFINITIONS, root) < 0)
		return;
	for (char *rest = definitions, *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, "%*[pr]:" GROUP "/%23s", name) != 1 || strcmp(name, previous) == 0)
			continue;
		undefine(root, name);
		memcpy(previous, name, sizeof(previous));
	}
}

int tracefs_switch_on(const struct tracefs_event *event, pid_t thread)
{
	return kernel_open_event(
		(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = event->id },
		thread);
}

struct keeping {
	struct tracefs_event *event;
	int program;
};

static void open_keeper(void *argument)
{
	const struct keeping *keeping = argument;
	int keeper = tracefs_switch_on(keeping->event, 0);

	keeping->event->keeper =
		keeping->program < 0 ? keeper : kernel_set_program(keeper, keeping->program);
}

static int keep(int root, struct tracefs_event *event, int program)
{
	struct keeping keeping = { event, program };
	AUTO(free) char *id = NULL;
	struct helper helper = {};
	int result =
		file_read(&id, 64, "/proc/self/fd/%d/events/" GROUP "/%s/id", root, event->name);

	if (result < 0)
		return result;
	event->id = strtoull(id, NULL, 10);
	result = helper_start(&helper, open_keeper, &keeping);
	if (result < 0)
		return result;
	helper_join(&helper);
	return MIN(event->keeper, 0);
}

/* Another tracer's sweep can take a definition before it has its keeper. */
static int check_whole(int root, const struct tracefs_event *event, size_t count)
{
	AUTO(free) char *definitions = NULL;
	int result = file_read(&definitions, 16 * MIB, "/proc/self/fd/%d/" DEFINITIONS, root);

	if (result < 0)
		return result;
	for (const char *rest = definitions; (rest = strstr(rest, event->name)); rest++)
		count--;
	return count ? -EAGAIN : 0;
}

static int define_once(int root, const struct place *places, size_t count, bool returns,
		       int program, struct tracefs_event *event)
{
	int result = 0;

	*event = (struct tracefs_event){ .keeper = -1 };
	snprintf(event->name, sizeof(event->name), "u%016" PRIx64,
		 hash_word(clock_now()) ^ hash_word((uintptr_t)event + (uint64_t)getpid()));
	for (size_t i = 0; result == 0 && i < count; i++) {
		char line[128];

		snprintf(line, sizeof(line), "%c:" GROUP "/%s /proc/self/fd/%d:0x%" PRIx64 "\n",
			 returns ? 'r' : 'p', event->name, places[i].file, places[i].offset);
		result = command(root, line);
	}
	if (result == 0)
		result = keep(root, event, program);
	if (result == 0)
		result = check_whole(root, event, count);
	if (result < 0)
		tracefs_remove(root, event);
	return result;
}

int tracefs_define(int root, const struct place *places, size_t count, bool returns, int program,
		   struct tracefs_event *event)
{
	int result = -EAGAIN;

	for (int i = 0; result < 0 && i < MOST_ATTEMPTS; i++)
		result = define_once(root, places, count, returns, program, event);
	return result;
}

void tracefs_remove(int root, struct tracefs_event *event)
{
	if (!event->name[0])
		return;
	if (event->keeper >= 0)
		close(event->keeper);
	undefine(root, event->name);
	*event = (struct tracefs_event){ .keeper = -1 };
}
