/* Decodes one valid event into a record.
 *
 * Events repeat a few layouts, so the text between two values (`,\n  "ts": `) is parsed once and kept
 * as a step in a trie. From then on one comparison skips it and tells which field follows.
 *
 * A step may also run across values that keep their form from event to event: the phase and category as they
 * are spelled, and whole numbers and the start by their width (`, "tid": ###, "ts": ######.###, "dur": `).
 * These are its folds. */
#ifndef TPA_READ_DECODE_H
#define TPA_READ_DECODE_H

#include "tpa/read/names.h"

/* Text must be followed by this many readable bytes, the first of them NUL. */
enum { TPA_PADDING = 128 };
enum { TPA_STEP_BYTES = 128, TPA_MOST_STEPS = 1024, TPA_MOST_FOLDS = 6 };
_Static_assert((int)TPA_STEP_BYTES <= (int)TPA_PADDING, "a step is compared whole, even at the text's end");
/* The steps that suit a file change as it moves on to other categories and wider ids. Learning them afresh
 * costs about as much as decoding a thousand events. */
enum { TPA_EVENTS_PER_LAYOUT = 1 << 17 };
/* As many as always fit an int64, rounded down to whole words of eight. */
enum { TPA_MOST_SIMPLE_DIGITS = 16 };
/* A bracket in a string, or a lost brace, would send the search for an end through the rest of the text. */
enum { TPA_LONGEST_GUESSED_LIST = 4096 };

/* Times are in microseconds, and read to the nanosecond. */
enum { TPA_TIME_DECIMALS = 3 };

/* The offsets of the first two bytes of a text that are no digits. Exact below 32. */
typedef struct {
    size_t first, second;
} tpa_digit_stops;

typedef enum {
    TPA_READ_NOTHING, /* only check the value */
    TPA_READ_WORD,
    TPA_READ_TIME,
    TPA_READ_INTEGER,
    TPA_READ_ARG,
    TPA_READ_OWN_ARG,
    TPA_READ_END, /* the step closes the event */
} tpa_action;

typedef struct {
    uint8_t action, index; /* the index is a tpa_word, tpa_field or tpa_arg */
} tpa_meaning;

/* A word, an integer or a start time that lies inside a step. */
typedef struct {
    tpa_meaning meaning;
    uint8_t offset, length; /* of a time, up to its point */
    uint8_t decimals;
} tpa_fold;

typedef struct tpa_layout_step {
    /* Byte i matches when it is from lowest[i] to lowest[i] + range[i]. Past the length, any byte does. */
    _Alignas(max_align_t) uint8_t lowest[TPA_STEP_BYTES];
    uint8_t range[TPA_STEP_BYTES];
    struct tpa_layout_step *child, *sibling;
    struct tpa_layout_step *likely; /* what came next last time: a child, or the next event's first step */
    uint32_t length;
    tpa_meaning meaning; /* of the value that follows */
    uint8_t depth;       /* afterwards: 0 before the event, 1 in it, 2 in its args */
    bool starts_no_run;  /* the args that follow have once failed to make a run */
    uint8_t fold_count;
    tpa_fold folds[TPA_MOST_FOLDS];
} tpa_layout_step;

/* An op's shapes, or a kernel's launch settings, stand side by side and recur together. Such a run of args
 * goes from the start of one value to the end of another, and holds no number that tpa reads as a field. */
typedef struct {
    tpa_args args;
    uint32_t args_id;
    uint32_t first; /* the tpa_arg of its first value, whose key lies outside the text */
} tpa_arg_run;

typedef struct {
    tpa_arena *arena;
    tpa_pool *texts;
    TPA_VEC(tpa_arg_run) by_text; /* by id, less one */
} tpa_arg_runs;

typedef struct tpa_decoder {
    /* Returns the byte after the event at `at`, or NULL when that is not a valid JSON object. */
    const char *(*decode)(struct tpa_decoder *decoder, const char *at, tpa_record *record);
    tpa_names *names;
    tpa_text key;
    tpa_layout_step roots[3]; /* by depth: the start, and where to go on after a step that was not kept */
    tpa_layout_step *steps;
    tpa_layout_step *last_end; /* of the event before */
    size_t step_count, events_left;
    tpa_arg_runs runs;
} tpa_decoder;

tpa_decoder *tpa_decoder_new(tpa_arena *arena, tpa_names *names, bool portable);
tpa_meaning tpa_key_meaning(const char *key, bool in_args);

/* The slow paths, which both twins of the loop share. */
void tpa_decoder_forget(tpa_decoder *decoder);
/* Parses the step at `at`. Its length and meaning hold until the next call. NULL for invalid JSON. */
tpa_layout_step *tpa_decoder_learn(tpa_decoder *decoder, tpa_layout_step *parent, const char *at);
/* Reads a run of args, given a guess at its text, which follows `step`. False when the guess is no run. */
bool tpa_decode_arg_run(tpa_decoder *decoder, tpa_layout_step *step, tpa_slice text, tpa_record *record);
const char *tpa_decode_any_number(const char *at, tpa_meaning meaning, tpa_record *record);

const char *tpa_decode_portable(tpa_decoder *decoder, const char *at, tpa_record *record);
const char *tpa_decode_avx2(tpa_decoder *decoder, const char *at, tpa_record *record);

#endif
