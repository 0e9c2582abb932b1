#include "lang/strangers.h"

/* Patterns of their functions' names, or of their files'. */
static const struct {
	const char *name, *patterns;
} strangers[] = {
	{ "Perl", "Perl_runops_*|perl_run" },
	{ "Lua", "luaV_execute|lua_pcall*|lua_resume|lj_BC_*|libluajit*" },
	{ "Erlang", "beam.smp" },
	{ ".NET", "libcoreclr.so" },
	{ "PyPy", "libpypy*" },
	{ "R", "Rf_eval" },
	{ "Tcl", "TclNRRunCallbacks|Tcl_EvalEx" },
	{ "Julia", "libjulia*" },
	{ "Guile", "scm_call_n" },
	{ "OpenJ9", "libj9vm*" },
	{ "QuickJS", "JS_CallInternal" },
	{ "JavaScriptCore", "bun|libjavascriptcore*" },
	{ "SpiderMonkey", "libmozjs*" },
	{ "Duktape", "duk_pcall*|duk_eval_raw|duk_call*" },
	{ "Mono", "mono_runtime_invoke*|mono-sgen|libmonosgen*" },
	{ "mruby", "mrb_vm_exec" },
	{ "MicroPython", "mp_execute_bytecode|micropython" },
	{ "Bash", "execute_command_internal" },
	{ "awk", "gawk|mawk" },
};

static bool goes_through(const struct frame *frames, size_t count, const char *patterns)
{
	for (const struct frame *frame = frames; frame < frames + count; frame++)
		if (text_matches(frame->function, patterns) ||
		    text_matches(frame->module, patterns))
			return true;
	return false;
}

static bool is_met(const struct trace_evidence *evidence, const char *patterns)
{
	for (size_t i = 0; i < evidence->site_count; i++)
		if (goes_through(evidence->sites[i].frames, evidence->sites[i].frame_count,
				 patterns))
			return true;
	for (size_t i = 0; i < evidence->opener_count; i++)
		if (goes_through(evidence->openers[i].site.frames,
				 evidence->openers[i].site.frame_count, patterns))
			return true;
	return false;
}

int strangers_add_blind_spots(struct trace_evidence *evidence)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < COUNT(strangers); i++)
		if (is_met(evidence, strangers[i].patterns))
			result = REMARK(&evidence->blind_spots, "script_frames_unread",
					strangers[i].name);
	return result;
}
