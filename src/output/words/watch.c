/* Remarks on the survey and its verdicts. */
#include "output/words/words.h"

const struct wording watch_words[] = {
	{ "advice_dentry_cache",
	  "Nothing to fix: the kernel drops cached directory entries and inodes when it needs the "
	  "room. Lookups of ever new names fill this cache." },
	{ "blame_withdrawn", "It grew while it was traced, but the process {0:is not judged to "
			     "leak|has since levelled off}." },
	{ "cgroup_not_charged", "This cgroup is not in the memory controller's hierarchy, so only "
				"its processes are judged." },
	{ "descriptors_are_the_groups",
	  "Its descriptors grow. That is reported for its cgroup, whose kernel memory they hold." },
	{ "descriptors_turn_over", "Those that were open a while ago have been closed since, as "
				   "with connections that follow load." },
	{ "earlier_lives_grew", "It follows {0:#earlier run} that grew to the end; the last "
				"{1:ended|was killed} after {2:duration}, at {3:bytes}." },
	{ "ended_unseen", "It ended while leakd was not running, so how is not known." },
	{ "fastest_slab", "The host's fastest growing slab cache is {0}, now {1:bytes}." },
	{ "fullest_tmpfs",
	  "No open file accounts for it. The fullest tmpfs is {0}, with {1:bytes}." },
	{ "grows_in_no_process", "Anonymous memory grows, but in no one process that leakd can "
				 "see: they may be short-lived, or each grow too little." },
	{ "growth_is_a_members",
	  "The growth of {0} (pid {1}) is reported for that process, not here." },
	{ "holds_most", "{0} (pid {1}) holds the most {2:descriptors|sockets}: {3:count}." },
	{ "iterator_disabled",
	  "Surveyed through /proc: LEAKD_DISABLE turns the task iterator off." },
	{ "iterator_needs_root", "Surveyed through /proc: the BPF task iterator needs root." },
	{ "iterator_unsupported",
	  "Surveyed through /proc: the BPF task iterator does not work on this kernel." },
	{ "judged_in_haste",
	  "Judged on less history than usual, because of how near its limit came." },
	{ "kill_inferred", "The OOM kill is inferred: one was counted just as this process, the "
			   "largest in its cgroup, went." },
	{ "kills_inferred",
	  "OOM kills are inferred from counters, since the kernel's log is out of reach." },
	{ "kubelet_evicts",
	  "The limit is where the kubelet starts to evict pods, which comes before an OOM kill." },
	{ "largest_file", "The largest open file {0:on disk|in memory} is {1} ({2:bytes}), held by "
			  "{3} (pid {4})." },
	{ "largest_shared_mapping", "Its largest shared mapping is {0}." },
	{ "limit_is_shared",
	  "The forecast counts all that shares the limit, which grows {0:rate} together." },
	{ "mappings_unreadable", "Its mappings may not be read, so the kind of growth is unknown "
				 "and lazily freed pages count as used: run as root." },
	{ "maps_what_exists", "Its size grows by shared memory that exists already, or that "
			      "another process is blamed for." },
	{ "memory_grows_too", "Its own memory grows too, by {0:rate}." },
	{ "most_children", "{0} (pid {1}) has the most children: {2:count}." },
	{ "new_version_grows", "This is a new version, and it grows where the old one did not: "
			       "that levelled off lower in {0:#run}." },
	{ "no_file_accounts",
	  "No open file or tmpfs accounts for it: 'ipcs -m' lists System V segments." },
	{ "no_memory_cgroup",
	  "No memory cgroup is in sight, so forecasts know only the host's limit." },
	{ "one_worker_leaks", "It is the only one of the service's {0} processes that leaks." },
	{ "oom_kills", "OOM kills ({0}) while watched: {1:count}, the last {2:duration} ago." },
	{ "openers_not_traced", "The calls that open descriptors were not traced ({1:errno})." },
	{ "orphans_missed",
	  "A descendant whose parent ends before a survey has seen it is missed." },
	{ "other_pids_unseen",
	  "Processes outside leakd's PID namespace are out of sight; give it the host's." },
	{ "outgrew_earlier_lives",
	  "It has grown past the size at which {0:#earlier run} levelled off." },
	{ "pages_being_copied",
	  "Pages that it shared are being copied. 'leakd watch' tells whether that goes on." },
	{ "sites_are_old", "The sites are from a trace made {0:duration} earlier." },
	{ "still_shares",
	  "It still shares {0:bytes} with its parent or children; copying ends there." },
	{ "sum_of_tree", "It has {0:count} children. The growth is the sum of the tree's "
			 "processes, which counts shared pages once for each." },
	{ "throttled_from", "From {0:bytes} on, memory.high slows {1} down." },
	{ "too_many_subjects", "Only {0:count} subjects are followed: narrow the scope." },
	{ "under_pressure", "Tasks ({0}) spend {1:share} of their time waiting for memory." },
	{ "unnamed_pages", "Pages that no counter names are being taken, as by a driver, pipes or "
			   "vmalloc: 'leakd trace --kernel' shows the code." },
	{ "warms_up_as_before", "It is warming up as {0:#earlier run} did, and is still within the "
				"size at which they levelled off." },
	{ "was_under_pressure", "Tasks ({0}) were last kept waiting for memory {1:duration} ago." },
	{ "workers_leak", "{0} of the service's {1} processes leak, {2:rate} together." },
	{ 0 },
};
