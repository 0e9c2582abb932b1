/* What V8 remembers of a program's source: its scripts, functions and variables. A function here is
 * a SharedFunctionInfo, and a scope is a ScopeInfo. */
#pragma once

#include "lang/v8/objects.h"

uint64_t v8_function_of(struct v8 *v8, uint64_t closure);      /* 0 if that is no closure */
uint64_t v8_function_script(struct v8 *v8, uint64_t function); /* 0 for a built-in */
/* Its own name, or else the one that V8 inferred from where it was assigned. False if neither. */
bool v8_function_name(struct v8 *v8, uint64_t function, char *text, size_t size);
int32_t v8_function_start(struct v8 *v8, uint64_t function); /* in its script; -1 if not known */

/* The script's path, or "". Returns whether it is the application's: not Node's, nor a package's.
 */
bool v8_script_path(struct v8 *v8, uint64_t script, char *text, size_t size);
/* The line, from 1, of a position in the script's source; 0 if not known. It reads that far. */
unsigned v8_script_line(struct v8 *v8, uint64_t script, int32_t position);

/* The name of the variable in one slot of a context that has `slots`; 0 if there is none. */
uint64_t v8_scope_variable(struct v8 *v8, uint64_t scope, uint32_t slots, uint32_t slot);
size_t v8_scope_bytes(struct v8 *v8, uint64_t scope);
