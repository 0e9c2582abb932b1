#include "lang/v8/objects.h"

#define STRING_LENGTH 12
#define MOST_STRING_LINKS 64
#define LONGEST_TEXT 1024

uint64_t v8_number(struct v8 *v8, uint64_t object, size_t offset, size_t size)
{
	const void *bytes = v8_is_object(object) ? v8_borrow(v8, object - 1 + offset, size) : NULL;
	uint64_t number = 0;

	if (bytes)
		memcpy(&number, bytes, size);
	else if (v8_is_object(object))
		v8->misses++;
	return number;
}

uint64_t v8_field(struct v8 *v8, uint64_t object, size_t offset)
{
	return v8_number(v8, object, offset, V8_WORD);
}

uint64_t v8_item(struct v8 *v8, uint64_t array, size_t index)
{
	return v8_field(v8, array, V8_ITEMS + index * V8_WORD);
}

uint32_t v8_length(struct v8 *v8, uint64_t array)
{
	int32_t length = v8_integer(v8_field(v8, array, V8_LENGTH));

	return MAX(length, 0);
}

unsigned v8_type(struct v8 *v8, uint64_t object)
{
	uint64_t map = v8_field(v8, object, 0);
	unsigned type = v8_number(v8, map, V8_MAP_TYPE, 2);

	/* Fillers come just before free space. */
	if (v8_number(v8, v8_field(v8, map, 0), V8_MAP_TYPE, 2) == v8->layout.types.map &&
	    v8->layout.types.free_space - type >= 2)
		return type;
	v8->misses += v8_is_object(object);
	return V8_NO_TYPE;
}

uint64_t v8_typed_field(struct v8 *v8, uint64_t object, size_t offset, unsigned type)
{
	uint64_t field = v8_field(v8, object, offset);

	return v8_type(v8, field) == type ? field : 0;
}

uint32_t v8_string_length(struct v8 *v8, uint64_t string)
{
	return v8_type(v8, string) < V8_SYMBOL ? v8_number(v8, string, STRING_LENGTH, 4) : 0;
}

/* The sources of Node's own modules are in its file, in pages that it may never have touched. */
static const void *borrow_external(struct v8 *v8, uint64_t address, size_t size)
{
	const struct mapping *mapping = image_mapping_at(v8->image, address);
	const uint8_t *bytes;
	size_t available;

	if (!mapping || !mapping->module || mapping->writable)
		return pages_borrow(v8->pages, address, size);
	bytes = module_bytes(mapping->module, address - mapping->bias, &available);
	return bytes && available >= size ? bytes : NULL;
}

static size_t read_flat(struct v8 *v8, uint64_t string, unsigned type, size_t start, uint16_t *out,
			size_t count)
{
	size_t width = type & V8_STRING_ONE_BYTE ? 1 : 2;
	const uint8_t *bytes = NULL;

	count = MIN(count, PAGE_BYTES / width);
	if ((type & V8_STRING_FORM) == V8_STRING_FLAT)
		bytes = v8_borrow(v8, string - 1 + V8_ITEMS + start * width, count * width);
	else if ((type & V8_STRING_FORM) == V8_STRING_EXTERNAL && !(type & V8_STRING_UNCACHED))
		bytes = borrow_external(v8, v8_item(v8, string, 1) + start * width, count * width);
	if (!bytes)
		return 0;
	if (width == 2)
		memcpy(out, bytes, count * width);
	for (size_t i = 0; width == 1 && i < count; i++)
		out[i] = bytes[i];
	return count;
}

/* As far as the end of the flat piece that holds `start`. */
static size_t read_piece(struct v8 *v8, uint64_t string, size_t start, uint16_t *out, size_t count)
{
	for (int links = 0; links < MOST_STRING_LINKS; links++) {
		unsigned type = v8_type(v8, string);
		size_t length = v8_string_length(v8, string), first;

		if (start >= length)
			return 0;
		count = MIN(count, length - start);
		switch (type & V8_STRING_FORM) {
		case V8_STRING_JOINED:
			first = v8_string_length(v8, v8_item(v8, string, 0));
			string = v8_item(v8, string, start >= first);
			start -= start >= first ? first : 0;
			break;
		case V8_STRING_SLICED:
			start += (uint32_t)v8_integer(v8_item(v8, string, 1));
			string = v8_item(v8, string, 0);
			break;
		case V8_STRING_THIN:
			string = v8_item(v8, string, 0);
			break;
		default:
			return read_flat(v8, string, type, start, out, count);
		}
	}
	return 0;
}

size_t v8_characters(struct v8 *v8, uint64_t string, size_t start, uint16_t *out, size_t count)
{
	size_t done = 0, piece = 1;

	for (int pieces = 0; done < count && piece > 0 && pieces < MOST_STRING_LINKS; pieces++) {
		piece = read_piece(v8, string, start + done, out + done, count - done);
		done += piece;
	}
	return done;
}

/* Half of a surrogate pair becomes a question mark. */
static size_t encode(uint16_t character, char *out)
{
	if (character == 0 || character >> 11 == 0x1b)
		character = '?';
	if (character < 0x80) {
		out[0] = (char)character;
		return 1;
	}
	if (character < 0x800) {
		out[0] = (char)(0xc0 | character >> 6);
		out[1] = (char)(0x80 | (character & 0x3f));
		return 2;
	}
	out[0] = (char)(0xe0 | character >> 12);
	out[1] = (char)(0x80 | (character >> 6 & 0x3f));
	out[2] = (char)(0x80 | (character & 0x3f));
	return 3;
}

bool v8_text(struct v8 *v8, uint64_t string, char *text, size_t size)
{
	size_t length = v8_string_length(v8, string), count = MIN(length, LONGEST_TEXT);
	uint16_t characters[LONGEST_TEXT];
	char encoded[3 * LONGEST_TEXT + 1];
	size_t end = 0, start;

	text[0] = '\0';
	if (count == 0 || v8_characters(v8, string, length - count, characters, count) < count)
		return false;
	for (size_t i = 0; i < count; i++)
		end += encode(characters[i], encoded + end);
	encoded[end] = '\0';
	start = end < size ? 0 : end - size + 1;
	while ((encoded[start] & 0xc0) == 0x80)
		start++;
	memcpy(text, encoded + start, end - start + 1);
	return true;
}
