#include "lang/chained_frames.h"

static bool is_in(const struct presence *presence, const struct module_symbol *loop,
		  location_t location)
{
	uint64_t address;

	return modules_resolve(presence->process->modules, location, &address) ==
		       presence->module &&
	       address - loop->address < loop->size;
}

size_t chained_frames_weave(struct presence *presence, chained_namer *name,
			    const struct module_symbol *loop, const location_t *native,
			    size_t native_count, const uint64_t *words, size_t word_count,
			    location_t *woven, size_t most)
{
	size_t count = 0, inner;

	for (; count < MIN(native_count, most) && !is_in(presence, loop, native[count]); count++)
		woven[count] = native[count];
	inner = count;
	for (size_t i = 0; i + SCRIPT_FRAME_WORDS <= word_count && count < most;
	     i += SCRIPT_FRAME_WORDS) {
		struct script_frame found = { "" };
		struct frame frame = { found.function };

		if (!name(presence, words[i], words[i + 1], &found))
			continue;
		frame.file = found.file[0] ? found.file : NULL;
		frame.line = found.line;
		frame.own = found.own;
		count += modules_intern_frame(presence->process->modules, &frame, &woven[count]) ==
			 0;
	}
	for (bool unnamed = count == inner; unnamed && count < MIN(native_count, most); count++)
		woven[count] = native[count];
	return count;
}
