#include "lang/v8/frames.h"

#include "lang/v8/functions.h"
#include "lang/v8/positions.h"

#define MOST_PLACES 16384

/* From the frame pointer. */
#define FRAME_CONTEXT (-8) /* or the type of a frame that has no closure, times two */
#define FRAME_CLOSURE (-16)
#define FRAME_BYTECODE (-32)
#define FRAME_PLACE (-40)
#define FRAME_TYPES 40

struct place {
	location_t locations[MOST_INLINED];
	int count;
};

struct v8_frames {
	struct v8 v8;
	struct presence *presence;
	struct v8_bytecode_sizes sizes;
	struct table places;
};

int v8_frames_new(struct presence *presence, struct v8_frames **frames)
{
	struct v8 v8 = { .image = presence->process->image };
	int result = v8_layout_read(presence->module, &v8.layout, NULL);
	struct v8_frames *made;

	if (result < 0)
		return result;
	v8.pages = pages_new(presence->process->memory, PAGES_SMALL);
	made = v8.pages ? malloc(sizeof(*made)) : NULL;
	if (!made) {
		free(v8.pages);
		return -ENOMEM;
	}
	*made = (struct v8_frames){ v8, presence, v8_bytecode_sizes(presence->module) };
	table_init(&made->places, sizeof(struct place), MOST_PLACES);
	*frames = made;
	return 0;
}

void v8_frames_free(struct v8_frames *frames)
{
	if (!frames)
		return;
	table_clear(&frames->places);
	free(frames->v8.pages);
	free(frames);
}

struct note_offsets v8_frames_offsets(const struct v8_frames *frames)
{
	return (struct note_offsets){ FRAME_CLOSURE, FRAME_PLACE,
				      frames->v8.layout.offsets.function_shared - 1 };
}

/* The answer is kept for the address, so it rests on the stack's words and on bytecode, which stay
 * put, and not on the closure, which may have moved. */
enum frame_note v8_frames_note(struct v8_frames *frames, const struct bare_frame *frame)
{
	const struct module *module = frame->mapping->module;
	uint64_t context = snapshot_word(frame->snapshot, frame->fp + FRAME_CONTEXT);
	uint64_t bytecode = snapshot_word(frame->snapshot, frame->fp + FRAME_BYTECODE);

	if (module && (module != frames->presence->module || !frame->in_call))
		return NOTE_NONE;
	if (context % 2 == 0 && context / 2 - 1 < FRAME_TYPES)
		return NOTE_ADDRESS;
	if (!v8_is_object(context) ||
	    !v8_is_object(snapshot_word(frame->snapshot, frame->fp + FRAME_CLOSURE)))
		return NOTE_NONE;
	if (v8_integer(snapshot_word(frame->snapshot, frame->fp + FRAME_PLACE)) <= 0)
		return NOTE_FUNCTION;
	pages_forget(frames->v8.pages);
	return v8_type(&frames->v8, bytecode) == frames->v8.layout.types.bytecode ? NOTE_PLACE
										  : NOTE_FUNCTION;
}

/* 0 for a built-in. Where the position is not known, the line is the function's first. */
static location_t locate(struct v8_frames *frames, struct v8_position position)
{
	struct v8 *v8 = &frames->v8;
	uint64_t script = v8_function_script(v8, position.function);
	char function[256], file[1024];
	struct frame frame = { .function = function, .module = "[jit]" };
	location_t location;

	if (!script)
		return 0;
	if (!v8_function_name(v8, position.function, function, sizeof(function)))
		strcpy(function, "(anonymous)");
	frame.own = v8_script_path(v8, script, file, sizeof(file));
	frame.file = file[0] ? file : NULL;
	frame.line = v8_script_line(
		v8, script,
		position.offset >= 0 ? position.offset : v8_function_start(v8, position.function));
	return modules_intern_frame(frames->presence->process->modules, &frame, &location) == 0
		       ? location
		       : 0;
}

static int read_place(struct v8_frames *frames, const struct noted_frame *frame,
		      struct place *place)
{
	struct v8 *v8 = &frames->v8;
	struct v8_position positions[MOST_INLINED];
	size_t count = 1;

	pages_forget(v8->pages);
	if (v8_type(v8, frame->function) != v8->layout.types.shared)
		return -ENOENT;
	if (!v8_function_script(v8, frame->function))
		return 0;
	if (frame->note == NOTE_PLACE)
		positions[0] = v8_interpreted_position(v8, frame->function, frame->place);
	else
		count = v8_compiled_positions(v8, &frames->sizes, frame->function, frame->place,
					      positions, COUNT(positions));
	for (size_t i = 0; i < count; i++) {
		place->locations[place->count] = locate(frames, positions[i]);
		place->count += place->locations[place->count] != 0;
	}
	return 0;
}

int v8_frames_name(struct v8_frames *frames, const struct noted_frame *frame, location_t *locations)
{
	uint64_t key = hash_word(hash_word(frame->function) + frame->place) | 1;
	struct place *known = table_find(&frames->places, key), place = { 0 };

	if (frame->note == NOTE_ADDRESS)
		return 0;
	if (known) {
		place = *known;
	} else {
		if (read_place(frames, frame, &place) < 0)
			return -ENOENT;
		if (frames->places.count == MOST_PLACES)
			table_clear(&frames->places);
		known = table_insert(&frames->places, key);
		if (known)
			*known = place;
	}
	memcpy(locations, place.locations, sizeof(place.locations));
	return place.count;
}
