#include "tpa/schedule/packed_numbers.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

enum { DIGIT_BITS = 5, MORE_DIGITS = 1 << DIGIT_BITS };

void tpa_pack_number(tpa_text *text, int64_t value)
{
    uint64_t bits = value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1;
    char written[64 / DIGIT_BITS + 1];
    size_t count = 0;
    for (; bits >= MORE_DIGITS; bits >>= DIGIT_BITS)
        written[count++] = digits[MORE_DIGITS + bits % MORE_DIGITS];
    written[count++] = digits[bits];
    tpa_append(text, written, count);
}

tpa_unpacker tpa_unpacker_of(const char *text)
{
    text = text ? text : "";
    return (tpa_unpacker){text, text + strlen(text)};
}

int64_t tpa_unpack_number(tpa_unpacker *from)
{
    uint64_t bits = 0;
    for (int shift = 0; !from->failed; shift += DIGIT_BITS) {
        const char *digit = memchr(digits, *from->at, sizeof digits - 1);
        from->failed = !digit || shift >= 64;
        if (from->failed)
            break;
        from->at++;
        bits |= (uint64_t)((digit - digits) % MORE_DIGITS) << shift;
        if (digit - digits < MORE_DIGITS)
            return bits & 1 ? ~(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
    }
    return 0;
}

int64_t tpa_checked(tpa_unpacker *from, int64_t value, int64_t least, int64_t most)
{
    from->failed |= value < least || value > most;
    return from->failed ? 0 : value;
}

int64_t tpa_unpack_within(tpa_unpacker *from, int64_t least, int64_t most)
{
    return tpa_checked(from, tpa_unpack_number(from), least, most);
}

int64_t tpa_unpack_time(tpa_unpacker *from)
{
    return tpa_unpack_within(from, -TPA_LONGEST_PACKED_TIME, TPA_LONGEST_PACKED_TIME);
}

int64_t tpa_unpack_count(tpa_unpacker *from)
{
    return tpa_unpack_within(from, 0, from->end - from->at);
}
