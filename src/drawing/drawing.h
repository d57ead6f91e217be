/* What the page's timeline draws of one rank: JSON, a zero byte, and the columns of numbers that the JSON
 * points into. data/page/unpack.js reads it.
 *
 * A drawing is lanes of spans. Where not all GPU events fit, those outside the windows of detail that are
 * shorter than a bin are joined with the others that start in the same bin. */
#ifndef TPA_DRAWING_DRAWING_H
#define TPA_DRAWING_DRAWING_H

#include "tpa/analysis/analysis.h"
#include "tpa/schedule/schedule.h"

typedef struct {
    int64_t start, end; /* of the GPU events that it holds in full */
    int64_t host_start; /* the first of their launches; `end` where the host has no detail */
    const char *name;   /* "typical step" and the like */
    uint32_t step;      /* 0 for none */
} tpa_detail;

/* From the first to the last of the selected GPU events that a step launched; empty without any. */
typedef struct {
    int64_t start, end, count;
} tpa_extent;

/* Neighbouring parts of the critical path that are of one class. */
typedef struct {
    int64_t start, end;
    tpa_path_class path_class;
} tpa_path_span;

/* The selected GPU events that the page cannot tell apart but by their step and time. */
typedef struct {
    const tpa_work *first;
    uint32_t site; /* numbers those that differ only in layer and module instance */
    int64_t count, time;
} tpa_drawn_place;

/* A label's latest span. Steps repeat, so the next is written as its difference from this. */
typedef struct {
    uint32_t successor; /* the label that followed it, plus one */
    int64_t pause, duration, launch;
} tpa_label_history;

typedef struct {
    tpa_arena *arena;
    const tpa_linked *linked;
    TPA_VEC(tpa_path_span) path; /* the last first */
    bool *is_critical;           /* by work */
    const tpa_idle_index *idle;
    const tpa_extent *step_extents; /* beside the linked steps */
    TPA_VEC(tpa_drawn_place) places;
    uint32_t *place_of;                   /* by work */
    size_t work_count;                    /* selected */
    size_t gpu_allowance, host_allowance; /* spans */
    int64_t origin;                       /* times are written from here */
    bool has_other_ranks;
    int64_t bin_width;
    bool has_all_work;
    TPA_VEC(tpa_detail) details; /* a handful; they may overlap */

    tpa_text lanes, labels, texts; /* the items of those arrays */
    tpa_text bytes;                /* of the columns */
    tpa_pool *text_ids;
    tpa_map label_ids;                    /* from a subject and a key to a label's position plus one */
    TPA_VEC(tpa_label_history) histories; /* beside the labels */
    tpa_integers edges;                   /* the starts and ends of the streams' spans */
} tpa_drawing;

/* Sets has_all_work, details and bin_width, so that the GPU events keep to their allowance. */
void tpa_choose_detail(tpa_drawing *drawing);
/* Whether a GPU event, or with `on_host` a host event, that starts then lies in a window of detail. */
bool tpa_is_in_detail(const tpa_drawing *drawing, int64_t time, bool on_host);

/* What a label stands for, and so what its key is. */
typedef enum {
    TPA_DRAWS_PLACE,      /* an index of the drawing's places */
    TPA_DRAWS_SITE,       /* the same; all places of its site share the label */
    TPA_DRAWS_MODULE,     /* an index of the module groups by path */
    TPA_DRAWS_LAYER,      /* an index of the tree's layers; those of one number and module share the label */
    TPA_DRAWS_STEP,       /* an index of the linked steps */
    TPA_DRAWS_PATH,       /* a tpa_path_class */
    TPA_DRAWS_IDLE,       /* a tpa_idle_cause */
    TPA_DRAWS_ANNOTATION, /* a string id, as are the rest */
    TPA_DRAWS_OP,
    TPA_DRAWS_CALL,
    TPA_DRAWS_FRAME,
} tpa_drawn_subject;

/* Sets places, place_of and work_count. */
void tpa_find_places(tpa_arena *arena, tpa_drawing *drawing);
/* The label's position among the drawing's. */
uint32_t tpa_label_of(tpa_drawing *drawing, tpa_drawn_subject subject, uint32_t key);
/* Appends ,"key":N, where N is the text's position among the drawing's. Nothing for NULL or "". */
void tpa_draw_text(tpa_drawing *drawing, tpa_text *json, const char *key, const char *text);

/* Numbers in zigzag form, seven bits to a byte, the lowest first. Their first bytes stand apart from the
 * rest, as the two deflate better so. */
typedef struct {
    tpa_text heads, tails;
    bool has_values; /* other than 0 */
} tpa_number_column;

tpa_number_column tpa_column_begin(const tpa_drawing *drawing);
void tpa_draw_number(tpa_number_column *column, int64_t number);
/* Appends ,"key":[offset, count], or nothing for a column of zeroes. Frees the column. */
void tpa_column_end(tpa_drawing *drawing, tpa_text *json, const char *key, tpa_number_column *column);

typedef struct {
    int64_t start, end;
    tpa_drawn_subject subject;
    uint32_t key;
    const tpa_work *work; /* on a stream */
} tpa_drawn_span;

typedef enum {
    TPA_STREAM_LANE, /* its spans' edges become the drawing's */
    TPA_HOST_LANE,
    TPA_BAND_LANE,  /* most of its times are edges, and are written as those: draw the streams first */
    TPA_CLASS_LANE, /* the same, and its keys are classes, whose times joining must keep */
} tpa_lane_form;

typedef enum {
    TPA_DRAWN_LABELS,
    TPA_DRAWN_PAUSES, /* from the end of the span before */
    TPA_DRAWN_DURATIONS,
    TPA_DRAWN_MOVES,    /* in place of those two: twice the edges passed, plus one if there is an offset */
    TPA_DRAWN_OFFSETS,  /* from the last edge passed, or without one from the time before */
    TPA_DRAWN_JOINED,   /* the spans that it holds, beyond one */
    TPA_DRAWN_TIMES,    /* that those cover; only for a joined span */
    TPA_DRAWN_STEPS,    /* the change in the step's label plus one */
    TPA_DRAWN_THREADS,  /* the launch's track plus one */
    TPA_DRAWN_LAUNCHES, /* from the launch before; only for a span that has one */
    TPA_DRAWN_CRITICAL,
    TPA_DRAWN_COLUMN_COUNT
} tpa_drawn_column;

typedef struct {
    tpa_drawing *drawing;
    tpa_lane_form form;
    /* The spans that are being joined. */
    tpa_drawn_span longest;
    int64_t group_start, group_end, group_count, group_time;
    int64_t class_times[TPA_PATH_CLASS_COUNT];

    tpa_number_column columns[TPA_DRAWN_COLUMN_COUNT];
    size_t count, edges_passed;
    int64_t last_time, last_launch;
    uint32_t last_label, last_step; /* each plus one */
} tpa_drawn_lane;

tpa_drawn_lane tpa_lane_begin(tpa_drawing *drawing, tpa_lane_form form);
/* Takes spans in start order. */
void tpa_lane_draw(tpa_drawn_lane *lane, tpa_drawn_span span);
/* Adds the lane to the drawing, unless it is empty. `opening` is the start of its JSON object, which says
 * which lane it is. */
void tpa_lane_end(tpa_drawn_lane *lane, const char *opening);

/* Sets path and is_critical. */
void tpa_find_drawn_path(tpa_arena *arena, tpa_drawing *drawing);
/* The critical path, and each device's idle time: each class adds up to its row of the table. */
void tpa_draw_wait_lanes(tpa_drawing *drawing);
/* Streams, steps and layers. */
void tpa_draw_gpu_lanes(tpa_drawing *drawing);
/* Each thread's annotations, ops, calls and Python frames: as many of the longest as are allowed. */
void tpa_draw_host_lanes(tpa_drawing *drawing);

#endif
