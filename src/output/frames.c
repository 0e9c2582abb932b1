/* Choosing and comparing the frames of sites. */
#include "output/phrase.h"

#include <string.h>

bool frame_is_in_library(const struct frame *frame)
{
	return frame->module && strstr(frame->module, ".so");
}

const struct frame *site_own_frame(const struct site *site)
{
	const struct frame *in_library = NULL;

	for (size_t i = 0; i < site->frame_count; i++) {
		const struct frame *frame = &site->frames[i];

		if (frame->own && (frame->file || !frame_is_in_library(frame)))
			return frame;
		if (frame->own && !in_library)
			in_library = frame;
	}
	return in_library;
}

const struct frame *site_best_frame(const struct site *site)
{
	const struct frame *own = site_own_frame(site);

	for (size_t i = 0; !own && i < site->frame_count; i++)
		if (site->frames[i].function && !site->frames[i].inlined)
			return &site->frames[i];
	return own ? own : site->frames;
}

bool frames_alike(const struct frame *left, const struct frame *right)
{
	return text_equal(left->function, right->function) &&
	       text_equal(left->module, right->module) && left->line == right->line &&
	       (left->function || left->offset == right->offset);
}

size_t sites_shared_frames(const struct site *left, const struct site *right)
{
	size_t shared = 0;

	while (!left->truncated && !right->truncated &&
	       shared < MIN(left->frame_count, right->frame_count) &&
	       frames_alike(&left->frames[left->frame_count - 1 - shared],
			    &right->frames[right->frame_count - 1 - shared]))
		shared++;
	return shared;
}
