#include "survey/clerk.h"

#include <pthread.h>
#include <signal.h>

#define PATIENCE (50 * MILLISECOND)
#define LONGEST_CALL SECOND
#define STACK_BYTES (256 * KIB)

enum { MOST_STALLS_IN_CALL = 4 };

struct errand {
	pthread_t thread;
	pthread_mutex_t lock; /* the thread holds it but while it reads */
	struct clerk *clerk;  /* NULL once the thread has been left behind */
	void (*answer)(void *context, struct question *question);
	struct question question;
	uint64_t asked_at, deadline;
	bool done, orphaned;
};

/* Answers what cannot wait, until there is a question that may. */
static bool next_that_may_wait(struct clerk *clerk, struct question *question)
{
	while (monitor_ask(clerk->monitor, question)) {
		if (question->type >= ASK_TITLE)
			return true;
		clerk->answer(clerk->context, question);
		monitor_hear(clerk->monitor, question);
	}
	return false;
}

static void errand_free(struct errand *errand)
{
	question_clear(&errand->question);
	free(errand);
}

static void *run(void *argument)
{
	struct errand *errand = argument;
	bool orphaned;

	pthread_mutex_lock(&errand->lock);
	do {
		errand->asked_at = clock_now();
		pthread_mutex_unlock(&errand->lock);
		errand->answer(NULL, &errand->question);
		pthread_mutex_lock(&errand->lock);
		if (errand->clerk)
			monitor_hear(errand->clerk->monitor, &errand->question);
	} while (errand->clerk && clock_now() < errand->deadline &&
		 next_that_may_wait(errand->clerk, &errand->question));
	errand->done = true;
	orphaned = errand->orphaned;
	pthread_mutex_unlock(&errand->lock);
	if (orphaned)
		errand_free(errand);
	return NULL;
}

/* Signals are for the caller's loop, so the thread blocks them all. */
static struct errand *start(struct clerk *clerk, const struct question *question, uint64_t deadline)
{
	AUTO(free) struct errand *errand = malloc(sizeof(*errand));
	pthread_attr_t attributes;
	sigset_t all, before;
	int result;

	if (!errand)
		return NULL;
	*errand = (struct errand){ .lock = PTHREAD_MUTEX_INITIALIZER,
				   .clerk = clerk,
				   .answer = clerk->answer,
				   .question = *question,
				   .deadline = deadline };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = pthread_create(&errand->thread, &attributes, run, errand);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	return result == 0 ? TAKE(errand) : NULL;
}

/* False if the thread had to be left behind. */
static bool stand_by(struct errand *errand)
{
	while (errand->clerk) {
		uint64_t until = clock_now() + PATIENCE / 2;
		struct timespec time = { (time_t)(until / SECOND), (long)(until % SECOND) };

		if (pthread_clockjoin_np(errand->thread, NULL, CLOCK_MONOTONIC, &time) == 0)
			return true;
		pthread_mutex_lock(&errand->lock);
		if (errand->asked_at && !errand->done && clock_now() - errand->asked_at >= PATIENCE)
			errand->clerk = NULL;
		pthread_mutex_unlock(&errand->lock);
	}
	return false;
}

void clerk_answer_all(struct clerk *clerk)
{
	uint64_t deadline = clock_now() + LONGEST_CALL;
	struct question question;
	size_t most;

	for (size_t i = clerk->stalled_count; i-- > 0;) {
		if (pthread_tryjoin_np(clerk->stalled[i]->thread, NULL) != 0)
			continue;
		monitor_hear(clerk->monitor, &clerk->stalled[i]->question);
		errand_free(clerk->stalled[i]);
		clerk->stalled[i] = clerk->stalled[--clerk->stalled_count];
	}
	most = MIN(clerk->stalled_count + MOST_STALLS_IN_CALL, MOST_STALLED);
	while (next_that_may_wait(clerk, &question)) {
		struct errand *errand = clerk->stalled_count < most && clock_now() < deadline
						? start(clerk, &question, deadline)
						: NULL;

		if (!errand) {
			question.result = -EAGAIN;
			monitor_hear(clerk->monitor, &question);
		} else if (stand_by(errand)) {
			errand_free(errand);
		} else {
			clerk->stalled[clerk->stalled_count++] = errand;
		}
	}
}

void clerk_clear(struct clerk *clerk)
{
	while (clerk->stalled_count > 0) {
		struct errand *errand = clerk->stalled[--clerk->stalled_count];
		bool done;

		pthread_detach(errand->thread);
		pthread_mutex_lock(&errand->lock);
		done = errand->done;
		errand->orphaned = !done;
		pthread_mutex_unlock(&errand->lock);
		if (done)
			errand_free(errand);
	}
}
