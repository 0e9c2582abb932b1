#include "import/layout.h"

#include "import/cell.h"

#include <string.h>

#define ROWS_SEARCHED 200 /* for the first sample */
#define ROWS_PROFILED 20000

#define TIME_WORDS " time timestamp ts t date datetime epoch unix elapsed uptime when "
#define SIZE_WORDS " memory mem rss vmrss pss uss anon resident size heap used usage working "
#define CEILING_WORDS " limit limits request requests total free available capacity cpu "

enum content {
	CONTENT_MISSING,
	CONTENT_TEXT,
	CONTENT_UNIT,
	CONTENT_NUMBER,
	CONTENT_SIZE, /* a number with a unit of size */
	CONTENT_DURATION,
	CONTENT_CLOCK,
	CONTENT_DATE,
	CONTENT_DATE_AND_CLOCK,
	CONTENT_COUNT,
};

#define ONE(content) (1U << (content))
#define SIZES (ONE(CONTENT_NUMBER) | ONE(CONTENT_SIZE))
#define DATES (ONE(CONTENT_DATE) | ONE(CONTENT_DATE_AND_CLOCK))
#define TIMES (DATES | ONE(CONTENT_CLOCK) | ONE(CONTENT_DURATION) | ONE(CONTENT_NUMBER))
#define VALUES (TIMES | ONE(CONTENT_SIZE))

struct profile {
	struct layout *layout;
	enum content contents[MOST_COLUMNS]; /* what most of a column's cells hold */
	unsigned counts[MOST_COLUMNS][CONTENT_COUNT];
	size_t width;
};

/* A set of columns, narrowed down until one is left. */
struct choice {
	size_t columns[MOST_COLUMNS];
	size_t count;
};

const char *layout_heading(const struct layout *layout, size_t column)
{
	return column < layout->headings.count ? layout->headings.items[column] : "";
}

static enum content classify(const char *cell)
{
	struct quantity quantity;
	struct moment moment;

	if (cell_is_missing(cell))
		return CONTENT_MISSING;
	if (cell_moment(cell, ORDER_DAY_FIRST, &moment) ||
	    cell_moment(cell, ORDER_MONTH_FIRST, &moment))
		return !moment.has_date	  ? CONTENT_CLOCK
		       : moment.has_clock ? CONTENT_DATE_AND_CLOCK
					  : CONTENT_DATE;
	if (!cell_quantity(cell, DECIMAL_POINT, &quantity) &&
	    !cell_quantity(cell, DECIMAL_COMMA, &quantity))
		return cell_unit(cell, &quantity.unit) && cell[1] &&
				       quantity.unit.dimension != DIMENSION_SECONDS
			       ? CONTENT_UNIT
			       : CONTENT_TEXT;
	if (quantity.unit.dimension == DIMENSION_NONE)
		return CONTENT_NUMBER;
	return quantity.unit.dimension == DIMENSION_SECONDS ? CONTENT_DURATION : CONTENT_SIZE;
}

static size_t count_cells(const struct sheet *sheet, unsigned contents)
{
	size_t count = 0;

	for (size_t i = 0; i < sheet->count; i++)
		count += !!(ONE(classify(sheet->cells[i])) & contents);
	return count;
}

/* A row whose size is missing counts too, since a series may start late. */
static bool is_sample(const struct sheet *sheet)
{
	return *sheet->cells[0] != '#' && count_cells(sheet, TIMES) &&
	       (count_cells(sheet, VALUES) >= 2 ||
		(sheet->count <= 2 && !count_cells(sheet, ONE(CONTENT_TEXT) | ONE(CONTENT_UNIT))));
}

/* Each separator earns a point for a row that it splits into a time and a size and nothing odd. */
static char find_separator(struct sheet *sheet)
{
	size_t best_score = 0;
	char best = ',';

	for (const char *separator = "\t;,| "; *separator; separator++) {
		size_t score = 0;

		sheet_start(sheet, sheet->text, *separator);
		for (int i = 0; i < ROWS_SEARCHED && sheet_next(sheet, NULL) > 0; i++)
			if (sheet->count > 1 && is_sample(sheet))
				score += *separator == ' ' ? 2 : 3;
		if (score > best_score) {
			best_score = score;
			best = *separator;
		}
	}
	return best;
}

static int keep_headings(const struct sheet *sheet, struct layout *layout)
{
	/* "# time bytes" has a cell too many. */
	size_t first = sheet->separator == ' ' && strcmp(sheet->cells[0], "#") == 0;
	bool only_units = count_cells(sheet, ONE(CONTENT_TEXT)) <= 1 &&
			  count_cells(sheet, ONE(CONTENT_UNIT)) &&
			  layout->headings.count == sheet->count;
	struct texts headings = { 0 };

	for (size_t i = first; i < sheet->count; i++) {
		char **heading = ARRAY_APPEND(headings.items, headings.count);

		if (heading)
			*heading = only_units ? text_format("%s (%s)", layout->headings.items[i],
							    sheet->cells[i])
					      : strdup(sheet->cells[i]);
		if (!heading || !*heading) {
			texts_clear(&headings);
			return -ENOMEM;
		}
	}
	texts_clear(&layout->headings);
	layout->headings = headings;
	layout->heading_line = sheet->line;
	return 0;
}

/* Whether a row that is no sample was meant as one, and so must be refused, not passed over. */
static bool is_damaged_sample(const struct sheet *sheet, const struct layout *layout)
{
	if (sheet->count < 2 || *sheet->cells[0] == '#')
		return false;
	return ONE(classify(sheet->cells[0])) & TIMES || count_cells(sheet, DATES) ||
	       (sheet->count == layout->headings.count && count_cells(sheet, VALUES));
}

/* The headings are the last row of words above the samples. A lone sample above them is a title. */
static int find_start(struct sheet *sheet, struct layout *layout, struct error *error)
{
	size_t samples = 0;
	int result = 0;

	sheet_start(sheet, sheet->text, layout->separator);
	for (int i = 0; i < ROWS_SEARCHED && samples < 3 && (result = sheet_next(sheet, error)) > 0;
	     i++) {
		if (is_sample(sheet) || is_damaged_sample(sheet, layout)) {
			samples += is_sample(sheet);
			layout->first_line = layout->first_line ?: sheet->line;
			layout->width = MAX(layout->width, sheet->count);
		} else if (sheet->count > 1 &&
			   count_cells(sheet, ONE(CONTENT_TEXT) | ONE(CONTENT_UNIT)) &&
			   samples < 2 && !(layout->heading_line && *sheet->cells[0] == '#')) {
			samples = layout->first_line = layout->width = 0;
			if (keep_headings(sheet, layout) < 0)
				return error_set(error, -ENOMEM, "out of memory");
		}
	}
	if (result < 0)
		return result;
	if (!sheet->line)
		return error_set(error, -EINVAL, "the file is empty");
	if (!samples)
		return error_set(error, -EINVAL,
				 "line %zu: expected a time and a size, such as \"2025-01-31 "
				 "14:00:00,1.2 GiB\"",
				 layout->first_line ?: layout->heading_line + 1);
	return 0;
}

static int profile_columns(struct sheet *sheet, struct profile *profile, struct error *error)
{
	int result = 0;

	sheet_start(sheet, sheet->text, profile->layout->separator);
	for (int row = 0; row < ROWS_PROFILED && (result = sheet_next(sheet, error)) > 0; row++) {
		if (sheet->line < profile->layout->first_line || *sheet->cells[0] == '#')
			continue;
		profile->width = MAX(profile->width, sheet->count);
		for (size_t i = 0; i < sheet->count; i++)
			profile->counts[i][classify(sheet->cells[i])]++;
	}
	for (size_t i = 0; i < profile->width; i++) {
		profile->counts[i][CONTENT_MISSING] = 0;
		for (enum content content = 0; content < CONTENT_COUNT; content++)
			if (profile->counts[i][content] &&
			    profile->counts[i][content] >= profile->counts[i][profile->contents[i]])
				profile->contents[i] = content;
	}
	return MIN(result, 0);
}

static void choose(const struct profile *profile, unsigned contents, struct choice *choice)
{
	const struct layout *layout = profile->layout;

	choice->count = 0;
	for (size_t i = 0; i < profile->width; i++)
		if (ONE(profile->contents[i]) & contents && i != layout->time && i != layout->size)
			choice->columns[choice->count++] = i;
}

/* Keeps the columns that pass, unless none does. */
static void prefer(const struct profile *profile,
		   bool (*passes)(const struct profile *profile, size_t column),
		   struct choice *choice)
{
	size_t kept = 0;

	for (size_t i = 0; i < choice->count; i++)
		if (passes(profile, choice->columns[i]))
			choice->columns[kept++] = choice->columns[i];
	choice->count = kept ?: choice->count;
}

static bool names_time(const struct profile *profile, size_t column)
{
	const char *heading = layout_heading(profile->layout, column);
	struct unit unit;

	return heading_has(heading, TIME_WORDS) || heading_unit(heading, DIMENSION_SECONDS, &unit);
}

static bool names_size(const struct profile *profile, size_t column)
{
	const char *heading = layout_heading(profile->layout, column);
	struct unit unit;

	return profile->contents[column] == CONTENT_SIZE || heading_has(heading, SIZE_WORDS) ||
	       heading_unit(heading, DIMENSION_BYTES, &unit);
}

static bool names_no_size(const struct profile *profile, size_t column)
{
	return !names_size(profile, column);
}

static bool names_use(const struct profile *profile, size_t column)
{
	const char *heading = layout_heading(profile->layout, column);

	return !heading_has(heading, CEILING_WORDS " pid id index ") &&
	       (*heading || !profile->layout->heading_line);
}

static int settle(const struct layout *layout, const struct choice *choice, const char *what,
		  const char *option, size_t *column, struct error *error)
{
	char list[256] = "";
	size_t used = 0;

	if (choice->count == 1) {
		*column = choice->columns[0];
		return 0;
	}
	if (!choice->count)
		return error_set(error, -EINVAL, "line %zu: no column holds %s", layout->first_line,
				 what);
	for (size_t i = 0; i < MIN(choice->count, 4); i++) {
		const char *heading = layout_heading(layout, choice->columns[i]);

		used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%zu%s%.40s%s",
					 i ? ", " : "", choice->columns[i] + 1,
					 *heading ? " \"" : "", heading, *heading ? "\"" : "");
	}
	return error_set(error, -EINVAL,
			 "line %zu: %zu columns could hold %s (%s%s); pick one with %s",
			 layout->heading_line ?: layout->first_line, choice->count, what, list,
			 choice->count > 4 ? ", ..." : "", option);
}

static int find_named(const struct profile *profile, const char *name, const char *option,
		      size_t *column, struct error *error)
{
	const struct layout *layout = profile->layout;
	struct choice choice = { .count = 0 };
	uint64_t number;

	if (!name)
		return 0;
	for (size_t i = 0; i < layout->headings.count; i++)
		if (strcasecmp(layout->headings.items[i], name) == 0)
			choice.columns[choice.count++] = i;
	if (!choice.count && parse_count(name, &number) == 0 && number >= 1 &&
	    number <= profile->width)
		choice.columns[choice.count++] = number - 1;
	for (size_t i = choice.count ? layout->headings.count : 0; i < layout->headings.count; i++)
		if (strcasestr(layout->headings.items[i], name))
			choice.columns[choice.count++] = i;
	if (!choice.count)
		return error_set(error, -EINVAL,
				 "line %zu: no column is called \"%.60s\"; give %s a heading, or a "
				 "number from 1 to %zu",
				 layout->heading_line ?: layout->first_line, name, option,
				 profile->width);
	return settle(layout, &choice, "that name", option, column, error);
}

static int find_time(const struct profile *profile, struct layout *layout, struct error *error)
{
	static const unsigned surest_first[] = { ONE(CONTENT_DATE_AND_CLOCK), ONE(CONTENT_DATE),
						 ONE(CONTENT_CLOCK), ONE(CONTENT_DURATION),
						 ONE(CONTENT_NUMBER) };
	struct choice choice = { .count = 0 };

	for (size_t i = 0; i < COUNT(surest_first) && !choice.count; i++)
		choose(profile, surest_first[i], &choice);
	prefer(profile, names_time, &choice);
	prefer(profile, names_no_size, &choice);
	/* Of two columns with nothing to tell them apart, custom puts the time first. */
	if (choice.count == 2 && profile->width == 2)
		choice.count = 1;
	return settle(layout, &choice, "the time", "--time-column", &layout->time, error);
}

static int find_columns(const struct profile *profile, const struct trend_file_options *options,
			struct layout *layout, struct error *error)
{
	int result = find_named(profile, options->column, "--column", &layout->size, error);
	struct choice choice;

	if (result == 0)
		result = find_named(profile, options->time_column, "--time-column", &layout->time,
				    error);
	if (result == 0 && layout->time == NO_COLUMN)
		result = find_time(profile, layout, error);
	if (result < 0)
		return result;
	if (layout->time == layout->size)
		return error_set(error, -EINVAL,
				 "column %zu cannot hold both the time and the size",
				 layout->time + 1);
	layout->is_numeric = profile->contents[layout->time] < CONTENT_CLOCK;
	choose(profile, ONE(CONTENT_CLOCK), &choice);
	if (profile->contents[layout->time] == CONTENT_DATE && choice.count)
		layout->clock = choice.columns[0];
	choose(profile, ONE(CONTENT_UNIT), &choice);
	if (choice.count == 1)
		layout->unit = choice.columns[0];
	if (layout->size != NO_COLUMN)
		return 0;
	choose(profile, SIZES, &choice);
	prefer(profile, names_use, &choice);
	prefer(profile, names_size, &choice);
	return settle(layout, &choice, "the size", "--column", &layout->size, error);
}

int layout_find(struct sheet *sheet, const struct trend_file_options *options,
		struct layout *layout, struct error *error)
{
	AUTO(free) struct profile *profile = calloc(1, sizeof(*profile));
	int result;

	*layout = (struct layout){
		.time = NO_COLUMN, .size = NO_COLUMN, .clock = NO_COLUMN, .unit = NO_COLUMN
	};
	if (!profile)
		return error_set(error, -ENOMEM, "out of memory");
	profile->layout = layout;
	layout->separator = find_separator(sheet);
	result = find_start(sheet, layout, error);
	if (result == 0)
		result = profile_columns(sheet, profile, error);
	if (result < 0)
		return result;
	/* Blanks also split dates and sizes, so their headings seldom line up with the cells. */
	if (layout->separator == ' ' && layout->headings.count != layout->width) {
		texts_clear(&layout->headings);
		layout->heading_line = 0;
	}
	layout->width = layout->headings.count ?: profile->width;
	return find_columns(profile, options, layout, error);
}
