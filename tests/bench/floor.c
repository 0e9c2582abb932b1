/* Usage: floor 2|3 PID. Puts programs that do nothing on the probes that leakd would use, until it
 * is killed: the least that a tracer can cost with so many traps for a malloc and a free. Where the
 * kernel has no sessions, there are always three. */
#include "tracer/uprobe/attachment.h"

#include <bpf/bpf.h>

static int load_empty(bool available, unsigned attach_type, bool skip_return)
{
	const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0,
					   .imm = skip_return },
					 { BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type);

	return available ? bpf_prog_load(BPF_PROG_TYPE_KPROBE, "nothing", "Dual BSD/GPL", code,
					 COUNT(code), &options)
			 : -1;
}

int main(int argc, char **argv)
{
	struct plan_options options = { .pid = argc == 3 ? (pid_t)strtol(argv[2], NULL, 10) : 0 };
	struct error error = { "cannot read that process; give the PID of one" };
	struct uprobe_programs programs;
	struct attachment *attachment;
	struct features features;
	struct modules *modules;
	struct image *image;
	struct plan plan = { 0 };

	if (options.pid > 0 && features_find(&features, &error) == 0 &&
	    modules_new(&modules) == 0 && image_new(modules, options.pid, &image) == 0) {
		options.no_return_probes = !features.return_probes;
		programs.session_fd = load_empty(features.sessions, ATTACH_TYPE_UPROBE_SESSION,
						 argv[1][0] == '2');
		programs.multi_fd =
			load_empty(features.uprobe_multi, ATTACH_TYPE_UPROBE_MULTI, false);
		programs.perf_fd = load_empty(true, 0, false);
		if (plan_make(image, &options, &plan) == 0 &&
		    attachment_new(&features, &programs, options.pid, plan.uprobes, plan.count,
				   &attachment, &error) == 0 &&
		    attachment_start(attachment, &error) == 0)
			pause();
	}
	log_line("%s", error.text);
	return 1;
}
