/* One subject's state as bytes, and back. Facts are copied as they lie in memory, so only the same
 * layout gets them back. Any version gets the key, the names and the series. */
#include "judge/monitor/identity.h"
#include "judge/monitor/managed.h"
#include "judge/monitor/opened.h"

#include <string.h>

#define FORMAT 2 /* raise it when the meaning or order of any facts changes */

struct header {
	uint64_t checksum; /* of all that follows it */
	uint64_t layout, boot;
	uint32_t type, has_looks;
};

static uint64_t layout(void)
{
	const uint64_t sizes[] = { FORMAT, sizeof(struct facts), sizeof(struct track_facts),
				   sizeof(struct look_facts), sizeof(struct group_facts) };

	return hash_bytes(0, sizes, sizeof(sizes));
}

static uint64_t checksum(const char *state, size_t size)
{
	return hash_bytes(0, state + sizeof(uint64_t), size - sizeof(uint64_t));
}

struct piece {
	void *bytes;
	size_t size;
};

enum { NAME_PIECES = 4, MOST_PIECES = 8 + MOST_TRACKS, TEXT_COUNT = 10 };

static size_t list_pieces(struct watched *watched, struct piece *pieces)
{
#define PIECE(field) (pieces[count++] = (struct piece){ &(field), sizeof(field) })
	struct track *tracks[MOST_TRACKS];
	size_t count = 0;

	PIECE(watched->is);
	PIECE(watched->subject.started_at);
	PIECE(watched->subject.pid);
	PIECE(watched->subject.inner_pid);
	PIECE(watched->subject.host_pid);
	if (watched->group)
		PIECE(watched->group->is);
	else if (watched->looks)
		PIECE(watched->looks->is);
	for (size_t i = watched_tracks(watched, tracks); i-- > 0;)
		PIECE(tracks[i]->is);
	return count;
#undef PIECE
}

static char **text_at(struct watched *watched, size_t index)
{
	struct subject *names = &watched->subject;
	char **const texts[TEXT_COUNT] = {
		&names->comm,	       &names->name,	     &names->command_line, &names->cgroup,
		&names->unit,	       &names->container_id, &names->container,	   &names->pod,
		&names->pod_namespace, &watched->limit.name,
	};

	return texts[index];
}

static void put_sized(FILE *out, const void *bytes, size_t size)
{
	uint32_t length = (uint32_t)size;

	fwrite(&length, sizeof(length), 1, out);
	if (size > 0)
		fwrite(bytes, size, 1, out);
}

static void put_text(FILE *out, const char *text)
{
	put_sized(out, text, text ? strlen(text) + 1 : 0);
}

static int put_series(FILE *out, const struct series *series)
{
	AUTO(free) void *bytes = NULL;
	size_t size = 0;

	if (series && series_save(series, &bytes, &size) < 0)
		return -ENOMEM;
	put_sized(out, bytes, size);
	return 0;
}

static int put_opened(FILE *out, const struct opened *opened)
{
	put_sized(out, &opened->counts.is, sizeof(opened->counts.is));
	put_sized(out, &opened->first, sizeof(opened->first));
	put_sized(out, &opened->last, sizeof(opened->last));
	return put_series(out, opened->counts.series);
}

static int put_subject(FILE *out, struct watched *watched)
{
	struct piece pieces[MOST_PIECES];
	struct track *tracks[MOST_TRACKS];
	AUTO(free) void *heap = NULL;
	size_t size = 0;

	for (size_t i = list_pieces(watched, pieces); i-- > 0;)
		put_sized(out, pieces[i].bytes, pieces[i].size);
	for (size_t i = 0; i < TEXT_COUNT; i++) {
		char **place = text_at(watched, i);

		/* Arguments may hold secrets. */
		put_text(out, place == &watched->subject.command_line ? NULL : *place);
	}
	for (size_t i = watched_tracks(watched, tracks); i-- > 0;)
		if (put_series(out, tracks[i]->series) < 0)
			return -ENOMEM;
	if (watched->managed && managed_save(watched->managed, &heap, &size) < 0)
		return -ENOMEM;
	put_sized(out, heap, size);
	put_text(out, watched->subject.image);
	put_text(out, watched->subject.version);
	if (watched->opened && watched->opened->counts.series &&
	    put_opened(out, watched->opened) < 0)
		return -ENOMEM;
	return ferror(out) ? -ENOMEM : 0;
}

int monitor_save(const struct monitor *monitor, uint64_t key, void **state, size_t *size)
{
	struct watched *watched = roster_find(monitor, key);
	AUTO(free) char *bytes = NULL;
	struct header header;
	size_t length;
	FILE *out;
	int result;

	if (!watched)
		return -ENOENT;
	header = (struct header){ 0, layout(), monitor->setting.boot, watched->subject.type,
				  !!watched->looks };
	out = open_memstream(&bytes, &length);
	if (!out)
		return -ENOMEM;
	fwrite(&header, sizeof(header), 1, out);
	result = put_subject(out, watched);
	if (fclose(out) != 0 || result < 0)
		return -ENOMEM;
	header.checksum = checksum(bytes, length);
	memcpy(bytes, &header, sizeof(header));
	*state = TAKE(bytes);
	*size = length;
	return 0;
}

static bool get_sized(struct piece *rest, struct piece *piece)
{
	uint32_t length;

	if (rest->size < sizeof(length))
		return false;
	memcpy(&length, rest->bytes, sizeof(length));
	if (rest->size - sizeof(length) < length)
		return false;
	*piece = (struct piece){ (char *)rest->bytes + sizeof(length), length };
	*rest = (struct piece){ (char *)piece->bytes + length,
				rest->size - sizeof(length) - length };
	return true;
}

static bool get_text(struct piece *rest, char **text)
{
	struct piece piece;

	if (!get_sized(rest, &piece))
		return false;
	*text = piece.size > 0 ? strndup(piece.bytes, piece.size) : NULL;
	return true;
}

/* Facts of another layout are left zero, and are found again. */
static bool get_facts(struct piece *rest, bool same_layout, void *facts, size_t size)
{
	struct piece piece;

	if (!get_sized(rest, &piece))
		return false;
	if (same_layout && piece.size == size)
		memcpy(facts, piece.bytes, size);
	return true;
}

static bool get_opened(struct piece *rest, bool same_layout, struct opened *opened)
{
	struct piece piece;

	return get_facts(rest, same_layout, &opened->counts.is, sizeof(opened->counts.is)) &&
	       get_facts(rest, same_layout, &opened->first, sizeof(opened->first)) &&
	       get_facts(rest, same_layout, &opened->last, sizeof(opened->last)) &&
	       get_sized(rest, &piece) &&
	       series_load(piece.bytes, piece.size, &opened->counts.series) == 0;
}

static int get_subject(struct piece rest, bool same_layout, struct watched *watched)
{
	struct piece pieces[MOST_PIECES], piece;
	struct track *tracks[MOST_TRACKS];

	for (size_t i = list_pieces(watched, pieces); i-- > 0;) {
		/* The first piece has always begun with the key. */
		size_t size = same_layout || (i > 0 && i <= NAME_PIECES) ? pieces[i].size
			      : i == 0					 ? sizeof(uint64_t)
									 : 0;

		if (!get_sized(&rest, &piece) || piece.size < size)
			return -EINVAL;
		memcpy(pieces[i].bytes, piece.bytes, size);
	}
	for (size_t i = 0; i < TEXT_COUNT; i++)
		if (!get_text(&rest, text_at(watched, i)))
			return -EINVAL;
	for (size_t i = watched_tracks(watched, tracks); i-- > 0;)
		if (!get_sized(&rest, &piece) ||
		    (piece.size > 0 &&
		     series_load(piece.bytes, piece.size, &tracks[i]->series) < 0))
			return -EINVAL;
	/* A heap's evidence that cannot be used is gathered again. */
	if (get_sized(&rest, &piece))
		managed_load(piece.bytes, piece.size, &watched->managed);
	/* Release 0.1.0 saved none of the rest. */
	if (get_text(&rest, &watched->subject.image))
		get_text(&rest, &watched->subject.version);
	if (rest.size > 0 && (watched->opened = calloc(1, sizeof(*watched->opened))) &&
	    !get_opened(&rest, same_layout, watched->opened))
		return -EINVAL;
	return rest.size == 0 ? 0 : -EINVAL;
}

int monitor_restore(struct monitor *monitor, const void *state, size_t size)
{
	AUTO(watched_free) struct watched *watched = NULL;
	struct header header;
	int result;

	if (size < sizeof(header))
		return -EINVAL;
	memcpy(&header, state, sizeof(header));
	if (header.checksum != checksum(state, size) || header.type > SUBJECT_HOST)
		return -EINVAL;
	if (header.boot != monitor->setting.boot)
		return -ESTALE;
	watched = watched_new(header.type, 0, 0);
	if (watched && header.has_looks && !watched->group)
		watched->looks = calloc(1, sizeof(*watched->looks));
	if (!watched)
		return -ENOMEM;
	result =
		get_subject((struct piece){ (char *)state + sizeof(header), size - sizeof(header) },
			    header.layout == layout(), watched);
	if (result < 0 || watched->is.entry.key == 0)
		return -EINVAL;
	if (roster_find(monitor, watched->is.entry.key))
		return -EEXIST;
	free(TAKE(watched->subject.command_line));
	watched->is.entry.pid = watched->is.counters.pid = watched->subject.pid;
	watched->restored = true;
	watched->in_scope = !watched->is.entry.ended; /* its end has been told already */
	watched->is.entry.ended = ENDING_NONE;
	identity_exclude(monitor, watched);
	result = roster_adopt(monitor, watched);
	if (result == 0)
		watched = NULL;
	return result;
}
