/* What language runtimes add to a trace: interpreter frames, Go's own heap profile, and whether
 * growth is in a managed heap. All of it is read from outside, and is untrusted. */
#pragma once

#include "heap/malloc/owner.h"
#include "script_layout.h"
#include "unwind/unwind.h"

struct heap_reader;
struct runtime;

/* Always makes one: a native program gets a runtime that changes nothing. `modules` and `image`
 * must outlive it. It is made again when the image gains code, for as long as it is native. */
int runtime_new(struct modules *modules, struct image *image, pid_t pid, struct runtime **runtime);
void runtime_free(struct runtime *runtime);
DEFINE_CLEANUP(struct runtime *, runtime_free)

/* It has a garbage collector or pools of its own, so a page's first user need not be its keeper. */
bool runtime_is_managed(const struct runtime *runtime);
bool runtime_keeps_garbage(const struct runtime *runtime); /* as a heap's record has it */
/* The location is the runtime's own code, so memory that it maps is a pool for others. */
bool runtime_owns(const struct runtime *runtime, location_t location);

/* What bpf/script.h needs to read interpreter frames; all zero if there are none. */
void runtime_script_layout(const struct runtime *runtime, struct script_layout *layout);
/* For snapshots, where a language has its frames on the native stack. The second gives the words
 * that BPF would have noted: it keeps those of the first `known` frames, adds those of the frames
 * that were unwound after them, and returns the new count. */
struct unwind_guide runtime_unwind_guide(struct runtime *runtime);
size_t runtime_note_frames(struct runtime *runtime, const struct snapshot *snapshot,
			   const struct unwound *unwound, size_t known, uint64_t *words,
			   size_t word_count);
/* Puts the frames that script_walk() recorded in `words` among the native ones, soon after they
 * were taken. Returns how many locations it wrote to `woven`, innermost first. */
size_t runtime_weave(struct runtime *runtime, const location_t *native, size_t native_count,
		     const uint64_t *words, size_t word_count, location_t *woven, size_t most);

/* A reader for the first language whose heap can be read, which `runtime` must outlive, and that
 * language's name: "Python 3.11". -ENOENT, with no message, if the process has no managed heap. */
int runtime_open_heap(struct runtime *runtime, struct heap_reader **reader, const char **name,
		      struct error *error);

/* Called about once a second, to read counters that must be followed over time. */
void runtime_sample(struct runtime *runtime, double seconds);
/* Adds the runtime's name, sites, counters and remarks. It may join and move the sites that are
 * there. It works after the target's exit, from the samples. */
int runtime_add_evidence(struct runtime *runtime, struct trace_evidence *evidence);

/* Does as owners_find(), also from the holders in the evidence's censuses. A scan that cannot be
 * made is a blind spot. */
int runtime_scan(struct runtime *runtime, const struct pacing *pacing,
		 const struct owner_block *blocks, size_t count, struct trace_evidence *evidence);
