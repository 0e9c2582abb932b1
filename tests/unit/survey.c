/* The survey's parsers and names. */
#include "../fuzz/survey_text.h"
#include "survey/kubelet.h"

#include <criterion/criterion.h>
#include <limits.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffffff0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0a1b2c3d-1111-2222-3333-444455556666"
#define SYSTEMD_POD "kubepods-burstable-pod0a1b2c3d_1111_2222_3333_444455556666.slice"
#define STAT "42 (a) b) (c\n) S 7 42 42 0 -1 64 1234 0 0 0 1 1 0 0 20 0 3 0 9876 1 2"
#define MOUNTS "bad\n30 1 0:26 /a\\040b /sys/fs/cgroup rw shared:4 - cgroup cgroup rw,memory\n"

static bool same(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

Test(survey, a_name_cannot_shift_the_fields_of_stat)
{
	struct process_counters process;

	cr_assert_eq(process_parse_stat(STAT, &process), 0);
	cr_assert_str_eq(process.comm, "a) b) (c\n");
	cr_assert(process.pid == 42 && process.parent == 7 && process.forked);
	cr_assert(process.minor_faults == 1234 && process.threads == 3);
	cr_assert_eq(process.start_ticks, 9876);
	cr_assert_eq(process_parse_stat("42 (cut) S 7", &process), -EINVAL);
}

Test(survey, titles_never_hold_arguments)
{
	/* Bars stand for the zeros between arguments. */
	static const char *const cases[][3] = {
		{ "/usr/sbin/mysqld|--password=secret", "mysqld", "mysqld" },
		{ "/opt/a-very-long-program-name|secret", "a-very-long-pro",
		  "a-very-long-program-name" },
		{ "./service|secret", "reactor", "reactor" },
		{ "/opt/my app/server", "server", "server" },
		{ "/usr/bin/python3.11|-u|-W|ignore|/srv/app.py|secret", "python3.11", "app.py" },
		{ "python3|-m|celery|secret", "python3", "celery" },
		{ "python3|-uc|connect('secret')", "python3", "python3" },
		{ "bash|-c|mysql -psecret", "bash", "bash" },
		{ "bash|-mc|mysql -psecret", "bash", "bash" },
		{ "perl|-0777ne|login('secret')", "perl", "perl" },
		{ "php|-R|login('secret');", "php", "php" },
		{ "node|/srv/my app/shop.js", "node", "shop.js" },
		{ "node|--token|secret|app.js", "node", "node" },
		{ "node|--expose-gc|--max-old-space-size=9|app.js", "node", "app.js" },
		{ "node|--eval=secret|more", "node", "node" },
		{ "java|-Dkey=secret|-cp|a.jar|com.shop.Main|secret", "java", "com.shop.Main" },
		{ "java|-Xmx1g|-jar|/srv/shop.jar|secret", "java", "shop.jar" },
		{ "nginx: worker process||||", "nginx", "nginx: worker process" },
		{ "sshd: root@pts/0", "sshd", "sshd" },
		{ "/usr/bin/python3 /usr/bin/salt-master Reactor", "python3",
		  "salt-master Reactor" },
		{ "/opt/chrome/chrome --type=renderer --key=a/secret", "chrome", "chrome" },
		{ "redis-server 127.0.0.1:6379", "redis-server", "redis-server" },
		{ "-bash", "bash", "bash" },
		{ "", "hidden", "hidden" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO(free) char *arguments = strdup(cases[i][0]);
		AUTO(free) char *title = NULL;

		for (char *bar = arguments; (bar = strchr(bar, '|'));)
			*bar++ = '\0';
		title = title_from(arguments, strlen(cases[i][0]) + 1, cases[i][1]);
		cr_expect_str_eq(title, cases[i][2], "%s gave %s", cases[i][0], title);
	}
}

Test(survey, units_and_containers_under_each_driver)
{
	static const char *const cases[][4] = {
		{ "/system.slice/cron.service", "cron.service" },
		{ "/user.slice/user@1.service/app.slice/sshd.service", "user@1.service" },
		{ "/system.slice/docker-" ID ".scope/system.slice/postgresql.service", NULL, ID },
		{ "/docker/" ID "/kubepods/pod" UID "/" OTHER_ID, NULL, ID },
		{ "/system.slice/ci.service/docker-" ID ".scope", "ci.service" },
		{ "/system.slice/ci.service/" SYSTEMD_POD, "ci.service" },
		{ "/lxc.payload.guest/system.slice/sshd.service" },
		{ "/lxc/100/ns/system.slice/docker-" ID ".scope" },
		{ "/delegated/system.slice/sshd.service" },
		{ "/docker/" ID, NULL, ID },
		{ "/system.slice/docker-" ID ".scope", NULL, ID },
		{ "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope" },
		{ "/kubepods/burstable/pod" UID "/" ID, NULL, ID, UID },
		{ "/../../" SYSTEMD_POD "/cri-containerd-" ID ".scope", NULL, ID, UID },
		{ "/system.slice/containerd.service/" SYSTEMD_POD ":cri-containerd:" ID, NULL, ID,
		  UID },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		CLEARED(subject) struct subject subject = { 0 };
		struct label uid;

		cr_assert_eq(container_parse_cgroup(cases[i][0], &subject), 0);
		cr_expect(same(subject.unit, cases[i][1]) &&
				  same(subject.container_id, cases[i][2]),
			  "%s", cases[i][0]);
		cr_expect(same(container_parse_pod_uid(cases[i][0], &uid) ? uid.text : NULL,
			       cases[i][3]));
	}
}

Test(survey, pods_from_their_logs)
{
	CLEARED(subject) struct subject subject = { .container_id = strdup(ID) };
	AUTO(free) char *cut = text_format("%0220d_shop_app-%.21s.log", 0, ID);

	cr_assert_not(container_parse_log_name("api_shop_app-0123456789ab.log", &subject));
	cr_assert(container_parse_log_name("api-7d9f_shop_side-car-" ID ".log", &subject));
	cr_assert(same(subject.pod, "api-7d9f") && same(subject.pod_namespace, "shop") &&
		  same(subject.container, "side-car"));
	cr_assert_eq(strlen(cut), NAME_MAX);
	cr_assert(container_parse_log_name(cut, &subject) && same(subject.container, "app"));
	cr_assert(container_parse_pod_folder("bank_till_" UID, UID, &subject));
	cr_assert(same(subject.pod, "till") && same(subject.pod_namespace, "bank"));
}

Test(survey, selectors)
{
	const struct subject subject = { .comm = "python3",
					 .name = "app.py",
					 .unit = "web.service",
					 .pod = "api-7d9f",
					 .pod_namespace = "shop",
					 .container = "app",
					 .container_id = ID };
	const struct selector fitting[] = {
		{ "app.py" }, { "py*" }, { "app" }, { "0123456789ab" }, { .unit = "web" },
		{ .pod = "api-*" }, { "app", .pod = "shop/api-7d9f" }, { 0 },
	}, others[] = {
		{ "0123" }, { .unit = "we" }, { .pod = "bank/api-7d9f" }, { "app", "db" },
	};

	for (size_t i = 0; i < COUNT(fitting); i++)
		cr_expect(selector_fits(&fitting[i], &subject), "%zu", i);
	for (size_t i = 0; i < COUNT(others); i++)
		cr_expect_not(selector_fits(&others[i], &subject), "%zu", i);
	cr_expect_not(selector_fits(&(struct selector){ .pod = "*" }, &(struct subject){ 0 }));
}

Test(survey, paths_from_inside_a_cgroup_namespace)
{
	static const char *const cases[][2] = {
		{ "0::/\n", "/pods/a/leakd" }, { "0::/../../b/app\n", "/pods/b/app" },
		{ "0::/../../..\n", "/" },     { "5:cpu,memory:/../x\n0::/wrong\n", "/pods/a/x" },
		{ "5:memory2:/x\n", NULL },
	};
	const struct hierarchy hierarchy = { 2, "/sys/fs/cgroup", "", "/pods/a/leakd" };

	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO(free) char *path = hierarchy_parse_path(&hierarchy, cases[i][0], "memory");

		cr_expect(same(path, cases[i][1]), "%s gave %s", cases[i][0], path);
	}
	cr_assert_null(hierarchy_directory(&hierarchy, "/../outside"));
}

Test(survey, mounts)
{
	char text[] = MOUNTS, *cursor = text;
	struct mount mount;

	cr_assert(mounts_next(&cursor, &mount));
	cr_assert(same(mount.root, "/a b") && same(mount.type, "cgroup") &&
		  same(mount.options, "rw,memory"));
	cr_assert_not(mounts_next(&cursor, &mount));
}

Test(survey, only_the_kernel_names_a_victim)
{
	cr_assert_eq(kernel_log_parse_victim("3,9,1,-;Memory cgroup out of memory: Killed process "
					     "77 (a) total-vm:1kB"),
		     77);
	cr_assert_eq(kernel_log_parse_victim("6,9,1,-;x[5]: Killed process 77: segfault"), 0);
	cr_assert_eq(kernel_log_parse_victim("12,9,1,-;Killed process 77 (a)"), 0);
}

Test(survey, no_byte_is_in_two_parts)
{
	struct group_counters group = { .usage = 1000 }, host = { 0 };

	counters_parse_cgroup(2,
			      "anon 400\nfile 300\nkernel 200\nsock 100\nshmem 120\n"
			      "inactive_file 150\nactive_file 30\nslab_reclaimable 50\n",
			      &group);
	cr_assert(group.parts[PART_PAGE_CACHE] == 180 && group.parts[PART_KERNEL] == 150);
	cr_assert_eq(group.firm, 770);
	counters_parse_host("MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 400 kB\n"
			    "Cached: 300 kB\nSwapCached: 0 kB\nAnonPages: 400 kB\nShmem: 50 kB\n"
			    "SUnreclaim: 60 kB\n",
			    "", &host);
	cr_assert_eq(host.parts[PART_PAGE_CACHE], 250 * KIB);
	cr_assert_eq(host.parts[PART_UNACCOUNTED], 140 * KIB);
	cr_assert_eq(host.firm, 600 * KIB);
}

Test(survey, damaged_text_is_harmless)
{
	static const char *const seeds[] = {
		STAT,
		MOUNTS,
		"0::/../" SYSTEMD_POD "/crio-" ID ".scope\n",
		"api_shop_app-" ID ".log",
		"/usr/bin/python3 -u -m app: worker --x",
	};

	for (uint64_t round = 0; round < 20000; round++) {
		AUTO(free) char *text = strdup(seeds[round % COUNT(seeds)]);
		size_t size = hash_word(round) % (strlen(text) + 1);

		for (uint64_t edit = 1; size > 0 && edit <= round % 4; edit++)
			text[hash_word(round * 8 + edit) % size] =
				" /:-_()\n\\"[(round / 4 + edit) % 10];
		parse_as_everything(text, size);
	}
}

Test(survey, the_kubelets_reserve_is_its_largest_threshold)
{
	static const struct {
		const char *settings;
		uint64_t reserve;
	} cases[] = {
		{ "evictionHard:\n  memory.available: 750Mi\n  nodefs.available: 10%\n",
		  750 * MIB },
		{ "{\"evictionHard\": {\"memory.available\": \"25%\"}}", 2 * GIB },
		{ "--eviction-hard=memory.available<1G --eviction-soft=memory.available<1.5Gi "
		  "--eviction-soft-grace-period=memory.available=9000000000s",
		  1536 * MIB },
		{ "evictionSoftGracePeriod:\n  memory.available: 1m30s\n", 100 * MIB },
		{ "memory.available: 9Ti", 100 * MIB },
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		cr_expect_eq(kubelet_parse_reserve(cases[i].settings, 8 * GIB), cases[i].reserve,
			     "%s", cases[i].settings);
}

Test(survey, a_launch_is_its_words_but_not_its_numbers)
{
#define LAUNCH(words) name_hash_launch(0, words, sizeof(words))
	cr_expect_eq(LAUNCH("gunicorn\0shop:app\0-b\0:8001\0/releases/3fa9c1"),
		     LAUNCH("gunicorn\0shop:app\0-b\0:8002\0/releases/77e0b2"));
	cr_expect_neq(LAUNCH("gunicorn\0shop:app"), LAUNCH("gunicorn\0blog:app"));
	cr_expect_neq(LAUNCH("gunicorn\0app1:app"), LAUNCH("gunicorn\0app2:app"));
}
