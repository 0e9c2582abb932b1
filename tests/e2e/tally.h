/* Real probes without the tracer: a BPF program that counts the hits at each address. */
#pragma once

#include "target/memory.h"
#include "tracer/uprobe/attachment.h"

#include <bpf/bpf.h>

#ifdef __aarch64__
#define PROGRAM_COUNTER_OFFSET (32 * 8) /* in struct pt_regs */
#else
#define PROGRAM_COUNTER_OFFSET (16 * 8)
#endif
#define TALLY_RETURNS 0 /* the key for every address that is not a probe's */

struct hits {
	uint64_t count, first, last;
};

struct tally {
	struct features features;
	struct uprobe_programs programs;
	struct modules *modules;
	struct image *image;
	struct plan plan;
	struct attachment *attachment;
	int map;
};

static inline int tally_load(int map, unsigned attach_type)
{
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_7, BPF_REG_1, PROGRAM_COUNTER_OFFSET },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_0 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_7, -8 },
#define LOOK_UP                                                                                    \
	{ BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = map }, { 0 },            \
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10 },                            \
		{ BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_2, .imm = -8 },                             \
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_map_lookup_elem }
		LOOK_UP,
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, .off = 8 },
		{ BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, .off = -8, .imm = TALLY_RETURNS },
		LOOK_UP,
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, .off = 1 },
		{ BPF_JMP | BPF_EXIT },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_1, .imm = 1 },
		{ BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_0, BPF_REG_1,
		  offsetof(struct hits, count) },
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_0, offsetof(struct hits, first) },
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_1, .off = 1 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_6, offsetof(struct hits, first) },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_6, offsetof(struct hits, last) },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0 },
		{ BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "count_hits", "Dual BSD/GPL", code, COUNT(code),
			     &options);
}

static inline void tally_reset(const struct tally *tally)
{
	bpf_map_update_elem(tally->map, &(uint64_t){ TALLY_RETURNS }, &(struct hits){}, 0);
	for (size_t i = 0; i < tally->plan.count; i++)
		bpf_map_update_elem(tally->map, &tally->plan.uprobes[i].address, &(struct hits){},
				    0);
}

static inline struct hits tally_hits(const struct tally *tally, uint64_t address)
{
	struct hits hits = {};

	bpf_map_lookup_elem(tally->map, &address, &hits);
	return hits;
}

/* Plans and prepares the probes for `pid`, with the features that are already filled in. */
static inline int tally_attach(struct tally *tally, pid_t pid, struct error *error)
{
	const struct features *features = &tally->features;
	const struct plan_options options = { !features->return_probes, .pid = pid };

	tally->map = bpf_map_create(BPF_MAP_TYPE_HASH, "hits", sizeof(uint64_t),
				    sizeof(struct hits), 1024, NULL);
	tally->programs.perf_fd = tally_load(tally->map, 0);
	tally->programs.multi_fd =
		features->uprobe_multi ? tally_load(tally->map, ATTACH_TYPE_UPROBE_MULTI) : -1;
	tally->programs.session_fd =
		features->sessions ? tally_load(tally->map, ATTACH_TYPE_UPROBE_SESSION) : -1;
	if (tally->programs.perf_fd < 0 || modules_new(&tally->modules) < 0 ||
	    image_new(tally->modules, pid, &tally->image) < 0 ||
	    plan_make(tally->image, &options, &tally->plan) < 0)
		return error_set(error, -EIO, "cannot load the program, or read the target");
	tally_reset(tally);
	return attachment_new(features, &tally->programs, pid, tally->plan.uprobes,
			      tally->plan.count, &tally->attachment, error);
}

static inline void tally_clear(struct tally *tally)
{
	attachment_free(tally->attachment);
	plan_clear(&tally->plan);
	image_free(tally->image);
	modules_free(tally->modules);
	close_cleanup(&tally->programs.session_fd);
	close_cleanup(&tally->programs.multi_fd);
	close_cleanup(&tally->programs.perf_fd);
	close_cleanup(&tally->map);
}

/* How many of a plan's probes have a trap in `pid`, which may be a fork of the plan's process. */
static inline size_t count_traps(const struct plan *plan, pid_t pid)
{
	AUTO(memory_close) struct memory *memory = NULL;
	size_t count = 0;

	if (memory_open(pid, &memory) < 0)
		abort();
	for (const struct uprobe *uprobe = plan->uprobes; uprobe < plan->uprobes + plan->count;
	     uprobe++) {
		uint32_t running, on_disk;

		/* A page that is absent has not been written to. */
		count += memory_read(memory, uprobe->address, &running, sizeof(running)) == 0 &&
			 pread(module_fd(uprobe->module), &on_disk, sizeof(on_disk),
			       (off_t)uprobe->file_offset) == sizeof(on_disk) &&
			 running != on_disk;
	}
	return count;
}

/* The same, for the probes that a tracer would plan for `pid`. */
static inline size_t count_traps_in(pid_t pid)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	struct plan plan;
	size_t count;

	if (modules_new(&modules) < 0 || image_new(modules, pid, &image) < 0 ||
	    plan_make(image, &(struct plan_options){ .pid = pid }, &plan) < 0 || !plan.count)
		abort();
	count = count_traps(&plan, pid);
	plan_clear(&plan);
	return count;
}
