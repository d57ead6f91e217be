/* The traits that a rule may give. */
#ifndef TPA_RULES_TRAIT_LIST_H
#define TPA_RULES_TRAIT_LIST_H

#include "tpa/rules/traits.h"

/* Of the traits that answer one question, a name gets only that of the first rule that matches. */
typedef enum { TPA_ON_ITS_OWN, TPA_KIND_OF_CALL, TPA_KIND_OF_STEP, TPA_KIND_OF_FRAME } tpa_question;

typedef struct {
    const char *name;
    unsigned subjects; /* a bit per tpa_subject */
    tpa_question question;
    const char *meaning;
} tpa_trait_info;

extern const tpa_trait_info tpa_trait_list[TPA_TRAIT_COUNT];
extern const char *const tpa_subject_names[TPA_SUBJECT_COUNT];

#endif
