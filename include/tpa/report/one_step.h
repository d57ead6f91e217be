/* A report's tables for one warm step. */
#ifndef TPA_REPORT_ONE_STEP_H
#define TPA_REPORT_ONE_STEP_H

#include "tpa/table/report.h"

/* Whether the columns of one step hold most of what a step's period does. */
bool tpa_steps_own_their_work(const tpa_report *report);
/* Whether first screens and charts give one step's times, and not the recording's. */
bool tpa_shows_one_step(const tpa_report *report);
/* The report with the tables that can be of one warm step replaced by that, on a mean rank; or the report
 * itself. It borrows the rest, and goes to tpa_free_one_step. */
const tpa_report *tpa_of_one_step(const tpa_report *report);
bool tpa_is_of_one_step(const tpa_report *one_step, const tpa_report *whole, const char *table);
void tpa_free_one_step(const tpa_report *one_step, const tpa_report *whole);

#endif
