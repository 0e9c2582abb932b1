#include "model/fleet.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define START_DRIFT 2 /* seconds: a start time is worked out from the boot's, which moves */
#define SHORTEST_BUILD_ID 7
#define LEAST_EXPLAINED                                                                            \
	0.5 /* of a subject's growth; below that, the rest is a cause of its own                   \
	     */

void fleet_init(struct fleet *fleet)
{
	*fleet = (struct fleet){ 0 };
	table_init(&fleet->places, sizeof(size_t), FLEET_MOST_SUBJECTS);
	table_init(&fleet->hosts, sizeof(bool), FLEET_MOST_SUBJECTS);
}

void fleet_clear(struct fleet *fleet)
{
	for (size_t i = 0; i < fleet->cause_count; i++) {
		free(fleet->causes[i].hosts.items);
		free(fleet->causes[i].versions.items);
		free(fleet->causes[i].programs.items);
	}
	free(fleet->causes);
	report_clear(&fleet->report);
	table_clear(&fleet->places);
	table_clear(&fleet->hosts);
}

static uint64_t hash_name(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text ?: "", strlen(text ?: "") + 1) | 1;
}

static const char *program_of(const struct subject *subject)
{
	return subject->name ?: subject->comm ?: subject->container ?: subject->unit ?:
		subject->cgroup ?: subject_type_name(subject->type);
}

static uint64_t subject_key(const struct subject *subject, int drift)
{
	const double numbers[] = { subject->type, subject->host_pid ?: subject->pid,
				   round(fmax(subject->started_at, 0)) + drift };

	return hash_name(hash_name(hash_bytes(0, numbers, sizeof(numbers)), subject->host),
			 subject->pid ? NULL : subject->cgroup ?: subject->name);
}

static bool is_later(const struct finding *finding, const struct finding *than)
{
	if (!finding->subject.ended != !than->subject.ended)
		return finding->subject.ended;
	return !(finding->time < than->time);
}

static bool has_blame(const struct finding *finding)
{
	return finding->site_count + finding->holder_count > 0;
}

static void trade_blame(struct finding *to, struct finding *from)
{
	to->sites = TAKE_AND_SET(from->sites, to->sites);
	to->site_count = TAKE_AND_SET(from->site_count, to->site_count);
	to->holders = TAKE_AND_SET(from->holders, to->holders);
	to->holder_count = TAKE_AND_SET(from->holder_count, to->holder_count);
}

int fleet_add(struct fleet *fleet, struct finding *finding)
{
	struct finding *known;
	size_t *place = NULL;

	fleet->report.time = fmax(fleet->report.time, finding->time);
	if (!selector_fits(&fleet->selector, &finding->subject))
		return 0;
	for (int drift = -START_DRIFT; !place && drift <= START_DRIFT; drift++)
		place = table_find(&fleet->places, subject_key(&finding->subject, drift));
	if (!place) {
		if (fleet->places.count == FLEET_MOST_SUBJECTS)
			return -E2BIG;
		place = table_insert(&fleet->places, subject_key(&finding->subject, 0));
		if (!place || !report_add_finding(&fleet->report))
			return -ENOMEM;
		*place = fleet->report.finding_count;
	}
	if (!table_insert(&fleet->hosts, hash_name(0, finding->subject.host)))
		return -ENOMEM;
	known = &fleet->report.findings[*place - 1];
	if (is_later(finding, known))
		*known = TAKE_AND_SET(*finding, *known);
	/* A daemon that has lost its store no longer knows what it once traced. */
	if (known->verdict == VERDICT_LEAK && !has_blame(known))
		trade_blame(known, finding);
	return 0;
}

enum presence fleet_presence(const struct fleet *fleet, const struct finding *finding)
{
	if (finding->subject.ended)
		return PRESENCE_ENDED;
	return fleet->report.time - finding->time > FLEET_SILENT_SECONDS ? PRESENCE_SILENT
									 : PRESENCE_RUNNING;
}

bool subject_has_version(const struct subject *subject, const char *wanted)
{
	const char *tag = subject->image ? strrchr(subject->image, ':') : NULL;
	const char *const names[] = { subject->image, tag ? tag + 1 : NULL, subject->version };

	for (size_t i = 0; i < COUNT(names); i++)
		if (names[i] && fnmatch(wanted, names[i], FNM_NOESCAPE) == 0)
			return true;
	return subject->version && strlen(wanted) >= SHORTEST_BUILD_ID && !strchr(wanted, '.') &&
	       text_starts_with(subject->version, wanted);
}

struct merger {
	struct fleet *fleet;
	struct table causes, portions; /* 1 + an index */
};

static void merger_clear(struct merger *merger)
{
	table_clear(&merger->causes);
	table_clear(&merger->portions);
}

static int add_portion(struct merger *merger, uint64_t list, struct portions *portions,
		       struct portion more)
{
	size_t *place = table_insert(&merger->portions, hash_name(list, more.name));

	if (!place || (!*place && ARRAY_PUSH(portions->items, portions->count, { more.name }) < 0))
		return -ENOMEM;
	*place = *place ?: portions->count;
	portions->items[*place - 1].subjects += more.subjects;
	portions->items[*place - 1].bytes_per_second += more.bytes_per_second;
	return 0;
}

/* Unrelated programs have a `cache` too, or allocate straight from main. */
static uint64_t cause_key(const struct cause *seen)
{
	const char *program = program_of(&seen->example->subject);
	const struct site *site = seen->site;

	if (seen->holder)
		return hash_name(hash_name(hash_name(1, seen->holder->path), seen->holder->place),
				 seen->holder->place ? NULL : program);
	if (!site)
		return hash_name(hash_word(seen->example->kind * 2 + seen->leaks), program);
	for (const struct frame *frame = site->frames; frame < site->frames + site->frame_count;
	     frame++)
		if (frame->own && !(frame->inlined && frame->debug_named) &&
		    (frame->debug_named || strcmp(frame->function ?: "", "main") != 0))
			return site_fingerprint(site);
	return hash_name(site_fingerprint(site), program);
}

static int count_cause(struct merger *merger, struct cause seen, double rate)
{
	struct fleet *fleet = merger->fleet;
	const struct finding *finding = seen.example;
	const struct subject *subject = &finding->subject;
	enum presence presence = fleet_presence(fleet, finding);
	size_t *place = table_insert(&merger->causes, cause_key(&seen)), is_new;
	double running = presence == PRESENCE_RUNNING ? rate : 0;
	struct cause *cause;

	seen.seconds_to_limit = NAN;
	if (!place || (!*place && ARRAY_PUSH(fleet->causes, fleet->cause_count, seen) < 0))
		return -ENOMEM;
	*place = *place ?: fleet->cause_count;
	cause = &fleet->causes[*place - 1];
	if (presence < fleet_presence(fleet, cause->example)) {
		cause->example = finding;
		cause->site = seen.site;
		cause->holder = seen.holder;
	}
	is_new = TAKE_AND_SET(cause->last_counted, finding) != finding;
	cause->subjects[presence] += is_new;
	cause->killed += is_new && subject->ended == ENDING_OOM_KILL;
	cause->bytes_per_second[presence] += rate;
	if (presence == PRESENCE_RUNNING && seen.site)
		cause->descriptors_per_second += seen.site->count_per_second;
	else if (presence == PRESENCE_RUNNING && finding->kind == KIND_DESCRIPTORS && !seen.holder)
		cause->descriptors_per_second +=
			finding->descriptors.per_second * rate / finding->growth_bytes_per_second;
	if (presence == PRESENCE_RUNNING)
		cause->seconds_to_limit = fmin(cause->seconds_to_limit, finding->seconds_to_limit);
	return add_portion(merger, hash_word(*place * 3), &cause->hosts,
			   (struct portion){ subject->host, is_new, running })
		?: add_portion(merger, hash_word(*place * 3 + 1), &cause->programs,
			       (struct portion){ program_of(subject), is_new, running })
		?: add_portion(merger, hash_word(*place * 3 + 2), &cause->versions,
			       (struct portion){ subject->image ?: subject->version ?: "unknown",
						 is_new, running });
}

static double site_rate(const struct site *site)
{
	return site->role == ROLE_LEAK ? fmax(site->bytes_per_second, 0) : 0;
}

/* Sites and holders are two views of the same bytes, so only one of them counts: the holders of a
 * census, whose sites are the collector's, and otherwise the sites. */
static int count_leak(struct merger *merger, const struct finding *finding)
{
	double growth = fmax(finding->growth_bytes_per_second, 0), sites = 0, holders = 0, blamed;
	bool by_holder = false;
	int result = 0;

	for (size_t i = 0; i < finding->site_count; i++)
		sites += site_rate(&finding->sites[i]);
	for (size_t i = 0; i < finding->holder_count; i++) {
		holders += fmax(finding->holders[i].bytes_per_second, 0);
		by_holder |= finding->holders[i].bytes > 0;
	}
	by_holder = sites == 0 || (by_holder && holders >= LEAST_EXPLAINED * sites &&
				   finding->sites[0].source != SOURCE_GO_HEAP);
	blamed = by_holder ? holders : sites;
	for (size_t i = 0; !result && i < (by_holder ? finding->holder_count : finding->site_count);
	     i++) {
		struct cause seen = { finding, by_holder ? NULL : &finding->sites[i],
				      by_holder ? &finding->holders[i] : NULL, true };
		double rate = by_holder ? seen.holder->bytes_per_second : site_rate(seen.site);

		/* A trace may be older than the measured growth, which its parts cannot exceed. */
		if (rate > 0)
			result = count_cause(merger, seen,
					     growth > 0 ? rate * fmin(growth / blamed, 1) : rate);
	}
	if (result == 0 && (blamed == 0 || blamed < LEAST_EXPLAINED * growth))
		result = count_cause(merger, (struct cause){ finding, .leaks = true },
				     growth - blamed);
	return result;
}

static int compare_portions(const void *left, const void *right)
{
	const struct portion *a = left, *b = right;

	return keys_compare((double[]){ a->bytes_per_second, (double)a->subjects },
			    (double[]){ b->bytes_per_second, (double)b->subjects }, 2)
		       ?: strcmp(a->name, b->name);
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *both[] = { left, right };
	double keys[2][1 + PRESENCES];

	for (size_t i = 0; i < 2; i++) {
		keys[i][0] = both[i]->leaks;
		memcpy(&keys[i][1], both[i]->bytes_per_second, sizeof(both[i]->bytes_per_second));
	}
	return keys_compare(keys[0], keys[1], COUNT(keys[0]));
}

int fleet_finish(struct fleet *fleet)
{
	CLEARED(merger) struct merger merger = { fleet };
	CLEARED(report) struct report raw = TAKE_AND_SET(fleet->report, (struct report){ 0 });
	int result = report_copy_clean(&raw, &fleet->report);

	table_init(&merger.causes, sizeof(size_t), UINT32_MAX);
	table_init(&merger.portions, sizeof(size_t), UINT32_MAX);
	report_sort_findings(&fleet->report);
	for (size_t i = 0; result == 0 && i < fleet->report.finding_count; i++) {
		const struct finding *finding = &fleet->report.findings[i];

		if (finding->verdict == VERDICT_LEAK)
			result = count_leak(&merger, finding);
		else if (finding->growing || finding->subject.ended == ENDING_OOM_KILL)
			result = count_cause(&merger, (struct cause){ finding },
					     fmax(finding->growth_bytes_per_second, 0));
	}
	for (size_t i = 0; result == 0 && i < fleet->cause_count; i++) {
		struct cause *cause = &fleet->causes[i];
		struct portions *lists[] = { &cause->hosts, &cause->versions, &cause->programs };

		for (size_t j = 0; j < COUNT(lists); j++)
			qsort(lists[j]->items, lists[j]->count, sizeof(struct portion),
			      compare_portions);
	}
	if (fleet->cause_count > 1)
		qsort(fleet->causes, fleet->cause_count, sizeof(struct cause), compare_causes);
	return result;
}
