/* The names of a JVM's classes, and of their fields. */
#pragma once

#include "lang/hotspot/vm.h"

/* As source writes it: "java.util.HashMap$Node[]". The serial number of a lambda's or another
 * generated class is left out, so that a name means the same in every run. */
struct vm_text class_name(const struct vm *vm, uint64_t class);
const char *class_simple_name(const char *name); /* without its package */

/* The offset of a field in instances of the class, or in its mirror if it is static; 0 if it has
 * none so named. Instance fields may be inherited. */
uint32_t class_find_field(const struct vm *vm, uint64_t class, bool is_static, const char *name);
/* Empty if no declared field lies there. */
struct vm_text class_field_name(const struct vm *vm, uint64_t class, bool is_static,
				uint32_t offset);
