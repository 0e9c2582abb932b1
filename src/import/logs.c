#include "import/logs.h"

#include "base/moment.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#define BLANKS " \t\r\n"
#define MOST_WRAPPERS 16
#define LONGEST_TOKEN 8 /* a parser blames a cut inside `false` or \u00e9 on the token's start */

DEFINE_CLEANUP(gzFile, gzclose)

struct buffer {
	char *text;
	size_t length;
};

/* What the wrappers around a piece of text say about it. */
struct wrapping {
	const char *host, *time;
	int depth;
	bool is_output; /* standard output, whose pieces come between those of standard error */
};

struct reader {
	const char *name;
	struct fleet *fleet;
	size_t line, found, damaged, first_damaged;
	struct error damage; /* the first */
	int failure;
	struct buffer document;	 /* spread over lines */
	size_t indent;		 /* of its first */
	struct buffer pieces[2]; /* of a split record, by `is_output` */
};

static void buffer_clear(struct buffer *buffer)
{
	free(TAKE_AND_SET(*buffer, (struct buffer){ 0 }).text);
}

static void reader_clear(struct reader *reader)
{
	buffer_clear(&reader->document);
	buffer_clear(&reader->pieces[0]);
	buffer_clear(&reader->pieces[1]);
}

static bool append(struct reader *reader, struct buffer *buffer, const char *text)
{
	size_t length = strlen(text), total = buffer->length + length;
	char *grown = total < LOGS_LARGEST_RECORD ? realloc(buffer->text, total + 1) : NULL;

	if (!grown) {
		reader->failure = total < LOGS_LARGEST_RECORD ? -ENOMEM : -EFBIG;
		return false;
	}
	memcpy(grown + buffer->length, text, length + 1);
	*buffer = (struct buffer){ grown, total };
	return true;
}

static void note_damage(struct reader *reader, const char *why)
{
	if (reader->damaged++ > 0)
		return;
	reader->first_damaged = reader->line;
	error_set(&reader->damage, 0, "%s", why);
}

static void take_finding(struct reader *reader, struct finding *finding, const json_t *json,
			 struct wrapping wrapping)
{
	struct subject *subject = &finding->subject;

	/* A log cuts stacks short, and gives the fingerprint of the whole. */
	for (size_t i = 0; json && i < finding->site_count; i++) {
		struct site *site = &finding->sites[i];
		const char *digits = json_string_value(json_object_get(
			json_array_get(json_object_get(json, "sites"), i), "fingerprint"));

		if (digits && site->truncated)
			site->uncut_fingerprint = strtoull(digits, NULL, 16);
	}
	free(TAKE(subject->command_line));
	subject->host = subject->host ?: strdup(wrapping.host ?: reader->name);
	if (reader->failure == 0)
		reader->failure = subject->host ? fleet_add(reader->fleet, finding) : -ENOMEM;
}

static const char *time_in(const json_t *json)
{
	return json_string_value(json_object_get(json, "time"))
		       ?: json_string_value(json_object_get(json, "timestamp"))
				  ?: json_string_value(json_object_get(json, "@timestamp"));
}

static void take_event(struct reader *reader, json_t *json, struct wrapping wrapping)
{
	CLEARED(finding) struct finding finding;
	const char *stamp = time_in(json) ?: wrapping.time;
	struct moment moment;
	struct error error;

	/* Shippers take `time` for their own, and remove it or write their stamp over it. */
	if (!json_is_number(json_object_get(json, "time")) && stamp &&
	    moment_read(stamp, false, &moment))
		json_object_set_new(json, "time", json_real(moment.seconds));
	if (finding_from_json(json, &finding, &error) < 0) {
		note_damage(reader, error.text);
		return;
	}
	reader->found++;
	reader->fleet->has_events = true;
	take_finding(reader, &finding, json, wrapping);
}

static void take_report(struct reader *reader, json_t *json, struct wrapping wrapping)
{
	struct report *merged = &reader->fleet->report;
	CLEARED(report) struct report report;
	struct error error;

	if (report_from_json(json, &report, &error) < 0) {
		note_damage(reader, error.text);
		return;
	}
	reader->found++;
	json_decref(TAKE_AND_SET(reader->fleet->last_report, json_incref(json)));
	if (report.incomplete) {
		merged->incomplete = true;
		REMARK(&merged->notes, "input_incomplete", reader->name);
	}
	for (size_t i = 0; i < report.finding_count; i++) {
		if (!(report.findings[i].time > 0))
			report.findings[i].time = report.time;
		take_finding(reader, &report.findings[i], NULL, wrapping);
	}
}

/* For records that name no host: journald, Cloud Logging, Fluent Bit and CloudWatch. */
static const char *host_in(const json_t *json)
{
	static const char *const places[][2] = {
		{ NULL, "_HOSTNAME" },	  { "labels", "compute.googleapis.com/resource_name" },
		{ "kubernetes", "host" }, { NULL, "logStreamName" },
		{ NULL, "logStream" },
	};
	const char *host = NULL;

	for (size_t i = 0; !host && i < COUNT(places); i++)
		host = json_string_value(json_object_get(
			places[i][0] ? json_object_get(json, places[i][0]) : json, places[i][1]));
	return host;
}

static void take_text(struct reader *reader, const char *text, struct wrapping wrapping);
static void take_value(struct reader *reader, json_t *json, struct wrapping wrapping);

static void take_wrapper(struct reader *reader, json_t *json, struct wrapping wrapping)
{
	static const char *const messages[] = { "log", "MESSAGE", "message", "textPayload" };
	const char *stream = json_string_value(json_object_get(json, "stream")), *key;
	const char *program = json_string_value(json_object_get(json, "SYSLOG_IDENTIFIER"));
	json_t *member, *message = NULL;

	wrapping.time = time_in(json) ?: wrapping.time;
	wrapping.host = host_in(json) ?: wrapping.host;
	wrapping.is_output = stream ? strcmp(stream, "stdout") == 0 : wrapping.is_output;
	if (json_is_null(json_object_get(json, "MESSAGE")) && strstr(program ?: "leakd", "leakd"))
		note_damage(reader, "journalctl left out a long message; give it --all");
	for (size_t i = 0; !json_is_string(message) && i < COUNT(messages); i++)
		message = json_object_get(json, messages[i]);
	/* Where the message is known, no other text is taken for the next piece of a record. */
	json_object_foreach(json, key, member) if (!json_is_string(message) || member == message ||
						   (json_is_object(member) &&
						    json_object_get(member, "verdict")))
		take_value(reader, member, wrapping);
}

static void take_value(struct reader *reader, json_t *json, struct wrapping wrapping)
{
	if (wrapping.depth++ == MOST_WRAPPERS)
		return;
	if (json_is_string(json))
		take_text(reader, json_string_value(json), wrapping);
	else if (json_is_object(json_object_get(json, "subject")) &&
		 json_object_get(json, "verdict"))
		take_event(reader, json, wrapping);
	else if (json_object_get(json, "schema") && json_object_get(json, "findings"))
		take_report(reader, json, wrapping);
	else if (json_is_object(json))
		take_wrapper(reader, json, wrapping);
	for (size_t i = 0; i < json_array_size(json); i++)
		take_value(reader, json_array_get(json, i), wrapping);
}

/* Takes one JSON value after another. Returns where one starts that is not JSON, or else NULL. */
static const char *take_values(struct reader *reader, const char *text, struct wrapping wrapping,
			       bool *is_cut)
{
	const char *end = text + strlen(text);

	do {
		json_error_t problem;
		AUTO(json_decref)
		json_t *json = json_loadb(text, (size_t)(end - text),
					  JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &problem);

		*is_cut = !json && problem.position + LONGEST_TOKEN >= end - text;
		if (!json)
			return text;
		take_value(reader, json, wrapping);
		text += problem.position;
		text += strspn(text, "," BLANKS);
	} while (*text == '{');
	return NULL;
}

static const char *own_start(const char *text)
{
	return strstr(text, "{\"schema\":") ?: strstr(text, "{\"subject\":{") ?: strstr(text, "{\"subject\": {");
}

static bool may_be_own(const char *text)
{
	return strstr(text, "verdict") || strstr(text, "schema") || strstr(text, "subject") ||
	       (strstr(text, "\"MESSAGE\"") && strstr(text, "null"));
}

static bool may_end_record(const char *text)
{
	const char *brace = strrchr(text, '}');

	return brace && !brace[1 + strspn(brace + 1, BLANKS)];
}

/* Whether the text went on with a record that was split. */
static bool take_piece(struct reader *reader, const char *text, struct wrapping wrapping)
{
	struct buffer *pieces = &reader->pieces[wrapping.is_output];
	CLEARED(buffer) struct buffer joined = TAKE_AND_SET(*pieces, (struct buffer){ 0 });
	bool is_cut = false;

	if (!joined.text)
		return false;
	if (own_start(text) != text && append(reader, &joined, text)) {
		/* To parse it again for each piece would take the square of its length. */
		is_cut = !may_end_record(text);
		if (!is_cut && !take_values(reader, joined.text, wrapping, &is_cut))
			return true;
	}
	if (is_cut)
		*pieces = TAKE_AND_SET(joined, *pieces);
	else
		note_damage(reader, "a record is cut short");
	return is_cut;
}

/* A record that is a quoted string among other text, as logfmt has it. */
static bool take_quoted(struct reader *reader, const char *text, struct wrapping wrapping)
{
	const char *quote = strstr(text, "\"{\\\"");
	AUTO(json_decref)
	json_t *json =
		quote ? json_loads(quote, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL) : NULL;

	if (json)
		take_value(reader, json, wrapping);
	return json != NULL;
}

static void take_records(struct reader *reader, const char *text, struct wrapping wrapping)
{
	const char *start = text[0] == '[' && text[1] == '{' ? text : strchr(text, '{'), *own;
	bool is_cut = false;

	start = start ? take_values(reader, start, wrapping, &is_cut) : NULL;
	own = start ? own_start(start) : NULL;
	if (!start || (own && own != start && !take_values(reader, own, wrapping, &is_cut)) ||
	    (!own && !is_cut && take_quoted(reader, text, wrapping)))
		return;
	if (own && is_cut && wrapping.depth > 0)
		append(reader, &reader->pieces[wrapping.is_output], own);
	else if (own || strstr(start, "growth_bytes_per_second") ||
		 strstr(start, "{\\\"subject\\\":"))
		note_damage(reader, is_cut ? "a record is cut short" : "a record is not JSON");
}

static bool is_waiting(const struct reader *reader)
{
	return reader->pieces[0].text || reader->pieces[1].text;
}

static void take_text(struct reader *reader, const char *text, struct wrapping wrapping)
{
	size_t known;

	if (wrapping.depth > 0 && take_piece(reader, text, wrapping))
		return;
	if (strstr(text, "leakd: ") && strstr(text, "lines of this log went unread"))
		note_damage(reader, "the daemon dropped lines that nobody read");
	known = reader->found + reader->damaged;
	if (is_waiting(reader) || may_be_own(text))
		take_records(reader, text, wrapping);
	/* Every finding has this field, so none is passed over in silence. */
	if (known == reader->found + reader->damaged && !is_waiting(reader) &&
	    strstr(text, "blind_spots"))
		note_damage(reader, "a record has lost its start, or is not JSON");
}

static void end_document(struct reader *reader)
{
	if (reader->document.text && reader->failure == 0)
		take_text(reader, reader->document.text, (struct wrapping){ 0 });
	buffer_clear(&reader->document);
}

/* Whether the line belongs to an object that is spread over lines. The brackets of an array around
 * such objects are passed over as text, so that it may be of any size. */
static bool take_document_line(struct reader *reader, const char *line)
{
	size_t indent = strspn(line, BLANKS);

	if (reader->document.text) {
		bool is_inside = indent > reader->indent || !line[indent];

		if (is_inside || line[indent] == '}')
			append(reader, &reader->document, line + indent);
		if (!is_inside)
			end_document(reader);
		if (is_inside || line[indent] == '}')
			return true;
	}
	reader->indent = indent;
	return strcmp(line + indent, "{") == 0 && append(reader, &reader->document, "{");
}

static void undouble_quotes(char *text)
{
	for (const char *from = text; (*text++ = *from); from++)
		from += from[0] == '"' && from[1] == '"';
}

static void take_line(struct reader *reader, char *line)
{
	char *rest = strchrnul(line, ' ');
	bool is_output = text_starts_with(rest, " stdout ");

	if (take_document_line(reader, line))
		return;
	/* CRI's: TIME STREAM P|F TEXT */
	if ((is_output || text_starts_with(rest, " stderr ")) && rest[8] && rest[9] == ' ') {
		take_text(reader, rest + 10,
			  (struct wrapping){ .depth = 1, .is_output = is_output });
		return;
	}
	if (strstr(line, "\"{\"\""))
		undouble_quotes(line); /* a cell of CSV */
	take_text(reader, line, (struct wrapping){ 0 });
}

/* Takes them without the zeros of UTF-16 or of a log that was rotated. */
static void take_lines(struct reader *reader, char *text, size_t length)
{
	size_t kept = 0;

	for (size_t i = 0; i < length; i++)
		if (text[i])
			text[kept++] = text[i];
	text[kept] = '\0';
	for (char *line; (line = strsep(&text, "\r\n"));)
		if (line[0])
			take_line(reader, line + strspn(line, "\xef\xbb\xbf\xff\xfe"));
}

/* Some records show through such a file, and would pass for all of them. */
static const char *remedy_for_packed(const char *start)
{
	static const char *const packings[][2] = {
		{ "LPKSHHRH", "a binary journal; read it with 'journalctl -o cat --file'" },
		{ "PK\3\4", "a zip archive; unpack it" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it" },
		{ "\3757zXZ", "compressed with xz; unpack it" },
		{ "BZh9", "compressed with bzip2; unpack it" },
	};

	for (size_t i = 0; i < COUNT(packings); i++)
		if (text_starts_with(start, packings[i][0]))
			return packings[i][1];
	return NULL;
}

/* False at the end, or on a failure. `room` is that of the line's text, which may hold zeros. */
static bool read_line(struct reader *reader, gzFile file, struct buffer *line, size_t *room)
{
	z_off_t start = gztell(file);

	reader->line++;
	for (line->length = 0; line->length == 0 || line->text[line->length - 1] != '\n';) {
		if (line->length == *room) {
			bool fits = *room < LOGS_LARGEST_RECORD;
			char *grown =
				fits ? realloc(line->text, (*room = 2 * *room ?: 16 * KIB) + 1)
				     : NULL;

			if (!grown) {
				reader->failure = fits ? -ENOMEM : -EFBIG;
				return false;
			}
			line->text = grown;
		}
		if (!gzgets(file, line->text + line->length, (int)(*room - line->length + 1)))
			break;
		line->length = (size_t)(gztell(file) - start);
	}
	reader->line -= line->length == 0;
	return line->length > 0;
}

static int read_lines(struct reader *reader, gzFile file, struct error *error)
{
	CLEARED(buffer) struct buffer line = { 0 };
	const char *why;
	size_t room = 0;
	int status;

	while (reader->failure == 0 && read_line(reader, file, &line, &room)) {
		if (reader->line == 1 && (why = remedy_for_packed(line.text)))
			return error_set(error, -EMEDIUMTYPE, "%s is %s", reader->name, why);
		take_lines(reader, line.text, line.length);
	}
	end_document(reader);
	why = gzerror(file, &status);
	if (status == Z_ERRNO)
		return error_set(error, -EIO, "cannot read %s: %s", reader->name,
				 strchr(why, ' ') ? strchr(why, ' ') + 1 : why);
	if (status != Z_OK)
		note_damage(reader, "its gzip data is damaged or cut short");
	if (is_waiting(reader))
		note_damage(reader, "a record is cut short");
	if (reader->failure == 0)
		return 0;
	return error_set(error, reader->failure, "%s:%zu: %s", reader->name, reader->line,
			 reader->failure == -EFBIG
				 ? "a line or JSON value is over 64 MiB; export one record a line"
			 : reader->failure == -E2BIG
				 ? "more than 500,000 subjects; merge a shorter time or fewer hosts"
				 : "out of memory");
}

int logs_read(const char *path, struct fleet *fleet, struct error *error)
{
	bool is_input = strcmp(path, "-") == 0;
	CLEARED(reader) struct reader reader = { is_input ? "standard input" : path, fleet };
	int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC), result;
	AUTO(gzclose) gzFile file = fd < 0 ? NULL : gzdopen(fd, "r");

	if (!file) {
		result = error_set(error, -errno, "cannot read %s: %s", path, strerror(errno));
		close_cleanup(&fd);
		return result;
	}
	result = read_lines(&reader, file, error);
	fleet->records += reader.found;
	if (result < 0 || (reader.found && !reader.damaged))
		return result;
	fleet->report.incomplete = true;
	if (!reader.damaged)
		return REMARK(&fleet->report.notes, "input_without_findings", reader.name);
	return REMARK(&fleet->report.notes, "input_damaged", reader.name, reader.damaged,
		      reader.first_damaged, reader.damage.text);
}
