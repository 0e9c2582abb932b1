/* Gathers a file's rows into series. What the file itself cannot settle is an error, not a guess.
 */
#include "base/moment.h"
#include "import/layout.h"

#include <math.h>
#include <string.h>

#define DAY 86400.0
#define SPREADSHEET_EPOCH 25569 /* 1970-01-01 as a spreadsheet's day number */
#define SPREADSHEET_FIRST 36526 /* the year 2000 */
#define SPREADSHEET_LAST 73051	/* 2100 */
#define MOST_FOOTER_ROWS 10
#define MOST_SERIES 20000

/* Of the decimal mark, or of the order of day and month. */
struct question {
	const char *options;
	enum way way;
	bool is_settled;
	const char *doubt; /* the first cell that means two things */
	unsigned line;
};

struct reading {
	const struct trend_file_options *options;
	struct layout *layout;
	struct trend_file *file;
	struct error *error;
	struct question decimal, order;
	struct table places; /* of series in the file's list, from 1, by their names */
	struct unit time_unit;
	double last[WAYS], earliest, latest;
	size_t rows;
	size_t moves; /* rows that are later, or else earlier, than all before them */
	bool ignores_names;
};

/* The first cell that can be read in one way only settles the question. */
static double answer(struct question *question, const double *ways, const char *cell, unsigned line)
{
	if (!question->is_settled && isnan(ways[0]) != isnan(ways[1])) {
		question->way = isnan(ways[0]);
		question->is_settled = true;
	} else if (!question->is_settled && !question->doubt && islessgreater(ways[0], ways[1])) {
		question->doubt = cell;
		question->line = line;
	}
	return ways[question->way];
}

static double read_number(struct reading *reading, const char *cell, unsigned line,
			  struct unit *unit)
{
	if (reading->decimal.is_settled || !strpbrk(cell, ".,"))
		return cell_number(cell, reading->decimal.way, unit);
	return answer(&reading->decimal,
		      (double[]){ cell_number(cell, WAY_POINT, unit),
				  cell_number(cell, WAY_COMMA, unit) },
		      cell, line);
}

static double read_time(struct reading *reading, const struct row *row)
{
	const struct layout *layout = reading->layout;
	const char *cell = sheet_cell(&layout->sheet, row, layout->time);
	enum content content = layout->columns[layout->time].content;
	double ways[WAYS], *last = reading->last;
	struct moment moment;
	bool is_read = false;
	char joined[160];

	if (layout->time == NO_COLUMN)
		return 0;
	if (content < CONTENT_CLOCK)
		return read_number(
			reading, cell, row->line,
			&(struct unit){ reading->time_unit.dimension, reading->time_unit.factor });
	snprintf(joined, sizeof(joined), "%.100s %.50s", cell,
		 sheet_cell(&layout->sheet, row, layout->clock));
	for (enum way way = 0; way < WAYS; way++) {
		/* The month always follows a year that comes first. */
		if (way == 0 || strspn(joined, "0123456789") < 4)
			is_read = moment_read(joined, way, &moment) &&
				  moment.has_date == (content > CONTENT_CLOCK);
		ways[way] = is_read ? moment.seconds : NAN;
		/* Times of day with no date move on a day when they pass midnight. */
		if (content == CONTENT_CLOCK && !isnan(last[way]))
			ways[way] += DAY * round((last[way] - ways[way]) / DAY);
	}
	/* Samples that run through midnight show the order: the other would put a month there. */
	for (enum way way = 0; way < WAYS && !reading->order.is_settled; way++)
		if (fabs(ways[way] - last[way]) < DAY / 2 &&
		    fabs(ways[!way] - last[!way]) > 20 * DAY)
			ways[!way] = NAN;
	if (!isnan(ways[0]) || !isnan(ways[1]))
		memcpy(last, ways, sizeof(ways));
	return answer(&reading->order, ways, cell, row->line);
}

/* A command is cut at its arguments, which may hold secrets. */
static void name_row(const struct layout *layout, const struct row *row, char *name, size_t size)
{
	for (size_t i = 1; i < row->count; i++) {
		const char *cell = sheet_cell(&layout->sheet, row, i),
			   *heading = layout->columns[i].heading;

		if (layout->columns[i].use == USE_NAME && *cell == '-' && cell[1])
			return;
		if (layout->columns[i].use == USE_NAME)
			snprintf(name + strlen(name), size - strlen(name), "%s%.*s ",
				 heading_has(heading, " pid ") ? "pid " : "",
				 (int)strcspn(cell,
					      heading_has(heading,
							  " command cmd cmdline commandline args ")
						      ? " "
						      : ""),
				 cell);
	}
}

static struct file_series *find_series(struct reading *reading, const char *name, size_t column)
{
	size_t *place = table_insert(&reading->places, hash_bytes(column, name, strlen(name)) | 1);
	const struct layout *layout = reading->layout;
	const char *heading = layout->columns[column].heading;
	struct file_series *series;
	bool is_host = false;
	size_t sizes = 0;

	if (!place || *place)
		return place ? &reading->file->series[*place - 1] : NULL;
	series = ARRAY_APPEND(reading->file->series, reading->file->count);
	if (!series)
		return NULL;
	for (size_t i = 1; i < layout->width; i++) {
		sizes += layout->columns[i].use == USE_SIZE;
		is_host |= layout->columns[i].use == USE_SPARE_SIZE &&
			   heading_has(layout->columns[i].heading, " free ");
	}
	*place = reading->file->count;
	series->is_cache = is_host && heading_has(heading, " cache cached buffer buffers ");
	if (!heading_unit(heading, DIMENSION_BYTES, &series->unit))
		heading_unit(heading, DIMENSION_PERCENT, &series->unit);
	if (sizes > 1 && !*heading)
		series->name = text_format("%scolumn %zu ", name, column);
	else
		series->name = *heading && (sizes > 1 || !*name)
				       ? text_format("%s%s ", name, heading)
				       : strdup(name);
	return series->name ? series : NULL;
}

static int add_sample(struct reading *reading, const struct row *row, const char *cell, double time,
		      struct file_series *series)
{
	const struct sheet *sheet = &reading->layout->sheet;
	struct unit unit = series->unit;
	double size;

	if (!cell_unit(reading->options->unit ?: sheet->format->unit ?: "", &unit))
		cell_unit(sheet_cell(sheet, row, reading->layout->unit), &unit);
	size = read_number(reading, cell, row->line, &unit);
	if (!(size >= 0 && size <= 0x1p62) || unit.dimension == DIMENSION_SECONDS)
		return error_set(reading->error, -EINVAL,
				 "line %u: \"%.40s\" is not a size, or not written as the others "
				 "are; mend it or leave it empty",
				 row->line, cell);
	if (size > 0 && series->largest > 0 && unit.dimension != series->dimension)
		return error_set(reading->error, -EINVAL,
				 "line %u: \"%.40s\" is not in the same kind of unit as the sizes "
				 "above; give bare numbers theirs with --unit",
				 row->line, cell);
	series->dimension = size > 0 ? unit.dimension : series->dimension;
	series->largest = fmax(series->largest, size);
	if (size > 0 && strstr(cell, " / "))
		series->limit = read_number(reading, strstr(cell, " / ") + 3, row->line, &unit);
	time += reading->options->interval * (double)series->count;
	if (ARRAY_PUSH(series->samples, series->count, { time, size, row->line }) < 0)
		return error_set(reading->error, -ENOMEM, "out of memory");
	return 0;
}

/* Comments, repeated headings, gaps, pidstat's averages, and other series than the one asked for.
 */
static bool is_passed_over(const struct reading *reading, const struct row *row)
{
	const struct layout *layout = reading->layout;
	const char *first = sheet_cell(&layout->sheet, row, 1), *wanted = reading->options->series;
	/* A row that is all in one cell may have lost its separator, not its size. */
	bool has_size = row->count == 2 && strspn(first, "0123456789") && strpbrk(first, ",;\t");

	for (size_t i = 1; i < row->count; i++) {
		const char *cell = sheet_cell(&layout->sheet, row, i);

		if (layout->columns[i].use == USE_SIZE && !cell_is_missing(cell))
			has_size |= strcmp(cell, layout->columns[i].heading) != 0;
		wanted = wanted && strcmp(cell, wanted) == 0 ? NULL : wanted;
	}
	return *first == '#' || !has_size || wanted ||
	       (layout->sheet.format->size && !*sheet_cell(&layout->sheet, row, layout->time) &&
		layout->time == 0);
}

static int read_row(struct reading *reading, const struct row *row, double time)
{
	const struct layout *layout = reading->layout;
	char name[1024];
	int result = 0;

	if (layout->heading_count && layout->sheet.separator != ' ' &&
	    cell_content(sheet_cell(&layout->sheet, row, layout->heading_count)) == CONTENT_NUMBER)
		return error_set(reading->error, -EINVAL,
				 "line %u: more cells than headings; put quotes round numbers that "
				 "contain the separator",
				 row->line);
	*name = '\0';
	reading->moves += !(time >= reading->earliest && time <= reading->latest);
	reading->earliest = fmin(reading->earliest, time);
	reading->latest = fmax(reading->latest, time);
	reading->rows++;
	if (!reading->ignores_names)
		name_row(layout, row, name, sizeof(name));
	for (size_t i = 1; result == 0 && i < row->count; i++) {
		const char *cell = sheet_cell(&layout->sheet, row, i);
		struct file_series *series;

		if (layout->columns[i].use != USE_SIZE || cell_is_missing(cell))
			continue;
		series = find_series(reading, name, i);
		if (!series)
			return error_set(
				reading->error, -E2BIG,
				"line %u: past the limit of 20,000 series; pick one with --series",
				row->line);
		result = add_sample(reading, row, cell, time, series);
	}
	return result;
}

static int read_rows(struct reading *reading)
{
	const struct layout *layout = reading->layout;
	const struct row *footer = NULL;
	int result = 0;

	trend_file_clear(reading->file);
	table_clear(&reading->places);
	reading->earliest = reading->latest = reading->last[0] = reading->last[1] = NAN;
	reading->rows = reading->moves = 0;
	for (const struct row *row = layout->first; result == 0 && row < layout->end; row++) {
		double time;

		if (is_passed_over(reading, row))
			continue;
		time = read_time(reading, row);
		footer = footer ?: isnan(time) ? row : NULL;
		if (footer && (!isnan(time) || !reading->rows || row - footer >= MOST_FOOTER_ROWS))
			return error_set(reading->error, -EINVAL,
					 "line %u: \"%.40s\" is not a time, or not written as the "
					 "others are; mend or remove it",
					 footer->line,
					 sheet_cell(&layout->sheet, footer, layout->time));
		result = footer ? 0 : read_row(reading, row, time);
	}
	if (footer)
		REMARK(&reading->file->notes, "footer_left_out", footer->line);
	return result;
}

/* Where commas separate cells, or a known tool wrote them, the decimal mark is a point. */
static int read_settled_rows(struct reading *reading)
{
	const struct sheet *sheet = &reading->layout->sheet;
	const struct question *questions[] = { &reading->decimal, &reading->order };
	int result = read_rows(reading);

	reading->decimal.is_settled |= sheet->separator == ',' || sheet->format->unit;
	for (size_t i = 0; result == 0 && i < COUNT(questions); i++) {
		if (questions[i]->doubt && !questions[i]->is_settled)
			return error_set(reading->error, -EINVAL,
					 "line %u: \"%.40s\" can be read in two ways; give %s",
					 questions[i]->line, questions[i]->doubt,
					 questions[i]->options);
		if (questions[i]->doubt && questions[i]->way)
			result = read_rows(reading);
	}
	return result;
}

/* The mean change from one sample to the next; NAN if no series has two. */
static double mean_step(const struct trend_file *file)
{
	double sum = 0, steps = 0;

	for (const struct file_series *series = file->series; series < file->series + file->count;
	     series++)
		for (size_t i = 1; i < series->count; i++, steps++)
			sum += fabs(series->samples[i].size - series->samples[i - 1].size);
	return sum / steps;
}

/* Text may only describe the samples of one series, as a weekday or a request's path does. With
 * several series, times repeat or go back, or sizes jump when they are read as one. */
static int read_series(struct reading *reading)
{
	int result = read_settled_rows(reading);
	size_t named = reading->file->count;
	double step = mean_step(reading->file);

	if ((result < 0 && result != -E2BIG) || !reading->layout->has_unsure_names || named < 2 ||
	    reading->moves < reading->rows)
		return result;
	reading->ignores_names = true;
	result = read_settled_rows(reading);
	if (result == 0 && reading->moves == reading->rows &&
	    !(mean_step(reading->file) > 2 * step))
		return 0;
	reading->ignores_names = false;
	return read_settled_rows(reading);
}

/* Bare numbers are epoch times in a unit that their size shows, a spreadsheet's days, or seconds.
 */
static int scale_times(struct reading *reading)
{
	const struct column *column = &reading->layout->columns[reading->layout->time];
	bool is_bare = !reading->time_unit.dimension && column->content == CONTENT_NUMBER;
	double first = reading->earliest, span = reading->latest - first, factor = 1, offset = 0;
	double step = span / (double)MAX(reading->rows - 1, 1),
	       days = is_bare ? first : first / DAY;

	if (days >= SPREADSHEET_FIRST && days < SPREADSHEET_LAST &&
	    (is_bare ? step <= 1 : reading->time_unit.factor == DAY)) {
		if (is_bare && step > 0.09 && !heading_has(column->heading, " date "))
			return error_set(reading->error, -EINVAL,
					 "%g could be seconds or a spreadsheet's date; give "
					 "--time-unit s or d",
					 first);
		factor = is_bare ? DAY : 1;
		offset = -SPREADSHEET_EPOCH * DAY;
	}
	while (is_bare && first * factor >= 1000 * EARLIEST_EPOCH)
		factor /= 1000;
	if (span * factor > 3660 * DAY || fabs(first * factor) >= 1000 * EARLIEST_EPOCH)
		return error_set(reading->error, -EINVAL,
				 "the times span over ten years; use one unit throughout, or give "
				 "--time-column");
	for (size_t i = 0; i < reading->file->count; i++)
		for (size_t j = 0; j < reading->file->series[i].count; j++)
			reading->file->series[i].samples[j].time =
				reading->file->series[i].samples[j].time * factor + offset;
	return 0;
}

static int compare_samples(const void *left, const void *right)
{
	const struct file_sample *first = left, *second = right;

	return first->time == second->time  ? (int)(first->line - second->line)
	       : first->time < second->time ? -1
					    : 1;
}

/* Neighbours of like size may share a time that was rounded, and others the hour when clocks go
 * back. */
static int sort_samples(struct file_series *series, struct error *error)
{
	const struct file_sample *samples = series->samples;
	size_t times = 1, strays = 0;

	qsort(series->samples, series->count, sizeof(*samples), compare_samples);
	for (size_t i = 1; i < series->count; i++) {
		const struct file_sample *before = &samples[i - 1];
		double change = fabs(samples[i].size - before->size);

		if (samples[i].time != before->time)
			times++;
		else
			strays += change >
				  (samples[i].line > before->line + 2 ? 0 : before->size / 4);
	}
	if (3 * strays > series->count ||
	    (series->count > 2 && (times == 1 || series->count / times > 60)))
		return error_set(error, -EINVAL,
				 "line %u on: %zu sizes have %zu times among them; export the "
				 "times in full, or name each series in a column",
				 samples->line, series->count, times);
	return 0;
}

/* Sizes with no unit are bytes, unless no process is so small. */
static int finish(const struct layout *layout, struct trend_file *file, struct error *error)
{
	double largest = 0, largest_bare = 0;

	for (size_t i = 0; i < file->count; i++) {
		struct file_series *series = &file->series[i];

		if (sort_samples(series, error) < 0)
			return -EINVAL;
		largest = fmax(largest, series->largest);
		largest_bare = fmax(largest_bare, series->dimension ? 0 : series->largest);
	}
	if (largest == 0 && file->count != 1)
		return error_set(
			error, -EINVAL,
			"no row has a size above 0, or the whole cell that --series names");
	if (largest_bare > 0 && largest_bare < MIB)
		return error_set(error, -EINVAL,
				 "the sizes have no unit, and are too small to be bytes; give "
				 "--unit, such as KiB, MiB, percent or ratio");
	if (largest_bare > 0 && largest_bare < 100 * MIB)
		REMARK(&file->notes, "sizes_taken_as_bytes");
	for (size_t i = 1; i < layout->width; i++)
		if (layout->columns[i].use == USE_SPARE_SIZE &&
		    layout->columns[i].content != CONTENT_SHARE && *layout->columns[i].heading)
			REMARK(&file->notes, "column_left_out", layout->columns[i].heading);
	return 0;
}

int trend_file_parse(const char *bytes, size_t size, const struct trend_file_options *options,
		     struct trend_file *file, struct error *error)
{
	AUTO(free) struct layout *layout = calloc(1, sizeof(*layout));
	struct reading reading = {
		options,
		layout,
		file,
		error,
		{ "--decimal point or comma", !strcasecmp(options->decimal ?: "", "comma"),
		  options->decimal },
		{ "--date-order dmy or mdy", !strcasecmp(options->date_order ?: "", "mdy"),
		  options->date_order },
	};
	bool failed;

	if (!layout)
		return error_set(error, -ENOMEM, "out of memory");
	table_init(&reading.places, sizeof(size_t), MOST_SERIES);
	failed = sheet_read(bytes, size, &layout->sheet, error) < 0 ||
		 layout_find(layout, options, error) < 0;
	if (!cell_unit(options->time_unit ?: "", &reading.time_unit))
		heading_unit(layout->columns[layout->time].heading, DIMENSION_SECONDS,
			     &reading.time_unit);
	failed = failed || read_series(&reading) < 0 || scale_times(&reading) < 0 ||
		 finish(layout, file, error) < 0;
	table_clear(&reading.places);
	sheet_clear(&layout->sheet);
	return failed ? -EINVAL : 0;
}

void trend_file_clear(struct trend_file *file)
{
	for (size_t i = 0; i < file->count; i++) {
		free(file->series[i].name);
		free(file->series[i].samples);
	}
	free(file->series);
	remarks_clear(&file->notes);
	*file = (struct trend_file){ 0 };
}
