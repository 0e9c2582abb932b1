#include "lang/hotspot/objects.h"

#define LAST_UNCOLOURED_Z 20 /* after it, Java 21 to 23 have both kinds and then only the new */

int encoding_read(const struct vm *vm, struct encoding *encoding)
{
	uint64_t range = vm_variable(vm, VM_HEAP) + vm_fact(vm, VM_HEAP_RANGE);
	bool compact = vm_variable(vm, VM_COMPACT_HEADERS);
	/* Versions that have dropped the option always compress. */
	bool narrow_classes = !vm_has(vm, VM_NARROW_CLASSES) || vm_variable(vm, VM_NARROW_CLASSES);

	*encoding = (struct encoding){
		.vm = vm,
		.heap_start = pages_read_word(vm->pages, range),
		.heap_bytes = pages_read_word(vm->pages, range + 8) * sizeof(uint64_t),
		.oop_base = vm_variable(vm, VM_OOP_BASE),
		.oop_shift = vm_variable(vm, VM_OOP_SHIFT) % 64,
		.oop_bytes = vm_variable(vm, VM_NARROW_OOPS) ? 4 : 8,
		.class_base = narrow_classes ? vm_variable(vm, VM_CLASS_BASE) : 0,
		.class_shift = narrow_classes ? vm_variable(vm, VM_CLASS_SHIFT) % 64 : 0,
		.class_bytes = compact		? 0
			       : narrow_classes ? 4
						: 8,
		.mark_class_shift = vm_fact(vm, VM_HEADER_CLASS_SHIFT) % 64,
		.coloured = vm_variable(vm, VM_USES_Z) && vm->version > LAST_UNCOLOURED_Z &&
			    (!vm_has(vm, VM_Z_GENERATIONS) || vm_variable(vm, VM_Z_GENERATIONS)),
		.alignment = vm_variable(vm, VM_ALIGNMENT),
	};
	if (encoding->alignment < 8 || __builtin_popcount(encoding->alignment) != 1 ||
	    (compact && !encoding->mark_class_shift))
		return -ENOTSUP;
	return 0;
}

/* On x86-64 the address starts just above whichever of four bits is set. */
static uint64_t uncolour(const struct encoding *encoding, uint64_t reference)
{
	if (!encoding->coloured)
		return reference;
#ifdef __x86_64__
	return reference >> (13 + __builtin_ctzll(reference >> 12 | 8));
#else
	return reference >> 16;
#endif
}

uint64_t object_of_handle(const struct encoding *encoding, uint64_t handle)
{
	return uncolour(encoding, pages_read_word(encoding->vm->pages, handle));
}

uint64_t object_field(const struct encoding *encoding, uint64_t object, uint32_t offset)
{
	if (!object || !offset)
		return 0;
	if (encoding->oop_bytes == 8)
		return object_of_handle(encoding, object + offset);
	return object_of_narrow(encoding,
				pages_read_number(encoding->vm->pages, object + offset, 4));
}

uint64_t class_mirror(const struct encoding *encoding, uint64_t class)
{
	return object_of_handle(encoding, vm_field(encoding->vm, class, VM_CLASS_MIRROR));
}
