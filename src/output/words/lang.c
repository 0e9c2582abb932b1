/* Remarks on runtimes and owners. */
#include "output/words/words.h"

const struct wording lang_words[] = {
	{ "root",
	  "{0}{1:|, among others}{2:| (probably: the path crosses memory of unknown layout)}" },
	{ "held_by_unknown_memory",
	  "Some blocks are pointed to only from memory that may or may not be live, such as a "
	  "custom allocator's pools, a managed heap or a busy thread's stack, so they are called "
	  "neither lost nor held." },
	{ "held_by_register",
	  "Some blocks hang from one block that no memory points to. A thread's register probably "
	  "holds it, but registers cannot be read without stopping the process." },
	{ "scans_disagreed", "Two scans disagreed about some blocks, so they are called neither "
			     "lost nor held. A longer trace gives older blocks to judge by." },
	{ "scan_met_swap", "Part of the process is in swap, which a scan leaves there, so no block "
			   "could be shown to be lost." },
	{ "scan_cut_short", "The scan for owners stopped before it had read all of the process, so "
			    "no block could be shown to be lost." },
	{ "ended_before_scan", "The process ended before its memory could be scanned for owners. "
			       "End the trace sooner, with --duration." },
	{ "scan_failed", "Its memory could not be scanned for owners: {0:errno}." },

	{ "python_unreadable",
	  "Stacks have native frames only: {0} {1:|is a version that leakd has no layout for (it "
	  "knows 2.7, and 3.8 to 3.14)|is a free-threaded build|was built with Py_TRACE_REFS|does "
	  "not "
	  "export the state that its version should}." },
	{ "script_frames_unread",
	  "Stacks show {0}'s own code and not the script's: leakd cannot read the "
	  "frames of this interpreter, or of this build of it." },
	{ "python_code_gone", "Some Python frames have no name: their code was freed, or the "
			      "process ended, before it could be read." },

	{ "recompiled", "This path was recompiled during the trace. Its forms are counted "
			"together, under the stack that it had before." },

	{ "go_profile_unrecognised",
	  "Go's heap profile is not where or as leakd expects it in this binary, so stacks on Go's "
	  "heap are only hints. net/http/pprof serves the profile." },
	{ "go_profile_unread", "Go's heap profile was not read before the process ended." },
	{ "go_sampling_off", "Go's heap sampling is off, as the linker leaves it when no profiler "
			     "is linked in, so stacks on Go's heap are only hints. Rebuild with "
			     "import _ \"net/http/pprof\", which opens no port of its own." },
	{ "go_profile_partial", "Part of Go's heap profile could not be read, or is beyond the "
				"131,072 buckets and 4,096 live stacks that leakd follows." },
	{ "go_few_collections",
	  "Go's heap profile settles only at collections, and too few came in {0:duration} to "
	  "compare. Go collects at least every 2 min: trace for 10 min." },
	{ "go_counts_live_objects",
	  "Go's sites count live objects. The process grows up to twice as fast, since by default "
	  "Go lets as much garbage again build up." },
	{ "go_share", "It holds {0:|under }{1:share} of Go's live heap." },
	{ "go_never_frees",
	  "It goes on allocating, and next to nothing that it allocated has ever been freed." },
	{ "go_grew", "It grew from one collection to the next." },
	{ "go_grew_unevenly", "It grew, but not surely or steadily enough to blame." },
	{ "go_collected_seldom", "Go collected too seldom during the trace to tell if it grows." },
	{ "go_no_growth", "Its samples show no growth." },
	{ "go_samples_coarse", "Go's samples are too coarse to rule out slow growth here." },
	{ "go_uncollected", "Go has not collected yet, so this may be garbage." },
	{ "goroutines",
	  "The stacks of {0:count} goroutines, started by {1}. Most are in this place." },
	{ "goroutines_growing", "The stacks of {0:count} goroutines, {2:count} more a minute, "
				"started by {1}. Most are in this place." },
	{ "goroutines_unread", "Go's list of goroutines could not be read." },
	{ 0 },
};
