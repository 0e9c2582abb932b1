#include "lang/ruby/code.h"

#define TYPE_MASK 0x1f
#define TYPE_STRING 5
#define TYPE_ARRAY 7
#define TYPE_INTERNAL 0x1a
#define INTERNAL_CODE 7		/* in the four bits from the twelfth */
#define OTHER_STORAGE (1 << 13) /* a string's bytes are elsewhere; an array's items are within */
#define CODE_BODY 16
#define BODY_WORDS 4
#define BODY_INSTRUCTIONS 8
#define BODY_FILE 64
#define BODY_LABEL 80
/* Which instructions begin an entry of the table of lines is kept as ranks: 7 bits for each of the
 * first 54 words, and then a bit for each word, in blocks. */
#define DIRECT_RANKS 54

struct rank_block {
	uint32_t rank;
	uint64_t word_ranks, bits[8];
};

static bool read_string(struct pages *pages, unsigned version, uint64_t string, char *text,
			size_t size)
{
	uint64_t flags = pages_read_word(pages, string), bytes = string + 24;
	uint64_t length = pages_read_word(pages, string + 16);

	if (flags & OTHER_STORAGE) {
		bytes = pages_read_word(pages, bytes);
	} else if (version < 302) {
		bytes = string + 16;
		length = flags >> 14 & 0x1f;
	}
	return (flags & TYPE_MASK) == TYPE_STRING &&
	       pages_read(pages, bytes, text, MIN(length, size - 1)) == 0;
}

static uint64_t rank_of(struct pages *pages, uint64_t ranks, uint64_t index)
{
	struct rank_block block;
	unsigned word = (index - DIRECT_RANKS) % 512 / 64;

	if (index < DIRECT_RANKS)
		return pages_read_word(pages, ranks + index / 9 * 8) >> index % 9 * 7 & 0x7f;
	index -= DIRECT_RANKS;
	if (pages_read(pages, ranks + DIRECT_RANKS / 9 * 8 + index / 512 * sizeof(block), &block,
		       sizeof(block)) < 0)
		return 0;
	return block.rank + (word ? block.word_ranks >> (word - 1) * 9 & 0x1ff : 0) +
	       __builtin_popcountll(block.bits[word] << (63 - index % 64));
}

/* The table is its entries, a spare word, their count and the ranks. An entry starts with a line.
 */
static unsigned line_of(struct pages *pages, unsigned version, uint64_t body, uint64_t index)
{
	uint64_t table = body + (version >= 302 ? 112 : 120);
	uint64_t count = pages_read_number(pages, table + 16, 4);
	uint64_t rank = count == 1 ? 1 : rank_of(pages, pages_read_word(pages, table + 24), index);

	if (rank == 0 || rank > count)
		return 0;
	return pages_read_number(
		pages, pages_read_word(pages, table) + (rank - 1) * (version >= 301 ? 12 : 8), 4);
}

static uint64_t body_of(struct pages *pages, uint64_t code)
{
	uint64_t flags = pages_read_word(pages, code);

	return (flags & TYPE_MASK) == TYPE_INTERNAL && (flags >> 12 & 0xf) == INTERNAL_CODE
		       ? pages_read_word(pages, code + CODE_BODY)
		       : 0;
}

uint64_t ruby_first_instruction(struct pages *pages, uint64_t code)
{
	return pages_read_word(pages,
			       pages_read_word(pages, body_of(pages, code) + BODY_INSTRUCTIONS));
}

bool ruby_name_place(struct pages *pages, unsigned version, uint64_t code, uint64_t place,
		     struct script_frame *frame)
{
	static const char *const libraries[] = { "/lib/ruby/", "/gems/", "<internal:", NULL };
	uint64_t body = body_of(pages, code), file = pages_read_word(pages, body + BODY_FILE);
	uint64_t index = (place - pages_read_word(pages, body + BODY_INSTRUCTIONS)) / 8;
	uint64_t flags = pages_read_word(pages, file),
		 words = pages_read_number(pages, body + BODY_WORDS, 4);

	if (words == 0 || index > words)
		return false;
	if ((flags & TYPE_MASK) == TYPE_ARRAY) /* as it was given, and resolved */
		file = pages_read_word(pages, flags & OTHER_STORAGE
						      ? file + 16
						      : pages_read_word(pages, file + 32));
	if (!read_string(pages, version, file, frame->file, sizeof(frame->file)) ||
	    !read_string(pages, version, pages_read_word(pages, body + BODY_LABEL), frame->function,
			 sizeof(frame->function)))
		return false;
	frame->line = line_of(pages, version, body, index - (index > 0));
	frame->own = !text_contains_any(frame->file, libraries);
	return frame->line > 0; /* or else it only stands for the top level */
}
