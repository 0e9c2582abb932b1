#include "binary/symbols.h"

#include <string.h>

#define HASHED_BYTES 128
#define MAX_OVERLAPS 64	      /* aliases, and symbols inside others */
#define HIDDEN_VERSION 0x8000 /* kept only for programs linked long ago */

struct extent {
	uint64_t address;
	uint32_t size, index;
};

static void use_sections(struct symbols *symbols, const struct object *object, uint32_t type)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(object->elf, section));) {
		Elf64_Shdr header, names;

		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_GNU_versym && type == SHT_DYNSYM)
			symbols->versions = object_contents(object, &header);
		if (header.sh_type == type &&
		    gelf_getshdr(elf_getscn(object->elf, header.sh_link), &names)) {
			symbols->entries = object_contents(object, &header);
			symbols->names = object_contents(object, &names);
		}
	}
}

static struct span dynamic_table(const struct object *object, uint64_t tag)
{
	struct span tags = span_part(object_bytes_at(object, object->dynamic.p_vaddr), 0,
				     MIN(object->dynamic.p_filesz, 64 * KIB));

	for (size_t offset = 0; offset < tags.size; offset += sizeof(Elf64_Dyn))
		if (span_number(tags, offset, 8) == tag)
			return object_bytes_at(object, span_number(tags, offset + 8, 8));
	return (struct span){ 0 };
}

/* Only the hash tables tell how many dynamic symbols there are. */
static uint64_t count_dynamic_symbols(const struct object *object)
{
	struct span hash = dynamic_table(object, DT_GNU_HASH);
	struct span buckets = span_from(hash, 16 + 8 * span_number(hash, 8, 4));
	uint64_t bucket_count = span_number(hash, 0, 4), first = span_number(hash, 4, 4), last = 0;
	struct span chains = span_from(buckets, 4 * bucket_count);

	if (chains.size == 0)
		return span_number(dynamic_table(object, DT_HASH), 4, 4);
	for (uint64_t i = 0; i < MIN(bucket_count, SYMBOLS_MAX); i++)
		last = MAX(last, span_number(buckets, 4 * i, 4));
	while (last >= first && last < SYMBOLS_MAX &&
	       !(span_number(chains, 4 * (last - first), 4) & 1))
		last++;
	return last + 1;
}

void symbols_init(struct symbols *symbols, const struct object *object, uint32_t type)
{
	*symbols = (struct symbols){ 0 };
	use_sections(symbols, object, type);
	if (symbols->entries.size == 0 && type == SHT_DYNSYM) {
		symbols->entries = span_part(dynamic_table(object, DT_SYMTAB), 0,
					     count_dynamic_symbols(object) * sizeof(Elf64_Sym));
		symbols->names = dynamic_table(object, DT_STRTAB);
		symbols->versions = dynamic_table(object, DT_VERSYM);
	}
	symbols->count = MIN(symbols->entries.size / sizeof(Elf64_Sym), SYMBOLS_MAX);
}

void symbols_clear(struct symbols *symbols)
{
	free(symbols->buckets);
	free(symbols->extents);
	*symbols = (struct symbols){ 0 };
}

static Elf64_Sym entry_at(const struct symbols *symbols, uint32_t index)
{
	Elf64_Sym entry;

	memcpy(&entry, symbols->entries.bytes + index * sizeof(entry), sizeof(entry));
	return entry;
}

static bool is_defined(const Elf64_Sym *entry)
{
	return entry->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(entry->st_info) != STT_FILE &&
	       ELF64_ST_TYPE(entry->st_info) != STT_SECTION;
}

/* Keeps in `best` the entry with the lowest `cost`, which starts at UINT64_MAX. */
static void consider(const struct symbols *symbols, uint32_t index, struct module_symbol *best,
		     uint64_t *cost)
{
	Elf64_Sym entry = entry_at(symbols, index);
	const char *name = span_text(symbols->names, entry.st_name);
	uint64_t old = !!(span_number(symbols->versions, 2 * (uint64_t)index, 2) & HIDDEN_VERSION);
	uint64_t local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL, own_cost;

	if (!name)
		return;
	own_cost = old << 50 | (uint64_t)strspn(name, "_") << 32 | local << 31 | strlen(name);
	if (own_cost >= *cost)
		return;
	*cost = own_cost;
	*best = (struct module_symbol){ name, entry.st_value, entry.st_size,
					ELF64_ST_TYPE(entry.st_info) == STT_FUNC };
}

static uint32_t *bucket_of(const struct symbols *symbols, struct span name)
{
	size_t length = strnlen((const char *)name.bytes, MIN(name.size, HASHED_BYTES));

	return &symbols->buckets[hash_bytes(0, name.bytes, length) % symbols->count];
}

static int index_names(struct symbols *symbols)
{
	symbols->buckets = calloc(symbols->count, 2 * sizeof(uint32_t));
	if (!symbols->buckets)
		return -ENOMEM;
	symbols->chains = symbols->buckets + symbols->count;
	for (uint32_t index = symbols->count - 1; index > 0; index--) {
		Elf64_Sym entry = entry_at(symbols, index);
		struct span name = span_from(symbols->names, entry.st_name);
		uint32_t *bucket;

		if (!is_defined(&entry) || name.size == 0)
			continue;
		bucket = bucket_of(symbols, name);
		symbols->chains[index] = TAKE_AND_SET(*bucket, index);
	}
	return 0;
}

int symbols_find(struct symbols *symbols, const char *name, struct module_symbol *symbol)
{
	const struct span wanted = { (const uint8_t *)name, strlen(name) + 1 };
	uint64_t cost = UINT64_MAX;

	if (symbols->count == 0)
		return -ENOENT;
	if (!symbols->buckets && index_names(symbols) < 0)
		return -ENOMEM;
	for (uint32_t index = *bucket_of(symbols, wanted); index; index = symbols->chains[index]) {
		struct span found = span_from(symbols->names, entry_at(symbols, index).st_name);

		if (found.size >= wanted.size && memcmp(found.bytes, name, wanted.size) == 0)
			consider(symbols, index, symbol, &cost);
	}
	return cost == UINT64_MAX ? -ENOENT : 0;
}

static int index_addresses(struct symbols *symbols)
{
	symbols->extents = malloc(symbols->count * sizeof(struct extent));
	if (!symbols->extents)
		return -ENOMEM;
	for (uint32_t index = 1; index < symbols->count; index++) {
		Elf64_Sym entry = entry_at(symbols, index);

		if (is_defined(&entry) && entry.st_size > 0 && entry.st_shndx != SHN_ABS &&
		    ELF64_ST_TYPE(entry.st_info) != STT_TLS)
			symbols->extents[symbols->extent_count++] =
				(struct extent){ entry.st_value, MIN(entry.st_size, UINT32_MAX),
						 index };
	}
	qsort(symbols->extents, symbols->extent_count, sizeof(struct extent), compare_starts);
	return 0;
}

int symbols_at(struct symbols *symbols, uint64_t address, struct module_symbol *symbol)
{
	uint64_t cost = UINT64_MAX;
	size_t low;

	if (symbols->count == 0)
		return -ENOENT;
	if (!symbols->extents && index_addresses(symbols) < 0)
		return -ENOMEM;
	low = first_above(symbols->extents, symbols->extent_count, sizeof(struct extent), address);
	for (size_t back = 1; back <= MIN(low, MAX_OVERLAPS); back++) {
		const struct extent *extent = &symbols->extents[low - back];

		if (cost != UINT64_MAX && extent->address != symbol->address)
			break;
		if (address - extent->address < extent->size)
			consider(symbols, extent->index, symbol, &cost);
	}
	return cost == UINT64_MAX ? -ENOENT : 0;
}
