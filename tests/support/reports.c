#include "reports.h"
#include "output/diff/diff.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <time.h>

struct report report_of(const char *findings_format, ...)
{
	AUTO(free) char *findings = NULL, *text = NULL;
	va_list arguments;

	va_start(arguments, findings_format);
	cr_assert(vasprintf(&findings, findings_format, arguments) >= 0);
	va_end(arguments);
	text = text_format("{'schema':1,'findings':[%s]}", findings);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	return last_report(text);
}

struct report incident(void)
{
	struct report report;
	struct error error;

	cr_assert(diff_load(INCIDENT, &report, &error) == 0, "%s", error.text);
	return report;
}

static void make_hostile(char **const *texts)
{
	for (; *texts; texts++) {
		free(**texts);
		**texts = strdup(HOSTILE);
	}
}
#define MAKE_HOSTILE(...) make_hostile((char **const[]){ __VA_ARGS__, NULL })

struct report hostile_incident(void)
{
	struct report report = incident();

	MAKE_HOSTILE(&report.notes.items->arguments->text, &report.findings[0].counters->name,
		     &report.findings[0].allocators.items[0]);
	MAKE_HOSTILE(&report.findings[1].holders->path, &report.findings[1].holders->type,
		     &report.findings[1].holders->contents,
		     &report.findings[1].blind_spots.items->arguments->text);
	for (struct finding *finding = report.findings; finding < report.findings + 2; finding++) {
		struct subject *subject = &finding->subject;
		struct frame *frames = finding->sites->frames;

		MAKE_HOSTILE(&subject->comm, &subject->name, &subject->unit, &subject->pod,
			     &subject->pod_namespace, &subject->container, &finding->runtime,
			     &finding->cost.method, &frames[0].module, &frames[0].build_id,
			     &frames[1].function, &frames[1].file, &frames[2].function);
		REMARK(&finding->sites->held_by, "root", HOSTILE, true, true);
		REMARK(&finding->notes, BARE_SENTENCE, HOSTILE);
		REMARK(&finding->advice, BARE_SENTENCE, HOSTILE);
		REMARK(&finding->sites->note, HOSTILE, HOSTILE);
	}
	return report;
}

char *report_printed(const struct report *report, enum format format)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cr_assert(report_print(report, format, out) == 0);
	fclose(out);
	return text;
}

size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

void text_damage(char *text, uint64_t seed)
{
	size_t length = strlen(text);

	for (uint64_t i = 0; i <= seed % 3; i++) {
		uint64_t word = hash_word(4 * seed + i + 1);

		text[word % length] = text[(word >> 32) % length];
	}
}

int http_connect(const char *address)
{
	struct sockaddr_in server = { .sin_family = AF_INET };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	cr_assert(text_starts_with(address, "127.0.0.1:"), "%s is not on loopback", address);
	server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	server.sin_port = htons((uint16_t)strtol(strchr(address, ':') + 1, NULL, 10));
	cr_assert(connect(fd, (struct sockaddr *)&server, sizeof(server)) == 0, "%s", address);
	return fd;
}

char *http_read_all(int fd)
{
	char *text, chunk[4096];
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) > 0;)
		fwrite(chunk, 1, (size_t)got, out);
	fclose(out);
	return text;
}

char *http_exchange(const char *address, const char *request)
{
	AUTO(close) int fd = http_connect(address);

	send(fd, request, strlen(request), MSG_NOSIGNAL);
	return http_read_all(fd);
}

char *http_get(const char *address, const char *path)
{
	AUTO(free) char *request = text_format("GET %s HTTP/1.0\r\n\r\n", path);

	return http_exchange(address, request);
}

const char *http_body(const char *response)
{
	const char *end = strstr(response, "\r\n\r\n");

	cr_assert(end, "not an HTTP response: %s", response);
	return end + 4;
}

struct label logged_address(const struct child *child, const char *before)
{
	AUTO(free) char *log = NULL;
	struct label address;
	const char *start;

	WAIT_FOR(child_printed(child->err, before));
	cr_assert(file_read(&log, 16 * MIB, "/proc/self/fd/%d", child->err) == 0);
	start = strstr(log, before) + strlen(before);
	snprintf(address.text, sizeof(address.text), "%.*s", (int)strspn(start, "0123456789.:"),
		 start);
	return address;
}

void expect_recorded(const struct report *report, enum format format, const char *path)
{
	AUTO(free) char *printed = NULL, *recorded = NULL;

	setenv("TZ", "UTC", 1);
	tzset();
	printed = report_printed(report, format);
	if (getenv("RECORD_GOLDEN")) {
		AUTO(fclose) FILE *out = fopen(path, "we");

		fputs(printed, out);
	}
	cr_assert_eq(file_read(&recorded, MIB, "%s", path), 0);
	cr_expect(strcmp(printed, recorded) == 0, "%s is now:\n%s", path, printed);
}
