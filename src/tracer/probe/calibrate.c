/* Measures what a hit costs here. That varies more than tenfold between bare metal and virtual
 * machines, so leakd probes stand-ins for malloc and free in its own code, with the real program.
 */
#include "tracer/probe/loaded.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define CALLS 50
#define ROUNDS 7
/* A tight loop has warm caches and predictors, which a target's hits seldom do. */
#define COLD_FACTOR 1.3
/* A kprobe or tracepoint hit has no trap from user space: it measures a fifth to a third of one. */
#define HOST_HIT_SHARE 0.33

/* The first returns its own return address. Two start with a branch, which every kernel emulates,
 * and the third with an instruction that none does. */
uint64_t stand_in_allocate(uint64_t size);
void stand_in_free(uint64_t block);
void stand_in_stepped_free(uint64_t block);

#if defined(__x86_64__)
__asm__(".text\n"
	"stand_in_allocate: jmp 1f\n1: mov (%rsp), %rax\n ret\n"
	"stand_in_free: jmp 1f\n1: ret\n"
	"stand_in_stepped_free: test %rdi, %rdi\n ret\n");
#else
__asm__(".text\n.balign 4\n"
	"stand_in_allocate: b 1f\n1: mov x0, x30\n ret\n"
	"stand_in_free: b 1f\n1: ret\n"
	"stand_in_stepped_free: tst x0, x0\n ret\n");
#endif

/* Returns the block, so that the caller of the stand-in is always this one place. */
__attribute__((noinline)) static uint64_t call_pair(void (*volatile release)(uint64_t))
{
	uint64_t block = stand_in_allocate(1);

	release(block);
	return block;
}

/* The median cost of a pair of calls, without the stack walk, which BPF times for itself. */
static double time_pair(volatile struct process_slot *slot, void (*release)(uint64_t))
{
	double rounds[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t walked = slot->heap_walk_time;
		double began = clock_seconds(CLOCK_THREAD_CPUTIME_ID), spent;

		for (int call = 0; call < CALLS; call++)
			call_pair(release);
		spent = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - began;
		rounds[round] =
			fmax(spent - (double)(slot->heap_walk_time - walked) / SECOND, spent / 2);
	}
	return median_of(rounds, ROUNDS) / CALLS;
}

static int place(const struct image *image, uintptr_t address, enum point_action action,
		 struct uprobe *uprobe)
{
	const struct mapping *mapping = image_mapping_at(image, address);

	if (!mapping || !mapping->module)
		return -ENOENT;
	*uprobe = (struct uprobe){ .module = mapping->module,
				   .address = address,
				   .point = { action, 0, POINT_NO_ARGUMENT, 0 },
				   .function = "stand-in" };
	return module_file_offset(mapping->module, address - mapping->bias, &uprobe->file_offset);
}

static int measure(struct probe *probe, int index, const struct uprobe *uprobes, size_t count,
		   struct hit_costs *costs, struct error *error)
{
	const struct unwind_rule outermost = { .kind = UNWIND_OUTERMOST };
	volatile struct process_slot *slot = probe_slot(probe, index);
	struct uprobe_programs programs = probe_programs(probe);
	AUTO(attachment_free) struct attachment *attachment = NULL;
	uint64_t caller = call_pair(stand_in_free) - 1;
	double pair;
	int result;

	slot->image = slot->generation = slot->burst = probe_next_serial(probe);
	probe_learn(probe, slot->generation, &caller, &outermost, 1);
	result = probe_add_points(probe, slot->image, uprobes, count);
	result = result
			 ?: attachment_new(&probe->features, &programs, getpid(), uprobes, count,
					   &attachment, error);
	result = result ?: attachment_start(attachment, error);
	if (result < 0)
		return result;
	pair = time_pair(slot, stand_in_free);
	if (slot->hits == 0)
		return error_set(error, -EIO, "uprobes attach but do not fire; run 'leakd doctor'");
	costs->trap = COLD_FACTOR * pair * CALLS * ROUNDS / (double)slot->hits;
	costs->step = COLD_FACTOR * fmax(0, time_pair(slot, stand_in_stepped_free) - pair);
	costs->host = HOST_HIT_SHARE * costs->trap;
	return 0;
}

int probe_calibrate(struct probe *probe, struct modules *modules, struct hit_costs *costs,
		    struct error *error)
{
	AUTO(image_free) struct image *image = NULL;
	struct error cause = { "" };
	struct uprobe uprobes[3];
	int result = image_new(modules, getpid(), &image);
	int slot;

	result = result ?: place(image, (uintptr_t)stand_in_allocate, POINT_ALLOCATE, &uprobes[0]);
	result = result ?: place(image, (uintptr_t)stand_in_free, POINT_FREE, &uprobes[1]);
	result = result ?: place(image, (uintptr_t)stand_in_stepped_free, POINT_FREE, &uprobes[2]);
	slot = result < 0 ? result : probe_add_process(probe, getpid());
	result = slot;
	if (slot >= 0) {
		uprobes[0].return_probe = probe->features.return_probes;
		uprobes[0].emulated = uprobes[1].emulated = true;
		result = measure(probe, slot, uprobes, COUNT(uprobes), costs, &cause);
		probe_remove_points(probe, probe_slot(probe, slot)->image, uprobes, COUNT(uprobes));
		probe_remove_process(probe, getpid(), slot);
	}
	if (result < 0)
		return error_set(error, result, "cannot measure what a probe costs: %s",
				 cause.text[0] ? cause.text : strerror(-result));
	return 0;
}
