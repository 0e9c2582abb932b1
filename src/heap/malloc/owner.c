/* Samples each site's blocks, scans twice, and lets the samples vote. A conservative scan is fooled
 * by a stale pointer here and a moving one there, but not for most of a sample and not twice. */
#include "heap/malloc/owner.h"

#include "heap/malloc/areas.h"

#include <string.h>

#define SAMPLES_PER_SITE 64
#define SECONDS_BETWEEN_SCANS 0.3

enum vote {
	VOTE_ABSENT,
	VOTE_LOST,
	VOTE_HELD,
	VOTE_UNSEEN,
	VOTE_UNKNOWN_MEMORY,
	VOTE_REGISTER,
	VOTE_MOVING,
	VOTE_COUNT
};

struct poll {
	struct scan scan;
	struct sampled *first, *second;
	size_t sample_count;
	enum scan_end end;
};

/* The held samples of one site that have the same root. */
struct party {
	char *name;
	struct root root;
	size_t votes, guessed;
};

static int compare_site_and_age(const void *left, const void *right)
{
	const struct owner_block *a = left, *b = right;

	if (a->site != b->site)
		return a->site < b->site ? -1 : 1;
	return (a->age_seconds < b->age_seconds) - (a->age_seconds > b->age_seconds);
}

static int compare_size(const void *left, const void *right)
{
	const struct owner_block *a = left, *b = right;

	return (a->size < b->size) - (a->size > b->size);
}

/* Samples come from the older three quarters of a site's blocks: the young may still be in use. */
static void choose_samples(struct poll *poll, struct owner_block *blocks, size_t site_count)
{
	qsort(blocks, poll->scan.block_count, sizeof(*blocks), compare_site_and_age);
	for (size_t first = 0, end = 0; first < poll->scan.block_count &&
					blocks[first].site < MIN(site_count, MOST_POLLED_SITES);
	     first = end) {
		size_t old, count;

		while (end < poll->scan.block_count && blocks[end].site == blocks[first].site)
			end++;
		old = end - first - (end - first) / 4;
		count = MIN(old, SAMPLES_PER_SITE);
		for (size_t i = 0; i < count; i++) {
			size_t from = i * old / count, width = (i + 1) * old / count - from;

			poll->first[poll->sample_count++] = (struct sampled){
				blocks[first + from + hash_word(i) % width].address,
				blocks[first].site
			};
		}
		poll->scan.unrooted[poll->scan.unrooted_count++] = blocks[end - 1].address;
	}
	qsort(blocks, poll->scan.block_count, sizeof(*blocks), compare_size);
	for (size_t i = 0; i < MIN(poll->scan.block_count, LARGEST_TRIED); i++)
		poll->scan.unrooted[poll->scan.unrooted_count++] = blocks[i].address;
	qsort(blocks, poll->scan.block_count, sizeof(*blocks), compare_starts);
	qsort(poll->first, poll->sample_count, sizeof(*poll->first), compare_starts);
	memcpy(poll->second, poll->first, poll->sample_count * sizeof(*poll->first));
}

static int scan_twice(struct poll *poll)
{
	int first = scan_run(&poll->scan, poll->first, poll->sample_count), second;

	if (first < 0)
		return first;
	reader_wait(poll->scan.target->reader, SECONDS_BETWEEN_SCANS);
	second = scan_run(&poll->scan, poll->second, poll->sample_count);
	if (second < 0)
		return second;
	poll->end = MAX(first, second);
	return 0;
}

/* An allocator that is linked in has its tables among the program's own globals. */
static bool is_allocator_root(const struct poll *poll, struct root root)
{
	const struct mapping *mapping =
		root.kind == ROOT_GLOBAL ? globals_mapping(poll->scan.target->image, root.value)
					 : NULL;
	struct module_symbol symbol;

	return mapping &&
	       module_symbol_at(mapping->module, root.value - mapping->bias, &symbol) == 0 &&
	       text_matches(symbol.name, "je_*|_rjem_*|mi_*|_mi_*|_ZN8tcmalloc*|__malloc_context*");
}

/* A lost block is not added to, so one that leads to most of a site, old and new, is not lost. */
static bool leads_to_most(const struct poll *poll, const struct sampled *samples,
			  const struct sampled *sample)
{
	size_t reached = 0, all = 0;

	for (const struct sampled *other = samples; other < samples + poll->sample_count; other++) {
		all += other->site == sample->site;
		reached += other->site == sample->site && other->root.kind == ROOT_UNROOTED_BLOCK &&
			   other->root.value == sample->root.value;
	}
	return reached > 2 && 2 * reached > all;
}

static enum vote read_vote(const struct poll *poll, const struct sampled *samples, size_t index)
{
	struct root root = samples[index].root;

	if (root.kind == ROOT_FREED)
		return VOTE_ABSENT;
	if (root.kind == ROOT_UNROOTED_BLOCK && leads_to_most(poll, samples, &samples[index]))
		return VOTE_REGISTER;
	if (root.kind == ROOT_NONE || root.kind == ROOT_UNROOTED_BLOCK)
		return poll->end == SCAN_COMPLETE ? VOTE_LOST : VOTE_UNSEEN;
	return root.kind == ROOT_UNKNOWN_MEMORY || is_allocator_root(poll, root)
		       ? VOTE_UNKNOWN_MEMORY
		       : VOTE_HELD;
}

static enum vote confirm_vote(const struct poll *poll, size_t index)
{
	enum vote first = read_vote(poll, poll->first, index),
		  second = read_vote(poll, poll->second, index);

	if (first == VOTE_ABSENT || second == VOTE_ABSENT)
		return VOTE_ABSENT;
	return first == second || MAX(first, second) > VOTE_HELD ? MAX(first, second) : VOTE_MOVING;
}

static char *name_global(const struct image *image, uint64_t address)
{
	const struct mapping *mapping = globals_mapping(image, address);
	AUTO(free) char *name = NULL;
	struct module_symbol symbol;

	if (!mapping)
		return strdup("a global variable");
	if (module_symbol_at(mapping->module, address - mapping->bias, &symbol) < 0)
		return text_format("%s+%#llx", module_name(mapping->module),
				   (unsigned long long)(address - mapping->bias));
	name = name_demangle(symbol.name);
	if (!name || mapping->module == image_executable(image))
		return TAKE(name);
	return text_format("%s in %s", name, module_name(mapping->module));
}

static char *name_thread(pid_t pid, struct root root)
{
	AUTO(free) char *comm = NULL;

	if (file_read(&comm, 64, "/proc/%d/task/%d/comm", pid, (pid_t)root.value) == 0)
		comm[strcspn(comm, "\n")] = '\0';
	return text_format("the %s of thread %d (%s)",
			   root.kind == ROOT_STACK ? "stack" : "local storage", (pid_t)root.value,
			   comm ?: "ended");
}

static bool is_runtime_root(const struct scan_target *target, struct root root)
{
	const struct mapping *mapping =
		root.kind == ROOT_GLOBAL ? globals_mapping(target->image, root.value) : NULL;

	return mapping && mapping->module == target->runtime;
}

static char *name_root(const struct scan_target *target, struct root root)
{
	if (root.kind == ROOT_CONTAINER)
		return strdup(target->containers[root.value].path);
	if (is_runtime_root(target, root))
		return strdup("the runtime");
	return root.kind == ROOT_GLOBAL ? name_global(target->image, root.value)
					: name_thread(target->pid, root);
}

static int join_party(struct party *parties, size_t *count, struct root root, char *name)
{
	struct party *party = parties;

	if (!name)
		return -ENOMEM;
	while (party < parties + *count && strcmp(party->name, name) != 0)
		party++;
	if (party == parties + *count)
		parties[(*count)++] = (struct party){ name, root };
	else
		free(name);
	party->votes++;
	party->guessed += root.guessed;
	return 0;
}

static int compare_parties(const void *left, const void *right)
{
	return (int)((const struct party *)right)->votes - (int)((const struct party *)left)->votes;
}

static bool is_guess(const struct party *party)
{
	return 2 * party->guessed > party->votes;
}

/* A root needs an eighth of the votes to be a holder, unless it is the first. */
static int credit_parties(const struct scan_target *target, struct party *parties, size_t count,
			  size_t votes, struct site_evidence *site)
{
	qsort(parties, count, sizeof(*parties), compare_parties);
	if (REMARK(&site->held_by, "root", parties->name,
		   4 * parties->votes < 3 * votes && count > 1, is_guess(parties)) < 0)
		return -ENOMEM;
	for (struct party *party = parties;
	     party < parties + count && (party == parties || 8 * party->votes >= votes); party++) {
		struct holding *holding;

		/* The first is a holder already, and the second is none. */
		if (party->root.kind == ROOT_CONTAINER || is_runtime_root(target, party->root))
			continue;
		holding = ARRAY_APPEND(site->holdings, site->holding_count);
		if (!holding)
			return -ENOMEM;
		*holding = (struct holding){
			TAKE(party->name),
			text_format("%s%s",
				    party->root.kind == ROOT_GLOBAL ? "global variable" : "thread",
				    is_guess(party) ? ", probably" : ""),
			(double)party->votes / (double)votes
		};
		if (!holding->type)
			return -ENOMEM;
	}
	return 0;
}

static int poll_site(const struct poll *poll, size_t index, struct trace_evidence *evidence)
{
	struct site_evidence *site = &evidence->sites[index];
	struct party parties[SAMPLES_PER_SITE];
	size_t tally[VOTE_COUNT] = { 0 }, party_count = 0, votes = 0;
	enum vote winner = VOTE_LOST;
	int result = 0;

	for (size_t i = 0; result == 0 && i < poll->sample_count; i++) {
		enum vote vote =
			poll->second[i].site == index ? confirm_vote(poll, i) : VOTE_ABSENT;

		tally[vote]++;
		votes += vote != VOTE_ABSENT;
		if (vote == VOTE_HELD)
			result = join_party(parties, &party_count, poll->second[i].root,
					    name_root(poll->scan.target, poll->second[i].root));
	}
	for (enum vote vote = VOTE_LOST; vote < VOTE_COUNT; vote++)
		winner = tally[vote] >= tally[winner] ? vote : winner;
	if (winner == VOTE_LOST && 3 * tally[winner] >= 2 * votes)
		site->reachability = REACHABILITY_LOST;
	else if (3 * tally[VOTE_HELD] > votes)
		site->reachability = REACHABILITY_HELD;
	if (result == 0 && site->reachability == REACHABILITY_HELD)
		result = credit_parties(poll->scan.target, parties, party_count, votes, site);
	else if (result == 0 && votes && !site->reachability && winner != VOTE_UNSEEN)
		result = REMARK(&evidence->blind_spots, winner == VOTE_REGISTER ? "held_by_register"
							: winner == VOTE_MOVING
								? "scans_disagreed"
								: "held_by_unknown_memory");
	while (party_count)
		free(parties[--party_count].name);
	return result;
}

static int poll_sites(const struct poll *poll, struct trace_evidence *evidence)
{
	bool all_known = true;
	int result = 0;

	for (size_t i = 0; result == 0 && i < MIN(evidence->site_count, MOST_POLLED_SITES); i++)
		result = poll_site(poll, i, evidence);
	for (size_t i = 0; i < poll->sample_count; i++)
		all_known &=
			evidence->sites[poll->first[i].site].reachability != REACHABILITY_UNKNOWN;
	if (result < 0 || all_known || poll->end == SCAN_COMPLETE)
		return result;
	return REMARK(&evidence->blind_spots,
		      poll->end == SCAN_MET_SWAP ? "scan_met_swap" : "scan_cut_short");
}

int owners_find(const struct scan_target *target, const struct owner_block *blocks, size_t count,
		struct trace_evidence *evidence)
{
	size_t most = MIN(count, (size_t)MOST_POLLED_SITES * SAMPLES_PER_SITE);
	AUTO(free) struct owner_block *sorted = count ? calloc(count, sizeof(*sorted)) : NULL;
	AUTO(free) struct sampled *samples = count ? calloc(2 * most, sizeof(*samples)) : NULL;
	struct poll poll = { { target, sorted, count }, samples };
	int result;

	if (!sorted || !samples)
		return count ? -ENOMEM : 0;
	poll.second = samples + most;
	memcpy(sorted, blocks, count * sizeof(*blocks));
	choose_samples(&poll, sorted, evidence->site_count);
	if (!poll.sample_count)
		return 0;
	result = scan_twice(&poll);
	return result ?: poll_sites(&poll, evidence);
}
