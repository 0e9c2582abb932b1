/* A path has the same frames whether it is interpreted, compiled or inlined, so that it stays one
 * site while the JVM warms up. */
#include "lang/hotspot/frames.h"
#include "lang/hotspot/code.h"

struct note_offsets frames_offsets(const struct vm *vm)
{
	return (struct note_offsets){ INTERPRETER_METHOD, INTERPRETER_BYTECODE(vm) };
}

/* Compiled code keeps no frame pointer, but saves its caller's in the usual place. */
bool frames_rule(const struct vm *vm, uint64_t address, struct unwind_rule *rule)
{
	struct code code = code_returned_to(vm, address + 1);

	rule->note = code.kind == CODE_INTERPRETER ? NOTE_PLACE : NOTE_ADDRESS;
	if (code.kind == CODE_INTERPRETER) {
		rule->sp_offset = INTERPRETER_CALLER_SP - FRAME_RECORD_BYTES;
	} else if (code.frame_bytes >= FRAME_RECORD_BYTES) {
		rule->kind = UNWIND_FROM_SP;
		rule->cfa_offset = (int32_t)code.frame_bytes;
	}
	return code.kind != CODE_NONE;
}

/* Nothing in a class says whose it is, so the platform and the commonest frameworks are listed. */
static bool is_own(const char *class)
{
	static const char *const others[] = {
		"java.",       "javax.",       "jakarta.",
		"jdk.",	       "sun.",	       "com.sun.",
		"kotlin",      "scala.",       "io.netty.",
		"io.grpc.",    "org.apache.",  "org.eclipse.",
		"com.google.", "org.rocksdb.", "org.springframework.",
	};

	for (size_t i = 0; i < COUNT(others); i++)
		if (text_starts_with(class, others[i]))
			return false;
	return true;
}

static bool locate(const struct vm *vm, struct modules *modules, struct position position,
		   location_t *location)
{
	struct java_place place;
	char function[2 * sizeof(place.class.text)];
	struct frame frame = { function, "[jit]" };

	if (!position_describe(vm, position, &place))
		return false;
	snprintf(function, sizeof(function), "%s.%s", place.class.text, place.method.text);
	frame.file = place.file.text[0] ? place.file.text : NULL;
	frame.line = place.line;
	frame.own = is_own(place.class.text);
	return modules_intern_frame(modules, &frame, location) == 0;
}

int frames_locate(const struct vm *vm, struct modules *modules, const struct noted_frame *frame,
		  location_t *locations)
{
	struct position positions[MOST_INLINED];
	size_t count = 0;
	int located = 0;

	if (frame->note == NOTE_PLACE) {
		positions[count++] = position_in_interpreter(vm, frame->function, frame->place);
	} else {
		struct code code = code_returned_to(vm, frame->place + 1);

		if (code.kind == CODE_COMPILED)
			count = code_positions(vm, code, frame->place + 1, positions,
					       COUNT(positions));
	}
	for (size_t i = 0; i < count; i++)
		located += locate(vm, modules, positions[i], &locations[located]);
	return located;
}
