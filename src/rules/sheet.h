/* The loaded datasheet, shared by the code that reads it and the code that searches it. */
#ifndef TPA_RULES_SHEET_H
#define TPA_RULES_SHEET_H

#include "tpa/rules/datasheet.h"

struct tpa_datasheet {
    tpa_arena *arena;
    TPA_VEC(tpa_gpu) rows;
    tpa_user_rows user_rows; /* the user's rows come first */
    tpa_digest digest;
    tpa_strings remarks;
};

#endif
