/* Parses a command's arguments by its table of options, and prints its help from the same table. */
#include "cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <string.h>

#define MOST_OPTIONS 48
#define FIRST_LONG_CODE 256

int usage_error(const char *command, const char *format, ...)
{
	va_list arguments;
	char cause[768];

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	log_line("%s; see 'leakd %s --help'", cause, command);
	return EXIT_USAGE;
}

int status_of_report(const struct report *report)
{
	int status = !report->finding_count || report->undecided ? EXIT_UNDECIDED : EXIT_DONE;

	for (size_t i = 0; i < report->finding_count && status != EXIT_LEAK; i++) {
		if (report->findings[i].verdict == VERDICT_LEAK)
			status = EXIT_LEAK;
		else if (report->findings[i].verdict == VERDICT_UNDECIDED)
			status = EXIT_UNDECIDED;
	}
	return status;
}

struct label option_choice(const struct option_type *type, unsigned place)
{
	const char *next = type->choice ? type->expected : "";

	for (; place > 0; place--) {
		next += strcspn(next, ", ");
		next += text_starts_with(next, " or ") ? strlen(" or ") : strspn(next, ", ");
	}
	return format_label("%.*s", (int)strcspn(next, ", "), next);
}

static int set_choice(const struct option_spec *option, const char *text)
{
	struct label choice;
	unsigned place = 0;

	while ((choice = option_choice(option->type, place)).text[0] &&
	       strcasecmp(choice.text, text) != 0)
		place++;
	if (option->type->choice == CHOICE_AS_TEXT)
		*(const char **)option->value = text;
	else
		*(unsigned *)option->value = place;
	return choice.text[0] ? 0 : -EINVAL;
}

int option_set(const struct option_spec *option, const char *text, struct error *error)
{
	struct error cause = { "" };
	int result = option->type->choice ? set_choice(option, text) : 0;

	if (result == 0 && option->type->parse)
		result = option->type->parse(text, option->value, &cause);
	if (result >= 0)
		return 0;
	if (cause.text[0])
		return error_set(error, result, "%s: %s", option->name, cause.text);
	return error_set(error, result, "%s: '%.80s' is %s: expected %s", option->name, text,
			 result == -ERANGE ? "out of range" : "not valid", option->type->expected);
}

static void print_offers(const struct usage *usage, const char *word)
{
	for (size_t i = 0; i < usage->option_count && word[0] == '-'; i++) {
		const struct option_spec *option = &usage->options[i];

		if (!option->type->placeholder ||
		    (word[1] == '-' ? strcmp(word + 2, option->name) != 0
				    : word[1] != option->letter))
			continue;
		for (unsigned place = 0; option_choice(option->type, place).text[0]; place++)
			puts(option_choice(option->type, place).text);
		return;
	}
	for (size_t i = 0; i < usage->option_count; i++)
		printf("--%s\t%s\n", usage->options[i].name, usage->options[i].help);
}

static void print_help(const struct usage *usage, const char *command, bool is_man)
{
	const struct option_spec help = { "help", &option_flag, NULL, "show this help", 'h' };

	printf(is_man ? ".SH SYNOPSIS\nleakd %s %s\n.SH DESCRIPTION\n%s\n.SH OPTIONS\n"
		      : "Usage: leakd %s %s\n\n%s\n\n",
	       command, usage->synopsis, usage->description);
	for (size_t i = 0; i <= usage->option_count; i++) {
		const struct option_spec *option =
			i < usage->option_count ? &usage->options[i] : &help;
		char letter[] = { '-', option->letter, ',', '\0' };
		struct label name =
			format_label("--%s %s", option->name, option->type->placeholder ?: "");

		printf(is_man ? ".TP\n.B %s %s\n%s\n" : "  %-3s %-22s %s\n",
		       option->letter ? letter : "", name.text, option->help);
	}
}

static const struct option_spec *option_by_code(const struct usage *usage, int code)
{
	for (size_t i = 0; code != 0 && i < usage->option_count; i++)
		if (code == FIRST_LONG_CODE + (int)i || code == usage->options[i].letter)
			return &usage->options[i];
	return NULL;
}

static int refuse_option(const struct usage *usage, int code, char **argv)
{
	const struct option_spec *option = option_by_code(usage, optopt);

	if (option && code == ':')
		return usage_error(argv[0], "--%s needs a value: %s", option->name,
				   option->type->expected);
	if (option)
		return usage_error(argv[0], "--%s takes no value", option->name);
	if (optopt != 0)
		return usage_error(argv[0], "unknown option '-%c'", optopt);
	return usage_error(argv[0], "unknown option '%s'", argv[optind - 1]);
}

int options_parse(const struct usage *usage, int argc, char **argv, int *first_operand)
{
	struct option longs[MOST_OPTIONS + 2] = { { "help", optional_argument, NULL, 'h' } };
	char letters[2 * MOST_OPTIONS + 4] = "";
	char *next = stpcpy(letters, usage->operands_are_command ? "+:h" : ":h");
	struct error error;

	for (size_t i = 0; i < usage->option_count && i < MOST_OPTIONS; i++) {
		const struct option_spec *option = &usage->options[i];
		bool has_value = option->type->placeholder != NULL;

		longs[i + 1] =
			(struct option){ option->name, has_value, NULL, FIRST_LONG_CODE + (int)i };
		if (option->letter)
			*next++ = option->letter;
		if (option->letter && has_value)
			*next++ = ':';
	}
	optind = 0;
	for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
		const struct option_spec *option = option_by_code(usage, code);

		if (code == 'h') {
			if (optarg && text_starts_with(optarg, HELP_AFTER))
				print_offers(usage, optarg + strlen(HELP_AFTER));
			else
				print_help(usage, argv[0], optarg && strcmp(optarg, "man") == 0);
			return EXIT_DONE;
		}
		if (!option)
			return refuse_option(usage, code, argv);
		if (option_set(option, optarg ? optarg : "true", &error) < 0)
			return usage_error(argv[0], "--%s", error.text);
	}
	if (!usage->operands_are_command && argc - optind > usage->most_operands)
		return usage_error(argv[0], "unexpected argument '%s'",
				   argv[optind + usage->most_operands]);
	if (first_operand)
		*first_operand = optind;
	return OPTIONS_PARSED;
}
