/* Which findings are the same service. */
#include "output/diff/parts.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

/* Kubernetes makes suffixes from these, so that they spell no words. */
#define GENERATED "bcdfghjklmnpqrstvwxz2456789"
#define POD_SUFFIX 5
#define LONGEST_TEMPLATE_HASH 10

static size_t without_suffix(const char *name, size_t length, size_t shortest, size_t longest)
{
	const char *dash = memrchr(name, '-', length);
	size_t suffix = dash ? length - (size_t)(dash - name) - 1 : 0;

	if (suffix < shortest || suffix > longest || strspn(dash + 1, GENERATED) < suffix)
		return length;
	return length - suffix - 1;
}

/* api-7d9f8c6b5-x2k4q is api, which keeps its name through a rollout. */
static int workload_length(const char *pod)
{
	size_t length = without_suffix(pod, strlen(pod), POD_SUFFIX, POD_SUFFIX);

	if (length < strlen(pod))
		length = without_suffix(pod, length, POD_SUFFIX + 1, LONGEST_TEMPLATE_HASH);
	return (int)length;
}

/* Clean text has no newlines, so they can part the names. */
static char *make_key(const struct subject *subject)
{
	const char *type = subject_type_name(subject->type), *name = phrase_name(subject);
	const char *container = subject->container ? subject->container : "";
	/* A scope is named after one login or one container, and does not come back. */
	bool has_unit = subject->unit && !text_ends_with(subject->unit, ".scope");

	if (subject->pod)
		return text_format("%s\n%s\n%s\n%.*s\n%s", type,
				   subject->type == SUBJECT_PROCESS ? name : "",
				   subject->pod_namespace ? subject->pod_namespace : "",
				   workload_length(subject->pod), subject->pod, container);
	return text_format("%s\n%s\n%s\n%s", type, name, has_unit ? subject->unit : "", container);
}

struct keyed {
	char *key;
	const struct finding *finding;
};

static double last_seen(const struct finding *finding)
{
	if (!finding->subject.ended)
		return INFINITY;
	return fmax(fmax(finding->subject.ended_at, finding->time), 0);
}

static int compare_keyed(const void *left, const void *right)
{
	const struct keyed *first = left, *second = right;
	int order = strcmp(first->key, second->key);

	return order ? order
		     : (first->finding > second->finding) - (first->finding < second->finding);
}

/* Workers that were stopped together end within moments of each other. */
#define TOGETHER_SECONDS 5

static int fill_party(struct party *party, const struct keyed *run, size_t count)
{
	double latest = 0;

	party->bytes_per_second = NAN;
	for (size_t i = 0; i < count; i++)
		latest = fmax(latest, last_seen(run[i].finding));
	for (size_t i = 0; i < count; i++) {
		const struct finding *finding = run[i].finding, **member;

		if (last_seen(finding) < latest - TOGETHER_SECONDS)
			continue;
		member = ARRAY_APPEND(party->members, party->member_count);
		if (!member)
			return -ENOMEM;
		*member = finding;
		party->bytes += (double)finding->bytes;
		if (isnan(party->bytes_per_second))
			party->bytes_per_second = finding->growth_bytes_per_second;
		else if (isfinite(finding->growth_bytes_per_second))
			party->bytes_per_second += finding->growth_bytes_per_second;
	}
	return 0;
}

static int group(struct keyed *keyed, size_t keyed_count, struct party **parties, size_t *count)
{
	qsort(keyed, keyed_count, sizeof(*keyed), compare_keyed);
	for (size_t first = 0, end = 0; first < keyed_count; first = end) {
		struct party *party = ARRAY_APPEND(*parties, *count);

		if (!party)
			return -ENOMEM;
		party->key = TAKE(keyed[first].key);
		end++;
		while (end < keyed_count && strcmp(party->key, keyed[end].key) == 0)
			end++;
		if (fill_party(party, &keyed[first], end - first) < 0)
			return -ENOMEM;
	}
	return 0;
}

int parties_make(const struct report *report, struct party **parties, size_t *count)
{
	AUTO(free) struct keyed *keyed = calloc(report->finding_count + 1, sizeof(*keyed));
	int result = keyed ? 0 : -ENOMEM;

	for (size_t i = 0; result == 0 && i < report->finding_count; i++) {
		keyed[i] = (struct keyed){ make_key(&report->findings[i].subject),
					   &report->findings[i] };
		result = keyed[i].key ? 0 : -ENOMEM;
	}
	if (result == 0)
		result = group(keyed, report->finding_count, parties, count);
	for (size_t i = 0; keyed && i < report->finding_count; i++)
		free(keyed[i].key);
	return result;
}

void parties_free(struct party *parties, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		free(parties[i].key);
		free(parties[i].members);
	}
	free(parties);
}

/* A start time is worked out from the boot's, which moves when the clock is set. */
static bool is_member(const struct party *party, const struct subject *subject)
{
	for (size_t i = 0; i < party->member_count; i++)
		if (party->members[i]->subject.pid == subject->pid &&
		    fabs(party->members[i]->subject.started_at - subject->started_at) < 2)
			return true;
	return false;
}

bool party_merely_ended(const struct party *before, const struct party *after)
{
	for (size_t i = 0; i < after->member_count; i++)
		if (!after->members[i]->subject.ended ||
		    !is_member(before, &after->members[i]->subject))
			return false;
	return true;
}
