#include "lang/noted_frames.h"

size_t noted_frames_weave(struct presence *presence, frame_namer *name, const location_t *native,
			  size_t native_count, const uint64_t *words, size_t word_count,
			  location_t *woven, size_t most)
{
	size_t count = 0, next = 0;

	for (size_t i = 0; i < native_count; i++) {
		location_t locations[MOST_INLINED];
		int named = -ENOENT;

		if (next + SCRIPT_FRAME_WORDS <= word_count &&
		    words[next] >> NOTED_INDEX_SHIFT == i) {
			const struct noted_frame frame = {
				(uint8_t)(words[next] >> NOTED_KIND_SHIFT),
				noted_function(words[next], 0, 0), words[next + 1]
			};

			next += SCRIPT_FRAME_WORDS;
			named = name(presence, &frame, locations);
		}
		if (named < 0 && count < most)
			woven[count++] = native[i];
		for (int j = 0; j < named && count < most; j++)
			woven[count++] = locations[j];
	}
	return count;
}

size_t noted_frames_add(struct memory *memory, const struct note_offsets *offsets,
			const struct snapshot *snapshot, const struct unwound *unwound,
			size_t known, uint64_t *words, size_t word_count)
{
	size_t count = 0;

	while (count + SCRIPT_FRAME_WORDS <= word_count &&
	       words[count] >> NOTED_INDEX_SHIFT < known)
		count += SCRIPT_FRAME_WORDS;
	for (size_t i = 0;
	     i < unwound->count && known + i < UNWIND_MAX_FRAMES && count < SCRIPT_MAX_WORDS; i++) {
		uint64_t fp = unwound->frame_pointers[i], function = 0;
		enum frame_note note = unwound->rules[i].note;

		if (note == NOTE_NONE)
			continue;
		if (note >= NOTE_FUNCTION)
			function = snapshot_word(snapshot, fp + offsets->function);
		if (function && offsets->follow &&
		    memory_read(memory, function + offsets->follow, &function, sizeof(function)) <
			    0)
			function = 0;
		words[count++] = noted_function(function, note, known + i);
		words[count++] = note == NOTE_PLACE ? snapshot_word(snapshot, fp + offsets->place)
						    : unwound->addresses[i];
	}
	return count;
}
