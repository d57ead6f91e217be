/* A command is one file that defines a `const tpa_command NAME = {...}`: the build finds it by its type. */
#ifndef TPA_CLI_COMMAND_H
#define TPA_CLI_COMMAND_H

#include "options.h"

enum { EXIT_GATE = 1, EXIT_TROUBLE = 2 };

typedef struct tpa_command {
    int position; /* in the help, lowest first */
    const char *name;
    command_bit bit; /* which rows of the option table apply */
    const char *operands, *summary;
    size_t fewest, most;  /* operands */
    const char *examples; /* a line each */
    /* Returns the exit status; unless that is 0 or a recorded program's, with a message. */
    int (*run)(const arguments *args, tpa_error *error);
} tpa_command;

typedef TPA_VEC(const tpa_command *) command_list;

/* By position. */
command_list all_commands(tpa_arena *arena);
/* NULL when there is none. */
const tpa_command *find_command(const char *name);

/* Fills `args`, whose command is set, from the words after the command's name. */
bool parse_arguments(arguments *args, int count, char **words, tpa_error *error);

#endif
