#include "lang/v8/vocabulary.h"

#include "lang/v8/functions.h"

#define MOST_WORDS (1U << 19)
#define MOST_SCRIPTS (1U << 17)
#define MOST_CHARACTERS (64 * MIB)
#define LONGEST_WORD 80
#define SCRIPT_ID 64

struct scanner {
	struct table *words;
	uint64_t word;	/* the hash of the one being read, or 0 */
	uint64_t ended; /* of the last one, while only spaces have followed it */
	uint16_t previous, quote;
	bool is_member, is_own;
};

void v8_vocabulary_init(struct v8_vocabulary *vocabulary)
{
	table_init(&vocabulary->words, sizeof(bool), MOST_WORDS);
	table_init(&vocabulary->scripts, 0, MOST_SCRIPTS);
	vocabulary->characters = 0;
}

void v8_vocabulary_clear(struct v8_vocabulary *vocabulary)
{
	table_clear(&vocabulary->words);
	table_clear(&vocabulary->scripts);
}

static bool is_letter(uint16_t character)
{
	return (character | 0x20U) - 'a' < 26 || character - (unsigned)'0' < 10 ||
	       character == '_' || character == '$' || character >= 0xc0;
}

static uint64_t extend(uint64_t word, uint16_t character)
{
	return ((word + character) * 0x9e3779b97f4a7c15ULL) << 1 | (word >> 40) | 1;
}

static void add_word(struct scanner *scanner)
{
	bool *is_own = table_insert(scanner->words, TAKE_AND_SET(scanner->ended, 0));

	if (is_own)
		*is_own |= scanner->is_own;
}

/* A quote ends with its line at the latest, so one in a comment or a pattern hides little. */
static void scan(struct scanner *scanner, uint16_t character)
{
	if (scanner->quote) {
		if (character == '\n' || (character == scanner->quote && scanner->previous != '\\'))
			scanner->quote = 0;
		scanner->previous = scanner->previous == '\\' ? 0 : character;
		return;
	}
	if (is_letter(character)) {
		if (!scanner->word)
			scanner->is_member = scanner->previous == '.' || scanner->previous == '#';
		scanner->word = extend(scanner->word, character);
		return;
	}
	if (scanner->word)
		scanner->ended = TAKE_AND_SET(scanner->word, 0);
	if (scanner->ended &&
	    (scanner->is_member || character == ':' || character == '=' || character == ';'))
		add_word(scanner);
	if (character != ' ')
		scanner->ended = 0;
	if (character == '\'' || character == '"')
		scanner->quote = character;
	scanner->previous = character;
}

void v8_vocabulary_add(struct v8_vocabulary *vocabulary, struct v8 *v8, uint64_t script)
{
	uint64_t source = v8_field(v8, script, V8_SCRIPT_SOURCE);
	size_t length = v8_string_length(v8, source), at = 0, count = 1;
	uint64_t key = hash_word(v8_field(v8, script, SCRIPT_ID) + length) | 1;
	struct scanner scanner = { &vocabulary->words };
	uint16_t characters[PAGE_BYTES / 2];
	char path[1024];

	if (length == 0 || length > MOST_CHARACTERS - vocabulary->characters ||
	    table_find(&vocabulary->scripts, key))
		return;
	scanner.is_own = v8_script_path(v8, script, path, sizeof(path));
	for (; at < length && count > 0; at += count) {
		count = v8_characters(v8, source, at, characters, COUNT(characters));
		for (size_t i = 0; i < count; i++)
			scan(&scanner, characters[i]);
	}
	scan(&scanner, '\n');
	vocabulary->characters += MIN(at, length);
	if (at >= length)
		table_insert(&vocabulary->scripts, key);
}

bool v8_vocabulary_has(const struct v8_vocabulary *vocabulary, struct v8 *v8, uint64_t string,
		       bool only_own)
{
	uint16_t characters[LONGEST_WORD];
	size_t count = v8_characters(v8, string, 0, characters, COUNT(characters));
	uint64_t word = 0;
	const bool *is_own;

	if (count == 0 || count == LONGEST_WORD || characters[0] - (unsigned)'0' < 10)
		return false;
	for (size_t i = characters[0] == '#'; i < count; i++)
		word = extend(word, characters[i]);
	is_own = word ? table_find(&vocabulary->words, word) : NULL;
	return is_own && (*is_own || !only_own);
}
