/* Reads CPython's strings, and decodes its tables of lines. */
#include "lang/cpython/cpython.h"

#include <string.h>

#define LONGEST_STRING 512 /* characters read */
#define STATE_WIDTH(state) ((state) >> 2 & 7)
#define STATE_COMPACT 0x20
#define STATE_ASCII 0x40

uint64_t cpython_read_word(struct memory *memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) == 0 ? word : 0;
}

static size_t encode_utf8(uint32_t point, char *bytes)
{
	size_t length;

	if (point == 0 || point > 0x10ffff)
		point = 0xfffd;
	length = 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	for (size_t i = length - 1; i > 0; i--, point >>= 6)
		bytes[i] = (char)(0x80 | (point & 0x3f));
	bytes[0] = (char)(length == 1 ? point : 0xff00 >> length | point);
	return length;
}

int cpython_read_string(struct memory *memory, const struct cpython_layout *layout, uint64_t object,
			char *text, size_t size)
{
	uint64_t header[CPYTHON_STRING_STATE / 8 + 1];
	uint8_t characters[4 * LONGEST_STRING];
	size_t used = 0, count, width;
	uint64_t state;
	int result = memory_read(memory, object, header, sizeof(header));

	if (result < 0)
		return result;
	if (layout->byte_strings && size > 0) {
		count = MIN(header[CPYTHON_OBJECT_SIZE / 8], size - 1);
		text[count] = '\0';
		return memory_read(memory, object + CPYTHON_BYTES_DATA(layout), text, count);
	}
	state = header[CPYTHON_STRING_STATE / 8];
	width = STATE_WIDTH(state);
	if (size == 0 || !(state & STATE_COMPACT) || (width != 1 && width != 2 && width != 4))
		return -EINVAL;
	count = MIN(header[CPYTHON_OBJECT_SIZE / 8], MIN(size - 1, LONGEST_STRING));
	object += state & STATE_ASCII ? layout->ascii_data : layout->compact_data;
	result = memory_read(memory, object, characters, count * width);
	if (result < 0)
		return result;
	for (size_t i = 0; i < count; i++) {
		uint32_t point = 0;
		char bytes[4];
		size_t length;

		memcpy(&point, characters + i * width, width);
		length = encode_utf8(point, bytes);
		if (used + length >= size)
			break;
		memcpy(text + used, bytes, length);
		used += length;
	}
	text[used] = '\0';
	return 0;
}

/* Pairs: the bytes to the start of the next line, and the change of line there. */
static int64_t add_steps(const uint8_t *table, size_t size, int64_t line, uint32_t offset,
			 bool may_go_back)
{
	uint64_t start = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		start += table[i];
		if (start > offset)
			break;
		line += may_go_back ? (int8_t)table[i + 1] : table[i + 1];
	}
	return line;
}

static int64_t line_by_forward_steps(const uint8_t *table, size_t size, int64_t line,
				     uint32_t offset)
{
	return add_steps(table, size, line, offset, false);
}

static int64_t line_by_steps(const uint8_t *table, size_t size, int64_t line, uint32_t offset)
{
	return add_steps(table, size, line, offset, true);
}

/* Pairs: the length of a range, and the change of line at its start. */
static int64_t line_by_ranges(const uint8_t *table, size_t size, int64_t line, uint32_t offset)
{
	uint64_t end = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		bool has_line = (int8_t)table[i + 1] != INT8_MIN;

		end += table[i];
		line += has_line ? (int8_t)table[i + 1] : 0;
		if (end > offset)
			return has_line ? line : 0;
	}
	return 0;
}

static int64_t signed_varint(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < MIN(size, 6); i++) {
		value |= (uint64_t)(bytes[i] & 0x3f) << 6 * i;
		if (!(bytes[i] & 0x40))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has the high bit. It holds a form, and a length in instructions. */
static int64_t line_by_locations(const uint8_t *table, size_t size, int64_t line, uint32_t offset)
{
	enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM, NO_LINE };
	uint64_t end = 0;

	for (size_t i = 0; i < size; i++) {
		int form = table[i] >> 3 & 15;

		if (!(table[i] & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += signed_varint(table + i + 1, size - i - 1);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		end += 2 * ((table[i] & 7) + 1);
		if (end > offset)
			return form == NO_LINE ? 0 : line;
	}
	return 0;
}

unsigned cpython_line_at(enum cpython_lines format, const uint8_t *table, size_t size,
			 unsigned first_line, uint32_t offset)
{
	static int64_t (*const decoders[])(const uint8_t *, size_t, int64_t, uint32_t) = {
		[CPYTHON_LINES_FORWARD] = line_by_forward_steps,
		[CPYTHON_LINES_STEPS] = line_by_steps,
		[CPYTHON_LINES_RANGES] = line_by_ranges,
		[CPYTHON_LINES_LOCATIONS] = line_by_locations,
	};
	int64_t line = decoders[format](table, size, first_line, offset);

	return line > 0 && line <= INT32_MAX ? (unsigned)line : 0;
}
