/* A process under a scan for owners. */
#pragma once

#include "heap/malloc/owner.h"
#include "output/phrase.h"
#include "support.h"

#include <string.h>

struct scene {
	struct child child;
	struct modules *modules;
	struct image *image;
	struct owners *owners;
	struct owner_block *blocks;
	size_t block_count;
	struct finding finding;
};

static inline void scene_clear(struct scene *scene)
{
	finding_clear(&scene->finding);
	owners_free(scene->owners);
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

static inline void attach(struct scene *scene, pid_t pid, owner_pause pause)
{
	finding_init(&scene->finding);
	scene->finding.verdict = VERDICT_LEAK;
	cr_assert(modules_new(&scene->modules) == 0 &&
		  image_new(scene->modules, pid, &scene->image) == 0);
	cr_assert_geq(image_refresh(scene->image), 0);
	cr_assert_eq(owners_new(scene->image, pid, pause, NULL, &scene->owners), 0);
}

static inline const struct finding *find(struct scene *scene)
{
	cr_assert_eq(owners_find(scene->owners, scene->blocks, scene->block_count, &scene->finding),
		     0);
	return &scene->finding;
}

static inline bool has_blind_spot(const struct finding *finding, const char *text)
{
	for (size_t i = 0; i < finding->blind_spots.count; i++)
		if (strstr(phrase_remarks(&finding->blind_spots.items[i], 1).text, text))
			return true;
	return false;
}

/* A sparse ledger, as bursts leave, knows one block of the site in eight and no others. */
static inline void start_native(struct scene *scene, const char *const *words, bool sparse,
				owner_pause pause)
{
	AUTO(free) char *listing = NULL;
	char *next;

	scene->child = child_start_ready(words);
	attach(scene, scene->child.pid, pause);
	*ARRAY_APPEND(scene->finding.sites, scene->finding.site_count) =
		(struct site){ .role = ROLE_LEAK, .bytes_per_second = 1000 };
	next = listing = read_errors(&scene->child);
	if (strstr(listing, "cannot be preloaded"))
		cr_skip_test("jemalloc is not installed");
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
