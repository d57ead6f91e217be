/* How the page's 10 MB are shared out, in bytes. */
#ifndef TPA_REPORT_PAGE_H
#define TPA_REPORT_PAGE_H

enum {
    TPA_PAGE_BYTES = 10000000,
    TPA_DRAWINGS_BYTES = 8500000, /* the timeline of all ranks; the tables get what it and the script leave */
};

/* A browser shows no more of a name. Tables and drawings cut it alike, so that a link finds its events. */
enum { TPA_LONGEST_PAGE_TEXT = 20000 };

#endif
