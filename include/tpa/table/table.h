/* The one table type. A column's role says how it merges, so that grouping events, combining ranks
 * and diffing runs are each written once. A table owns its text. */
#ifndef TPA_TABLE_H
#define TPA_TABLE_H

#include "tpa/base/arena.h"
#include "tpa/base/pool.h"

typedef enum {
    TPA_TEXT,    /* valid UTF-8, but any character, controls too */
    TPA_INTEGER, /* held in .integer */
    TPA_TIME,    /* nanoseconds in .integer; written as microseconds */
    TPA_FLAG,    /* 0 or 1 in .integer */
    TPA_REAL,    /* held in .real, like the types below; always finite */
    TPA_PERCENT, /* 0 to 100 */
    TPA_BYTES,
    TPA_FLOP,
} tpa_type;

/* The roles from TPA_RATIO on are derived. */
typedef enum {
    TPA_KEY, /* rows with equal keys merge */
    TPA_SUM, /* of the known values */
    TPA_MIN,
    TPA_MAX,
    TPA_SAME,      /* kept while all known values agree */
    TPA_HEAVIEST,  /* from the part with the largest measure */
    TPA_DEVIATION, /* of the `per` values whose sum is `of` */
    TPA_UNMERGED,  /* null once two parts meet: a median */
    TPA_RATIO,     /* derived: of / per, times scale */
    TPA_SHARE,     /* derived: `of` as a percentage of its column's sum */
    TPA_OF_PARENT, /* derived: `of` as a percentage of the parent row's */
} tpa_role;

_Static_assert(TPA_FLAG < TPA_REAL && TPA_UNMERGED < TPA_RATIO,
               "code compares types and roles by their order");

enum {
    TPA_BRIEF = 1 << 0,    /* shown in the default text */
    TPA_MEASURE = 1 << 1,  /* what the table measures; of several, the first that has a value */
    TPA_COMPARED = 1 << 2, /* stands side by side in a diff */
    TPA_BAR = 1 << 3,      /* worth drawing as a bar */
    TPA_SIGNED = 1 << 4,   /* a change, where more is worse */
    TPA_LONG = 1 << 5,     /* a full kernel name or the like, beside a short one */
    TPA_HEADING = 1 << 6,  /* text gives each of its values a section */
    TPA_OF_STEP = 1 << 7,  /* "step_KEY" is KEY for one step, which the first screen shows in its place */
};

typedef struct {
    const char *key;
    tpa_type type;
    tpa_role role;
    unsigned flags;
    const char *help;
    const char *of, *per; /* keys of other columns; a share without `of` is of the measure */
    double scale;         /* on held values (nanoseconds); 0 means 1, or 100 for a percentage */
    const char *heading;  /* for people, where it holds a run's label; NULL to make one from the key */
} tpa_column;

enum {
    TPA_ADDS_UP = 1 << 0,       /* the measure sums to the GPU time */
    TPA_ON_REQUEST = 1 << 1,    /* a row per event: built only when named */
    TPA_STATE = 1 << 2,         /* tpa's own: saved under "state", never shown */
    TPA_TREE = 1 << 3,          /* has path, parent, depth and label; children follow their parent */
    TPA_PER_RANK = 1 << 4,      /* has a rank key, so rows of different ranks never merge */
    TPA_PROSE = 1 << 5,         /* rows are read as paragraphs: a title, then the other text */
    TPA_DIFFED = 1 << 6,        /* tpa diff compares it */
    TPA_ASCENDING = 1 << 7,     /* the smallest `order` comes first; without one, the smallest keys */
    TPA_NEEDS_COMPANY = 1 << 8, /* the default text leaves it out when it has one row */
    TPA_WITHOUT_GPU = 1 << 9,   /* the default text shows it only when there are no GPU events */
    TPA_FIRST_RANK = 1 << 10,   /* an example, which a run takes from its lowest rank that has one */
    TPA_BUDGET = 1 << 15,       /* a few fixed parts of one whole, which --top never cuts */
};

typedef struct {
    const char *name, *title, *help;
    const tpa_column *columns;
    size_t column_count;
    unsigned flags;
    const char *order; /* the column to sort by, largest in size first; NULL for the measure */
    size_t brief_rows; /* rows in the default text; 0 leaves the table out of it */
} tpa_schema;

/* The key of a TPA_PER_RANK table. */
#define TPA_RANK_COLUMN \
    { \
        "rank", TPA_INTEGER, TPA_KEY, TPA_BRIEF, "The rank" \
    }

#define TPA_COLUMNS(array) .columns = (array), .column_count = TPA_COUNT(array)

typedef struct {
    union {
        int64_t integer;
        double real;
        const char *text;
    };
    bool known;
    bool disputed; /* TPA_SAME values disagreed or a sum overflowed, so it stays unknown */
} tpa_cell;

typedef struct {
    tpa_arena *arena;
    const tpa_schema *schema;
    TPA_VEC(tpa_column) columns; /* the schema's, then the spread across ranks where there is one */
    size_t row_count;
    size_t omitted_rows; /* cut away by tpa_table_cut */
    struct tpa_table_store *store;
} tpa_table;

/* Valid until the table gains a row or is sorted. `cells` is NULL for "no such row". */
typedef struct {
    tpa_table *table;
    tpa_cell *cells;
} tpa_row;

/* The schema must outlive the table. */
tpa_table *tpa_table_new(const tpa_schema *schema);
/* Accepts NULL. */
void tpa_table_free(tpa_table *table);
/* The column's position, or -1. */
int tpa_column_index(const tpa_table *table, const char *key);
bool tpa_column_is_empty(const tpa_table *table, size_t column);
/* The position of the measure, or -1. */
int tpa_table_measure(const tpa_table *table);

/* A NULL table has no rows. */
size_t tpa_row_count(const tpa_table *table);
tpa_row tpa_row_at(const tpa_table *table, size_t index);

/* Filling: begin a draft, put values, then commit it. There is one draft per table. */
tpa_row tpa_row_begin(tpa_table *table);
/* Merges the draft into the row with the same keys, or adds it. Returns that row. */
tpa_row tpa_row_commit(tpa_row draft);
/* Adds the draft whatever its keys, to a table that is never committed to, searched or finished. */
void tpa_row_append(tpa_row draft);
/* The row with the draft's keys. */
tpa_row tpa_row_find(tpa_row draft);

/* The key must be a column's. NULL, "" and values that are not finite are unknown. */
void tpa_put_text(tpa_row row, const char *key, const char *text);
void tpa_put(tpa_row row, const char *key, int64_t value);
void tpa_put_real(tpa_row row, const char *key, double value);
/* Copies a cell of the same type from any table. */
void tpa_put_cell(tpa_row row, size_t column, tpa_cell cell);

/* For code that serves tables of several schemas; other code reads by field (fields.h).
 * The key must be a column's, so that a typo is no null. Unknown, or no such row, gives NULL, 0 and NAN.
 * Times are nanoseconds. */
const char *tpa_get_text_by_key(tpa_row row, const char *key);
int64_t tpa_get_by_key(tpa_row row, const char *key);
double tpa_get_real_by_key(tpa_row row, const char *key);
bool tpa_known_by_key(tpa_row row, const char *key);
/* Where the table may lack the column. */
bool tpa_has_column(tpa_row row, const char *key);
const char *tpa_get_text_if_any(tpa_row row, const char *key);
double tpa_cell_number(tpa_type type, tpa_cell cell);

/* These accept a NULL table. */
int64_t tpa_sum_by_key(const tpa_table *table, const char *key);
/* The first row whose text column `key` equals `text`. */
tpa_row tpa_lookup_by_key(const tpa_table *table, const char *key, const char *text);

/* Computes the derived columns and puts the rows in the schema's order. */
void tpa_table_finish(tpa_table *table);
/* Numbers largest first, text in natural order, unknown last; a tree is sorted within each parent. */
void tpa_table_sort(tpa_table *table, size_t column);
void tpa_table_cut(tpa_table *table, size_t rows);
/* Cuts all but these rows, whose numbers must rise. */
void tpa_table_keep(tpa_table *table, tpa_indices rows);

/* Adds the columns that give each row's spread across ranks, if the table can have one. */
void tpa_table_add_spread(tpa_table *table);
/* Merges every row of `part`, a table of the same schema from `rank` (or from several: -1). */
void tpa_table_merge(tpa_table *into, const tpa_table *part, int64_t rank);

#endif
