/* Messages and progress, on stderr. */
#ifndef TPA_CLI_CONSOLE_H
#define TPA_CLI_CONSOLE_H

#include "command.h"

#include "tpa/read/scan.h"
#include "tpa/table/report.h"

/* "tpa: ..." with control characters made visible. Safe from any thread. */
TPA_PRINTF(1) void say(const char *format, ...);
/* For a command that prints no report. */
void say_notes(const arguments *args, const tpa_report *report);
/* Prints the warnings. Under --strict, fails if there are any. */
bool report_warnings(const arguments *args, const tpa_report *report, tpa_error *error);

bool wants_color(int descriptor);
size_t text_width(void);
double seconds_now(void);

/* One file's part in the progress bar, which appears on a terminal once reading has taken a while. */
typedef struct {
    uint64_t done;
} progress_part;

void expect_bytes(uint64_t bytes);
/* `part` must outlive the reading. */
tpa_read_options read_options(const arguments *args, progress_part *part);
/* For a workbook. With very many cells it also says, once, which formats are faster. */
void show_cells_written(size_t written, size_t count);
void clear_progress(void);

#endif
