#include "proc/counters.h"

#include "proc/fields.h"

#include <string.h>

#define V1_NO_LIMIT (1ULL << 62) /* version 1 writes "no limit" as a number above this */

static uint64_t less(uint64_t whole, uint64_t part)
{
	return whole - MIN(whole, part);
}

static uint64_t read_field(const char *directory, const char *name, const char *key)
{
	AUTO(free) char *text = NULL;

	return file_read(&text, SMALL_FILE, "%s/%s", directory, name) < 0 ? 0
									  : number_field(text, key);
}

/* "max", or a missing file, leaves `value` as it was. */
static int read_number(const char *directory, const char *name, uint64_t *value)
{
	AUTO(free) char *text = NULL;
	int result = file_read(&text, SMALL_FILE, "%s/%s", directory, name);

	if (result == 0 && text[0] >= '0' && text[0] <= '9')
		*value = strtoull(text, NULL, 10);
	return result;
}

static uint64_t read_limit(const char *directory, const char *name)
{
	uint64_t limit = NO_LIMIT;

	read_number(directory, name, &limit);
	return limit > V1_NO_LIMIT ? NO_LIMIT : limit;
}

static double read_pressure(const char *directory, const char *name)
{
	static const char key[] = "some avg10=";
	AUTO(free) char *text = NULL;

	if (file_read(&text, SMALL_FILE, "%s/%s", directory, name) < 0 ||
	    !text_starts_with(text, key))
		return 0;
	return (double)strtoul(text + strlen(key), NULL, 10) / 100;
}

static uint64_t socket_bytes(const char *sockstat)
{
	uint64_t pages = 0;

	for (const char *at = sockstat; (at = strstr(at, " mem ")); at++)
		pages += strtoull(at + strlen(" mem "), NULL, 10);
	return pages * (uint64_t)getpagesize();
}

void counters_parse_host(const char *meminfo, const char *sockstat, struct group_counters *host)
{
	uint64_t *parts = host->parts, swap_cached = bytes_field(meminfo, "SwapCached:");
	uint64_t cached = bytes_field(meminfo, "Cached:") + bytes_field(meminfo, "Buffers:"), rest;

	host->limit = bytes_field(meminfo, "MemTotal:");
	host->swap_limit = bytes_field(meminfo, "SwapTotal:");
	host->total_limit = host->throttle = NO_LIMIT;
	host->usage = less(host->limit, bytes_field(meminfo, "MemFree:"));
	host->firm = less(host->limit, bytes_field(meminfo, "MemAvailable:"));
	host->swap = less(host->swap_limit, bytes_field(meminfo, "SwapFree:") + swap_cached);
	parts[PART_ANONYMOUS] = bytes_field(meminfo, "AnonPages:");
	host->working_set =
		less(parts[PART_ANONYMOUS] + cached, bytes_field(meminfo, "Inactive(file):"));
	parts[PART_SHARED] = bytes_field(meminfo, "Shmem:");
	parts[PART_SOCKETS] = socket_bytes(sockstat);
	parts[PART_KERNEL] = bytes_field(meminfo, "SUnreclaim:") +
			     bytes_field(meminfo, "KernelStack:") +
			     bytes_field(meminfo, "PageTables:") + bytes_field(meminfo, "Percpu:");
	parts[PART_SLAB_CACHE] = bytes_field(meminfo, "SReclaimable:");
	parts[PART_PAGE_CACHE] = less(cached, parts[PART_SHARED]);
	parts[PART_UNACCOUNTED] = 0;
	rest = less(host->usage, swap_cached + bytes_field(meminfo, "Hugetlb:") +
					 bytes_field(meminfo, "Balloon:") +
					 bytes_field(meminfo, "Zswap:"));
	for (size_t part = 0; part < PART_COUNT; part++)
		rest = less(rest, parts[part]);
	parts[PART_UNACCOUNTED] = rest;
}

int counters_read_host(struct group_counters *host)
{
	AUTO(free) char *meminfo = NULL;
	AUTO(free) char *sockstat = NULL;
	int result = file_read(&meminfo, SMALL_FILE, "/proc/meminfo");

	if (result < 0)
		return result;
	file_read(&sockstat, SMALL_FILE, "/proc/net/sockstat");
	counters_parse_host(meminfo, sockstat ? sockstat : "", host);
	host->oom_kills = read_field("/proc", "vmstat", "oom_kill ");
	host->pressure = read_pressure("/proc/pressure", "memory");
	return 0;
}

void counters_parse_cgroup(int version, const char *stat, struct group_counters *group)
{
	uint64_t *parts = group->parts, active, inactive, kernel;

	if (version == 1) {
		parts[PART_ANONYMOUS] = number_field(stat, "total_rss ");
		parts[PART_SHARED] = number_field(stat, "total_shmem ");
		parts[PART_PAGE_CACHE] =
			less(number_field(stat, "total_cache "), parts[PART_SHARED]);
		group->swap = number_field(stat, "total_swap ");
		active = number_field(stat, "total_active_file ");
		inactive = number_field(stat, "total_inactive_file ");
	} else {
		parts[PART_ANONYMOUS] = number_field(stat, "anon ");
		parts[PART_SHARED] = number_field(stat, "shmem ");
		parts[PART_SOCKETS] = number_field(stat, "sock ");
		parts[PART_SLAB_CACHE] = number_field(stat, "slab_reclaimable ");
		parts[PART_PAGE_CACHE] = less(number_field(stat, "file "), parts[PART_SHARED]);
		/* The total, which takes in pipes' buffers, came with Linux 5.18. */
		if (text_field(stat, "kernel ", &kernel) == 0)
			parts[PART_KERNEL] =
				less(kernel, parts[PART_SLAB_CACHE] + number_field(stat, "zswap "));
		else
			parts[PART_KERNEL] = number_field(stat, "slab_unreclaimable ") +
					     number_field(stat, "kernel_stack ") +
					     number_field(stat, "pagetables ") +
					     number_field(stat, "percpu ");
		group->swap = less(group->swap, number_field(stat, "swapcached "));
		active = number_field(stat, "active_file ");
		inactive = number_field(stat, "inactive_file ");
	}
	group->working_set = less(group->usage, inactive);
	/* Pages given up with MADV_FREE are on the file lists too. */
	group->firm = less(group->usage, active + inactive + parts[PART_SLAB_CACHE]);
}

static void read_limits(int version, const char *directory, struct group_counters *group)
{
	if (version == 1) {
		group->limit = read_limit(directory, "memory.limit_in_bytes");
		group->total_limit = read_limit(directory, "memory.memsw.limit_in_bytes");
		group->swap_limit = read_limit(directory, "memory.swappiness") == 0 ? 0 : NO_LIMIT;
		group->throttle = NO_LIMIT;
		group->oom_kills = read_field(directory, "memory.oom_control", "oom_kill ");
	} else {
		group->limit = read_limit(directory, "memory.max");
		group->total_limit = NO_LIMIT;
		group->swap_limit = read_limit(directory, "memory.swap.max");
		group->throttle = read_limit(directory, "memory.high");
		group->oom_kills = read_field(directory, "memory.events", "oom_kill ");
	}
}

/* Near a limit, one part displaces another while the total stands still. */
static bool is_crowded(const struct group_counters *group)
{
	return group->usage / 4 * 5 >= MIN(group->limit, group->throttle);
}

int counters_read_cgroup(int version, const char *directory, bool thorough,
			 struct group_counters *group)
{
	AUTO(free) char *stat = NULL;
	uint64_t before = group->usage;
	int result =
		read_number(directory, version == 1 ? "memory.usage_in_bytes" : "memory.current",
			    &group->usage);

	if (result < 0)
		return result;
	if (thorough)
		read_limits(version, directory, group);
	else if (group->usage == before && !is_crowded(group))
		return 0;
	result = file_read(&stat, SMALL_FILE, "%s/memory.stat", directory);
	if (result < 0)
		return result;
	group->kernel_is_mixed = version == 1;
	group->swap = 0;
	if (version == 1) {
		read_number(directory, "memory.kmem.usage_in_bytes", &group->parts[PART_KERNEL]);
		read_number(directory, "memory.kmem.tcp.usage_in_bytes",
			    &group->parts[PART_SOCKETS]);
	} else {
		read_number(directory, "memory.swap.current", &group->swap);
		group->pressure =
			is_crowded(group) ? read_pressure(directory, "memory.pressure") : 0;
	}
	counters_parse_cgroup(version, stat, group);
	return 0;
}
