#include "lang/hotspot/stacks.h"
#include "lang/hotspot/code.h"

#define MOST_STACK_BYTES (8 * MIB)
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)

/* A copy that a collection left behind says so in its header. */
static bool is_object(const struct classes *classes, uint64_t address)
{
	const struct vm *vm = classes->encoding.vm;

	return classes_of_object(classes, address) &&
	       ((pages_read_word(vm->pages, address) & MARK_STATE) != MARK_MOVED ||
		vm_field(vm, vm_variable(vm, VM_HEAP), VM_COLLECTING));
}

void stack_scan_range(const struct classes *classes, uint64_t start, uint64_t end, uint64_t method,
		      stack_visitor visit, void *context)
{
	const struct encoding *encoding = &classes->encoding;
	struct pages *pages = encoding->vm->pages;

	end = MIN(end, start + MOST_STACK_BYTES);
	for (uint64_t at = pages_skip_absent(pages, start); at >= start && at < end;
	     at = (at + 8) % PAGE_BYTES ? at + 8 : pages_skip_absent(pages, at + 8)) {
		uint64_t word = pages_read_word(pages, at);
		const uint64_t readings[] = { word, object_of_narrow(encoding, word),
					      object_of_narrow(encoding, word >> 32) };
		size_t count =
			encoding->oop_bytes == 4 && !object_is_in_heap(encoding, word) ? 3 : 1;

		for (size_t i = 0; i < count; i++)
			if (is_object(classes, readings[i]))
				visit(readings[i], method, context);
	}
}

struct java_frame {
	uint64_t sp, fp, pc;
};

/* Gives the frame's method, or 0, and where its locals end. Leaves `frame` as its caller. An
 * interpreted method's locals lie in its caller's frame, above the record. */
static uint64_t leave(const struct vm *vm, struct java_frame *frame, uint64_t *end)
{
	struct code code = code_returned_to(vm, frame->pc);
	uint64_t record = frame->sp + code.frame_bytes - FRAME_RECORD_BYTES, method = 0;

	if (code.kind == CODE_INTERPRETER) {
		record = frame->fp;
		method = pages_read_word(vm->pages, record + INTERPRETER_METHOD);
		frame->sp = pages_read_word(vm->pages, record + INTERPRETER_CALLER_SP);
		*end = pages_read_word(vm->pages, record + INTERPRETER_BYTECODE(vm) + 8);
		*end = 8 + (*end < MOST_STACK_BYTES ? record + 8 * *end : *end);
	} else {
		method = code.kind == CODE_COMPILED ? vm_field(vm, code.blob, VM_BLOB_METHOD) : 0;
		frame->sp += code.frame_bytes;
		/* The saved frame pointer is the caller's, and compiled code keeps objects in it.
		 */
		*end = code.frame_bytes >= FRAME_RECORD_BYTES ? record : 0;
	}
	frame->fp = pages_read_word(vm->pages, record);
	frame->pc = pages_read_word(vm->pages, record + 8) & CODE_ADDRESS_MASK;
	return method;
}

/* A thread that is waiting, or is outside Java, has noted its last Java frame. Of one that runs,
 * and beyond a call from native code, the frames are not known. */
void stack_scan_thread(const struct classes *classes, uint64_t thread, stack_visitor visit,
		       void *context)
{
	const struct vm *vm = classes->encoding.vm;
	uint64_t anchor = thread + vm_fact(vm, VM_THREAD_ANCHOR);
	uint64_t top = vm_field(vm, thread, VM_THREAD_STACK);
	uint64_t start = top - MIN(vm_field(vm, thread, VM_THREAD_STACK_BYTES), MOST_STACK_BYTES);
	struct java_frame frame = { vm_field(vm, anchor, VM_ANCHOR_SP),
				    vm_field(vm, anchor, VM_ANCHOR_FP),
				    vm_field(vm, anchor, VM_ANCHOR_PC) };

	if (frame.sp > start && frame.sp < top) {
		frame.pc = frame.pc ?: pages_read_word(vm->pages, frame.sp - 8) & CODE_ADDRESS_MASK;
		for (start = frame.sp;;) {
			uint64_t end, method = leave(vm, &frame, &end);

			if (end <= start || end > top)
				break;
			stack_scan_range(classes, start, end, method, visit, context);
			start = end;
		}
	}
	stack_scan_range(classes, start, top, 0, visit, context);
}
