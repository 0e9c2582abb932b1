/* A burst opens an fd for each batch of probes. Its end closes each on a thread of its own, because
 * the kernel removes a batch's traps at once but then waits out a grace period. */
#include "tracer/uprobe/batch.h"

#include <fcntl.h>
#include <string.h>

/* A start that takes longer than this has probably waited for a grace period. */
#define SLOW_START (4 * MILLISECOND)

struct attachment {
	pid_t pid, thread;
	int thread_folder; /* in /proc: it stays bound to the thread when its id is reused */
	struct batches batches;
	struct warmer warmer;
	struct helper shedder, dismantler;
	bool on, may_warm, started_slowly;
};

enum uprobe_method attachment_method(const struct attachment *attachment)
{
	return attachment->batches.method;
}

static int choose_method(struct attachment *attachment, const struct features *features,
			 const struct uprobe_programs *programs, const struct uprobe *uprobes,
			 size_t count)
{
	/* A link follows the main thread's address space, and sees nothing once that has exited. */
	bool links = programs->multi_fd >= 0 && attachment->thread == attachment->pid;
	bool events = programs->perf_fd >= 0;
	const bool allowed[] = {
		[UPROBE_SESSION] = links && features->sessions && programs->session_fd >= 0,
		[UPROBE_MULTI] = links && features->uprobe_multi,
		[UPROBE_TRACEFS] = events && features->tracefs,
		[UPROBE_PERF] = events && features->perf_uprobes,
	};
	int result = -ENOTSUP;

	for (size_t i = 0; result < 0 && i < COUNT(allowed); i++)
		if (allowed[i])
			result = batches_make(&attachment->batches, (enum uprobe_method)i,
					      features->tracefs_files, programs, uprobes, count);
	return result;
}

static int explain(struct error *error, pid_t pid, int code)
{
	static const struct {
		int code;
		const char *text;
	} causes[] = {
		{ -ESRCH, "no such process" },
		{ -EACCES, "permission denied; run leakd as root, or with CAP_SYS_ADMIN" },
		{ -EPERM, "not permitted; run leakd as root, or with CAP_SYS_ADMIN" },
		{ -EMFILE, "too many open files; raise the limit with ulimit -n" },
		{ -EIO, "its allocator is on a file system that does not support uprobes" },
		{ -ENOTSUP, "no way of attaching uprobes works for it here; see leakd doctor" },
	};
	const char *cause = strerror(-code);

	for (size_t i = 0; i < COUNT(causes); i++)
		if (causes[i].code == code)
			cause = causes[i].text;
	return error_set(error, code, "cannot probe %d: %s", pid, cause);
}

int attachment_new(const struct features *features, const struct uprobe_programs *programs,
		   pid_t pid, const struct uprobe *uprobes, size_t count,
		   struct attachment **attachment, struct error *error)
{
	AUTO(attachment_free) struct attachment *made = malloc(sizeof(*made));
	int result;

	if (!made)
		return explain(error, pid, -ENOMEM);
	*made = (struct attachment){ pid, process_living_thread(pid),
				     .may_warm = features->tracefs };
	result = made->thread_folder =
		file_open(O_PATH | O_DIRECTORY, "/proc/%d/task/%d", pid, made->thread);
	if (result < 0)
		return explain(error, pid, result == -ENOENT ? -ESRCH : result);
	result = choose_method(made, features, programs, uprobes, count);
	if (result < 0)
		return explain(error, pid, result);
	*attachment = TAKE(made);
	return 0;
}

static void wait_until_stopped(struct attachment *attachment)
{
	for (size_t i = 0; i < attachment->batches.count; i++)
		helper_join(&attachment->batches.items[i].closer);
}

static void dismantle(void *argument)
{
	struct attachment *attachment = argument;

	wait_until_stopped(attachment);
	warmer_clear(&attachment->warmer);
	batches_clear(&attachment->batches);
	close_cleanup(&attachment->thread_folder);
	attachment->thread_folder = -1;
}

void attachment_free(struct attachment *attachment)
{
	if (!attachment)
		return;
	helper_join(&attachment->dismantler);
	attachment_stop(attachment);
	helper_join(&attachment->shedder);
	dismantle(attachment);
	free(attachment);
}

void retirees_add(struct retirees *retirees, struct attachment *attachment)
{
	struct attachment **slot = &retirees->items[retirees->next % MOST_RETIREES];

	if (!attachment)
		return;
	attachment_stop(attachment);
	helper_join(&attachment->shedder); /* it uses files that the caller may now close */
	attachment_free(TAKE_AND_SET(*slot, attachment));
	retirees->next++;
	if (helper_start(&attachment->dismantler, dismantle, attachment) < 0)
		attachment_free(TAKE(*slot));
}

void retirees_clear(struct retirees *retirees)
{
	for (size_t i = 0; i < MOST_RETIREES; i++)
		attachment_free(TAKE(retirees->items[i]));
}

bool attachment_is_blind(const struct attachment *attachment)
{
	AUTO(close) int sizes = openat(attachment->thread_folder, "statm", O_RDONLY | O_CLOEXEC);
	char first = '0';

	return sizes < 0 || read(sizes, &first, 1) != 1 || first == '0';
}

static void close_batch(void *argument)
{
	struct batch *batch = argument;

	/* If the lock is cold, wait for it here, where no probe's own lock is held. */
	warmer_touch(batch->warmer);
	close(batch->fd);
}

static void close_batches(struct attachment *attachment, size_t count)
{
	while (count-- > 0) {
		struct batch *batch = &attachment->batches.items[count];

		if (helper_start(&batch->closer, close_batch, batch) < 0)
			close_batch(batch);
	}
}

int attachment_start(struct attachment *attachment, struct error *error)
{
	uint64_t began;

	if (attachment->on)
		return 0;
	wait_until_stopped(attachment);
	/* Only bursts, on a kernel that is slow to switch, need a warmer. */
	if (attachment->started_slowly && TAKE_AND_SET(attachment->may_warm, false))
		warmer_init(&attachment->warmer, attachment->batches.tracefs);
	if (attachment_is_blind(attachment))
		return explain(error, attachment->pid, -ESRCH);
	began = clock_now();
	for (size_t i = 0; i < attachment->batches.count; i++) {
		int fd = batches_open(&attachment->batches, i, attachment->thread);

		if (fd < 0) {
			close_batches(attachment, i);
			return explain(error, attachment->pid, fd);
		}
		attachment->batches.items[i].fd = fd;
		attachment->batches.items[i].warmer = &attachment->warmer;
	}
	attachment->started_slowly = clock_now() - began > SLOW_START;
	attachment->on = true;
	warmer_start(&attachment->warmer);
	return 0;
}

void attachment_stop(struct attachment *attachment)
{
	if (!TAKE_AND_SET(attachment->on, false))
		return;
	warmer_stop(&attachment->warmer);
	close_batches(attachment, attachment->batches.count);
}

bool attachment_is_stopping(const struct attachment *attachment)
{
	for (size_t i = 0; i < attachment->batches.count; i++)
		if (attachment->batches.items[i].closer.running)
			return true;
	return false;
}

/* When any link to a probe goes, the kernel takes its trap out of every process that no remaining
 * link asks for. So make and close links that ask for none. */
static void shed(void *argument)
{
	const struct batches *batches = argument;
	pid_t nobody = kernel_make_zombie();

	for (size_t i = 0; nobody > 0 && i < batches->count; i++) {
		int fd = batches_open(batches, i, nobody);

		close_cleanup(&fd);
	}
	kernel_reap_zombie(nobody);
}

int attachment_shed_children(struct attachment *attachment)
{
	enum uprobe_method method = attachment->batches.method;

	if (!attachment->on || (method != UPROBE_SESSION && method != UPROBE_MULTI))
		return 0;
	if (attachment->shedder.running)
		return -EBUSY;
	return helper_start(&attachment->shedder, shed, &attachment->batches);
}
