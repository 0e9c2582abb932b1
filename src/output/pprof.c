/* The gzipped profile.proto that pprof, Pyroscope and Parca read. Protocol buffers let a repeated
 * field's elements come in any order among other fields, so each string, function, mapping and
 * location is written when it is first needed. */
#include "output/formats.h"

#include <math.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

/* Field numbers. */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION };
enum { PROFILE_FUNCTION = 5, PROFILE_STRING, PROFILE_TIME = 9, PROFILE_PERIOD_TYPE = 11 };
enum { PROFILE_PERIOD = 12, PROFILE_COMMENT, PROFILE_DEFAULT_TYPE };
enum { ANY_ID = 1 };
enum { PAIR_FIRST = 1, PAIR_SECOND }; /* of a value type, a label and a line */
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS };
enum { MAPPING_HAS_FILES = 8, MAPPING_HAS_LINES, MAPPING_HAS_INLINED };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS, LOCATION_LINE };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

struct message {
	unsigned char *bytes;
	size_t size;
	bool failed; /* ran out of memory, here or in a message inside */
};

struct profile {
	struct message message;
	struct table ids; /* from the hash of an element to its id */
	uint64_t next_ids[PROFILE_STRING + 1];
};

static void message_clear(struct message *message)
{
	free(message->bytes);
}

static void put_byte(struct message *message, unsigned char byte)
{
	message->failed |= ARRAY_PUSH(message->bytes, message->size, byte) < 0;
}

static void put_varint(struct message *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_byte(message, (unsigned char)(value | 0x80));
	put_byte(message, (unsigned char)value);
}

static void put_number(struct message *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3);
	put_varint(message, value);
}

static void put_bytes(struct message *message, unsigned field, const void *bytes, size_t size)
{
	put_varint(message, field << 3 | 2);
	put_varint(message, size);
	for (size_t i = 0; i < size; i++)
		put_byte(message, ((const unsigned char *)bytes)[i]);
}

static void put_message(struct message *message, unsigned field, const struct message *inner)
{
	put_bytes(message, field, inner->bytes, inner->size);
	message->failed |= inner->failed;
}

static void put_pair(struct message *message, unsigned field, uint64_t first, uint64_t second)
{
	CLEARED(message) struct message pair = { 0 };

	put_number(&pair, PAIR_FIRST, first);
	put_number(&pair, PAIR_SECOND, second);
	put_message(message, field, &pair);
}

/* Sets `id` to the element's, counting from 1, and returns true if it is new. */
static bool number_element(struct profile *profile, unsigned field, const void *bytes, size_t size,
			   uint64_t *id)
{
	uint64_t *known = table_insert(&profile->ids, hash_bytes(field, bytes, size) | 1);
	bool is_new = known && *known == 0;

	profile->message.failed |= !known;
	if (is_new)
		*known = ++profile->next_ids[field];
	*id = known ? *known : 0;
	return is_new;
}

static uint64_t string_id(struct profile *profile, const char *text)
{
	uint64_t id = 0;

	if (text && text[0] && number_element(profile, PROFILE_STRING, text, strlen(text), &id))
		put_bytes(&profile->message, PROFILE_STRING, text, strlen(text));
	return id;
}

static uint64_t element_id(struct profile *profile, unsigned field, struct message *element)
{
	uint64_t id;

	if (number_element(profile, field, element->bytes, element->size, &id)) {
		put_number(element, ANY_ID, id);
		put_message(&profile->message, field, element);
	}
	return id;
}

static uint64_t function_id(struct profile *profile, const struct frame *frame)
{
	CLEARED(message) struct message function = { 0 };
	struct phrase made = phrase_function(frame);

	put_number(&function, FUNCTION_NAME, string_id(profile, frame->function ?: made.text));
	put_number(&function, FUNCTION_FILE, string_id(profile, frame->file));
	return element_id(profile, PROFILE_FUNCTION, &function);
}

/* Marked as fully named, or pprof would look for the file on the reader's machine. */
static uint64_t mapping_id(struct profile *profile, const struct frame *frame)
{
	CLEARED(message) struct message mapping = { 0 };

	put_number(&mapping, MAPPING_LIMIT, INT64_MAX);
	put_number(&mapping, MAPPING_FILE, string_id(profile, frame->module));
	put_number(&mapping, MAPPING_BUILD_ID, string_id(profile, frame->build_id));
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
		put_number(&mapping, field, true);
	return element_id(profile, PROFILE_MAPPING, &mapping);
}

/* One location holds a real frame and those inlined into it. Moves `next` past them. */
static uint64_t location_id(struct profile *profile, const struct site *site, size_t *next)
{
	CLEARED(message) struct message location = { 0 };
	const struct frame *frame;

	do {
		frame = &site->frames[(*next)++];
		put_pair(&location, LOCATION_LINE, function_id(profile, frame), frame->line);
	} while (frame->inlined && *next < site->frame_count);
	put_number(&location, LOCATION_MAPPING, mapping_id(profile, frame));
	put_number(&location, LOCATION_ADDRESS, frame->offset);
	return element_id(profile, PROFILE_LOCATION, &location);
}

static void put_text_pair(struct profile *profile, struct message *message, unsigned field,
			  const char *first, const char *second)
{
	uint64_t first_id = string_id(profile, first);

	put_pair(message, field, first_id, string_id(profile, second));
}

static void put_sample(struct profile *profile, const struct finding *finding,
		       const struct site *site)
{
	const struct subject *subject = &finding->subject;
	CLEARED(message) struct message sample = { 0 };
	struct label fingerprint = site_fingerprint_label(site), age = phrase_age(finding);
	struct label pid = format_label("%d", subject->pid);
	const char *const labels[][2] = {
		{ "process", phrase_name(subject) },
		{ "pid", subject->pid ? pid.text : NULL },
		{ "unit", subject->unit },
		{ "namespace", subject->pod_namespace },
		{ "pod", subject->pod },
		{ "container", subject->container },
		/* Pyroscope lets the labels of the pod that it scrapes, which is leakd's own,
		 * override those three. */
		{ "subject_namespace", subject->pod_namespace },
		{ "subject_pod", subject->pod },
		{ "subject_container", subject->container },
		{ "subject_host", subject->host },
		{ "subject_version", subject->image ?: subject->version },
		{ "verdict", phrase_verdict(finding) },
		{ "as_of", age.text[0] ? age.text : NULL },
		{ "role",
		  site->source == SOURCE_CENSUS && !site->role ? NULL : role_name(site->role) },
		{ "source", source_name(site->source) },
		{ "estimated", site->estimated ? "true" : NULL },
		{ "fingerprint", fingerprint.text },
	};
	double growth = site->role == ROLE_LEAK ? site->bytes_per_second * 3600 : 0;

	for (size_t next = 0; next < site->frame_count;)
		put_number(&sample, SAMPLE_LOCATION, location_id(profile, site, &next));
	put_number(&sample, SAMPLE_VALUE, (uint64_t)fmin(fmax(growth, 0), 0x1p62));
	put_number(&sample, SAMPLE_VALUE, site->count);
	put_number(&sample, SAMPLE_VALUE, site->bytes);
	for (size_t i = 0; i < COUNT(labels); i++)
		if (labels[i][1])
			put_text_pair(profile, &sample, SAMPLE_LABEL, labels[i][0], labels[i][1]);
	put_message(&profile->message, PROFILE_SAMPLE, &sample);
}

static void put_profile(struct profile *profile, const struct report *report)
{
	struct message *message = &profile->message;
	struct phrase losses = phrase_losses(report);

	put_bytes(message, PROFILE_STRING, "", 0);
	put_text_pair(profile, message, PROFILE_SAMPLE_TYPE, "leaked_per_hour", "bytes");
	put_text_pair(profile, message, PROFILE_SAMPLE_TYPE, "inuse_objects", "count");
	put_text_pair(profile, message, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
	put_number(message, PROFILE_DEFAULT_TYPE, string_id(profile, "inuse_space"));
	put_text_pair(profile, message, PROFILE_PERIOD_TYPE, "space", "bytes");
	put_number(message, PROFILE_PERIOD, 1);
	/* pprof takes the first mapping for the program, and shows its name as the title. */
	mapping_id(profile, &(struct frame){ .module = "leakd" });
	put_number(message, PROFILE_TIME, (uint64_t)fmin(fmax(report->time * 1e9, 0), 0x1p62));
	put_number(message, PROFILE_COMMENT, string_id(profile, phrase_summary(report).text));
	if (losses.text[0])
		put_number(message, PROFILE_COMMENT, string_id(profile, losses.text));
	for (size_t i = 0; i < report->finding_count; i++)
		for (size_t j = 0; j < report->findings[i].site_count; j++)
			put_sample(profile, &report->findings[i], &report->findings[i].sites[j]);
}

static int write_gzip(const struct message *message, FILE *out)
{
	enum { GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8 };
	z_stream stream = { .next_in = message->bytes, .avail_in = (uInt)message->size };
	unsigned char chunk[16 * KIB];
	int state = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
				 MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	while (state == Z_OK) {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		state = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
	return state == Z_STREAM_END ? 0 : -ENOMEM;
}

int pprof_write(const struct report *report, FILE *out)
{
	struct profile profile = { 0 };
	int result;

	table_init(&profile.ids, sizeof(uint64_t), UINT32_MAX);
	put_profile(&profile, report);
	table_clear(&profile.ids);
	result = profile.message.failed || profile.message.size > UINT32_MAX
			 ? -ENOMEM
			 : write_gzip(&profile.message, out);
	message_clear(&profile.message);
	return result;
}
