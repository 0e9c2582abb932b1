/* Hosts know one leak differently: one has debug information and another a stripped copy; one has
 * taken a census and another only traced. So a first pass learns from those that know most which
 * names stand for the same cause, and a second counts. */
#include "model/causes.h"

#include "model/identity.h"

#include <math.h>
#include <string.h>

#define LEAST_EXPLAINED 0.5 /* of a subject's growth; below that, the rest is another cause */
#define NEARLY_ALL 0.8	    /* of it, for both a site and a holder: they are then one leak */

enum naming { NAMING_NONE, NAMING_OFFSETS, NAMING_SYMBOLS, NAMING_SOURCE };

struct alias {
	uint64_t key;
	enum naming naming;
};

/* What holds the blocks of a site, in one version of one program. */
struct link {
	const struct holder *holder;
	bool is_disputed;
};

struct merger {
	const struct report *report;
	const enum presence *presences;
	struct cause *causes;
	size_t count;
	struct table places, portions; /* 1 + an index */
	struct table aliases;	       /* by address, and by fingerprint */
	struct table links;
};

/* What a finding says of its memory. Sites and holders are two views of the same bytes, so only one
 * of them counts. Descriptors are apart. */
struct blame {
	double growth, rate;
	bool by_holder;
	const struct site *filler; /* of the first holder, if one site is */
};

static uint64_t hash_name(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text ?: "", strlen(text ?: "") + 1) | 1;
}

static enum naming naming_of(const struct site *site)
{
	enum naming best = NAMING_OFFSETS;

	for (size_t i = 0; site && i < site->frame_count; i++)
		if (site->frames[i].own && site->frames[i].function)
			best = MAX(best, site->frames[i].line && !site->uncut_fingerprint
						 ? NAMING_SOURCE
						 : NAMING_SYMBOLS);
	return site ? best : NAMING_NONE;
}

/* Unrelated programs allocate straight from main too. */
static uint64_t path_key(const struct subject *subject, const struct site *site, bool by_source)
{
	uint64_t hash = by_source ? site_own_name_hash(site) : site_fingerprint(site);

	for (size_t i = 0; i < site->frame_count; i++) {
		const struct frame *frame = &site->frames[i];
		const char *name = frame->debug_named && !by_source ? NULL : frame->function;

		if (frame->own && (name || !frame->inlined) && !text_equal(name, "main") &&
		    !text_equal(name, "main.main") && !text_equal(name, "<module>"))
			return hash;
	}
	return hash_word(hash ^ subject_program_hash(subject, true)) | 1;
}

static struct alias own_alias(const struct subject *subject, const struct site *site)
{
	enum naming naming = naming_of(site);

	return (struct alias){ path_key(subject, site, naming == NAMING_SOURCE), naming };
}

static int offer_alias(struct merger *merger, uint64_t name, struct alias alias)
{
	struct alias *known = name ? table_insert(&merger->aliases, name) : &alias;

	if (known && known->naming < alias.naming)
		*known = alias;
	return known ? 0 : -ENOMEM;
}

static uint64_t site_key(const struct merger *merger, const struct subject *subject,
			 const struct site *site)
{
	uint64_t address = site_address_hash(site);
	const struct alias *known = address ? table_find(&merger->aliases, address) : NULL;
	struct alias alias = known ? *known : own_alias(subject, site);

	known = alias.naming < NAMING_SOURCE ? table_find(&merger->aliases, alias.key) : NULL;
	return known ? known->key : alias.key;
}

/* Unrelated programs have a `cache` too, even in an index.js. */
static uint64_t holder_key(const struct subject *subject, const struct holder *holder)
{
	if (holder->name || (holder->place && !text_equal(holder->place, subject_program(subject))))
		return holder_hash(holder);
	return hash_word(holder_hash(holder) ^ subject_program_hash(subject, true)) | 1;
}

static uint64_t link_key(const struct merger *merger, const struct subject *subject,
			 const struct site *site)
{
	return hash_name(site_key(merger, subject, site) ^ subject_program_hash(subject, true),
			 subject->image ?: subject->version);
}

static bool leaks_descriptors(const struct site *site)
{
	return site->role == ROLE_LEAK && site->source == SOURCE_DESCRIPTOR;
}

static double memory_rate(const struct site *site)
{
	return site->role == ROLE_LEAK && !leaks_descriptors(site) ? fmax(site->bytes_per_second, 0)
								   : 0;
}

static struct blame blame_of(const struct finding *finding)
{
	struct blame blame = { fmax(finding->growth_bytes_per_second, 0) };
	double sites = 0, holders = 0;

	for (size_t i = 0; i < finding->site_count; i++)
		sites += memory_rate(&finding->sites[i]);
	for (size_t i = 0; i < finding->holder_count; i++) {
		holders += fmax(finding->holders[i].bytes_per_second, 0);
		blame.by_holder |= finding->holders[i].bytes > 0; /* of a census */
	}
	blame.by_holder = sites == 0 || (blame.by_holder && holders >= LEAST_EXPLAINED * sites);
	blame.rate = blame.by_holder ? holders : sites;
	if (!blame.by_holder || !(holders > 0 && sites >= LEAST_EXPLAINED * holders) ||
	    !(finding->holders[0].bytes_per_second >= NEARLY_ALL * holders))
		return blame;
	/* A path with no code of the program's is the collector's, whatever it collects. */
	for (size_t i = 0; i < finding->site_count; i++)
		if (memory_rate(&finding->sites[i]) >= NEARLY_ALL * sites &&
		    naming_of(&finding->sites[i]) >= NAMING_SYMBOLS)
			blame.filler = &finding->sites[i];
	return blame;
}

static int learn_aliases(struct merger *merger, const struct finding *finding)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < finding->site_count; i++) {
		const struct site *site = &finding->sites[i];
		struct alias alias = own_alias(&finding->subject, site);

		if (site->role == ROLE_LEAK)
			result = offer_alias(merger, site_address_hash(site), alias)
					 ?: offer_alias(merger,
							path_key(&finding->subject, site, false),
							alias);
	}
	return result;
}

static int learn_link(struct merger *merger, const struct finding *finding)
{
	const struct site *filler = blame_of(finding).filler;
	struct link *link;

	if (!filler)
		return 0;
	link = table_insert(&merger->links, link_key(merger, &finding->subject, filler));
	if (!link)
		return -ENOMEM;
	link->holder = link->holder ?: finding->holders;
	link->is_disputed |= holder_hash(link->holder) != holder_hash(finding->holders);
	return 0;
}

static int add_portion(struct merger *merger, uint64_t list, struct portions *portions,
		       const char *name, struct portion more)
{
	size_t *place = table_insert(&merger->portions, hash_name(list, name));

	if (!place || (!*place && !ARRAY_APPEND(portions->items, portions->count)))
		return -ENOMEM;
	*place = *place ?: portions->count;
	more.name = portions->items[*place - 1].name ?: strdup(name);
	more.subjects += portions->items[*place - 1].subjects;
	more.bytes_per_second += portions->items[*place - 1].bytes_per_second;
	portions->items[*place - 1] = more;
	return more.name ? 0 : -ENOMEM;
}

static int add_portions(struct merger *merger, size_t index, const struct subject *subject,
			struct portion more)
{
	AUTO(free) char *service = subject_service(subject);
	const char *const names[] = {
		[BY_PROGRAM] = subject_program(subject),
		[BY_SERVICE] = service,
		[BY_HOST] = subject->host,
		[BY_VERSION] = subject->image ?: subject->version ?: "unknown",
	};
	int result = 0;

	for (size_t i = 0; result == 0 && i < BREAKDOWNS; i++)
		if (names[i])
			result = add_portion(merger, hash_word(index * BREAKDOWNS + i),
					     &merger->causes[index].portions[i], names[i], more);
	return result;
}

static enum presence presence_of(const struct merger *merger, const struct finding *finding)
{
	return merger->presences[finding - merger->report->findings];
}

static void add_running(const struct merger *merger, struct cause *cause, const struct cause *seen)
{
	const struct finding *finding = seen->example;
	/* A finding's limit is the nearer of two, where descriptors grow beside memory. */
	bool is_its_limit = seen->kind == KIND_DESCRIPTORS ||
			    !text_equal(finding->limit_name, DESCRIPTOR_LIMIT_NAME);
	double left = seen->kind == KIND_DESCRIPTORS && finding->descriptors.limit
			      ? finding->descriptors.seconds_to_limit
			      : finding->seconds_to_limit;

	left -= fmax(merger->report->time - finding->time, 0);
	cause->descriptors_per_second += fmax(seen->descriptors_per_second, 0);
	if (is_its_limit && isfinite(left) && !(cause->seconds_to_limit <= fmax(left, 0))) {
		cause->seconds_to_limit = fmax(left, 0);
		cause->soonest = finding;
	}
}

static int count_cause(struct merger *merger, struct cause seen, double rate)
{
	const struct finding *finding = seen.example;
	const struct subject *subject = &finding->subject;
	enum presence presence = presence_of(merger, finding);
	uint64_t key = seen.holder ? holder_key(subject, seen.holder)
		       : seen.site ? site_key(merger, subject, seen.site)
				   : hash_word(subject_program_hash(subject, true) ^
					       hash_word(seen.kind * 2 + seen.leaks));
	size_t *place = table_insert(&merger->places, key | 1), is_new;
	struct cause *cause;

	if (!place || (!*place && ARRAY_PUSH(merger->causes, merger->count,
					     { finding, seen.holder, .leaks = seen.leaks,
					       .kind = seen.kind, .seconds_to_limit = NAN }) < 0))
		return -ENOMEM;
	*place = *place ?: merger->count;
	cause = &merger->causes[*place - 1];
	if (presence < presence_of(merger, cause->example)) {
		cause->example = finding;
		cause->holder = seen.holder;
	}
	if (naming_of(seen.site) > naming_of(cause->site))
		cause->site = seen.site;
	is_new = TAKE_AND_SET(cause->last_counted, finding) != finding;
	cause->subjects[presence] += is_new;
	cause->killed += is_new && subject->ended == ENDING_OOM_KILL;
	cause->bytes_per_second[presence] += rate;
	if (presence == PRESENCE_RUNNING)
		add_running(merger, cause, &seen);
	return add_portions(
		merger, *place - 1, subject,
		(struct portion){ NULL, is_new, presence == PRESENCE_RUNNING ? rate : 0 });
}

static int count_site(struct merger *merger, const struct finding *finding, const struct site *site,
		      double rate)
{
	const struct link *link =
		table_find(&merger->links, link_key(merger, &finding->subject, site));

	return count_cause(
		merger,
		(struct cause){ finding, link && !link->is_disputed ? link->holder : NULL, site,
				true, leaks_descriptors(site) ? KIND_DESCRIPTORS : finding->kind,
				.descriptors_per_second = site->count_per_second },
		rate);
}

static int count_unexplained(struct merger *merger, const struct finding *finding, enum kind kind,
			     double rate)
{
	struct cause seen = { finding, .leaks = finding->verdict == VERDICT_LEAK, .kind = kind };

	if (kind == KIND_DESCRIPTORS)
		seen.descriptors_per_second = finding->descriptors.per_second;
	return count_cause(merger, seen, fmax(rate, 0));
}

static int count_descriptors(struct merger *merger, const struct finding *finding)
{
	const struct descriptors *all = &finding->descriptors;
	bool is_explained = false;
	int result = 0;

	for (size_t i = 0; !result && i < finding->site_count; i++) {
		const struct site *site = &finding->sites[i];

		is_explained |= leaks_descriptors(site);
		if (leaks_descriptors(site))
			result = count_site(merger, finding, site, fmax(site->bytes_per_second, 0));
	}
	if (result < 0 || is_explained || !(all->leaks || finding->kind == KIND_DESCRIPTORS))
		return result;
	return count_unexplained(merger, finding, KIND_DESCRIPTORS,
				 finding->kind == KIND_DESCRIPTORS
					 ? finding->growth_bytes_per_second
					 : all->per_second * (double)all->estimated_kernel_bytes /
						   MAX(all->count, 1));
}

static int count_memory(struct merger *merger, const struct finding *finding)
{
	struct blame blame = blame_of(finding);
	/* A trace may be older than the measured growth, which its parts cannot exceed. */
	double scale = blame.growth > 0 ? fmin(blame.growth / blame.rate, 1) : 1;
	bool is_explained = blame.rate > 0 && blame.rate >= LEAST_EXPLAINED * blame.growth;
	int result = 0;

	if (finding->kind == KIND_DESCRIPTORS)
		return 0;
	for (size_t i = 0; !result && blame.by_holder && i < finding->holder_count; i++)
		if (finding->holders[i].bytes_per_second > 0)
			result = count_cause(merger,
					     (struct cause){ finding, &finding->holders[i],
							     i == 0 ? blame.filler : NULL, true,
							     finding->kind },
					     finding->holders[i].bytes_per_second * scale);
	for (size_t i = 0; !result && !blame.by_holder && i < finding->site_count; i++)
		if (memory_rate(&finding->sites[i]) > 0)
			result = count_site(merger, finding, &finding->sites[i],
					    memory_rate(&finding->sites[i]) * scale);
	if (result < 0 || is_explained)
		return result;
	return count_unexplained(merger, finding, finding->kind, blame.growth - blame.rate);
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

static void merger_clear(struct merger *merger)
{
	table_clear(&merger->places);
	table_clear(&merger->portions);
	table_clear(&merger->aliases);
	table_clear(&merger->links);
}

int causes_find(const struct report *report, const enum presence *presences, struct cause **causes,
		size_t *count)
{
	int (*const passes[])(struct merger *, const struct finding *) = { learn_aliases,
									   learn_link, count_memory,
									   count_descriptors };
	CLEARED(merger) struct merger merger = { report, presences };
	int result = 0;

	table_init(&merger.places, sizeof(size_t), UINT32_MAX);
	table_init(&merger.portions, sizeof(size_t), UINT32_MAX);
	table_init(&merger.aliases, sizeof(struct alias), UINT32_MAX);
	table_init(&merger.links, sizeof(struct link), UINT32_MAX);
	for (size_t pass = 0; pass < COUNT(passes); pass++)
		for (size_t i = 0; result == 0 && i < report->finding_count; i++)
			if (report->findings[i].verdict == VERDICT_LEAK)
				result = passes[pass](&merger, &report->findings[i]);
	for (size_t i = 0; result == 0 && i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		if (finding->verdict != VERDICT_LEAK &&
		    (finding->growing || finding->subject.ended == ENDING_OOM_KILL))
			result = count_unexplained(&merger, finding, finding->kind,
						   finding->growth_bytes_per_second);
	}
	for (size_t i = 0; result == 0 && i < merger.count * BREAKDOWNS; i++) {
		struct portions *list = &merger.causes[i / BREAKDOWNS].portions[i % BREAKDOWNS];

		if (list->count > 1)
			qsort(list->items, list->count, sizeof(struct portion), compare_portions);
	}
	if (merger.count > 1)
		qsort(merger.causes, merger.count, sizeof(struct cause), compare_causes);
	*causes = merger.causes;
	*count = merger.count;
	return result;
}

void causes_free(struct cause *causes, size_t count)
{
	for (size_t i = 0; i < count * BREAKDOWNS; i++) {
		struct portions *list = &causes[i / BREAKDOWNS].portions[i % BREAKDOWNS];

		while (list->count > 0)
			free(list->items[--list->count].name);
		free(list->items);
	}
	free(causes);
}
