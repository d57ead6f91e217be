/* Adds to short names that are equal the first words in which their full names differ. */
#include "tpa/rules/categories.h"

#include "tpa/base/sort.h"
#include "tpa/base/text.h"

#include <ctype.h>
#include <zlib.h>

enum {
    MAX_WORDS = 4,       /* names that need more get a checksum instead, so that the suffix stays readable */
    MAX_WORD_BYTES = 28, /* a mangled name is one long word, which is read in pieces */
};

typedef struct {
    const char *short_name, *full_name;
    const char *word; /* the current one, in the full name */
    size_t word_length;
    tpa_text suffix;
    size_t index;
} member;

/* Types and functors say more than the numbers of a template, so they are tried first. */
typedef enum { WORDS_ONLY, NUMBERS_TOO } reading;

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || (unsigned char)byte >= 0x80;
}

/* "128" or "2u", but not "128x64". */
static bool is_number(const char *word, size_t length)
{
    size_t digits = strspn(word, "0123456789");
    return digits && digits + strspn(word + digits, "ul") >= length;
}

/* Moves to the next word that is no namespace. Its length is 0 at the end of the name. */
static void advance(member *name, reading mode)
{
    const char *at = name->word + name->word_length;
    size_t length = 0;
    do {
        at += length;
        while (*at && !is_word_byte(*at))
            at++;
        length = 0;
        while (is_word_byte(at[length]) && (length < MAX_WORD_BYTES || (at[length] & 0xC0) == 0x80))
            length++;
    } while (length && (tpa_starts_with(at + length, "::") || (mode == WORDS_ONLY && is_number(at, length))));
    name->word = at;
    name->word_length = length;
}

static int by_word(const void *a, const void *b, const void *context)
{
    (void)context;
    const member *left = a, *right = b;
    if (left->word_length != right->word_length)
        return TPA_ORDER(left->word_length, right->word_length);
    return memcmp(left->word, right->word, left->word_length);
}

static int by_short_name(const void *a, const void *b, const void *context)
{
    (void)context;
    return strcmp(((const member *)a)->short_name, ((const member *)b)->short_name);
}

/* How many members from the first on are equal to it. */
static size_t run_length(const member *members, size_t count, tpa_compare *compare)
{
    size_t length = 1;
    while (length < count && compare(&members[0], &members[length], NULL) == 0)
        length++;
    return length;
}

static bool are_one_kernel(const member *members, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (!tpa_equal(members[0].full_name, members[i].full_name))
            return false;
    return true;
}

/* Moves all to the first word that they do not share. False when their words run out first. */
static bool find_difference(member *members, size_t count, reading mode)
{
    do {
        for (size_t i = 0; i < count; i++)
            advance(&members[i], mode);
        if (run_length(members, count, by_word) < count)
            return true;
    } while (members[0].word_length);
    return false;
}

static void start_item(tpa_text *suffix)
{
    tpa_append_string(suffix, suffix->length ? " " : "");
}

static void tell_apart(member *members, size_t count, int words_left, reading mode)
{
    if (are_one_kernel(members, count))
        return;
    bool differ = words_left && find_difference(members, count, mode);
    if (!differ && words_left && mode == WORDS_ONLY) {
        for (member *name = members; name < members + count; name++) {
            name->word = name->full_name;
            name->word_length = 0;
        }
        tell_apart(members, count, words_left, NUMBERS_TOO);
        return;
    }
    if (!differ) {
        for (member *name = members; name < members + count; name++) {
            start_item(&name->suffix);
            tpa_append_format(&name->suffix, "#%08lx",
                              crc32_z(0, (const Bytef *)name->full_name, strlen(name->full_name)));
        }
        return;
    }
    tpa_sort(members, count, sizeof *members, by_word, NULL);
    for (member *name = members; name < members + count; name++)
        if (name->word_length) {
            start_item(&name->suffix);
            tpa_append(&name->suffix, name->word, name->word_length);
        }
    for (size_t first = 0, length; first < count; first += length) {
        length = run_length(members + first, count - first, by_word);
        tell_apart(members + first, length, words_left - 1, mode);
    }
}

void tpa_distinguish_names(tpa_arena *arena, const char *const *full_names, const char **short_names,
                           size_t count)
{
    tpa_arena *scratch = tpa_arena_new();
    member *members = TPA_NEW(scratch, member, count);
    for (size_t i = 0; i < count; i++)
        members[i] = (member){short_names[i], full_names[i], full_names[i], 0, {.arena = scratch}, i};
    tpa_sort(members, count, sizeof *members, by_short_name, NULL);
    for (size_t first = 0, length; first < count; first += length) {
        length = run_length(members + first, count - first, by_short_name);
        tell_apart(members + first, length, MAX_WORDS, WORDS_ONLY);
    }
    for (const member *name = members; name < members + count; name++)
        if (name->suffix.length)
            short_names[name->index] = tpa_format(arena, "%s [%s]", name->short_name, name->suffix.data);
    tpa_arena_free(scratch);
}
