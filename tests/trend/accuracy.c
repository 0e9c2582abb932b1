/* Prints how often each shape is judged wrongly, and what a series costs: `make trend-accuracy`. */
#include "shapes.h"

#include <string.h>
#include <time.h>

static void print_table(uint64_t seeds, bool patchy)
{
	double wrong[2] = { 0 }, tried[2] = { 0 };

	printf("%% wrong at the end%s\n%-17s", patchy ? ", with gaps" : "", "");
	for (size_t i = 0; i < COUNT(clutters); i++)
		printf("%9s", clutters[i].name);
	for (const struct shape *growth = growths; growth < growths + COUNT(growths); growth++) {
		printf("\n%-17s", growth->name);
		for (size_t i = 0; i < COUNT(clutters); i++) {
			struct scene scene = { growth, &clutters[i], .patchy = patchy };
			double errors = 0;

			for (scene.seed = 1000; scene.seed < 1000 + seeds; scene.seed++)
				errors += !scene_is_right(&scene);
			printf("%9.0f", 100 * errors / (double)seeds);
			wrong[growth->leaks] += errors;
			tried[growth->leaks] += (double)seeds;
		}
	}
	printf("\nfalse alarms %.1f%%, missed leaks %.1f%%\n\n", 100 * wrong[0] / tried[0],
	       100 * wrong[1] / tried[1]);
}

static double cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void print_cost(const struct shape *growth, const struct shape *clutter)
{
	struct scene scene = { growth, clutter };
	struct trend_rules rules = { .min_span = 600 };
	double start = cpu_microseconds(), added;
	AUTO(series_free) struct series *series = scene_play(&scene);
	struct trend trend = { 0 };

	added = cpu_microseconds();
	for (int i = 0; series && i < 1000; i++)
		series_judge(series, &rules, &trend);
	printf("%s, %s: %.2f us a sample, %.0f us a verdict\n", growth->name, clutter->name,
	       (added - start) / SHAPE_SAMPLES, (cpu_microseconds() - added) / 1000);
}

int main(int argc, char **argv)
{
	uint64_t seeds = 50;

	if (argc > 1 && (parse_count(argv[1], &seeds) < 0 || !seeds))
		return 2;
	print_table(seeds, argc > 2 && strcmp(argv[2], "gaps") == 0);
	for (size_t i = 0; i < COUNT(growths); i += 7)
		print_cost(&growths[i], &clutters[COUNT(clutters) - 1]);
	return 0;
}
