#include "output/words/words.h"
#include "output/heap/phrases.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

static const char *sentence_of(const char *code)
{
#define LIST_TABLE(table) table,
	static const struct wording *const tables[] = { WORD_TABLES(LIST_TABLE) };

	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct wording *wording = tables[i]; wording->code; wording++)
			if (strcmp(wording->code, code) == 0)
				return wording->sentence;
	return NULL;
}

static void print_choice(FILE *out, const char *choices, uint64_t index)
{
	for (; index > 0 && choices[strcspn(choices, "|}")] == '|'; index--)
		choices = strchr(choices, '|') + 1;
	fwrite(choices, 1, strcspn(choices, "|}"), out);
}

/* `style` is the rest of the sentence, from after the placeholder's colon. */
static void print_argument(FILE *out, const struct argument *argument, const char *style)
{
	static const struct {
		const char *name;
		struct label (*format)(double);
	} styles[] = {
		{ "bytes}", format_bytes },	  { "rate}", format_rate },
		{ "duration}", format_duration }, { "share}", phrase_share },
		{ "time}", phrase_time },
	};
	uint64_t whole = (uint64_t)fmin(round(fmax(fabs(argument->number), 0)), 0x1p62);
	int length = (int)strcspn(style, "}");

	if (argument->text) {
		fputs(argument->text, out);
		return;
	}
	for (size_t i = 0; i < COUNT(styles); i++) {
		if (text_starts_with(style, styles[i].name)) {
			fputs(styles[i].format(argument->number).text, out);
			return;
		}
	}
	if (length == 0)
		fprintf(out, whole >= 1000 ? "%.0f" : "%.3g", argument->number);
	else if (text_starts_with(style, "count}"))
		fputs(format_count(whole).text, out);
	else if (text_starts_with(style, "errno}"))
		fputs(strerror((int)whole), out);
	else if (style[0] == '#')
		fprintf(out, "%s %.*s%s", format_count(whole).text, length - 1, style + 1,
			whole == 1 ? "" : "s");
	else
		print_choice(out, style, whole);
}

static void print_remark(FILE *out, const struct remark *remark)
{
	const char *next = sentence_of(remark->code);

	if (!next) {
		fputs(remark->code, out);
		for (size_t i = 0; i < remark->argument_count; i++) {
			fputs(i ? ", " : ": ", out);
			print_argument(out, &remark->arguments[i], "");
		}
		return;
	}
	for (; *next; next++) {
		size_t index = (size_t)(next[1] - '0');

		if (*next != '{' || index > 9) {
			fputc(*next, out);
			continue;
		}
		if (index < remark->argument_count)
			print_argument(out, &remark->arguments[index], next + 2 + (next[2] == ':'));
		next = strchr(next, '}');
	}
}

char *remarks_words(const struct remark *remarks, size_t count)
{
	AUTO(free) char *words = NULL;
	size_t size;
	FILE *out = open_memstream(&words, &size);

	for (size_t i = 0; out && i < count; i++) {
		fputs(i ? " " : "", out);
		print_remark(out, &remarks[i]);
	}
	return out && fclose(out) == 0 ? TAKE(words) : NULL;
}

int advice_add(const struct finding *finding, struct remarks *advice)
{

	if (finding->advice.count)
		return remarks_add_all(advice, &finding->advice);
	if (finding->verdict != VERDICT_LEAK && finding->verdict != VERDICT_RECLAIMABLE)
		return 0;
	if (finding_is_of_heap(finding)) /* its holder says it all */
		return 0;
	/* Nothing is gained by telling someone who has just traced a process to trace it. */
	if (finding->kind == KIND_UNKNOWN && finding->cost.traced_seconds > 0)
		return 0;
	return remarks_add(advice, format_label("advice_%s", kind_name(finding->kind)).text, NULL,
			   0);
}
