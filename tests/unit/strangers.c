/* Interpreters whose frames leakd cannot read are told by their native frames. */
#include "lang/strangers.h"

#include <criterion/criterion.h>

/* The name in the blind spot that this frame brings, or "". */
static struct label stranger_at(const char *function, const char *module, bool in_opener)
{
	struct frame frame = { (char *)function, (char *)module };
	struct site_evidence site = { .frames = &frame, .frame_count = 1 };
	struct opener opener = { .site = { .frames = &frame, .frame_count = 1 } };
	struct trace_evidence evidence = { .sites = &site,
					   .site_count = !in_opener,
					   .openers = &opener,
					   .opener_count = in_opener };
	struct label name = { "" };

	cr_assert_eq(strangers_add_blind_spots(&evidence), 0);
	cr_assert_leq(evidence.blind_spots.count, 1);
	if (evidence.blind_spots.count > 0)
		snprintf(name.text, sizeof(name.text), "%s",
			 evidence.blind_spots.items->arguments->text);
	remarks_clear(&evidence.blind_spots);
	return name;
}

Test(strangers, are_named_in_the_stacks_of_blocks_and_of_descriptors)
{
	static const struct {
		const char *function, *module, *name;
	} frames[] = {
		{ NULL, "libmozjs-102.so.0", "SpiderMonkey" },
		{ "duk_pcall_method", "server", "Duktape" },
		{ "mono_runtime_invoke_checked", "game", "Mono" },
		{ NULL, "mono-sgen", "Mono" },
		{ "mrb_vm_exec", "h2o", "mruby" },
		{ "mp_execute_bytecode", "board", "MicroPython" },
		{ "execute_command_internal", "bash", "Bash" },
		{ NULL, "mawk", "awk" },
		{ "execute_command", "tomahawk", "" },
	};

	for (size_t i = 0; i < 2 * COUNT(frames); i++) {
		struct label name =
			stranger_at(frames[i / 2].function, frames[i / 2].module, i % 2);

		cr_expect_str_eq(name.text, frames[i / 2].name);
	}
}
