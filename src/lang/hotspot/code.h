/* What lies at an address in a JVM's generated code: how to leave its frame, and which methods run
 * there. */
#pragma once

#include "lang/hotspot/vm.h"

#define FRAME_RECORD_BYTES 16 /* the caller's frame pointer, and the return address */

/* An interpreter's frame, from its frame pointer. */
#define INTERPRETER_CALLER_SP (-8)
#define INTERPRETER_METHOD (-24)
#ifdef __x86_64__
#define INTERPRETER_BYTECODE(vm) ((void)(vm), -64)
#else
#define INTERPRETER_BYTECODE(vm) ((vm)->has_continuations ? -80 : -72)
#endif

enum code_kind {
	CODE_NONE,
	CODE_INTERPRETER,
	CODE_COMPILED, /* a method, or the wrapper of a native one */
	CODE_STUB,
};

struct code {
	enum code_kind kind;
	uint64_t blob;
	uint32_t frame_bytes; /* with the return address; 0 if only the frame pointer tells */
};

struct code code_returned_to(const struct vm *vm, uint64_t address);

struct position {
	uint64_t method;
	uint32_t bytecode; /* its index; UINT32_MAX if it is not known */
};

/* The methods that run where compiled code is returned to, innermost first. Gives their count. */
size_t code_positions(const struct vm *vm, struct code code, uint64_t address,
		      struct position *positions, size_t most);
struct position position_in_interpreter(const struct vm *vm, uint64_t method, uint64_t bytecode);

struct java_place {
	struct vm_text class, method, file;
	unsigned line;
};

/* False if no method is there. */
bool position_describe(const struct vm *vm, struct position position, struct java_place *place);
