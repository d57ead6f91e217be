/* What the page's timeline draws of one rank, as JSON that data/page/drawing.js reads.
 *
 * A drawing is lanes of spans. Inside its windows of detail a lane has every span. Outside them, spans
 * shorter than a bin are joined with the others that start in the same bin. */
#ifndef TPA_DRAWING_DRAWING_H
#define TPA_DRAWING_DRAWING_H

#include "tpa/analysis/analysis.h"
#include "tpa/schedule/schedule.h"

typedef struct {
    int64_t start, end; /* of the GPU events that it holds in full */
    int64_t host_start; /* the first of their launches */
    const char *name;   /* "typical step" and the like */
    uint32_t step;      /* 0 for none */
} tpa_detail;

/* From the first to the last of the selected GPU events that a step launched; empty without any. */
typedef struct {
    int64_t start, end;
} tpa_extent;

/* Neighbouring legs of the critical path that are of one class. */
typedef struct {
    int64_t start, end;
    tpa_path_class path_class;
} tpa_path_span;

typedef struct {
    tpa_arena *arena;
    const tpa_linked *linked;
    TPA_VEC(tpa_path_span) path; /* the last first */
    bool *is_critical;           /* by work */
    const tpa_idle_index *idle;
    const tpa_extent *step_extents;       /* beside the linked steps */
    size_t gpu_allowance, host_allowance; /* spans */
    int64_t origin;                       /* times are written from here */
    bool has_other_ranks;
    int64_t bin_width;
    bool has_all_work;           /* so that everything counts as detail */
    TPA_VEC(tpa_detail) details; /* a handful; they may overlap */

    tpa_text json;     /* inside the array of lanes */
    tpa_text labels;   /* the items of the array of labels */
    tpa_map label_ids; /* from a subject and a key to a label's position plus one */
    uint32_t label_count;
} tpa_drawing;

/* Sets has_all_work, details and bin_width, so that the GPU events keep to their allowance. Returns how
 * much of it they use. */
size_t tpa_choose_detail(tpa_drawing *drawing);
/* Whether a GPU event, or with `on_host` a host event, that starts then lies in a window of detail. */
bool tpa_is_in_detail(const tpa_drawing *drawing, int64_t time, bool on_host);

/* What a span stands for, and so what its key is. */
typedef enum {
    TPA_DRAWS_SITE,   /* an index of the selected sites */
    TPA_DRAWS_NAME,   /* a string id */
    TPA_DRAWS_STEP,   /* an index of the linked steps */
    TPA_DRAWS_MODULE, /* an index of the module groups by path */
} tpa_drawn_subject;

typedef struct {
    int64_t start, end;
    uint32_t key;
    const char *text;              /* in place of a key, for a lane of names: a string literal */
    const tpa_linked_call *launch; /* may be NULL */
    bool is_critical;
} tpa_drawn_span;

typedef struct {
    tpa_drawing *drawing;
    tpa_drawn_subject subject;
    /* The spans that are being joined. */
    tpa_drawn_span longest;
    int64_t group_start, group_end, group_count, group_time;
    /* The columns so far. A pause is from the end of the span before, a launch from the launch before. */
    tpa_text pauses, durations, labels, counts, times, threads, launches, critical;
    int64_t last_end, last_launch;
    bool has_groups, has_launches, has_critical;
} tpa_drawn_lane;

tpa_drawn_lane tpa_lane_begin(tpa_drawing *drawing, tpa_drawn_subject subject);
/* Both take spans in start order. The first joins short ones outside the windows of detail. */
void tpa_lane_draw(tpa_drawn_lane *lane, tpa_drawn_span span);
void tpa_lane_draw_alone(tpa_drawn_lane *lane, tpa_drawn_span span);
/* Adds the lane to the drawing, unless it is empty. `opening` is the start of its JSON object, which says
 * which lane it is. */
void tpa_lane_end(tpa_drawn_lane *lane, const char *opening);

/* The position of the step's label among the drawing's. */
uint32_t tpa_step_label(tpa_drawing *drawing, uint32_t step);

/* Appends "key":"text", after a comma unless it opens an object. Nothing for NULL or "". */
void tpa_draw_text(tpa_text *json, const char *key, const char *text);
/* Appends to a list of numbers, which has no brackets yet. */
void tpa_draw_number(tpa_text *list, int64_t number);

/* Steps, layers, streams and idle gaps of each device, and the critical path. */
void tpa_draw_gpu_lanes(tpa_drawing *drawing);
/* Each thread's annotations, ops, calls and Python frames: as many of the longest as are allowed. */
void tpa_draw_host_lanes(tpa_drawing *drawing);

#endif
