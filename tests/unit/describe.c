/* Names, lines and owners of frames, and files that do their best to get in the way. */
#include "stacks.h"

#include "binary/names.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SOURCE "tests/targets/paths.c"

static struct parked parked;
static struct remarks blind_spots;

static void clear(void)
{
	parked_clear(&parked);
	remarks_clear(&blind_spots);
}

TestSuite(describe, .fini = clear);

static void expect_lines(const struct site *site)
{
	const struct frame *frame = expect_frames(site, WORDS("inner_inline", "outer_inline"));

	cr_assert_str_eq(frame[2].function, "go_inline");
	cr_assert(frame[0].inlined && frame[1].inlined && !frame[2].inlined);
	cr_assert(frame->own && text_ends_with(frame->file, SOURCE), "%s", frame->file);
	cr_assert_eq(frame[0].line, line_with(SOURCE, "the inner call"));
	cr_assert_eq(frame[1].line, line_with(SOURCE, "the outer call"));
}

static void expect_no_names(const struct site *site, const char *module)
{
	cr_assert_str_eq(site->frames[0].module, module);
	cr_assert(site->frames[0].build_id && site->frames[0].offset > 0);
	for (size_t i = 0; i < site->frame_count; i++)
		if (strcmp(site->frames[i].module, module) == 0)
			cr_assert_null(site->frames[i].function, "%s", site->frames[i].function);
}

static void end_target(void)
{
	kill(parked.child.pid, SIGKILL);
	child_finish(&parked.child);
}

Test(describe, lines_and_inlined_calls_wherever_they_are_kept)
{
	const char *const programs[] = { TARGET("paths"), TARGET("paths-linked"),
					 TARGET("paths-summed"), TARGET("paths-dwz") };

	for (size_t i = 0; i < COUNT(programs); i++) {
		expect_lines(parked_stack(&parked, programs[i], "inline"));
		cr_assert_not(expect_frames(&parked.site, WORDS("__libc_start_main"))->own);
		cr_assert_eq(image_add_blind_spots(parked.image, &blind_spots), 0);
		cr_assert_eq(blind_spots.count, 0);
		clear();
	}
}

Test(describe, names_from_mini_debug_info)
{
	const struct site *site = parked_stack(&parked, TARGET("paths-mini"), "inline");

	cr_assert_null(expect_frames(site, WORDS("arrive", "go_inline", "main"))->file);
}

Test(describe, a_stripped_frame_has_no_name)
{
	expect_no_names(parked_stack(&parked, TARGET("paths-stripped"), "inline"),
			"paths-stripped");
	cr_assert(parked.unwound.complete);
}

Test(describe, the_debug_file_of_another_build_is_refused)
{
	scratch_copy(TARGET("paths-static"), "paths-linked.debug");
	expect_no_names(
		parked_stack(&parked, scratch_copy(TARGET("paths-linked"), "app"), "inline"),
		"app");
}

Test(describe, a_pipe_for_a_debug_file_is_not_opened)
{
	AUTO(free) char *shared = text_format("%s/paths-dwz.shared", scratch_folder());

	cr_assert_eq(mkfifo(shared, 0600), 0);
	expect_frames(parked_stack(&parked, scratch_copy(TARGET("paths-dwz"), "app"), "inline"),
		      WORDS("go_inline", "main"));
}

Test(describe, names_outlive_the_target_and_its_files)
{
	const char *debug = scratch_copy(TARGET("paths-linked.debug"), "paths-linked.debug");
	const char *program = scratch_copy(TARGET("paths-linked"), "my app");

	parked_start(&parked, WORDS(program, "inline", "parked"));
	parked_unwind(&parked);
	end_target();
	cr_assert(unlink(program) == 0 && unlink(debug) == 0);
	cr_assert_eq(image_refresh(parked.image), -ESRCH);
	cr_assert_str_eq(module_name(image_executable(parked.image)), "my app");
	expect_lines(parked_describe(&parked));
}

Test(describe, a_deleted_file_is_read_and_shared_between_processes)
{
	const char *program = scratch_copy(TARGET("paths"), "my app");
	struct child twin = child_start_ready(WORDS(program, "inline", "parked"));
	AUTO(image_free) struct image *other = NULL;

	if (geteuid() != 0)
		cr_skip_test("only root may open map_files");
	parked.child = child_start_ready(WORDS(program, "inline", "parked"));
	cr_assert_eq(unlink(program), 0);
	cr_assert_eq(modules_new(&parked.modules), 0);
	cr_assert_eq(image_new(parked.modules, parked.child.pid, &parked.image), 0);
	cr_assert_eq(image_new(parked.modules, twin.pid, &other), 0);
	cr_assert_eq(image_executable(other), image_executable(parked.image));
	parked_unwind(&parked);
	expect_lines(parked_describe(&parked));
	cr_assert_str_eq(parked.site.frames[0].module, "my app");
}

Test(describe, without_map_files_a_path_must_name_the_same_file)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	const char *program = scratch_copy(TARGET("paths"), "app");
	struct __user_cap_data_struct sets[2];

	cr_assert_eq(syscall(SYS_capget, &header, sets), 0);
	sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	sets[1].effective &= ~CAP_TO_MASK(CAP_CHECKPOINT_RESTORE);
	cr_assert_eq(syscall(SYS_capset, &header, sets), 0);
	expect_lines(parked_stack(&parked, program, "inline"));
	cr_assert_eq(rename(scratch_copy(TARGET("paths-static"), "upgrade"), program), 0);
	image_free(parked.image);
	cr_assert_eq(image_new(parked.modules, parked.child.pid, &parked.image), 0);
	cr_assert_null(image_executable(parked.image));
	cr_assert(parked_has_blind_spot(&parked, "CAP_SYS_ADMIN"));
}

Test(describe, a_debug_file_inside_the_targets_root)
{
	const char *program = TARGET("paths-static");
	static const char script[] =
		"id=$(readelf -n $0 | sed -n 's/.*Build ID: //p'); rest=${id#??}; "
		"mkdir -p $1/usr/lib/debug/.build-id/${id%$rest} && "
		"cp $0 $1/kept && ln -s /kept $1/usr/lib/debug/.build-id/${id%$rest}/$rest.debug "
		"&& "
		"strip -o $1/app $0 && exec chroot $1 /app inline parked";

	if (geteuid() != 0)
		cr_skip_test("chroot needs root");
	parked_start(&parked, WORDS("sh", "-c", script, program, scratch_folder()));
	parked_unwind(&parked);
	end_target();
	expect_lines(parked_describe(&parked));
}

/* Each link leads to a file that is on the host, and not in the target's root. */
Test(describe, no_path_that_a_target_names_is_opened_on_the_host)
{
	static const char script[] =
		"printf '%s\\0%020d' $1/secret 1 >$1/link && mkdir -p $1/root$1 && "
		"objcopy $2 $0 $1/root$1/app && exec chroot $1/root $1/app inline parked";
	AUTO(free)
	char *shared = text_format("--add-section .gnu_debugaltlink=%s/link", scratch_folder());
	const char *secret = scratch_copy(TARGET("paths-static"), "secret");
	AUTO(free) char *separate = text_format("--strip-debug --add-gnu-debuglink=%s", secret);
	AUTO(close) int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	const char *const links[] = { shared, separate };
	char events[4096];

	if (geteuid() != 0)
		cr_skip_test("chroot needs root");
	for (size_t i = 0; i < COUNT(links); i++) {
		int watched;

		parked.child = child_start_ready(WORDS("sh", "-c", script, TARGET("paths-static"),
						       scratch_folder(), links[i]));
		watched = inotify_add_watch(watch, secret, IN_OPEN);
		cr_assert_geq(watched, 0);
		cr_assert_eq(modules_new(&parked.modules), 0);
		cr_assert_eq(image_new(parked.modules, parked.child.pid, &parked.image), 0);
		parked_unwind(&parked);
		expect_frames(parked_describe(&parked), WORDS("go_inline", "main"));
		cr_expect_eq(read(watch, events, sizeof(events)), -1, "%s", links[i]);
		inotify_rm_watch(watch, watched);
		cr_assert_gt(read(watch, events, sizeof(events)), 0);
		end_target();
		clear();
	}
}

Test(describe, a_debug_file_is_found_without_openat2)
{
	kernel_refuse_openat2();
	expect_lines(parked_stack(&parked, TARGET("paths-linked"), "inline"));
}

Test(describe, a_file_truncated_while_held)
{
	const char *program = scratch_copy(TARGET("paths"), "app");
	struct module_symbol main_function;
	struct module *module;
	size_t size;

	parked_start(&parked, WORDS(program, "inline", "parked"));
	parked_unwind(&parked);
	end_target();
	module = image_executable(parked.image);
	cr_assert_eq(module_find_symbol(module, "main", &main_function), 0);
	cr_assert_eq(truncate(program, 0), 0);
	cr_assert_eq(*module_bytes(module, main_function.address, &size), 0);
	cr_assert_eq(module_find_symbol(module, "main", &main_function), -ENOENT);
	expect_no_names(parked_describe(&parked), "app");
	cr_assert(parked_has_blind_spot(&parked, "app was overwritten"));
}

Test(describe, debug_information_past_the_limit_leaves_names)
{
	parked_start(&parked, WORDS(TARGET("paths-linked"), "inline", "parked"));
	modules_limit_debug_memory(parked.modules, 100);
	parked_unwind(&parked);
	cr_assert_eq(expect_frames(parked_describe(&parked), WORDS("go_inline"))->line, 0);
	cr_assert(parked_has_blind_spot(&parked, "debug information of paths-linked"));
}

static void *map_as_code(const char *path, size_t size)
{
	AUTO(close) int fd = file_open(O_RDONLY, "%s", path);
	void *code = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	cr_assert_neq(code, MAP_FAILED);
	return code;
}

/* Headers and tables lie at both ends of a file. */
static void damage(const char *path, size_t size, uint64_t seed)
{
	AUTO(close) int fd = file_open(O_WRONLY, "%s", path);

	for (uint64_t i = 0; i < 1 + seed % 40; i++) {
		uint64_t random = hash_word(seed << 8 | i), reach = MIN(size, 64ULL << random % 11);
		uint64_t offset = (random >> 8) % reach;

		cr_assert_eq(pwrite(fd, (char *)&random + 7, 1,
				    (off_t)(random & 16 ? offset : size - 1 - offset)),
			     1);
	}
	if (seed % 8 == 0)
		cr_assert_eq(ftruncate(fd, (off_t)(hash_word(seed) % size)), 0);
}

Test(describe, damaged_files_give_partial_answers)
{
	unsigned named = 0;
	struct stat status;

	cr_assert_eq(stat(TARGET("paths"), &status), 0);
	for (uint64_t seed = 1; seed <= 100; seed++) {
		const char *path = scratch_copy(TARGET("paths"), "damaged");
		uint8_t *code;

		damage(path, (size_t)status.st_size, seed);
		code = map_as_code(path, (size_t)status.st_size);
		parked_look_at_self(&parked);
		for (size_t offset = 0; offset < 8 * KIB; offset += 331) {
			const struct snapshot snapshot = { (uintptr_t)code + offset };

			image_unwind(parked.image, &snapshot, &parked.unwound);
			named += parked_frame_at(&parked, code + offset)->function != NULL;
		}
		munmap(code, (size_t)status.st_size);
		cr_assert_eq(image_refresh(parked.image) & ~IMAGE_CODE_REMOVED, 0);
		clear();
	}
	cr_assert_gt(named, 100);
}

Test(describe, symbols_of_a_file_with_no_section_headers)
{
	const char *path = scratch_copy(TARGET("paths-plugin.so"), "bare.so");
	AUTO(close) int fd = file_open(O_WRONLY, "%s", path);
	struct module_symbol symbol, same;
	struct module *module;
	void *code;

	cr_assert_eq(pwrite(fd, &(uint64_t){ 0 }, 8, offsetof(Elf64_Ehdr, e_shoff)), 8);
	cr_assert_eq(pwrite(fd, &(uint32_t){ 0 }, 4, offsetof(Elf64_Ehdr, e_shnum)), 4);
	parked_look_at_self(&parked);
	code = map_as_code(path, 8 * KIB);
	cr_assert_eq(image_refresh(parked.image), IMAGE_CODE_ADDED);
	module = image_mapping_at(parked.image, (uintptr_t)code)->module;
	cr_assert_eq(module_find_symbol(module, "plugin_call", &symbol), 0);
	cr_assert_eq(module_symbol_at(module, symbol.address + symbol.size - 1, &same), 0);
	cr_assert_str_eq(same.name, "plugin_call");
	cr_assert_eq(module_symbol_at(module, symbol.address + symbol.size, &same), -ENOENT);
	munmap(code, 8 * KIB);
	cr_assert_eq(image_refresh(parked.image), IMAGE_CODE_REMOVED);
}

Test(describe, data_and_the_vdso_belong_to_modules)
{
	static char zeros[256 * KIB];
	const struct mapping *mapping;
	struct module_symbol symbol;

	parked_look_at_self(&parked);
	mapping = image_mapping_at(parked.image, (uintptr_t)&zeros[128 * KIB]);
	cr_assert_eq(mapping->module, image_executable(parked.image));
	cr_assert_eq(module_symbol_at(mapping->module, (uintptr_t)zeros - mapping->bias, &symbol),
		     0);
	cr_assert(strstr(symbol.name, "zeros") && !symbol.is_function);
	cr_assert_str_eq(parked_frame_at(&parked, (void *)getauxval(AT_SYSINFO_EHDR))->module,
			 "[vdso]");
}

Test(describe, prefers_public_names)
{
	static const char *const names[][2] = { { "__strdup", "strdup" },
						{ "__libc_malloc", "malloc" },
						{ "__libc_free", "free" } };
	struct module *library;
	uint64_t address;

	parked_stack(&parked, TARGET("paths"), "library");
	library = modules_resolve(parked.modules, parked.locations[2], &address);
	for (size_t i = 0; i < COUNT(names); i++) {
		struct module_symbol symbol;

		cr_assert_eq(module_find_symbol(library, names[i][0], &symbol), 0);
		cr_assert_eq(module_symbol_at(library, symbol.address, &symbol), 0);
		cr_assert_str_eq(symbol.name, names[i][1]);
	}
}

Test(describe, demangles)
{
	static const char *const names[][2] = {
		{ "_Znwm", "operator new" },
		{ "_ZN5store5ShelfIiE7restockEm.isra.0.cold", "store::Shelf<int>::restock" },
		{ "_ZN5alloc7raw_vec11finish_grow17h1a2b3c4d5e6f7a8bE.llvm.42",
		  "alloc::raw_vec::finish_grow" },
		{ "_RNvNtCs1234_7mycrate5cache4keep", "mycrate::cache::keep" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "parse.constprop.0", "parse" },
		{ "_Z9broken", "_Z9broken" },
	};

	for (size_t i = 0; i < COUNT(names); i++) {
		AUTO(free) char *name = name_demangle(names[i][0]);

		cr_assert_str_eq(name, names[i][1]);
	}
}

/* Each argument is a pair of the one before. */
Test(describe, a_name_that_doubles_thirty_times_is_cut)
{
	char symbol[512] = "_Z1fI1A1PIS0_S0_E";
	AUTO(free) char *name = NULL;

	for (const char *id = "23456789ABCDEFGHIJKLMNOPQRSTUV"; *id; id++)
		snprintf(symbol + strlen(symbol), 16, "S1_IS%c_S%c_E", *id, *id);
	snprintf(symbol + strlen(symbol), 16, "Evv");
	name = name_demangle(symbol);
	cr_assert(text_starts_with(name, "f<A, P<A, A>") && strlen(name) == 1024, "%s", name);
}

Test(describe, knows_whose_go_code_it_is)
{
	static const struct frame frames[] = {
		{ "main.keep", .own = true },
		{ "github.com/acme/shop.(*Cart).Add", .own = true },
		{ "go.uber.org/zap.New", .own = true },
		{ "shop/cart.Add", .own = true },
		{ "runtime.mallocgc" },
		{ "net/http.(*conn).serve" },
		{ "slices.Grow[go.shape.struct { acme.io/x.T }]" },
		{ "aeshashbody" },
	};

	for (size_t i = 0; i < COUNT(frames); i++)
		cr_assert_eq(go_frame_is_own(&frames[i]), frames[i].own, "%s", frames[i].function);
}

Test(describe, knows_whose_native_code_it_is)
{
	static const struct frame frames[] = {
		{ "<shop::Cart as core::clone::Clone>::clone", .own = true },
		{ "<&mut alloc::string::String as core::fmt::Write>::write_str" },
		{ "<usize as core::fmt::Display>::fmt" },
		{ "std::vector<shop::Item>::push_back" },
		{ "xstrdup" },
		{ "remember_token", .own = true },
	};

	parked_look_at_self(&parked);
	for (size_t i = 0; i < COUNT(frames); i++)
		cr_assert_eq(frame_is_own(&frames[i], image_executable(parked.image)),
			     frames[i].own, "%s", frames[i].function);
}

Test(describe, equal_frames_get_one_location)
{
	struct frame frame = { "handle", "python", "app.py", .line = 7, .own = true };

	parked_look_at_self(&parked);
	for (size_t i = 0; i < 3; i++) {
		frame.line += i / 2;
		cr_assert_eq(modules_intern_frame(parked.modules, &frame, &parked.locations[i]), 0);
	}
	cr_assert(parked.locations[0] == parked.locations[1] &&
		  parked.locations[1] != parked.locations[2]);
	cr_assert_null(modules_resolve(parked.modules, parked.locations[0], NULL));
	parked.unwound.count = 3;
	cr_assert(parked_describe(&parked)->frames[2].line == 8 && parked.site.frames[2].own);
}

Test(describe, code_in_a_gap_between_segments_is_not_the_modules)
{
	char *function = dlsym(dlopen(TARGET("paths-plugin.so"), RTLD_NOW), "plugin_call");
	char *gap = function - (uintptr_t)function % getpagesize() + 64 * KIB;

	cr_assert_not_null(function);
	cr_assert_eq(
		mmap(gap, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
		gap);
	parked_look_at_self(&parked);
	cr_assert_not_null(image_mapping_at(parked.image, (uintptr_t)function)->module);
	cr_assert_null(image_mapping_at(parked.image, (uintptr_t)gap)->module);
}

static struct site stack_of_copy(const char *script)
{
	static const char run[] =
		"cd $1 && rm -f app app.debug && eval \"$2\" && exec ./app inline parked";
	AUTO(free) char *program = realpath(TARGET("paths"), NULL);
	struct site site;

	parked_start(&parked, WORDS("sh", "-c", run, program, scratch_folder(), script));
	parked_unwind(&parked);
	cr_assert_eq(site_copy(parked_describe(&parked), &site), 0);
	end_target();
	clear();
	return site;
}

Test(describe, a_fingerprint_is_the_same_with_debug_information_and_without)
{
	CLEARED(site) struct site full = stack_of_copy("cp $0 app");
	CLEARED(site) struct site symbols = stack_of_copy("strip -g -o app $0");
	CLEARED(site) struct site stripped = stack_of_copy("strip -o app $0");
	CLEARED(site)
	struct site linked = stack_of_copy("objcopy --only-keep-debug $0 app.debug && "
					   "objcopy -S --add-gnu-debuglink=app.debug $0 app");

	expect_lines(&full);
	expect_lines(&linked);
	cr_expect_eq(site_fingerprint(&full), site_fingerprint(&symbols));
	cr_expect_eq(site_fingerprint(&linked), site_fingerprint(&stripped));
	cr_expect_neq(site_name_hash(&full), site_name_hash(&symbols));
	cr_expect_neq(site_name_hash(&linked), site_name_hash(&stripped));
}
