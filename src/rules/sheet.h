/* The loaded datasheet, shared by the code that reads it and the code that searches it. */
#ifndef TPA_RULES_SHEET_H
#define TPA_RULES_SHEET_H

#include "tpa/rules/curves.h"

#define DIGITS "0123456789"

typedef TPA_VEC(tpa_curve_set) tpa_curve_sets;

struct tpa_datasheet {
    tpa_arena *arena;
    TPA_VEC(tpa_gpu) rows;
    tpa_user_rows user_rows; /* the user's rows come first */
    tpa_digest digest;
    tpa_strings remarks;
    tpa_curve_sets curves[TPA_CURVE_FAMILY_COUNT];
};

/* A positive number as a spreadsheet saves it; NAN for an empty cell. */
bool tpa_read_figure(tpa_arena *arena, const char *text, char delimiter, double *figure, tpa_error *error);

/* Once all GPUs are read. */
bool tpa_load_built_in_curves(tpa_datasheet *sheet, tpa_error *error);

#endif
