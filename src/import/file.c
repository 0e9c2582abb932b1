/* Settles what a file's rows leave open: decimal marks, the order of day and month, the unit of
 * time, and the order of the rows. What the file itself cannot settle is an error, not a guess. */
#include "import/rows.h"

#include <math.h>
#include <string.h>

#define HOUR 3600.0
#define DAY (24 * HOUR)
#define EARLIEST_EPOCH 1e8	/* smaller numbers count from some other start */
#define SPREADSHEET_EPOCH 25569 /* 1970-01-01 as a spreadsheet's day number */
#define SPREADSHEET_FIRST 36526 /* the year 2000 */
#define SPREADSHEET_LAST 73051	/* 2100 */
#define MOST_FOOTER_LINES 10

struct question {
	const char *option, *answers[READINGS];
};

static const struct question decimal_question = { "--decimal", { "point", "comma" } };
static const struct question order_question = { "--date-order", { "dmy", "mdy" } };

struct reading {
	const struct trend_file_options *options;
	struct layout layout;
	struct rows rows;
	struct trend_file *file;
	struct error *error;
};

static int find_answer(const struct question *question, const char *answer)
{
	for (int i = 0; answer && i < READINGS; i++)
		if (strcasecmp(answer, question->answers[i]) == 0)
			return i;
	return -1;
}

int trend_file_check(const struct trend_file_options *options, struct error *error)
{
	struct unit unit;

	if (options->decimal && find_answer(&decimal_question, options->decimal) < 0)
		return error_set(error, -EINVAL, "--decimal takes point or comma, not \"%s\"",
				 options->decimal);
	if (options->date_order && find_answer(&order_question, options->date_order) < 0)
		return error_set(error, -EINVAL, "--date-order takes dmy or mdy, not \"%s\"",
				 options->date_order);
	if (options->unit &&
	    (!cell_unit(options->unit, &unit) || unit.dimension == DIMENSION_SECONDS))
		return error_set(error, -EINVAL,
				 "--unit takes a unit such as B, KiB, MB or percent, not \"%s\"",
				 options->unit);
	if (options->time_unit &&
	    (!cell_unit(options->time_unit, &unit) || unit.dimension != DIMENSION_SECONDS))
		return error_set(error, -EINVAL,
				 "--time-unit takes ns, us, ms, s, min, h or d, not \"%s\"",
				 options->time_unit);
	return 0;
}

/* The reading that the user gave, or the only one that fits, or else `fallback` if it is one. */
static int choose_reading(const struct evidence *evidence, const struct question *question,
			  const char *answer, int fallback, struct error *error)
{
	const struct quote *against = evidence->against;
	int given = find_answer(question, answer);
	int later = against[1].line > against[0].line;

	if (given >= 0 && against[given].line)
		return error_set(error, -EINVAL, "line %zu: \"%s\" cannot be read with %s %s",
				 against[given].line, against[given].text, question->option,
				 answer);
	if (given >= 0)
		return given;
	if (against[0].line && against[1].line)
		return error_set(error, -EINVAL,
				 "line %zu: \"%s\" is not written the same way as \"%s\" on line "
				 "%zu; use one form throughout",
				 against[later].line, against[later].text, against[!later].text,
				 against[!later].line);
	if (against[0].line || against[1].line || !evidence->differing.line)
		return against[0].line != 0;
	if (fallback >= 0)
		return fallback;
	return error_set(error, -EINVAL,
			 "line %zu: \"%s\" can be read in two ways; give %s %s or %s %s",
			 evidence->differing.line, evidence->differing.text, question->option,
			 question->answers[0], question->option, question->answers[1]);
}

/* Where commas separate cells, or the other column has a decimal point, so does this one. */
static int choose_decimal(const struct reading *reading, const struct evidence *evidence,
			  const struct evidence *other)
{
	int fallback = reading->layout.separator == ',' ? DECIMAL_POINT : -1;

	if (other && !other->against[DECIMAL_POINT].line != !other->against[DECIMAL_COMMA].line)
		fallback = other->against[DECIMAL_POINT].line ? DECIMAL_COMMA : DECIMAL_POINT;
	return choose_reading(evidence, &decimal_question, reading->options->decimal, fallback,
			      reading->error);
}

static double measure_span(const struct rows *rows, int way)
{
	double first = INFINITY, last = -INFINITY;

	for (size_t i = 0; i < rows->count; i++) {
		first = fmin(first, rows->items[i].times[way]);
		last = fmax(last, rows->items[i].times[way]);
	}
	return last - first;
}

/* Samples that run on through midnight show the order, since the other would put a month there. */
static int choose_order(const struct reading *reading)
{
	const struct rows *rows = &reading->rows;
	double spans[] = { measure_span(rows, ORDER_DAY_FIRST),
			   measure_span(rows, ORDER_MONTH_FIRST) };
	int shorter = spans[ORDER_MONTH_FIRST] < spans[ORDER_DAY_FIRST];
	bool runs_on = spans[shorter] < (double)(rows->count - 1) * DAY / 2 &&
		       spans[!shorter] > 2 * spans[shorter];
	int order = choose_reading(&rows->times, &order_question, reading->options->date_order,
				   runs_on ? shorter : -1, reading->error);

	if (order >= 0 && !reading->options->date_order && rows->times.differing.line &&
	    !rows->times.against[!order].line &&
	    texts_add(&reading->file->notes,
		      "Dates were read with the %s first, since the other order leaves gaps of "
		      "months.",
		      order == ORDER_DAY_FIRST ? "day" : "month") < 0)
		return error_set(reading->error, -ENOMEM, "out of memory");
	return order;
}

/* Bare numbers are epoch times in a unit that their size shows, a spreadsheet's days, or seconds.
 */
static int scale_times(struct reading *reading)
{
	struct rows *rows = &reading->rows;
	double first = rows->items[0].times[0], span = measure_span(rows, 0);
	double step = span / (double)MAX(rows->count - 1, 1), factor = 1, offset = 0;
	double unit = rows->times.unit.factor ?: DAY;
	double days = rows->times.with_unit.line ? first / unit : first;

	if (unit == DAY && days >= SPREADSHEET_FIRST && days < SPREADSHEET_LAST &&
	    (rows->times.with_unit.line || step <= 1)) {
		if (!rows->times.with_unit.line && step > 0.09 &&
		    !heading_has(layout_heading(&reading->layout, reading->layout.time), " date "))
			return error_set(reading->error, -EINVAL,
					 "line %u: %g could be seconds or a spreadsheet's date; "
					 "give --time-unit s or --time-unit d",
					 rows->items[0].line, first);
		factor = rows->times.with_unit.line ? 1 : DAY;
		offset = -SPREADSHEET_EPOCH * DAY;
	}
	while (!rows->times.with_unit.line && first * factor >= 1000 * EARLIEST_EPOCH)
		factor /= 1000;
	for (struct row *row = rows->items; row < rows->items + rows->count; row++) {
		row->times[0] = row->times[0] * factor + offset;
		if (fabs(row->times[0]) >= 1000 * EARLIEST_EPOCH ||
		    fabs(row->times[0] - rows->items[0].times[0]) > 3660 * DAY)
			return error_set(
				reading->error, -EINVAL,
				"line %u: the time is over ten years from the first; use one unit "
				"throughout, or name the column with --time-column",
				row->line);
	}
	reading->file->is_dated = rows->items[0].times[0] >= EARLIEST_EPOCH;
	return 0;
}

/* Times of day with no date move on a day when they pass midnight. */
static void pass_midnights(struct rows *rows)
{
	for (struct row *row = rows->items + 1; row < rows->items + rows->count; row++)
		if (row->times[0] < DAY)
			row->times[0] += DAY * round((row[-1].times[0] - row->times[0]) / DAY);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->times[0] != b->times[0])
		return a->times[0] < b->times[0] ? -1 : 1;
	return a->line < b->line ? -1 : a->line > b->line;
}

/* Rows may share a time where it was rounded, or for the hour when clocks go back. Any more than
 * that means several series in one column. */
static int sort_rows(struct reading *reading)
{
	struct rows *rows = &reading->rows;
	double repeats_from = NAN;
	size_t times = 1;

	qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
	for (const struct row *row = rows->items + 1; row < rows->items + rows->count; row++) {
		times += row->times[0] != row[-1].times[0];
		if (row->times[0] != row[-1].times[0] || row->sizes[0] == row[-1].sizes[0])
			continue;
		if (row->label != row[-1].label)
			return error_set(reading->error, -EINVAL,
					 "line %u: the same time as line %u, for another series; "
					 "pick one with --series NAME",
					 row->line, row[-1].line);
		if (row->line - row[-1].line <= 2)
			continue;
		if (!(row->times[0] - repeats_from < 100 * DAY))
			repeats_from = row->times[0];
		if (row->times[0] - repeats_from > HOUR || !rows->has_date)
			return error_set(reading->error, -EINVAL,
					 "line %u: the same time as line %u, with another size; "
					 "keep one series in a file",
					 row->line, row[-1].line);
	}
	if (rows->count > 2 && (times == 1 || rows->count / times > 60))
		return error_set(
			reading->error, -EINVAL,
			"line %u: %zu rows share %zu %s; export the times in full, not rounded",
			rows->items[1].line, rows->count, times, times == 1 ? "time" : "times");
	return 0;
}

static int settle_rows(struct reading *reading)
{
	struct rows *rows = &reading->rows;
	bool numeric = reading->layout.is_numeric;
	int time_way = numeric ? choose_decimal(reading, &rows->times, &rows->sizes)
			       : choose_order(reading);
	int size_way =
		time_way < 0 ? time_way
			     : choose_decimal(reading, &rows->sizes, numeric ? &rows->times : NULL);
	int result = 0;

	if (size_way < 0)
		return size_way;
	if (rows->sizes.with_unit.line && rows->sizes.without_unit.line)
		return error_set(reading->error, -EINVAL,
				 "line %zu: \"%s\" has no unit, though \"%s\" on line %zu has; say "
				 "what it is with --unit",
				 rows->sizes.without_unit.line, rows->sizes.without_unit.text,
				 rows->sizes.with_unit.text, rows->sizes.with_unit.line);
	for (struct row *row = rows->items; row < rows->items + rows->count; row++) {
		row->times[0] = row->times[time_way];
		row->sizes[0] = row->sizes[size_way];
	}
	reading->file->is_dated = rows->has_date;
	if (numeric)
		result = scale_times(reading);
	else if (!rows->has_date)
		pass_midnights(rows);
	return result < 0 ? result : sort_rows(reading);
}

static int fill_file(const struct reading *reading, struct trend_file *file)
{
	const struct rows *rows = &reading->rows;
	const char *heading = layout_heading(&reading->layout, reading->layout.size);
	double largest = 0;
	int result = 0;

	file->samples = calloc(rows->count, sizeof(*file->samples));
	file->heading = *heading ? strdup(heading) : NULL;
	if (!file->samples || (*heading && !file->heading))
		return -ENOMEM;
	for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
		file->samples[file->count++] = (struct sample){ row->times[0], row->sizes[0] };
		largest = fmax(largest, row->sizes[0]);
	}
	file->is_percent = rows->is_percent;
	if (rows->sizes.without_unit.line && largest < MIB)
		result |= texts_add(&file->notes, "The sizes have no unit, and were taken as "
						  "bytes. If they are not, give --unit.");
	if (rows->gaps)
		result |= texts_add(&file->notes, "Rows with no size were taken as gaps: %s.",
				    format_count(rows->gaps).text);
	if (rows->footer.line)
		result |= texts_add(&file->notes,
				    "Line %zu and any after it have no time, and were left out.",
				    rows->footer.line);
	return result < 0 ? -ENOMEM : 0;
}

static int read_sheet(struct sheet *sheet, struct reading *reading)
{
	const struct rows *rows = &reading->rows;
	struct error *error = reading->error;
	int result = layout_find(sheet, reading->options, &reading->layout, error);

	if (result == 0)
		result =
			rows_read(sheet, &reading->layout, reading->options, &reading->rows, error);
	if (result < 0)
		return result;
	if (rows->footer.line &&
	    (!rows->count || sheet->line - rows->footer.line >= MOST_FOOTER_LINES))
		return error_set(
			error, -EINVAL,
			"line %zu: \"%s\" is not a time, such as 2025-01-31 14:00:00 or 1738332000",
			rows->footer.line, rows->footer.text);
	if (!rows->count && reading->options->series)
		return error_set(error, -EINVAL,
				 "no row with a size has a cell that says \"%.60s\"; give --series "
				 "a whole cell",
				 reading->options->series);
	if (!rows->count)
		return error_set(error, -EINVAL, "line %zu: column %zu has no sizes",
				 reading->layout.first_line, reading->layout.size + 1);
	result = settle_rows(reading);
	if (result == 0 && fill_file(reading, reading->file) < 0)
		return error_set(error, -ENOMEM, "out of memory");
	return result;
}

int trend_file_parse(const char *bytes, size_t size, const struct trend_file_options *options,
		     struct trend_file *file, struct error *error)
{
	struct trend_file parsed = { 0 };
	struct reading reading = { .options = options, .file = &parsed, .error = error };
	AUTO(free) struct sheet *sheet = malloc(sizeof(*sheet));
	AUTO(free) char *text = NULL;
	int result;

	if (!sheet)
		return error_set(error, -ENOMEM, "out of memory");
	result = sheet_decode(bytes, size, &text, error);
	if (result < 0)
		return result;
	sheet_start(sheet, text, ',');
	result = read_sheet(sheet, &reading);
	texts_clear(&reading.layout.headings);
	free(reading.rows.items);
	if (result < 0)
		trend_file_clear(&parsed);
	else
		*file = parsed;
	return result;
}

void trend_file_clear(struct trend_file *file)
{
	free(file->samples);
	free(file->heading);
	remarks_clear(&file->notes);
	*file = (struct trend_file){ 0 };
}
