/* The decoder for x86-64 with AVX2. The build gives this file alone those instructions. */
#include "decode.h"

#ifdef __x86_64__
#include <immintrin.h>

static inline __m256i load(const void *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

static inline uint32_t bits(__m256i flags)
{
    return (uint32_t)_mm256_movemask_epi8(flags);
}

static inline __m256i equal_to(__m256i bytes, char c)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(c));
}

/* Zero for each of 32 bytes that is in its range. */
static inline __m256i excess(const tpa_layout_step *step, const char *at, size_t offset)
{
    __m256i above_lowest = _mm256_sub_epi8(load(at + offset), load(step->lowest + offset));
    return _mm256_subs_epu8(above_lowest, load(step->range + offset));
}

static inline bool matches(const tpa_layout_step *step, const char *at)
{
    _Static_assert(TPA_STEP_BYTES == 4 * 32, "a step is four vectors");
    __m256i wrong = _mm256_or_si256(excess(step, at, 0), excess(step, at, 32));
    if (step->length > 64)
        wrong = _mm256_or_si256(wrong, _mm256_or_si256(excess(step, at, 64), excess(step, at, 96)));
    return _mm256_testz_si256(wrong, wrong);
}

static inline const char *plain_end(const char *at)
{
    for (;; at += 32) {
        __m256i bytes = load(at);
        /* Signed, so non-ASCII bytes count as below a space. */
        __m256i unusual = _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes);
        uint32_t stops =
            bits(_mm256_or_si256(unusual, _mm256_or_si256(equal_to(bytes, '"'), equal_to(bytes, '\\'))));
        if (stops)
            return at + _tzcnt_u32(stops);
    }
}

static inline tpa_digit_stops digit_stops(const char *at)
{
    __m256i shifted = _mm256_add_epi8(load(at), _mm256_set1_epi8(0x80 - '0'));
    uint32_t others = ~bits(_mm256_cmpgt_epi8(_mm256_set1_epi8(-0x80 + 10), shifted));
    return (tpa_digit_stops){_tzcnt_u32(others), _tzcnt_u32(_blsr_u32(others))};
}

/* Moves the digits to the end of the vector, then joins neighbours into groups of two, four and eight. */
static inline uint64_t digits_value(const char *at, size_t count)
{
    static const int8_t places[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
                                      0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15};
    __m128i digits = _mm_and_si128(_mm_loadu_si128((const __m128i *)at), _mm_set1_epi8(0x0F));
    digits = _mm_shuffle_epi8(digits, _mm_loadu_si128((const __m128i *)(places + count)));
    __m128i twos = _mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10));
    __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
    __m128i eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000));
    uint64_t halves = (uint64_t)_mm_cvtsi128_si64(eights);
    return (halves & UINT32_MAX) * 100000000 + (halves >> 32);
}

static inline const char *bracket_end(const char *at)
{
    for (int depth = 0, passed = 0; passed < TPA_LONGEST_GUESSED_LIST; at += 32, passed += 32) {
        __m256i bytes = load(at);
        uint32_t opens = bits(equal_to(bytes, '[')), closes = bits(equal_to(bytes, ']'));
        if (bits(equal_to(bytes, '\0')))
            return NULL;
        for (; closes; closes = _blsr_u32(closes)) {
            uint32_t position = _tzcnt_u32(closes);
            if (--depth + _mm_popcnt_u32(_bzhi_u32(opens, position)) == 0)
                return at + position + 1;
        }
        depth += _mm_popcnt_u32(opens);
    }
    return NULL;
}

static inline const char *next_brace(const char *at)
{
    for (int passed = 0; passed < TPA_LONGEST_GUESSED_LIST; at += 32, passed += 32) {
        __m256i bytes = load(at);
        uint32_t stops = bits(_mm256_or_si256(equal_to(bytes, '}'), equal_to(bytes, '\0')));
        if (stops)
            return at[_tzcnt_u32(stops)] ? at + _tzcnt_u32(stops) : NULL;
    }
    return NULL;
}

#define DECODE tpa_decode_avx2
#include "decode_loop.h"
#endif
