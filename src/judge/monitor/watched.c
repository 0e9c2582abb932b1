#include "judge/monitor/watched.h"

#include "judge/monitor/managed.h"
#include "judge/monitor/opened.h"

struct watched *watched_new(enum subject_type type, uint64_t key, double now)
{
	AUTO(watched_free) struct watched *watched = calloc(1, sizeof(*watched));

	if (!watched)
		return NULL;
	watched->subject = (struct subject){ .type = type, .started_at = NAN, .ended_at = NAN };
	watched->is = (struct facts){
		.entry = { .key = key, .service = key, .type = type, .seconds_to_limit = NAN },
		.first_seen = now,
		.last_seen = now,
		.room = INFINITY,
	};
	watched->basis = &watched->size;
	if (type != SUBJECT_PROCESS) {
		watched->group = calloc(1, sizeof(*watched->group));
		if (!watched->group)
			return NULL;
		watched->group->is = (struct group_facts){ NO_PART, NAN, NAN };
	}
	return TAKE(watched);
}

size_t watched_tracks(const struct watched *watched, struct track *tracks[MOST_TRACKS])
{
	size_t count = 0;

	tracks[count++] = (struct track *)&watched->size;
	if (watched->group) {
		for (size_t part = 0; part < PART_COUNT; part++)
			tracks[count++] = &watched->group->parts[part];
		tracks[count++] = &watched->group->population;
	} else if (watched->looks) {
		tracks[count++] = &watched->looks->private_bytes;
	}
	return count;
}

void watched_free(struct watched *watched)
{
	struct track *tracks[MOST_TRACKS];

	if (!watched)
		return;
	for (size_t i = watched_tracks(watched, tracks); i-- > 0;)
		track_clear(tracks[i]);
	if (watched->group) {
		free(watched->group->search);
		free(watched->group->slabs);
	}
	subject_clear(&watched->subject);
	free(watched->group);
	free(watched->looks);
	managed_free(watched->managed);
	opened_free(watched->opened);
	free(watched->limit.name);
	free(watched);
}

void watched_follow(struct watched *watched, const struct track *track)
{
	const struct trend *trend = &track->is.trend;
	struct facts *is = &watched->is;

	watched->basis = track;
	is->entry.verdict = trend->verdict;
	is->entry.growing = trend->growing && trend->verdict == VERDICT_UNDECIDED;
	is->rising = track_rises(track);
	is->entry.bytes_per_second =
		is->rising && !trend->steady ? track_pace(track) : trend->bytes_per_second;
}
