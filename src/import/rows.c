#include "import/rows.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define MOST_ROWS 2000000

static void quote_once(struct quote *quote, const struct sheet *sheet, const char *cell)
{
	if (quote->line)
		return;
	quote->line = sheet->line;
	snprintf(quote->text, sizeof(quote->text), "%.*s", (int)sizeof(quote->text) - 1, cell);
}

/* False if the cell has no reading. */
static bool weigh(struct evidence *evidence, const double *readings, const struct sheet *sheet,
		  const char *cell)
{
	if (isnan(readings[0]) && isnan(readings[1]))
		return false;
	for (int i = 0; i < READINGS; i++)
		if (isnan(readings[i]))
			quote_once(&evidence->against[i], sheet, cell);
	if (readings[0] < readings[1] || readings[0] > readings[1])
		quote_once(&evidence->differing, sheet, cell);
	return true;
}

/* Reads a number with each decimal mark. `unit` is replaced by the cell's own, if it has one. */
static void read_number(const char *cell, struct unit *unit, double *readings)
{
	for (enum decimal decimal = 0; decimal < DECIMAL_COUNT; decimal++) {
		struct quantity quantity;

		readings[decimal] = cell_quantity(cell, decimal, &quantity) ? quantity.number : NAN;
		if (!isnan(readings[decimal]) && quantity.unit.dimension)
			*unit = quantity.unit;
	}
	for (int i = 0; i < READINGS; i++)
		readings[i] *= unit->dimension ? unit->factor : 1;
}

static bool read_time(const struct sheet *sheet, const struct layout *layout, struct rows *rows,
		      struct row *row)
{
	const char *cell = sheet_cell(sheet, layout->time);
	struct unit unit = rows->times.unit;
	char joined[128];

	if (layout->is_numeric) {
		read_number(cell, &unit, row->times);
		if (unit.dimension && unit.dimension != DIMENSION_SECONDS)
			return false;
		if (unit.dimension)
			quote_once(&rows->times.with_unit, sheet, cell);
		return weigh(&rows->times, row->times, sheet, cell);
	}
	if (layout->clock != NO_COLUMN) {
		snprintf(joined, sizeof(joined), "%.60s %.60s", cell,
			 sheet_cell(sheet, layout->clock));
		cell = joined;
	}
	for (enum date_order order = 0; order < ORDER_COUNT; order++) {
		struct moment moment;

		row->times[order] = NAN;
		if (!cell_moment(cell, order, &moment) ||
		    (rows->count && moment.has_date != rows->has_date))
			continue;
		row->times[order] = moment.seconds;
		rows->has_date = moment.has_date;
	}
	return weigh(&rows->times, row->times, sheet, cell);
}

static int read_size(const struct sheet *sheet, const struct layout *layout, struct rows *rows,
		     struct row *row, struct error *error)
{
	const char *cell = sheet_cell(sheet, layout->size);
	struct unit unit = rows->sizes.unit;

	(void)cell_unit(sheet_cell(sheet, layout->unit), &unit);
	read_number(cell, &unit, row->sizes);
	if (!weigh(&rows->sizes, row->sizes, sheet, cell) || unit.dimension == DIMENSION_SECONDS)
		return error_set(error, -EINVAL,
				 "line %zu: \"%.40s\" is not a size, such as 1048576 or 1.5 GiB; "
				 "mend it or leave it empty",
				 sheet->line, cell);
	if (fmin(row->sizes[0], row->sizes[1]) < 0 || fmin(row->sizes[0], row->sizes[1]) > 0x1p62)
		return error_set(
			error, -EINVAL,
			"line %zu: \"%.40s\" is no amount of memory: sizes go from 0 to 4 EiB",
			sheet->line, cell);
	if (fmax(row->sizes[0], row->sizes[1]) == 0)
		return 0;
	if (rows->sizes.with_unit.line && unit.dimension &&
	    rows->is_percent != (unit.dimension == DIMENSION_PERCENT))
		return error_set(
			error, -EINVAL,
			"line %zu: \"%.40s\" mixes percentages with bytes; use one or the other",
			sheet->line, cell);
	rows->is_percent |= unit.dimension == DIMENSION_PERCENT;
	quote_once(unit.dimension ? &rows->sizes.with_unit : &rows->sizes.without_unit, sheet,
		   cell);
	return 0;
}

static bool has_cell(const struct sheet *sheet, const char *text)
{
	for (size_t i = 0; i < sheet->count; i++)
		if (strcmp(sheet->cells[i], text) == 0)
			return true;
	return false;
}

static uint32_t hash_label(const struct sheet *sheet, const struct layout *layout)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < sheet->count; i++) {
		bool names = isalpha((unsigned char)*sheet->cells[i]) ||
			     strcasecmp(layout_heading(layout, i), "pid") == 0;

		if (names && i != layout->time && i != layout->size && i != layout->unit)
			hash = hash_bytes(hash, sheet->cells[i], strlen(sheet->cells[i]));
	}
	return (uint32_t)hash;
}

static bool is_passed_over(const struct sheet *sheet, const struct layout *layout,
			   const char *series)
{
	const char *heading = layout_heading(layout, layout->time);

	return sheet->line < layout->first_line || *sheet->cells[0] == '#' ||
	       (*heading && strcmp(sheet_cell(sheet, layout->time), heading) == 0) ||
	       (series && !has_cell(sheet, series));
}

static int read_row(const struct sheet *sheet, const struct layout *layout, struct rows *rows,
		    struct error *error)
{
	struct row row = { .line = (uint32_t)sheet->line, .label = hash_label(sheet, layout) },
		   *added;
	struct quantity stray;
	int result;

	if (cell_is_missing(sheet_cell(sheet, layout->size))) {
		/* A row that is all in one cell has lost its separator, not its size. */
		if (sheet->count == 1 && strpbrk(sheet->cells[0], ",;\t") &&
		    isdigit((unsigned char)*sheet->cells[0]) &&
		    !read_time(sheet, layout, rows, &row))
			quote_once(&rows->footer, sheet, sheet->cells[0]);
		else
			rows->gaps++;
		return 0;
	}
	if (!read_time(sheet, layout, rows, &row)) {
		quote_once(&rows->footer, sheet, sheet_cell(sheet, layout->time));
		return 0;
	}
	if (rows->footer.line)
		return error_set(error, -EINVAL,
				 "line %zu: \"%s\" is not a time like those of the other rows; "
				 "mend or remove it",
				 rows->footer.line, rows->footer.text);
	if (cell_quantity(sheet_cell(sheet, layout->width), DECIMAL_POINT, &stray))
		return error_set(error, -EINVAL,
				 "line %zu: %zu cells under %zu headings; put quotes round numbers "
				 "that contain the separator",
				 sheet->line, sheet->count, layout->width);
	result = read_size(sheet, layout, rows, &row, error);
	if (result < 0)
		return result;
	if (rows->count == MOST_ROWS)
		return error_set(
			error, -E2BIG,
			"line %zu: more than the limit of %s rows; export with a longer step",
			sheet->line, format_count(MOST_ROWS).text);
	added = ARRAY_APPEND(rows->items, rows->count);
	if (!added)
		return error_set(error, -ENOMEM, "out of memory");
	*added = row;
	return 0;
}

int rows_read(struct sheet *sheet, const struct layout *layout,
	      const struct trend_file_options *options, struct rows *rows, struct error *error)
{
	const char *heading = layout_heading(layout, layout->size);
	int result;

	*rows = (struct rows){ 0 };
	if (!(options->unit && cell_unit(options->unit, &rows->sizes.unit)) &&
	    !heading_unit(heading, DIMENSION_BYTES, &rows->sizes.unit))
		(void)heading_unit(heading, DIMENSION_PERCENT, &rows->sizes.unit);
	if (!(options->time_unit && cell_unit(options->time_unit, &rows->times.unit)))
		(void)heading_unit(layout_heading(layout, layout->time), DIMENSION_SECONDS,
				   &rows->times.unit);
	sheet_start(sheet, sheet->text, layout->separator);
	while ((result = sheet_next(sheet, error)) > 0) {
		if (is_passed_over(sheet, layout, options->series))
			continue;
		result = read_row(sheet, layout, rows, error);
		if (result < 0)
			return result;
	}
	return result;
}
