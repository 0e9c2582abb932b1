#include "tracer/target.h"

#include "tracer/probe/holding.h"
#include "tracer/record.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#define MOST_COPIES 4096

int targets_add(struct targets *targets, pid_t pid, struct target **target, struct error *error)
{
	const struct session *session = targets->session;
	AUTO(close) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	int result = pidfd < 0 ? -errno : 0;
	AUTO(free) struct target *made = calloc(1, sizeof(*made));
	struct epoll_event ending = { .events = EPOLLIN, .data.ptr = made };

	if (result == 0)
		result = made ? process_read(pid, &made->counters) : -ENOMEM;
	if (result == 0 && epoll_ctl(targets->epoll, EPOLL_CTL_ADD, pidfd, &ending) < 0)
		result = -errno;
	if (result == 0)
		result = probe_add_process(session->probe, pid);
	if (result == -ENOSPC)
		return error_set(error, result,
				 "some processes were left out: at most %d are traced at once; "
				 "narrow the scope",
				 PROCESS_SLOTS);
	if (result < 0)
		return error_set(error, result, "cannot trace %d: %s", pid, strerror(-result));
	made->subject.pid = pid;
	made->pidfd = TAKE_FD(pidfd);
	made->slot_index = result;
	made->slot = probe_slot(session->probe, result);
	made->slot->launched = session->options->command != NULL;
	made->needs_setup = true;
	table_init(&made->copies, 0, MOST_COPIES);
	made->first_size = process_size(&made->counters);
	made->joined_at = session_clock();
	meter_init(&made->meter, session, &made->counters, made->slot);
	pacer_init(&made->pacer, made->joined_at, session->options->budget, BURST_SECONDS,
		   clock_now());
	if (targets->ever++ > 0) /* a stream of newcomers must not bring a bucket each */
		made->pacer.tokens = 0;
	targets->slots_used = MAX(targets->slots_used, (size_t)result + 1);
	targets->count++;
	*target = targets->items[result] = TAKE(made);
	return 0;
}

void targets_remove(struct targets *targets, struct target *target)
{
	meter_release_heirs(&target->meter);
	program_free(target->program);
	table_clear(&target->copies);
	probe_follow_forks(targets->session->probe, target->slot_index, false);
	probe_remove_process(targets->session->probe, target->subject.pid, target->slot_index);
	targets->items[target->slot_index] = NULL;
	targets->count--;
	epoll_ctl(targets->epoll, EPOLL_CTL_DEL, target->pidfd, NULL);
	close(target->pidfd);
	subject_clear(&target->subject);
	free(target);
}

void targets_note_hold(struct targets *targets, pid_t pid)
{
	FOR_EACH_TARGET (parent, targets)
		table_remove(&parent->copies, pid);
}

void targets_take_event(const struct event_head *event, void *context)
{
	struct targets *targets = context;
	struct target *target = targets->items[event->slot];
	pid_t pid = (pid_t)((const struct free_event *)event)->address;

	if (event->type == EVENT_ARRIVAL) {
		targets->arrived++;
		targets_note_hold(targets, pid);
		if (ARRAY_PUSH(targets->arrivals, targets->arrival_count, pid) < 0)
			kill(pid, SIGCONT);
	} else if (target && event->type == EVENT_FORK) {
		if (target->slot->launched)
			table_insert(&target->copies, pid);
		meter_note_fork(&target->meter, pid);
	} else if (target && target->program) {
		record_event(target->program, event);
	}
}
