/* The readers of /proc, and paths inside a root. */
#include "proc/detail.h"
#include "proc/maps.h"
#include "proc/root.h"
#include "support.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

static ino_t inode_at(int root, const char *path, int flags)
{
	AUTO(close) int handle = root_find(root, path, flags);
	struct stat status;

	cr_assert_eq(fstat(handle, &status), 0, "%s: %s", path, strerror(-handle));
	return status.st_ino;
}

Test(root, links_and_dots_stay_inside)
{
	const char *outside = scratch_file("outside", "");
	AUTO(close) int top = file_open(O_PATH, "%s", scratch_folder()), root = -1;
	ino_t kept;

	cr_assert(mkdirat(top, "root", 0700) == 0 && mkdirat(top, "root/a", 0700) == 0 &&
		  mknodat(top, "root/a/kept", S_IFREG | 0600, 0) == 0);
	root = openat(top, "root", O_PATH | O_CLOEXEC);
	cr_assert(symlinkat("/a", root, "a/absolute") == 0 &&
		  symlinkat("../../..", root, "a/up") == 0 &&
		  symlinkat(outside, root, "escape") == 0 && symlinkat("loop", root, "loop") == 0);
	kept = inode_at(root, "a/kept", 0);
	cr_expect_eq(inode_at(root, "/../a/./absolute//kept", 0), kept);
	cr_expect_eq(inode_at(root, "a/up/a/kept", O_NOFOLLOW), kept);
	cr_expect_eq(inode_at(root, "a/absolute/..", 0), inode_at(top, "root", 0));
	cr_expect_neq(inode_at(root, "a/absolute", O_NOFOLLOW), inode_at(root, "a/absolute", 0));
	cr_expect_eq(root_find(root, "../outside", 0), -ENOENT);
	cr_expect_eq(root_find(root, "a/up/outside", 0), -ENOENT);
	cr_expect_eq(root_find(root, "escape", 0), -ENOENT);
	cr_expect_eq(root_find(root, "loop", 0), -ELOOP);
	cr_expect_eq(root_find(root, "a/kept/more", 0), -ENOTDIR);
	cr_expect_eq(root_open_file(root, "a"), -EINVAL);
	cr_expect_eq(root_find(-ESRCH, "a", 0), -ESRCH);
}

/* The survey and the tracer both go by this. */
static bool maps_as_shared_memory(int fd)
{
	void *start;
	AUTO(maps_close) struct maps_reader reader;
	struct process_detail detail;
	struct mapping mapping;

	cr_assert_eq(maps_open(getpid(), "maps", &reader), 0);
	cr_assert_eq(ftruncate(fd, 64 * MIB), 0);
	start = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	do
		cr_assert(maps_next(&reader, &mapping));
	while (mapping.start != (uintptr_t)start);
	cr_assert_eq(detail_read(getpid(), &detail), 0);
	cr_expect_eq(strcmp(detail.shared_file, mapping.path) == 0, mapping.shared_memory);
	munmap(start, 64 * MIB);
	close(fd);
	return mapping.shared_memory;
}

Test(maps, shared_memory_is_known_by_its_file_system)
{
	struct statfs system;

	cr_expect(maps_as_shared_memory(memfd_create("pool", MFD_CLOEXEC)));
	cr_assert_eq(statfs("/tmp", &system), 0);
	cr_expect_eq(maps_as_shared_memory(file_open(O_RDWR | O_TMPFILE, "/tmp")),
		     system.f_type == TMPFS_MAGIC);
}

Test(maps, a_tmpfs_is_shared_memory_wherever_it_is_mounted)
{
	if (geteuid() != 0)
		cr_skip_test("mounting needs root");
	cr_assert(unshare(CLONE_NEWNS) == 0 &&
		  mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	cr_assert_eq(mount("pool", "/var/tmp", "tmpfs", 0, NULL), 0);
	cr_expect(maps_as_shared_memory(file_open(O_RDWR | O_TMPFILE, "/var/tmp")));
}

Test(maps, a_path_past_the_limit_is_cut_and_the_next_entry_is_read)
{
	AUTO(free)
	char *text = text_format("1000-2000 rw-p 0 0:0 7 /%09000d\nSwap: 4 kB\nVmFlags: rd\n"
				 "2000-3000 r-xp 0 0:0 0\nPss: 8 kB\nSwapPss: 4 kB\nVmFlags: dc\n",
				 0);
	AUTO(maps_close) struct maps_reader reader = { fmemopen(text, strlen(text), "r") };
	struct mapping_usage usage;
	struct mapping mapping;

	cr_assert(smaps_next(&reader, &mapping, &usage));
	cr_expect(mapping.inode == 7 && usage.swap == 4 * KIB && !usage.not_inherited);
	cr_assert(smaps_next(&reader, &mapping, &usage));
	cr_expect(mapping.executable && usage.proportional == 8 * KIB && usage.swap == 0 &&
		  usage.not_inherited);
	cr_expect_not(smaps_next(&reader, &mapping, &usage));
}
