/* A process under a scan for owners. */
#pragma once

#include "lang/runtime.h"
#include "output/phrase.h"
#include "support.h"

#include <string.h>

struct scene {
	struct child child;
	struct modules *modules;
	struct image *image;
	struct runtime *runtime;
	struct pacing pacing;
	struct owner_block *blocks;
	size_t block_count;
	struct trace_evidence evidence;
};

static inline void scene_clear(struct scene *scene)
{
	trace_evidence_clear(&scene->evidence);
	runtime_free(scene->runtime);
	image_free(scene->image);
	modules_free(scene->modules);
	free(scene->blocks);
}

#define SCENE __attribute__((cleanup(scene_clear))) struct scene

static inline char *read_errors(const struct child *child)
{
	char *text;

	cr_assert_eq(file_read(&text, MIB, "/proc/self/fd/%d", child->err), 0);
	return text;
}

static inline void attach(struct scene *scene, pid_t pid, bool (*pause)(void *))
{
	/* A busy or emulated machine must not cut the scan short. */
	scene->pacing = (struct pacing){ pause, .extra_seconds = 600 };
	cr_assert(modules_new(&scene->modules) == 0 &&
		  image_new(scene->modules, pid, &scene->image) == 0);
	cr_assert_geq(image_refresh(scene->image), 0);
	cr_assert_eq(runtime_new(scene->modules, scene->image, pid, &scene->runtime), 0);
}

static inline const struct trace_evidence *find(struct scene *scene)
{
	cr_assert_eq(runtime_scan(scene->runtime, &scene->pacing, scene->blocks, scene->block_count,
				  &scene->evidence),
		     0);
	return &scene->evidence;
}

/* A sparse ledger, as bursts leave, knows one block of the site in eight and no others. */
static inline void start_native(struct scene *scene, const char *const *words, bool sparse,
				bool (*pause)(void *))
{
	AUTO(free) char *listing = NULL;
	char *next;

	scene->child = child_start_ready(words);
	attach(scene, scene->child.pid, pause);
	*ARRAY_APPEND(scene->evidence.sites, scene->evidence.site_count) =
		(struct site_evidence){ 0 };
	next = listing = read_errors(&scene->child);
	cr_assert_null(strstr(listing, "cannot be preloaded"), "%s", listing);
	for (uint64_t line = 0; next[0] && next[1]; line++) {
		struct owner_block block = { .age_seconds = 1e6 - (double)line };

		block.address = strtoull(next, &next, 16);
		block.size = strtoull(next, &next, 16);
		block.site = strtoull(next, &next, 16) ? OWNER_NO_SITE : 0;
		if (!sparse || (block.site == 0 && hash_word(line) % 8 == 0))
			*ARRAY_APPEND(scene->blocks, scene->block_count) = block;
	}
}

static inline uint64_t kilobytes(pid_t pid, const char *key)
{
	AUTO(free) char *text = NULL;
	uint64_t value;

	cr_assert(file_read(&text, MIB, "/proc/%d/smaps_rollup", pid) == 0 &&
		  text_field(text, key, &value) == 0);
	return value;
}
