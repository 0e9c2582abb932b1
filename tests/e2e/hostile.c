/* `leakd trace` on targets whose files and address spaces are made to hurt it. With --verbose, each
 * test says what its trace cost. */
#include "output/phrase.h"
#include "traces.h"

#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define SQUATTER (TARGET("squatter"))
#define MEMORY_LIMIT (128 * MIB)
#define COPIES 96
#define LISTED_MAPPINGS 131072

struct program {
	char *bytes;
	size_t size;
};

struct part {
	size_t offset, size;
};

static struct program read_squatter(void)
{
	struct program program = { 0 };
	struct stat status;

	cr_assert(stat(SQUATTER, &status) == 0 &&
		  file_read(&program.bytes, MIB, "%s", SQUATTER) == 0);
	program.size = (size_t)status.st_size;
	return program;
}

static struct part part_named(const char *name)
{
	AUTO(close) int fd = file_open(O_RDONLY, "%s", SQUATTER);
	Elf *elf = (elf_version(EV_CURRENT), elf_begin(fd, ELF_C_READ, NULL));
	struct part part = { 0 };
	GElf_Ehdr file;
	GElf_Shdr header;

	cr_assert(gelf_getehdr(elf, &file));
	if (strcmp(name, "header") == 0)
		part = (struct part){ EI_NIDENT, sizeof(file) - EI_NIDENT };
	if (strcmp(name, "segments") == 0)
		part = (struct part){ file.e_phoff, file.e_phnum * sizeof(GElf_Phdr) };
	if (strcmp(name, "sections") == 0)
		part = (struct part){ file.e_shoff, file.e_shnum * sizeof(GElf_Shdr) };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    strcmp(elf_strptr(elf, file.e_shstrndx, header.sh_name), name) == 0)
			part = (struct part){ header.sh_offset, header.sh_size };
	elf_end(elf);
	cr_assert_gt(part.size, 0, "no %s", name);
	return part;
}

static size_t end_of_code(void)
{
	struct part text = part_named(".text");

	return text.offset + text.size;
}

/* Extreme bytes make the huge sizes and offsets that random ones seldom do. */
static void damage(struct program program, const char *name, uint64_t seed)
{
	struct part part = part_named(name);

	for (uint64_t i = 0; i <= part.size >> (3 + hash_word(seed) % 5); i++) {
		uint64_t word = hash_word(seed << 32 | i);
		const char choices[] = { 0, (char)0xff, 0x7f, (char)(word >> 48) };

		program.bytes[part.offset + word % part.size] = choices[word >> 62];
	}
}

/* Writes the program out, and frees it. */
static const char *save(struct program program, size_t number)
{
	AUTO(free) char *name = text_format("copy-%zu", number), *bytes = program.bytes;
	const char *path = scratch_file(name, "");
	AUTO(close) int fd = file_open(O_WRONLY, "%s", path);

	cr_assert(write(fd, bytes, program.size) == (ssize_t)program.size && fchmod(fd, 0755) == 0);
	return path;
}

static uint64_t first_seed(void)
{
	const char *seed = getenv("LEAKD_SEED");

	return seed ? strtoull(seed, NULL, 10) * COPIES : 0;
}

struct trial {
	struct child target, tracer;
	uint64_t started_at;
};

static struct trial begin(struct child target)
{
	return (struct trial){ target, trace_start("-p", target.pid_text.text, "--exact"),
			       clock_now() };
}

/* The trace must end well, within its memory, with its target alive. */
static struct finding finish(struct trial *trial)
{
	struct report report = trace_interrupt(&trial->tracer);
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	cr_log_info("%.1f s, %.1f s of CPU, peak resident %ld MiB",
		    (double)(clock_now() - trial->started_at) / SECOND,
		    (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			    (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
		    usage.ru_maxrss >> 10);
	cr_expect_lt(usage.ru_maxrss * KIB, MEMORY_LIMIT);
	cr_assert(child_is_alive(&trial->target), "the target died");
	kill(trial->target.pid, SIGKILL);
	cr_assert_eq(report.finding_count, 1);
	return report.findings[0];
}

/* The leak that passes through nothing hostile must still be named. */
static struct finding trace_squatter(struct child target)
{
	struct trial trial = begin(target);

	trace_await(&trial.tracer, NULL, 0, "lose_deposit");
	return finish(&trial);
}

static bool admits(const struct finding *finding, const char *text)
{
	for (size_t i = 0; i < finding->blind_spots.count; i++)
		if (strstr(phrase_remarks(&finding->blind_spots.items[i], 1).text, text))
			return true;
	return false;
}

Test(files, truncated_ones)
{
	const char *words[16] = { SQUATTER, "files", "squatter" };
	const struct site *site;
	struct finding finding;

	for (size_t i = 0; i < 8; i++) {
		struct program copy = read_squatter();

		copy.size = end_of_code() + (copy.size - end_of_code()) * i / 8;
		words[3 + i] = save(copy, i);
	}
	finding = trace_squatter(child_start_ready(words));
	site = site_with(&finding, WORDS("lose_key"));
	cr_assert(site);
	cr_expect(!site_with(&finding, WORDS("relay")), "a name came from nowhere");
}

Test(files, malformed_ones_on_the_stack)
{
	static const char *const parts[] = { "header",	    "segments",	     "sections",
					     ".symtab",	    ".dynsym",	     ".strtab",
					     ".dynamic",    ".eh_frame",     ".eh_frame_hdr",
					     ".debug_info", ".debug_abbrev", ".debug_line" };
	const char *words[COPIES + 4] = { SQUATTER, "files", "squatter" };
	struct finding finding;

	for (size_t i = 0; i < COPIES; i++) {
		struct program copy = read_squatter();

		damage(copy, parts[i % COUNT(parts)], first_seed() + i);
		/* Or leakd might take its names from a sound copy. */
		damage(copy, ".note.gnu.build-id", first_seed() + i);
		words[3 + i] = save(copy, i);
	}
	finding = trace_squatter(child_start_ready(words));
	cr_expect(site_with(&finding, WORDS("lose_key", "relay", "squat")));
}

Test(files, a_malformed_program)
{
	static const char *const parts[] = { "sections", ".symtab", ".eh_frame", ".debug_info",
					     ".debug_line" };
	struct program copy = read_squatter();
	struct finding finding;
	struct trial trial;

	for (size_t i = 0; i < COUNT(parts); i++)
		damage(copy, parts[i], first_seed() + i);
	trial = begin(child_start_ready(WORDS(save(copy, 0), "files")));
	trace_await(&trial.tracer, NULL, 6, NULL);
	finding = finish(&trial);
	cr_assert_gt(finding.site_count, 0);
	cr_expect_eq(finding.sites[0].largest, 4000);
}

Test(files, one_that_is_cut_and_then_emptied_during_the_trace)
{
	const char *path = save(read_squatter(), 0);
	struct trial trial = begin(child_start_ready(WORDS(SQUATTER, "files", "squatter", path)));
	struct finding finding;

	trace_await(&trial.tracer, NULL, 1, NULL);
	cr_assert_eq(truncate(path, (off_t)end_of_code()), 0);
	trace_await(&trial.tracer, NULL, 0, "lose_key");
	kill(trial.target.pid, SIGUSR1);
	WAIT_FOR(child_printed(trial.target.out, "left"));
	cr_assert_eq(truncate(path, 0), 0);
	trace_await(&trial.tracer, NULL, 0, "lose_deposit");
	finding = finish(&trial);
	cr_expect(site_with(&finding, WORDS("lose_key")));
	cr_expect(admits(&finding, "copy-0"));
}

/* Traces generated code, with what `command` makes of $1 as its perf map. A real one is at $0. */
static struct finding trace_with_perf_map(const char *command)
{
	struct child target = child_start_ready(WORDS("unshare", "--mount", "sh", "-c",
						      "mount --bind $0 /tmp && exec $1 generated",
						      scratch_folder(), SQUATTER));
	AUTO(free) char *path = text_format("%s/perf-%d.map", scratch_folder(), target.pid);
	const char *real = scratch_file("real", "10000000 80 from_the_map\n");

	cr_assert_eq(run_program(WORDS("sh", "-c", command, real, path)).status, 0);
	return trace_squatter(target);
}

Test(perf_map, a_regular_file_is_read)
{
	struct finding finding = trace_with_perf_map("cp $0 $1");

	cr_expect(site_with(&finding, WORDS("lose_key", "from_the_map")));
}

static void expect_refused(const char *command)
{
	struct finding finding = trace_with_perf_map(command);

	cr_expect(site_with(&finding, WORDS("lose_key")));
	cr_expect(!site_with(&finding, WORDS("from_the_map")));
	cr_expect(admits(&finding, "is not a regular file"));
}

Test(perf_map, a_fifo_is_not_waited_for)
{
	expect_refused("mkfifo $1");
}

Test(perf_map, a_symlink_is_not_followed)
{
	expect_refused("ln -s real $1");
}

/* Under emulation, a million mappings take minutes to make and to read. */
static void await_patiently(const struct child *child, int file, const char *text)
{
	for (int second = 0; second < 900 && child_is_alive(child) && !child_printed(file, text);
	     second++)
		sleep(1);
}

/* As many as vm.max_map_count allows, up to a million: `make test-mappings` allows that. */
static struct trial begin_crowded(const char *habit, long *count)
{
	struct child target = child_start(WORDS(SQUATTER, habit));
	struct trial trial;
	char line[32] = "";

	await_patiently(&target, target.out, "ready");
	cr_assert_gt(pread(target.out, line, sizeof(line) - 1, 0), 0);
	*count = strtol(line, NULL, 10);
	cr_log_info("%ld mappings", *count);
	cr_assert_gt(*count, 60000);
	trial = begin(target);
	await_patiently(&trial.tracer, trial.tracer.out, "findings");
	return trial;
}

Test(crowded, with_data)
{
	long count;
	struct trial trial = begin_crowded("data", &count);
	struct finding finding;

	trace_await(&trial.tracer, NULL, 0, "lose_deposit");
	finding = finish(&trial);
	cr_expect(site_with(&finding, WORDS("lose_deposit", "squat", "main")));
	cr_expect_eq(admits(&finding, "only those of code were read"), count > LISTED_MAPPINGS);
}

/* Past the limit on mappings of code, the C library is among those left out. */
Test(crowded, with_code_from_one_file)
{
	long count;
	struct trial trial = begin_crowded("code", &count);
	struct finding finding;

	trace_await(&trial.tracer, NULL, 5, count < LISTED_MAPPINGS ? "lose_deposit" : NULL);
	finding = finish(&trial);
	cr_expect(admits(&finding, "squatter is mapped as code over 256 times"));
}
