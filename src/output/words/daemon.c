/* Remarks on the daemon and its store. */
#include "output/words/words.h"

const struct wording daemon_words[] = {
	{ "not_probed_in_survey_mode",
	  "Not probed: the mode is survey; --mode probe would name the code that allocates." },
	{ "not_probed_on_this_host", "Not probed: {0}." },
	{ "not_probed_while_paused", "Not probed: probing is paused until 'leakd resume'." },
	{ "not_probed_without_bars",
	  "Not probed: leakd.barred in the state folder, which lists the programs that crashed "
	  "while "
	  "probed, cannot be read; mend it or empty it, then run 'leakd resume'." },
	{ "not_probed_after_crash",
	  "Not probed: its program crashed while probed; 'leakd resume --allow {0}' allows it." },
	{ "not_probed_without_room", "Not probed: {0}." },
	{ "investigation_failed", "Its last investigation failed: {0}." },
	{ "heap_outgrown", "Its heap is now too large to count, so the holders are as they were "
			   "{0:duration} ago; raise --investigation-memory." },
	{ "census_is_old", "The heap's figures are from a census made {0:duration} earlier." },
	{ "heap_look_failed", "Its heap could not be read: {0}." },
	{ "heap_not_read",
	  "If it has a managed heap, a leak there could hide behind a level size: the daemon has "
	  "too many heaps to read this one. 'leakd trace -p' reads it." },
	{ "heaps_not_read", "Not looked at for a managed heap, and so not called stable: {0:count} "
			    "of the processes. The daemon reads {1:count} heaps that do not grow, "
			    "as fast as --budget allows; --exclude makes room." },
	{ "traced_before_restart", "It was traced before leakd last started." },
	{ "survey_failed", "The last survey failed: {0}." },
	{ "store_failing", "Nothing is being saved: {0}." },
	{ "findings_unsaved",
	  "The daemon could not save its latest findings, so some may be missing "
	  "here; its log has them, and says why." },
	{ "findings_damaged",
	  "Left out as damaged in the store: {0:#finding}, with {1:#leak} among them." },
	{ "ended_unwatched",
	  "It ended while leakd was not watching it; the time given is when it was "
	  "last recorded." },
	{ "growing_before_reboot",
	  "It held {0:bytes} and grew {1:rate} when last seen, before the host restarted." },
	{ 0 },
};
