#include "import/layout.h"

#include <math.h>
#include <string.h>

#define ROWS_SEARCHED 200 /* for the headings, and for what a column holds */

#define SIZE_WORDS                                                                                 \
	" memory mem ram rss pss uss anon resident size heap used usage working cache swap "
#define CEILING_WORDS                                                                              \
	" limit limits request requests total free available capacity virtual vsz vms "
#define OTHER_WORDS " cpu pid id index sample iteration count threads net network block disk "
#define NAME_WORDS                                                                                 \
	" name series metric pid process command cmd comm pod container instance host hostname "   \
	"node machine server service app job worker "
#define STATE_WORDS " id state status phase level event note notes comment comments message unit "

/* A row of units adds to the headings, as does each row of stacked labels that differ. */
static void take_headings(struct layout *layout, const struct row *row)
{
	const struct sheet *sheet = &layout->sheet;
	const char *last = sheet_cell(sheet, row, row->count - 1);
	bool adds = sheet->format->is_stacked ||
		    (layout->heading_count == row->count && cell_content(last) != CONTENT_TEXT);
	bool is_common = sheet->format->is_stacked &&
			 (row == sheet->rows ||
			  (row->count > 3 && strcmp(sheet_cell(sheet, row, 2), last) == 0));

	for (size_t i = 1; !is_common && i < MAX(row->count, layout->heading_count); i++) {
		char *heading = layout->columns[i].heading;
		size_t used = adds ? strlen(heading) : 0;

		snprintf(heading + used, sizeof(layout->columns->heading) - used, "%s%s",
			 used ? " " : "", sheet_cell(sheet, row, i));
	}
	layout->heading_count = row->count;
	layout->first = row + 1;
}

/* The headings are the last row of words above the samples. A lone sample above them is a title. */
static void find_headings(struct layout *layout)
{
	const struct sheet *sheet = &layout->sheet;
	const struct row *end = sheet->rows + MIN(sheet->row_count, ROWS_SEARCHED);

	for (const struct row *row = sheet->rows, *lone = NULL; row < end; row++) {
		const char *cell = sheet_cell(sheet, row, 1),
			   *last = sheet_cell(sheet, row, row->count - 1);
		size_t values = sheet_values(sheet, row);
		bool is_words =
			sheet->format->is_stacked ? cell_content(cell) < CONTENT_SIZE : !values;
		/* A comment or a single word heads only rows of its own width. */
		bool fits = (*cell != '#' && row->count > 2) ||
			    (row + 1 < end && row[1].count == row->count);

		if (is_words && fits &&
		    (sheet->format->is_stacked ||
		     strcmp(layout->columns[row->count - 1].heading, last) != 0)) {
			take_headings(layout, row);
			lone = NULL;
		} else if (values >= 2 && *cell != '#' && TAKE_AND_SET(lone, row)) {
			break;
		}
	}
	for (const struct row *row = layout->first; row < layout->end; row++)
		layout->width =
			MAX(layout->width, *sheet_cell(sheet, row, 1) == '#' ? 0 : row->count);
	/* A title, or headings with blanks in them, would name the wrong columns. */
	if (sheet->separator == ' ' && layout->heading_count > layout->width)
		memset(layout->columns, 0,
		       TAKE_AND_SET(layout->heading_count, 0) * sizeof(struct column));
}

static void profile_column(struct layout *layout, size_t index)
{
	struct column *column = &layout->columns[index];
	size_t counts[CONTENT_COUNT] = { 0 }, seen = 0;
	double last = NAN;

	for (const struct row *row = layout->first; row < layout->end && seen < ROWS_SEARCHED;
	     row++) {
		const char *cell = sheet_cell(&layout->sheet, row, index);
		double number = cell_number(cell, strchr(cell, ',') != NULL, &(struct unit){ 0 });
		enum content content = cell_content(cell);

		if (content == CONTENT_MISSING || strcmp(cell, column->heading) == 0)
			continue;
		seen++;
		if (++counts[content] + (content > column->content) > counts[column->content])
			column->content = content;
		column->rises |= number > last || number > 1e9;
		column->falls |= number < last && number < 1e9;
		last = number;
	}
}

/* Scores 1 for the columns with this heading or number, or else whose headings contain it. */
static int rank_named(const struct layout *layout, const char *name, int *ranks,
		      struct error *error)
{
	uint64_t number = 0;
	int count = 0;

	parse_count(name, &number);
	for (int way = 0; way < 3 && !count; way++) {
		for (size_t i = 1; i < layout->width; i++) {
			const char *heading = layout->columns[i].heading;
			const bool ways[] = { !strcasecmp(heading, name), i == number,
					      strcasestr(heading, name) };

			count += ranks[i] = ways[way];
		}
	}
	return count
		       ?: error_set(error, -EINVAL,
				    "no column is called \"%.60s\"; give a heading, or a number "
				    "from 1 to %zu",
				    name, layout->width - 1);
}

/* How surely a column holds the time; 0 if it does not. */
static int rank_time(const struct layout *layout, size_t index)
{
	const struct column *column = &layout->columns[index];
	const struct sheet *sheet = &layout->sheet;
	bool is_named = index == 0 || heading_names_time(column->heading);
	bool is_other = heading_has(column->heading, SIZE_WORDS CEILING_WORDS OTHER_WORDS "bytes ");

	/* One time above all the rows is a title's. Those of ps and top are the process's. */
	if (column->content < CONTENT_NUMBER || column->use ||
	    (index == 0 &&
	     sheet_cell(sheet, layout->first, 0) == sheet_cell(sheet, layout->end - 1, 0)) ||
	    (index > 0 && sheet->format->size && column->content != CONTENT_NUMBER))
		return 0;
	/* Numbers that no heading calls times must come first, and move one way. */
	if (column->content == CONTENT_NUMBER && !is_named &&
	    (is_other || index > 1 || layout->width < 3 || column->rises == column->falls))
		return 0;
	return 8 * (int)column->content + 4 * ((index > 0) == !sheet->format->size) + 2 * is_named +
	       !is_other;
}

static int find_time(struct layout *layout, const char *name, struct error *error)
{
	int ranks[NO_COLUMN + 1] = { 0 };

	if (name && rank_named(layout, name, ranks, error) < 0)
		return -EINVAL;
	for (size_t i = 0; i < layout->width; i++) {
		ranks[i] = name ? ranks[i] : rank_time(layout, i);
		layout->time = ranks[i] > ranks[layout->time] ? i : layout->time;
	}
	if (layout->time == NO_COLUMN)
		return error_set(error, -EINVAL,
				 "no column holds the time; give the time between samples with "
				 "--interval, or the column with --time-column");
	for (size_t i = layout->time + 1; i < layout->width; i++)
		if (ranks[i] == ranks[layout->time])
			return error_set(error, -EINVAL,
					 "columns %zu and %zu could both hold the time; pick one "
					 "with --time-column",
					 layout->time, i);
	return 0;
}

/* How surely a column holds memory in use; 0 if it does not. */
static int rank_size(const struct layout *layout, size_t index)
{
	const struct column *column = &layout->columns[index];
	const char *heading = layout->sheet.format->is_stacked ? "size" : column->heading;
	bool is_named = heading_has(heading, SIZE_WORDS);
	struct unit unit;

	if (column->content < CONTENT_SIZE || column->content > CONTENT_NUMBER ||
	    (is_named ? heading_has(heading, " cpu disk ")
		      : heading_has(heading, OTHER_WORDS) || heading_names_time(heading)))
		return 0;
	if (column->content == CONTENT_SIZE_AND_LIMIT)
		return 5 + NO_COLUMN -
		       (int)index; /* docker gives the network's figures so too, later */
	if (heading_has(heading, CEILING_WORDS) || (layout->heading_count && !*heading))
		return 1;
	/* With no heading, kubectl's 5m is a share of a core. */
	if (column->content == CONTENT_SHARE || heading_unit(heading, DIMENSION_PERCENT, &unit) ||
	    (!is_named && text_ends_with(sheet_cell(&layout->sheet, layout->first, index), "m")))
		return 2 + is_named;
	return is_named || column->content == CONTENT_SIZE ||
			       heading_unit(heading, DIMENSION_BYTES, &unit)
		       ? 4
		       : 2;
}

static void find_uses(struct layout *layout, const int *ranks, int best)
{
	bool has_names = false, is_sure = layout->sheet.format->size;

	for (size_t i = layout->width - 1; i > 0; i--) {
		struct column *column = &layout->columns[i];
		bool names = layout->sheet.format->size
				     ? heading_has(column->heading, " command cmd name ")
				     : !heading_has(column->heading, STATE_WORDS) &&
					       *sheet_cell(&layout->sheet, layout->first, i);

		if (ranks[i])
			column->use = ranks[i] == best ? USE_SIZE : USE_SPARE_SIZE;
		else if (heading_has(column->heading, " pid ") ||
			 (column->content == CONTENT_TEXT && names))
			column->use = USE_NAME;
		else if (column->content == CONTENT_CLOCK &&
			 layout->columns[layout->time].content == CONTENT_DATE)
			layout->clock = i;
		else if (column->content == CONTENT_UNIT)
			layout->unit = i;
		has_names |= column->use == USE_NAME;
		is_sure |= column->use == USE_NAME && heading_has(column->heading, NAME_WORDS);
	}
	layout->has_unsure_names = has_names && !is_sure;
}

int layout_find(struct layout *layout, const struct trend_file_options *options,
		struct error *error)
{
	const char *name = options->column ?: layout->sheet.format->size;
	int ranks[NO_COLUMN + 1] = { 0 }, best = 0;

	if (!layout->sheet.row_count)
		return error_set(error, -EINVAL, "the file is empty, or has only times");
	layout->first = layout->sheet.rows;
	layout->end = layout->first + layout->sheet.row_count;
	layout->time = layout->clock = layout->unit = NO_COLUMN;
	find_headings(layout);
	if (layout->width && name && rank_named(layout, name, ranks, error) < 0)
		return -EINVAL;
	for (size_t i = 0; i < layout->width; i++) {
		profile_column(layout, i);
		layout->columns[i].use = ranks[i] ? USE_SIZE : USE_NONE;
	}
	if (layout->width && !(options->interval > 0) &&
	    find_time(layout, options->time_column, error) < 0)
		return -EINVAL;
	for (size_t i = 1; i < layout->width; i++) {
		ranks[i] = i == layout->time ? 0 : name ? ranks[i] : rank_size(layout, i);
		best = MAX(best, ranks[i]);
	}
	if (!best)
		return error_set(error, -EINVAL,
				 "no column holds sizes, as in \"2025-01-31 14:00,1.2 GiB\"; pick "
				 "one with --column");
	find_uses(layout, ranks, best);
	return 0;
}
