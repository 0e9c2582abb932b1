/* What to do about each kind, and what commands add to a report. */
#include "output/words/words.h"

const struct wording output_words[] = {
	{ "sentence", "{0}" },
	{ "advice_unknown", "Trace the process that grows with 'leakd trace -p PID' to see "
			    "which code allocates." },
	{ "advice_heap", "Free the blocks that keep piling up, or bound the cache or queue "
			 "that holds them." },
	{ "advice_mapping", "Unmap these regions, or reuse them, once they are done with." },
	{ "advice_thread_stacks", "Join or detach the threads that are started, or bound "
				  "their number: each keeps its stack." },
	{ "advice_fragmentation",
	  "The program frees its memory, but the allocator cannot give it back: try "
	  "MALLOC_ARENA_MAX=2, malloc_trim() or another allocator." },
	{ "advice_copy_on_write",
	  "Forked processes are writing to pages that they shared: allow for a full "
	  "copy each, or stop touching them (gc.freeze() in Python)." },
	{ "advice_lazy_free", "Nothing to fix: this memory was freed, and the kernel takes it "
			      "back when it needs to." },
	{ "advice_page_cache", "Nothing to fix: the kernel drops cached file data when it "
			       "needs the room. Alert on anonymous memory instead." },
	{ "advice_shared_memory", "Remove the tmpfs files, memfds or shared segments that "
				  "pile up: they can outlive the process that made them." },
	{ "advice_kernel_slab", "Kernel objects pile up: look for descriptors or mounts that "
				"are never released, or run 'leakd trace --kernel'." },
	{ "advice_socket_buffers", "Data piles up in sockets that nobody reads or closes: "
				   "'ss -mp' shows which." },
	{ "advice_descriptors", "Close them on every path, errors included. An HTTP response keeps "
				"its socket until its body is closed." },
	{ "advice_processes", "Ever more processes are running: find the parent that starts "
			      "them, and have it end them." },
	{ "nothing_fits_filters", "{0:No subject that grew fits the filters; --all lists the "
				  "others too.|No subject fits the filters.}" },
	{ "store_is_stale",
	  "The daemon last wrote to this store {0:duration} ago; is it still running?" },
	{ 0 },
};
