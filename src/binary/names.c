#include "binary/names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#define MAX_NAME 1024

/* Libraries and interpreters that allocate on behalf of their callers. */
static const char system_modules[] =
	"[[]vdso]|ld-*|libc.*|libc-[0-9]*|libm.so*|libpthread*|libdl[.-]*|librt[.-]*|"
	"libstdc++*|libc++*|libgcc_s*|libstd-*.so|"
	"libjemalloc*|libtcmalloc*|libmimalloc*|"
	"python|python[23]*|libpython*|node|nodejs|libnode.so*|"
	"java|libjvm.so|libjli.so|libjava.so|ruby|ruby[23]*|libruby*|php|php[-78]*|libphp*|"
	"perl|libperl*|libcoreclr.so|"
	"libglib-2.0*|libgobject-2.0*|libffi*|libuv.so*";

/* The same code where it is linked or inlined into a program. */
static const char system_functions[] =
	/* The standard libraries of C++ and Rust */
	"std::*|core::*|alloc::*|hashbrown::*|operator new*|"
	/* The insides of C libraries, and of cgo */
	"__*|_start|_start_c|_IO_*|_dl_*|_int_*|libc_start_*|start_thread|clone|clone3|"
	"sysmalloc*|default_malloc|_cgo_*|x_cgo_*|"
	/* Allocators */
	"je_*|_rjem_*|tc_*|tcmalloc::*|mi_*|_mi_*|"
	"malloc|calloc|realloc|reallocarray|aligned_alloc|memalign|posix_memalign|"
	/* C functions that allocate, map or touch memory for their callers */
	"strdup|strndup|asprintf|vasprintf|getdelim|getline|fopen|pthread_create|qsort*|raise|"
	"mmap|mmap64|mremap|brk|sbrk|memset|memcpy|memmove";

/* Thin wrappers: whoever calls one decides what becomes of the block. */
static const char wrappers[] =
	"x[mc]alloc|xrealloc|xstrdup|z[mc]alloc*|zrealloc*|ztry*alloc*|zstrdup|CRYPTO_*alloc*|"
	"CRYPTO_strdup|jv_mem_*|sqlite3*alloc*|uv__*alloc|*PyMem_*|*PyObject_*alloc";

static const char system_files[] = "/usr/include/*|*/include/c++/*|/rustc/*|/rust/deps/*";

static const char system_generated[] =
	"Builtin:*|BytecodeHandler:*|Stub:*|Handler:*|RegExp*|"
	"Interpreter|StubRoutines*|* java.*|* jdk.*|* sun.*|*Blob|*_stub*|*adapters*";

struct output {
	char text[MAX_NAME];
	size_t length;
	jmp_buf full;
};

/* A short symbol can stand for a name of any length, so the demangler is not left to finish. */
static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	size_t taken = MIN(length, sizeof(output->text) - output->length);

	memcpy(output->text + output->length, text, taken);
	output->length += taken;
	if (taken < length)
		longjmp(output->full, 1);
}

static bool demangle(const char *symbol, struct output *output)
{
	if (setjmp(output->full) != 0)
		return true;
	/* Rust's older names are also valid C++ names, so it goes first. */
	if (rust_demangle_callback(symbol, 0, append, output))
		return true;
	output->length = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_ANSI, append, output);
}

char *name_demangle(const char *symbol)
{
	static const char *const suffixes[] = { "@",	  ".cold",	 ".constprop.",
						".isra.", ".part.",	 ".lto_priv.",
						".llvm.", ".localalias", ".__uniq." };
	char plain[4 * MAX_NAME];
	struct output output = { .length = 0 };

	snprintf(plain, sizeof(plain), "%s", symbol);
	for (size_t i = 0; i < COUNT(suffixes); i++) {
		char *suffix = strstr(plain, suffixes[i]);

		if (suffix && suffix > plain)
			*suffix = '\0';
	}
	if (plain[0] == '_' && demangle(plain, &output))
		return strndup(output.text, output.length);
	return strndup(plain + (text_starts_with(plain, "__GI_") ? strlen("__GI_") : 0), MAX_NAME);
}

/* Rust's "<&Type as Trait>::method" belongs with the type, or with the trait if the type is built
 * in. */
static const char *rust_subject(const char *name)
{
	const char *trait;

	if (!name || name[0] != '<')
		return name;
	name += strspn(name, "<&");
	name += text_starts_with(name, "mut ") ? strlen("mut ") : 0;
	trait = strstr(name, " as ");
	return trait && !memchr(name, ':', (size_t)(trait - name)) ? trait + strlen(" as ") : name;
}

bool frame_is_own(const struct frame *frame, struct module *module)
{
	if (text_matches(module_name(module), system_modules))
		return false;
	/* A module of Python's own library, unlike one that was installed. */
	if (strstr(module->path, "/lib-dynload/"))
		return false;
	return !text_matches(rust_subject(frame->function), system_functions) &&
	       !text_matches(frame->function, wrappers) && !text_matches(frame->file, system_files);
}

/* Go's own packages have no dot in their first part; nor need a program's, so they are listed. */
bool go_frame_is_own(const struct frame *frame)
{
	static const char standard[] =
		" archive bufio bytes cmp compress container context crypto database debug embed "
		"encoding errors expvar flag fmt go hash html image index internal io iter log "
		"maps math mime net os path plugin reflect regexp runtime slices sort strconv "
		"strings structs sync syscall testing text time type unicode unique unsafe vendor "
		"weak ";
	const char *name = frame->function ?: "";
	size_t length = strcspn(name, "./:"), path_length = strcspn(name, "/([");
	char word[16];

	if (!name[length] || strstr(name, "._Cfunc_") || strstr(name, "._cgo_"))
		return false;
	if ((name[path_length] == '/' && length < path_length) || length + 3 > sizeof(word))
		return true;
	snprintf(word, sizeof(word), " %.*s ", (int)length, name);
	return !strstr(standard, word);
}

/* Cuts ":NUMBER" off the end of `text`. */
static bool cut_number(char *text, unsigned *number)
{
	char *colon = strrchr(text, ':'), *end;
	unsigned long value;

	if (!colon || !isdigit((unsigned char)colon[1]))
		return false;
	value = strtoul(colon + 1, &end, 10);
	if (*end)
		return false;
	*colon = '\0';
	*number = (unsigned)value;
	return true;
}

/* V8 writes "JS:*name file:line:column". The mark tells how far it is optimised, which changes. */
static int name_script_frame(const char *name, struct frame *frame)
{
	const char *function = name + strspn(name, "~^+*'");
	const char *space = strstr(function, " /") ?: strrchr(function, ' ');
	size_t length = space ? (size_t)(space - function) : strlen(function);

	frame->function = length > 0 ? strndup(function, length) : strdup("(anonymous)");
	frame->file = space && space[1] ? strdup(space + 1) : NULL;
	if (frame->file && cut_number(frame->file, &frame->line))
		cut_number(frame->file, &frame->line);
	frame->own = frame->file && !text_starts_with(frame->file, "node:");
	return frame->function ? 0 : -ENOMEM;
}

int name_generated_frame(const char *name, struct frame *frame)
{
	if (text_matches(name,
			 "JS:*|LazyCompile:*|Function:*|Script:*|Eval:*|InterpretedFunction:*"))
		return name_script_frame(strchr(name, ':') + 1, frame);
	frame->function = strdup(name);
	frame->own = !text_matches(name, system_generated);
	return frame->function ? 0 : -ENOMEM;
}
