#include "tpa/base/regex.h"

#include "tpa/base/arena.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

/* Far longer than any compiler's symbol. On a few times this, even a plain pattern exhausts PCRE2's limit. */
enum { MOST_BYTES_MATCHED = 1 << 20 };

static tpa_regex *compile(const char *pattern, uint32_t options, tpa_error *error)
{
    int status;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &status, &offset, NULL);
    if (code) {
        pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    } else {
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(status, cause, sizeof cause);
        tpa_fail(error, "bad regular expression '%.200s': %s at character %zu", pattern, cause, offset);
    }
    return (tpa_regex *)code;
}

tpa_regex *tpa_regex_new(const char *pattern, tpa_error *error)
{
    return compile(pattern, PCRE2_CASELESS, error);
}

tpa_regex *tpa_regex_new_exact(const char *pattern, tpa_error *error)
{
    return compile(pattern, 0, error);
}

void tpa_regex_free(tpa_regex *regex)
{
    pcre2_code_free((pcre2_code *)regex);
}

/* Returns PCRE2's status. `bounds` gets the start and end of the group with that number. */
static int match_group(const pcre2_code *code, const char *subject, uint32_t group, PCRE2_SIZE bounds[2])
{
    pcre2_match_data *match = pcre2_match_data_create(group + 1, NULL);
    if (!match)
        tpa_out_of_memory();
    size_t length = strnlen(subject, MOST_BYTES_MATCHED);
    int status = pcre2_match(code, (PCRE2_SPTR)subject, length, 0, 0, match, NULL);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT)
        status = pcre2_match(code, (PCRE2_SPTR)subject, length, 0, PCRE2_NO_JIT, match, NULL);
    for (size_t side = 0; side < 2; side++)
        bounds[side] = status >= 0 ? pcre2_get_ovector_pointer(match)[2 * (size_t)group + side] : PCRE2_UNSET;
    pcre2_match_data_free(match);
    return status;
}

const char *tpa_regex_group(const tpa_regex *regex, const char *subject, const char *group, size_t *length)
{
    const pcre2_code *code = (const pcre2_code *)regex;
    int number = pcre2_substring_number_from_name(code, (PCRE2_SPTR)group);
    PCRE2_SIZE bounds[2];
    if (number < 0 || match_group(code, subject, (uint32_t)number, bounds) < 0 || bounds[0] == PCRE2_UNSET)
        return NULL;
    *length = bounds[1] - bounds[0];
    return subject + bounds[0];
}

bool tpa_regex_search(const tpa_regex *regex, const char *subject, bool *found, tpa_error *error)
{
    PCRE2_SIZE bounds[2];
    int status = match_group((const pcre2_code *)regex, subject, 0, bounds);
    *found = status >= 0;
    return *found || status == PCRE2_ERROR_NOMATCH ||
           tpa_fail(error, "the regular expression backtracks too much on '%.80s'; simplify it", subject);
}
