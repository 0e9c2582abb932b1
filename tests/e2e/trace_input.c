/* What `leakd trace` refuses, and how. */
#include "reports.h"
#include "tracer/trace.h"

#include <elf.h>
#include <signal.h>
#include <sys/stat.h>

static void expect_refusal(struct outcome outcome, int status, const char *cause)
{
	cr_expect_eq(outcome.status, status, "%d for '%s': %s", outcome.status, cause, outcome.err);
	cr_expect_eq(occurrences(outcome.err, "\n"), 1, "not one line: %s", outcome.err);
	cr_expect_str_empty(outcome.out);
	expect_text(outcome.err, cause);
}

Test(usage, wrong_flags_and_values)
{
	expect_refusal(leakd_run("trace"), 2, "nothing to trace");
	expect_refusal(leakd_run("trace", "--colour"), 2, "unknown option '--colour'");
	expect_refusal(leakd_run("trace", "-p"), 2, "--pid needs a value");
	expect_refusal(leakd_run("trace", "-p", "12x"), 2, "'12x' is not valid");
	expect_refusal(leakd_run("trace", "-p", "99999999999"), 2, "out of range");
	expect_refusal(leakd_run("trace", "--duration", "30", "--", "true"), 2, "such as 500ms");
	expect_refusal(leakd_run("trace", "--duration", "0s", "--", "true"), 2, "out of range");
	expect_refusal(leakd_run("trace", "--format", "xml", "--", "true"), 2, "text, json");
	expect_refusal(leakd_run("trace", "--budget", "200", "--", "true"), 2, "up to 100");
	expect_refusal(leakd_run("trace", "--budget", "1", "--exact", "--", "true"), 2,
		       "no budget");
	expect_refusal(leakd_run("trace", "-p", "4194305", "--tree", "4194305"), 2, "only one of");
	expect_refusal(leakd_run("trcae"), 2, "unknown command");
}

Test(usage, a_command_line_is_in_json_only_when_asked_for)
{
	struct child child = child_start_ready(
		WORDS("sh", "-c", "echo ready; while sleep 1; do :; done", "hunter2"));
	const char *pid = child.pid_text.text;
	struct outcome plain =
		leakd_run("trace", "-p", pid, "--duration", "200ms", "--format", "json");

	expect_text(plain.out, "\"comm\":\"sh\"");
	expect_no_text(plain.out, "hunter2");
	expect_text(leakd_run("trace", "-p", pid, "--duration", "200ms", "--format", "json",
			      "--show-command-lines")
			    .out,
		    "hunter2");
}

Test(targets, missing_ones)
{
	expect_refusal(leakd_run("trace", "-p", "4194305"), 1, "no such process");
	expect_refusal(leakd_run("trace", "--", "./no-such-program"), 1, "No such file");
	expect_refusal(leakd_run("trace", "--suppressions", "no-such-file", "--", "true"), 1,
		       "no-such-file");
}

Test(targets, a_zombie)
{
	struct child child = child_start(WORDS("true"));

	WAIT_FOR(!child_is_alive(&child));
	expect_refusal(leakd_run("trace", "-p", child.pid_text.text), 1, "zombie");
}

Test(targets, a_reused_pid)
{
	struct child child = child_start_ready(WORDS(TARGET("depot"), "healthy"));
	const struct trace_options options = { { SCOPE_PROCESS, child.pid }, .start_ticks = 1 };
	struct error error;

	cr_expect_eq(trace_run(&options, &error), -ESRCH);
	expect_text(error.text, "its PID is another's");
}

Test(targets, a_kernel_thread)
{
	AUTO(free) char *name = NULL;

	if (file_read(&name, 64, "/proc/2/comm") < 0 || strcmp(name, "kthreadd\n") != 0)
		cr_skip_test("this PID namespace has no kernel threads");
	expect_refusal(leakd_run("trace", "-p", "2"), 1, "kernel thread");
}

Test(targets, a_32_bit_program)
{
	/* mov $29, %eax; int $0x80 is pause(). */
	const struct {
		Elf32_Ehdr header;
		Elf32_Phdr segment;
		uint8_t code[8];
	} program = {
		{ { ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT },
		  ET_EXEC,
		  EM_386,
		  EV_CURRENT,
		  0x100054,
		  sizeof(Elf32_Ehdr),
		  0,
		  0,
		  sizeof(Elf32_Ehdr),
		  sizeof(Elf32_Phdr),
		  1 },
		{ PT_LOAD, 0, 0x100000, 0, sizeof(program), sizeof(program), PF_R | PF_X, 4096 },
		{ 0xb8, 29, 0, 0, 0, 0xcd, 0x80 },
	};
	const char *path = scratch_file("narrow", "");
	FILE *file = fopen(path, "we");
	struct child child;
	char link[40], running[256] = "";

	cr_assert(file && fwrite(&program, sizeof(program), 1, file) == 1 && fclose(file) == 0);
	chmod(path, 0700);
	child = child_start(WORDS(path));
	snprintf(link, sizeof(link), "/proc/%d/exe", child.pid);
	WAIT_FOR(!child_is_alive(&child) ||
		 (readlink(link, running, sizeof(running) - 1) > 0 && strstr(running, "narrow")));
	if (!child_is_alive(&child)) { /* execvp() hands what the kernel refuses to a shell */
		cr_assert_lt(child_finish(&child).status, 128, "it ran, and crashed");
		cr_skip_test("this kernel does not run 32-bit x86 programs");
	}
	expect_refusal(leakd_run("trace", "-p", child.pid_text.text), 1, "32-bit");
}

Test(host, no_privileges_or_no_btf)
{
	struct child child = child_start_ready(WORDS(TARGET("depot"), "healthy"));

	expect_refusal(run_program(WORDS("setpriv", "--bounding-set=-all", "--inh-caps=-all",
					 leakd_path(), "trace", "-p", child.pid_text.text)),
		       1, "root");
	expect_refusal(run_program(WORDS("env", "LEAKD_DISABLE=btf", leakd_path(), "trace", "-p",
					 child.pid_text.text)),
		       1, "btf");
}
