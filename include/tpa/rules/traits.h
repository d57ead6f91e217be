/* What a name means, by the rules of data/name_traits.csv and the user's. Later code reads traits, and
 * never looks for a producer's strings itself. */
#ifndef TPA_RULES_TRAITS_H
#define TPA_RULES_TRAITS_H

#include "tpa/base/arena.h"
#include "tpa/base/error.h"
#include "tpa/base/regex.h"
#include "tpa/rules/user_rows.h"

/* What bears the name. */
typedef enum {
    TPA_OF_CALL,
    TPA_OF_GPU,
    TPA_OF_OP,
    TPA_OF_ANNOTATION,
    TPA_OF_FRAME,
    /* Linking does not classify these, which are few: ask with tpa_match_trait. */
    TPA_OF_OVERHEAD,
    TPA_OF_COLLECTIVE,
    TPA_OF_GROUP,
    TPA_SUBJECT_COUNT
} tpa_subject;

/* src/rules/trait_list.c says what each means, and which exclude one another. */
typedef enum {
    TPA_IS_OTHER_CALL,
    TPA_IS_QUERY,
    TPA_IS_KERNEL_LAUNCH,
    TPA_IS_COPY,
    TPA_IS_MEMSET,
    TPA_IS_GRAPH_LAUNCH,
    TPA_IS_BEGIN_CAPTURE,
    TPA_IS_END_CAPTURE,
    TPA_IS_DEVICE_SYNC,
    TPA_IS_STREAM_SYNC,
    TPA_IS_STREAM_WAIT,
    TPA_IS_ASYNC,
    TPA_ALLOCATES,
    TPA_FREES,
    TPA_LACKS_FLOW,
    TPA_IS_DEVICE_COPY,
    TPA_IS_PAGEABLE,
    TPA_IS_MARKER,
    TPA_IS_BACKWARD_ROOT,
    TPA_IS_BACKWARD_NODE,
    TPA_IS_LOOP_STEP,
    TPA_IS_SERVING_STEP,
    TPA_IS_NO_STEP,
    TPA_IS_DRAFT_STEP,
    TPA_IS_OPTIMIZER,
    TPA_IS_DATA_LOADER,
    TPA_IS_CAPTURE,
    TPA_IS_MODULE,
    TPA_IS_LIBRARY,
    TPA_IS_WRAPPER,
    TPA_IS_APPLICATION,
    TPA_IS_LAYOUT_CONVERSION,
    TPA_IS_COMPILED,
    TPA_SYMPTOM,
    TPA_READS_BACK,
    TPA_HAS_DATA_DEPENDENT_SHAPE,
    TPA_IS_START_UP,
    TPA_IS_FULL_QUEUE,
    TPA_IS_COLLECTIVE,
    TPA_COLLECTIVE_KIND,
    TPA_GROUP_ROLE,
    TPA_IS_OPTIMIZER_STEP,
    TPA_IS_FORWARD_RANGE,
    TPA_IS_BACKWARD_RANGE,
    TPA_WAITS_FOR_THREAD,
    TPA_IS_ENGINE_STAGE,
    TPA_HOLDS_PARAMETERS,
    TPA_KEEPS_STATE,
    TPA_TRAIT_COUNT,
} tpa_trait;

/* A bit per trait. */
typedef uint64_t tpa_trait_set;
#define TPA_TRAIT(trait) ((tpa_trait_set)1 << (trait))
_Static_assert(TPA_TRAIT_COUNT < 64, "a set holds every trait, and has a bit to spare");

/* Read-only once loaded, so threads may share it. */
typedef struct tpa_traits tpa_traits;

/* The rules of the CSV files, in order, then the built-in ones. `step_marker` may be NULL; annotations that
 * match it are the steps, in place of the other loop steps. NULL on failure. */
tpa_traits *tpa_traits_load(const tpa_strings *paths, const char *step_marker, tpa_error *error);
/* Accepts NULL. */
void tpa_traits_free(tpa_traits *traits);
/* The built-in rules alone. They live as long as the program. */
const tpa_traits *tpa_built_in_traits(void);

/* A rule as its file has it, with what its trait means. */
typedef struct {
    const char *subject, *trait, *label, *pattern, *meaning;
    bool is_built_in;
} tpa_trait_rule;

const tpa_user_rows *tpa_traits_user_rows(const tpa_traits *traits);
bool tpa_has_step_marker(const tpa_traits *traits);
size_t tpa_traits_count(const tpa_traits *traits);
tpa_trait_rule tpa_traits_rule(const tpa_traits *traits, size_t index);

/* Fails, naming the rule's file and line, when a pattern runs away. */
bool tpa_classify(const tpa_traits *traits, tpa_subject subject, const char *name, tpa_trait_set *set,
                  tpa_error *error);

/* The first rule that gives a name a trait, with what its pattern's named groups took from the name. */
typedef struct {
    const char *label; /* "" when the rule has none; NULL when no rule matches */
    const struct tpa_regex *pattern;
    const char *name;
} tpa_trait_match;

tpa_trait_match tpa_match_trait(const tpa_traits *traits, tpa_subject subject, const char *name,
                                tpa_trait trait);
/* A named group's text, in the arena; NULL when it took no part. */
const char *tpa_field_text(tpa_arena *arena, const tpa_trait_match *match, const char *group);
/* The number that it holds, or -1. Small enough for a few to be added. */
int64_t tpa_field_number(const tpa_trait_match *match, const char *group);

#endif
