/* What a language's folder provides, beside its row in languages.h. Nothing else names a language.
 * A process may hold several. Every hook but `detect` may be NULL, and none needs a trace but those
 * for frames. */
#pragma once

#include "heap/reader.h"
#include "lang/runtime.h"

struct process {
	struct modules *modules;
	struct image *image;
	pid_t pid;
	struct memory *memory;
};

/* Each language's state starts with this. */
struct presence {
	const struct language *language;
	struct process *process;
	struct module *module; /* the runtime's own code */
	struct label name;
};

struct language {
	/* Makes a presence with malloc(). -ENOENT if the process does not hold this language. */
	int (*detect)(struct process *process, struct presence **presence);
	/* Patterns of the paths of files, besides its module, that hold what it must read. */
	const char *mapped_files;
	void (*clear)(struct presence *presence); /* frees what it points to */
	/* Whether what this function of the runtime's module maps is a pool. `function` is its
	 * symbol, or "" if it has none. */
	bool (*maps_pools)(const char *function);

	/* An interpreter's frames: how BPF records them as words, and where those go among the
	 * native ones. As runtime.h has them. Only a process's first such language is asked. */
	void (*script_layout)(const struct presence *presence, struct script_layout *layout);
	size_t (*weave)(struct presence *presence, const location_t *native, size_t native_count,
			const uint64_t *words, size_t word_count, location_t *woven, size_t most);
	/* For frames on the native stack: the rule of one, as struct unwind_guide has it. A rule
	 * with a note makes BPF record the frame, and noted_frames_weave() finds it again. */
	bool (*frame_rule)(struct presence *presence, const struct bare_frame *frame,
			   struct unwind_rule *rule);

	/* Opens all the files that a census will need. -ENOTSUP for an unknown version. */
	int (*open_heap)(struct presence *presence, struct heap_reader **reader,
			 struct error *error);

	bool frees_at_once; /* by counting references, so that its size follows what is live */

	void (*sample)(struct presence *presence, double seconds);
	int (*add_evidence)(struct presence *presence, struct trace_evidence *evidence);
};

/* The first module with code in the image that `wanted` accepts, the executable before others. */
struct module *image_find_module(const struct image *image, bool (*wanted)(struct module *module));
/* Where an address of the module lies in the process; 0 if the module is not mapped. */
uint64_t image_address_of(const struct image *image, const struct module *module, uint64_t address);

/* Calls `read` if it has kept to its share of a core. The allowance starts as zeros. */
void sample_within(struct allowance *allowance, double share,
		   void (*read)(struct presence *presence, double seconds),
		   struct presence *presence, double seconds);
int evidence_add_counter(struct trace_evidence *evidence, const char *name, bool is_bytes,
			 double value, double per_second);
/* Makes one site of the stacks that a path had before and after it was recompiled. Functions that
 * start with `stubs`, which may be NULL, lie between generated and native code. */
int tiers_join(struct trace_evidence *evidence, const char *stubs);
