#include "tracer/uprobe/tracefs.h"

#include "proc/process.h"
#include "tracer/uprobe/kernel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>

#define GROUP "leakd_probes"
#define DEFINITIONS "uprobe_events"

static int mount_privately(void)
{
	AUTO(close) int context = fsopen("tracefs", FSOPEN_CLOEXEC);
	int root;

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	root = fsmount(context, FSMOUNT_CLOEXEC, 0);
	return root < 0 ? -errno : root;
}

static int open_at(int candidate, struct tracefs *tracefs)
{
	AUTO(close) int root = candidate;
	/* Without O_APPEND, or with O_TRUNC, this would remove everybody's probes. */
	int fd = root < 0 ? root : openat(root, DEFINITIONS, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd < 0)
		return root < 0 ? root : -errno;
	*tracefs = (struct tracefs){ TAKE_FD(root), fd };
	return 0;
}

int tracefs_open(struct tracefs *tracefs)
{
	int result = open_at(file_open(O_PATH | O_DIRECTORY, "/sys/kernel/tracing"), tracefs);

	return result == 0 ? 0 : open_at(mount_privately(), tracefs);
}

static int command(struct tracefs tracefs, const char *line)
{
	return write(tracefs.definitions, line, strlen(line)) < 0 ? -errno : 0;
}

/* Never while an event is open on it. The kernel refuses only the last of its probes, and frees the
 * others under their traps: the next hit crashes the machine. */
static void undefine(struct tracefs tracefs, const char *name)
{
	char line[80];

	snprintf(line, sizeof(line), "-:" GROUP "/%s\n", name);
	command(tracefs, line);
}

/* A name is the owner's PID, its PID namespace and a hash. Once the owner has been reaped, the
 * kernel has closed all of its events. */
static bool has_lost_its_owner(const char *name)
{
	char *rest;
	long owner = strtol(name + 1, &rest, 10);

	return owner > 0 && *rest == '_' &&
	       strtoul(rest + 1, NULL, 16) == process_own_pid_namespace() &&
	       kill((pid_t)owner, 0) < 0 && errno == ESRCH;
}

void tracefs_sweep(struct tracefs tracefs)
{
	AUTO(free) char *definitions = NULL;
	char name[40], previous[40] = "";

	if (file_read(&definitions, 16 * MIB, "/proc/self/fd/%d/" DEFINITIONS, tracefs.root) < 0)
		return;
	for (char *rest = definitions, *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, "%*[pr]:" GROUP "/%39s", name) != 1 || strcmp(name, previous) == 0)
			continue;
		if (has_lost_its_owner(name))
			undefine(tracefs, name);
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

static int keep(struct tracefs tracefs, struct tracefs_event *event, int program)
{
	struct keeping keeping = { event, program };
	AUTO(free) char *id = NULL;
	struct helper helper = {};
	int result = file_read(&id, 64, "/proc/self/fd/%d/events/" GROUP "/%s/id", tracefs.root,
			       event->name);

	if (result < 0)
		return result;
	event->id = strtoull(id, NULL, 10);
	result = helper_start(&helper, open_keeper, &keeping);
	helper_join(&helper);
	return result ?: MIN(event->keeper, 0);
}

int tracefs_define(struct tracefs tracefs, const struct probe_place *places, size_t count,
		   bool returns, int program, struct tracefs_event *event)
{
	int result = 0;

	*event = (struct tracefs_event){ .keeper = -1 };
	snprintf(event->name, sizeof(event->name), "u%d_%x_%016" PRIx64, getpid(),
		 (unsigned)process_own_pid_namespace(),
		 hash_word(clock_now()) ^ hash_word((uintptr_t)event));
	for (size_t i = 0; result == 0 && i < count; i++) {
		char line[128];

		snprintf(line, sizeof(line), "%c:" GROUP "/%s /proc/self/fd/%d:0x%" PRIx64 "\n",
			 returns ? 'r' : 'p', event->name, places[i].file, places[i].offset);
		result = command(tracefs, line);
	}
	result = result ?: keep(tracefs, event, program);
	if (result < 0)
		tracefs_remove(tracefs, event);
	return result;
}

void tracefs_remove(struct tracefs tracefs, struct tracefs_event *event)
{
	if (!event->name[0])
		return;
	close_cleanup(&event->keeper);
	undefine(tracefs, event->name);
	*event = (struct tracefs_event){ .keeper = -1 };
}
