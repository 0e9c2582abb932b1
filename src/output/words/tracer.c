/* Remarks on tracing. */
#include "output/words/words.h"

const struct wording tracer_words[] = {
	{ "site_too_brief", "It has not been watched for long enough to judge." },
	{ "site_too_rare", "It has risen, but too few times to call a leak." },
	{ "site_slowing", "It is slowing down, as a cache does when it fills." },
	{ "site_rewritten", "Its blocks keep changing, and it is too soon to tell whether they are "
			    "in use or were freed and reused." },
	{ "site_emptied",
	  "It is rising, but has given back about as much before, as a batch does." },
	{ "site_uneven", "It has risen, but not steadily." },
	{ "go_grew_between", "It has grown since an earlier investigation." },
	{ "go_larger_than_before",
	  "It is larger than in an earlier investigation, but that could still be chance." },
	{ "site_replacing", "Its blocks pile up, but the process does not keep more to match: they "
			    "may be replacing older ones, or be freed later." },
	{ "site_turnover", "Its blocks replace older ones and add no live bytes, but may not fit "
			   "the holes that those leave." },
	{ "site_minor", "It grows, but too little to account for the process's growth." },
	{ "site_uncollected", "It grows, but the process as a whole does not yet: a garbage "
			      "collection may still free these blocks." },
	{ "site_pooled", "It was first to need memory that an allocator hands out again, so other "
			 "code may be what keeps it." },
	{ "site_cached", "It fills a cache that the kernel shrinks when memory is short." },
	{ "site_beneath", "This is the memory beneath the sites that are blamed." },
	{ "site_one_of_many", "It is too small to judge alone, but one of many sites that keep "
			      "their blocks and together grow with the process." },
	{ "site_fitted", "Its rate is fitted to the measured growth. A smaller leak that no burst "
			 "saw could be part of it." },
	{ "site_outdated", "It grew while it was traced, but the process no longer does." },
	{ "site_merged",
	  "Many call paths share these frames, and none of them is large enough to judge alone." },
	{ "site_example",
	  "Several call paths share the first three frames and are counted together, as when a JIT "
	  "compiler recompiles one. This is the longest of those that hold a large part." },
	{ "site_threads", "These are the stacks of threads that this code created. They are still "
			  "running, or ended and were never joined or detached." },

	{ "size_has_not_followed", "Its resident size has not followed yet: the leak is small, is "
				   "filling free space in the heap, or is never written to." },
	{ "program_replaced",
	  "The process has since run another program, which gave this memory back." },
	{ "family_piles_up",
	  "The traced processes went from {0:count} to {1:count}, and this one has the most "
	  "children. The size is their sum, which counts shared pages once for each." },
	{ "family_may_pile_up",
	  "The traced processes went from {0:count} to {1:count}, and this one has the most "
	  "children. Trace for longer to learn whether they pile up." },
	{ "blocks_sampled", "The table of blocks filled, so it now samples one for about every "
			    "{0:bytes} allocated." },
	{ "bursts_may_slow", "The process may run slower during bursts than between them, so "
			     "estimated rates may be too low." },
	{ "bursts_slowed", "By its page faults the process ran {0} times slower during bursts than "
			   "between them; estimates allow for that." },

	{ "growth_escapes_probes",
	  "The allocator calls that were seen account for only {0:share} of the growth. The rest "
	  "comes from {1:calls too rare for bursts to catch, which --exact would see, from |}an "
	  "allocator that is inlined or the program's own, or from older blocks that are only now "
	  "being written to. --allocator names a program's own." },
	{ "allocator_calls_unseen", "Some allocator calls went unseen: {0}." },
	{ "exit_in_bursts", "Not every block of it is on record, so the scan at its exit cannot "
			    "clear it. --exact follows them all, up to 390,000 at a time." },
	{ "exit_forked", "It forked {0:#time}, and leakd did not follow. It does under "
			 "--fail-on-leak or --exact, with no --budget, unless the program listens "
			 "for SIGCHLD without SA_NOCLDSTOP." },
	{ "exit_unsure", "At its exit, {0:#block} could not be shown to be held or lost: only "
			 "memory that may be its allocator's own points there." },
	{ "exit_unseen",
	  "It was not scanned as it ended. That takes a malloc that leakd can probe, "
	  "and a call of exit() or _exit() while its main thread lives." },
	{ "exit_managed", "A program with a managed heap is judged by its growth, not at its exit: "
			  "have it repeat its work for half a minute." },
	{ "advice_lost", "Free these blocks before the last pointer to them goes, or accept them "
			 "with --suppressions." },
	{ "not_probed", "It was not probed: {0}." },
	{ "not_probed_yet", "It was not probed: the trace ended too soon." },
	{ "channel_not_traced", "{0:Mapping calls|Page faults} were not traced ({1:errno}); 'leakd "
				"doctor' says what that needs." },
	{ "events_dropped", "{0:count} events were dropped, so blocks from before the last loss "
			    "were checked in memory instead; a lower --budget avoids that." },
	{ "mapping_calls_missed",
	  "The kernel missed {0:#mapping call}, as it does when many threads wait in them at once, "
	  "so the rates of mappings may be too low." },
	{ "kernel_bulk_unseen",
	  "The kernel has no tracepoint for objects and pages that it allocates or frees in bulk, "
	  "so a site is blamed only as far as the kernel's memory grows to match." },
	{ "kernel_names_hidden", "Kernel functions have no names: /proc/kallsyms hides their "
				 "addresses; set kernel.kptr_restrict to 1." },

	{ "command_failed", "The command failed: {0} exited with status {1}." },
	{ "command_killed", "The command failed: {0} was ended by signal {1} ({2})." },
	{ "process_refused", "{0}" },
	{ "programs_not_held",
	  "The command ran programs that began in process groups of "
	  "their own, or too many at once. They were not scanned at their exit." },
	{ "passers_by", "Processes that ended too soon to judge, and are not listed: {0:count}." },
	{ "own_budget_overrun",
	  "Following the targets and reporting used up leakd's own share of the budget, so probes "
	  "were held back. Raise --budget, narrow the scope or report less often." },
	{ 0 },
};
