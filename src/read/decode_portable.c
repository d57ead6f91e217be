/* The decoder for any little-endian processor, and the reference for its vector twin. */
#include "decode.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "digits are read eight at a time");

static inline bool matches(const tpa_layout_step *step, const char *at)
{
    /* Sixteen bytes at a time and without a branch, which compilers turn into vector code. */
    for (size_t block = 0; block < step->length; block += 16) {
        uint8_t wrong = 0;
        for (size_t i = 0; i < 16; i++)
            wrong |= (uint8_t)(at[block + i] - step->lowest[block + i]) > step->range[block + i];
        if (wrong)
            return false;
    }
    return true;
}

static inline const char *plain_end(const char *at)
{
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static inline size_t digit_count(const char *at)
{
    size_t count = 0;
    while (at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

static inline tpa_digit_stops digit_stops(const char *at)
{
    size_t first = digit_count(at);
    return (tpa_digit_stops){first, first + 1 + digit_count(at + first + 1)};
}

static inline uint64_t eight_digits(const char *at, size_t count)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word = (word & 0x0F0F0F0F0F0F0F0FU) << (8 * (8 - count));
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFU;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFU;
    return (word * 10000 + (word >> 32)) & 0xFFFFFFFFU;
}

static inline uint64_t digits_value(const char *at, size_t count)
{
    if (count <= 8)
        return eight_digits(at, count);
    return eight_digits(at, count - 8) * 100000000 + eight_digits(at + count - 8, 8);
}

static inline const char *bracket_end(const char *at)
{
    for (int depth = 0, passed = 0; *at && passed < TPA_LONGEST_GUESSED_LIST; at++, passed++) {
        depth += (*at == '[') - (*at == ']');
        if (!depth)
            return at + 1;
    }
    return NULL;
}

static inline const char *next_brace(const char *at)
{
    enum { BLOCK_BYTES = 256 };
    for (int passed = 0; passed < TPA_LONGEST_GUESSED_LIST; at += BLOCK_BYTES, passed += BLOCK_BYTES) {
        size_t length = strnlen(at, BLOCK_BYTES);
        const char *brace = memchr(at, '}', length);
        if (brace || length < BLOCK_BYTES)
            return brace;
    }
    return NULL;
}

#define DECODE tpa_decode_portable
#include "decode_loop.h"
