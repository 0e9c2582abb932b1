/* Remarks on a target's files and symbols. */
#include "output/words/words.h"

const struct wording ground_words[] = {
	{ "file_unreadable",
	  "cannot read {0} ({1:errno}), so its frames have no names and stacks may "
	  "stop there{2:|: give leakd CAP_SYS_ADMIN}" },
	{ "file_mapped_too_often", "{0} is mapped as code over {1} times; the rest were not read" },
	{ "file_overwritten", "{0} was overwritten while in use, so its frames have no names" },
	{ "too_many_files",
	  "the process maps over {0:count} files of code or {1:count} symbols; the "
	  "rest were not read" },
	{ "too_many_symbols", "only the first {1:count} symbols of {0} were read" },
	{ "too_many_mappings", "the process has {0:count} mappings; past the first {1:count}, only "
			       "those of code were read" },
	{ "debug_information_too_large",
	  "the debug information of {0} would take {1:bytes} of "
	  "memory, so its frames have no lines: give their offsets to addr2line" },
	{ "no_frame_pointers",
	  "stacks stop in JIT code that keeps no frame pointer{0:|; a JVM keeps one "
	  "if it is started with -XX:+PreserveFramePointer}" },
	{ "no_perf_map",
	  "JIT frames lack names because /tmp/{0} {1:does not exist|is not a regular file|belongs "
	  "to another user|is older than the process|cannot be opened|is too long to read in "
	  "full}: {2:have its runtime write a perf map|start node with --perf-basic-prof "
	  "--interpreted-frames-native-stack|run `jcmd PID Compiler.perfmap` (Java 17 and "
	  "later)|start the program with DOTNET_PerfMapEnabled=1|start erl with +JPperf true}" },
	{ "no_allocator",
	  "no allocator was found, so only mappings and page faults are traced: run "
	  "a build that keeps its symbols, or name its functions with --allocator" },
	{ "no_such_allocator", "no loaded file has a C function named {0}, so the allocator {1} is "
			       "not traced: check the name, and that the file is not stripped" },
	{ "free_not_probed",
	  "{0} cannot be probed, so only mappings and page faults are traced: "
	  "uprobes need code that is mapped read-only from its file, not copied to huge pages or "
	  "unpacked" },
	{ "allocation_not_probed", "{0} cannot be probed, so its blocks may be missed" },
	{ "returns_not_probed",
	  "not every return from {0} could be probed, so some of its blocks may "
	  "be missed" },
	{ "free_inlined",
	  "{0} frees blocks without calling the allocator, so those may look kept" },
	{ 0 },
};
