#include "help.h"

#include <string.h>

const char about_tpa[] =
    "Analyzes GPU traces from the PyTorch profiler, Nsight Systems, rocprofv3, rpd and JAX.";
const char about_operands[] =
    "A TRACE is a profiler's file, compressed or not, or - for stdin. A folder or several "
    "files are the ranks of one run.";
const char about_exit_status[] =
    "Exit status: 0 done, 1 a gate failed (--fail-above, --threshold), 2 bad usage, input or output.";

void print_overview(tpa_arena *arena, FILE *out)
{
    enum { COMMANDS_WITH_EXAMPLE = 4 };
    command_list commands = all_commands(arena);
    fprintf(out,
            "tpa %s. %s\n\nUsage: tpa COMMAND [OPTION...]\n       tpa TRACE, short for tpa analyze TRACE\n\n",
            TPA_VERSION, about_tpa);
    TPA_EACH (command, commands)
        fprintf(out, "  %-11s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n", out);
    for (const tpa_command **command = commands.items; command < commands.items + COMMANDS_WITH_EXAMPLE;
         command++)
        fprintf(out, "  %.*s\n", (int)strcspn((*command)->examples, "\n"), (*command)->examples);
    fprintf(out, "\n%s\n%s\nSee tpa COMMAND --help.\n", about_operands, about_exit_status);
}

void print_examples(const tpa_command *command, const char *indent, FILE *out)
{
    for (const char *line = command->examples; *line; line += strcspn(line, "\n") + 1)
        fprintf(out, "%s%.*s\n", indent, (int)strcspn(line, "\n"), line);
}

int print_spelling(const option *opt, FILE *out)
{
    return (opt->letter ? fprintf(out, "-%c, ", opt->letter) : 0) +
           fprintf(out, "--%s%s%s", opt->name, opt->value ? " " : "", opt->value ? opt->value : "");
}

void print_help(const tpa_command *command, FILE *out)
{
    enum { HELP_COLUMN = 24 };
    fprintf(out, "Usage: tpa %s [OPTION...] %s\n\n%s.\n\nExamples:\n", command->name, command->operands,
            command->summary);
    print_examples(command, "  ", out);
    fputs("\nOptions:\n", out);
    for (const option *opt = options; opt->name; opt++) {
        if (!(opt->commands & command->bit))
            continue;
        fputs("  ", out);
        int width = print_spelling(opt, out);
        fprintf(out, "%s%*s%s\n", width < HELP_COLUMN ? "" : "\n  ",
                width < HELP_COLUMN ? HELP_COLUMN - width : HELP_COLUMN, "", opt->help);
    }
    if (strstr(command->operands, "TRACE"))
        fprintf(out, "\n%s\n", about_operands);
}
