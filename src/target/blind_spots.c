/* What kept an image's stacks from being whole or named, and the remedy. */
#include "target/image_state.h"
#include "target/perf_map.h"

#include <fnmatch.h>

#define NODE_REMEDY "start node with --perf-basic-prof --interpreted-frames-native-stack"

static const struct {
	const char *module, *remedy;
} compilers[] = {
	{ "node", NODE_REMEDY },
	{ "nodejs", NODE_REMEDY },
	{ "libnode.so*", NODE_REMEDY },
	{ "libjvm.so", "run `jcmd PID Compiler.perfmap` (Java 17 and later)" },
	{ "libcoreclr.so", "start the program with DOTNET_PerfMapEnabled=1" },
	{ "beam.smp", "start erl with +JPperf true" },
};

const char *image_perf_map_remedy(const struct image *image)
{
	for (size_t i = 0; i < image->maps.count; i++) {
		const struct module *module =
			image->maps.items[i].executable ? image->maps.items[i].module : NULL;

		for (size_t j = 0; module && j < COUNT(compilers); j++)
			if (fnmatch(compilers[j].module, module_name(module), 0) == 0)
				return compilers[j].remedy;
	}
	return NULL;
}

static int add_for_module(struct module *module, struct remarks *blind_spots)
{
	if (!module_is_intact(module))
		return texts_add(blind_spots,
				 "%s was overwritten while in use, so its frames have no names",
				 module->path);
	if (module->full.count == SYMBOLS_MAX || module->dynamic.count == SYMBOLS_MAX)
		return texts_add(blind_spots, "only the first %s symbols of %s were read",
				 format_count(SYMBOLS_MAX).text, module_name(module));
	if (module->debug.refused_bytes > 0)
		return texts_add(
			blind_spots,
			"the debug information of %s would take %s of memory, so its frames "
			"have no lines: give their offsets to addr2line",
			module_name(module),
			format_bytes((double)module->debug.refused_bytes).text);
	return 0;
}

int image_add_blind_spots(const struct image *image, struct remarks *blind_spots)
{
	const char *problem = image->perf_map ? perf_map_problem(image->perf_map) : NULL;
	int result = 0;

	for (size_t i = 0; i < image->unreadable.count && result >= 0; i++)
		result = texts_add(blind_spots, "%s", image->unreadable.items[i]);
	for (size_t i = 0; i < image->maps.count && result >= 0; i++)
		if (image->maps.items[i].executable && image->maps.items[i].module)
			result = add_for_module(image->maps.items[i].module, blind_spots);
	if (image->maps.omitted > 0 && result >= 0)
		result = texts_add(blind_spots,
				   "the process has %s mappings; past the first %s, only those of "
				   "code were read",
				   format_count(image->maps.count + image->maps.omitted).text,
				   format_count(MAPS_MAX_DATA).text);
	if (image->lacks_frame_pointers && result >= 0)
		result = texts_add(blind_spots,
				   "stacks stop in JIT code that keeps no frame pointer; a JVM "
				   "keeps one if it is started with -XX:+PreserveFramePointer");
	if (problem && result >= 0)
		result = texts_add(blind_spots, "JIT frames lack names because /tmp/%s %s: %s",
				   perf_map_name(image->perf_map), problem,
				   image_perf_map_remedy(image)
					   ?: "have its runtime write a perf map");
	return MIN(result, 0);
}
