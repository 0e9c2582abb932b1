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
};

static bool goes_through(const struct site_evidence *site, const char *patterns)
{
	for (const struct frame *frame = site->frames; frame < site->frames + site->frame_count;
	     frame++)
		if (text_matches(frame->function, patterns) ||
		    text_matches(frame->module, patterns))
			return true;
	return false;
}

int strangers_add_blind_spots(struct trace_evidence *evidence)
{
	int result = 0;

	for (size_t i = 0; i < COUNT(strangers); i++)
		for (size_t j = 0; result == 0 && j < evidence->site_count; j++)
			if (goes_through(&evidence->sites[j], strangers[i].patterns))
				result = REMARK(&evidence->blind_spots, "script_frames_unread",
						strangers[i].name);
	return result;
}
