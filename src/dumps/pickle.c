/* Python's pickle, protocols 2 to 5, as far as it is plain data. Nothing is imported or called. */
#include "plain.h"

#include "tpa/base/sort.h"

/* As pickletools names them. */
typedef enum {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8A,
    SHORT_BINUNICODE = 0x8C,
    STACK_GLOBAL = 0x93,
    MEMOIZE = 0x94,
    FRAME = 0x95,
} opcode;

/* The bytes of the little-endian number that follows an opcode. */
static const uint8_t argument_bytes[256] = {
    [BINBYTES] = 4, [SHORT_BINBYTES] = 1,  [BINFLOAT] = 8,    [BININT] = 4,          [BININT1] = 1,
    [BININT2] = 2,  [BINSTRING] = 4,       [BINUNICODE] = 4,  [SHORT_BINSTRING] = 1, [BINGET] = 1,
    [BINPUT] = 1,   [LONG_BINGET] = 4,     [LONG_BINPUT] = 4, [PROTO] = 1,           [LONG1] = 1,
    [FRAME] = 8,    [SHORT_BINUNICODE] = 1};

static const char *const refused_names[256] = {[GLOBAL] = "GLOBAL",    [STACK_GLOBAL] = "STACK_GLOBAL",
                                               ['R'] = "REDUCE",       ['b'] = "BUILD",
                                               ['i'] = "INST",         ['o'] = "OBJ",
                                               ['P'] = "PERSID",       ['Q'] = "BINPERSID",
                                               [0x81] = "NEWOBJ",      [0x92] = "NEWOBJ_EX",
                                               [0x82] = "EXT1",        [0x83] = "EXT2",
                                               [0x84] = "EXT4",        [0x8B] = "LONG4",
                                               [0x8D] = "BINUNICODE8", [0x8E] = "BINBYTES8",
                                               [0x8F] = "EMPTY_SET",   [0x90] = "ADDITEMS",
                                               [0x91] = "FROZENSET",   [0x96] = "BYTEARRAY8",
                                               [0x97] = "NEXT_BUFFER", [0x98] = "READONLY_BUFFER",
                                               ['0'] = "POP",          ['1'] = "POP_MARK",
                                               ['2'] = "DUP"};

typedef struct {
    tpa_plain *data;
    tpa_error *error;
    const unsigned char *at, *end;
    size_t marks[TPA_DEEPEST_PLAIN + 1]; /* heights of the stack; the first is 0 */
    size_t mark_count;
} machine;

static bool fail_damaged(const machine *m)
{
    return tpa_fail(m->error, "the pickle is damaged at byte %td",
                    (const char *)m->at - m->data->bytes.items);
}

static bool refuse(const machine *m, opcode code)
{
    enum { LONGEST = 80 };
    if (!refused_names[code])
        return fail_damaged(m);
    tpa_value module = {0}, name = {0};
    if (code == GLOBAL) {
        const char *text = (const char *)m->at, *second = text + strcspn(text, "\n");
        module = (tpa_value){TPA_STRING, (uint32_t)(second - text), .text = text};
        if (*second++)
            name = (tpa_value){TPA_STRING, (uint32_t)strcspn(second, "\n"), .text = second};
    } else if (code == STACK_GLOBAL && m->data->stack.count >= 2) {
        module = m->data->stack.items[m->data->stack.count - 2];
        name = TPA_LAST(m->data->stack);
    }
    if (module.kind != TPA_STRING || name.kind != TPA_STRING)
        return tpa_fail(m->error, "the pickle holds more than the plain data that tpa reads: %s",
                        refused_names[code]);
    return tpa_fail(m->error, "the pickle holds more than the plain data that tpa reads: %s %.*s.%.*s",
                    refused_names[code], (int)tpa_min(module.length, LONGEST), module.text,
                    (int)tpa_min(name.length, LONGEST), name.text);
}

static inline uint64_t take_number(machine *m, size_t length)
{
    uint64_t number = 0;
    for (size_t i = 0; i < length; i++)
        number |= (uint64_t)m->at[i] << 8 * i;
    m->at += length;
    return number;
}

static inline bool push(machine *m, tpa_value value)
{
    if (m->data->stack.count == m->data->stack.capacity && m->data->stack.count >= TPA_MOST_VALUES)
        return tpa_fail_too_many(m->error);
    TPA_PUSH(m->data->arena, m->data->stack, value);
    return true;
}

static inline bool push_whole(machine *m, int64_t number)
{
    return push(m, (tpa_value){TPA_WHOLE, .integer = number});
}

static bool holds(const machine *m, uint64_t length)
{
    return length <= (size_t)(m->end - m->at) || tpa_fail_cut_off(m->data, m->error);
}

/* An address may use all 64 bits, and so take a ninth byte for its sign. A longer number is no value. */
static bool push_long(machine *m, size_t length)
{
    if (!holds(m, length))
        return false;
    if (length > sizeof(int64_t)) {
        bool is_unsigned = length == sizeof(int64_t) + 1 && !m->at[sizeof(int64_t)];
        int64_t low = (int64_t)take_number(m, sizeof(int64_t));
        m->at += length - sizeof(int64_t);
        return is_unsigned ? push_whole(m, low) : push(m, (tpa_value){0});
    }
    uint64_t sign = length ? (uint64_t)1 << (8 * length - 1) : 0;
    return push_whole(m, (int64_t)((take_number(m, length) ^ sign) - sign));
}

static bool push_string(machine *m, uint64_t length)
{
    if (!holds(m, length))
        return false;
    m->at += length;
    return push(m, (tpa_value){TPA_STRING, (uint32_t)length, .text = (const char *)m->at - length});
}

/* The values above the last mark. */
static size_t free_values(const machine *m)
{
    return m->data->stack.count - m->marks[m->mark_count];
}

static bool push_container(machine *m, tpa_value_kind kind, size_t count)
{
    if (count > free_values(m))
        return fail_damaged(m);
    if (m->data->containers.count >= TPA_MOST_VALUES)
        return tpa_fail_too_many(m->error);
    tpa_value container = tpa_new_container(m->data, kind);
    return (!count || tpa_fill_container(m->data, container, m->data->stack.count - count, m->error)) &&
           push(m, container);
}

/* Into the container that lies under them. */
static bool add_values(machine *m, tpa_value_kind kind, size_t count)
{
    size_t from = m->data->stack.count - count;
    if (count >= free_values(m) || m->data->stack.items[from - 1].kind != kind ||
        (kind == TPA_DICT && count % 2))
        return fail_damaged(m);
    return tpa_fill_container(m->data, m->data->stack.items[from - 1], from, m->error);
}

/* Returns the values above it; without a mark, more than there are. */
static size_t pop_mark(machine *m)
{
    return m->mark_count ? m->data->stack.count - m->marks[m->mark_count--] : SIZE_MAX;
}

/* Writers number what they remember from 0 or 1 up, so a few bytes cannot ask for a large table. */
static bool remember(machine *m, uint64_t index)
{
    tpa_plain *data = m->data;
    if (!free_values(m) || index > data->memo.count + 1)
        return fail_damaged(m);
    if (index >= TPA_MOST_VALUES)
        return tpa_fail_too_many(m->error);
    while (index >= data->memo.count)
        TPA_PUSH(data->arena, data->memo, (tpa_value){0});
    data->memo.items[index] = TPA_LAST(data->stack);
    return true;
}

static inline bool execute(machine *m, opcode code, uint64_t argument)
{
    enum { NEWEST_PROTOCOL = 5 };
    switch (code) {
    case PROTO:
        return argument <= NEWEST_PROTOCOL ||
               tpa_fail(m->error, "it is a pickle of protocol %d, and tpa reads 2 to 5", (int)argument);
    case FRAME:
        return true;
    case MARK:
        if (m->mark_count == TPA_DEEPEST_PLAIN)
            return tpa_fail_too_deep(m->error);
        m->marks[++m->mark_count] = m->data->stack.count;
        return true;
    case NONE:
        return push(m, (tpa_value){0});
    case NEWTRUE:
    case NEWFALSE:
        return push_whole(m, code == NEWTRUE);
    case BININT:
    case BININT1:
    case BININT2:
        return push_whole(m, (int32_t)argument);
    case LONG1:
        return push_long(m, argument);
    case BINFLOAT:
        return push(m, (tpa_value){TPA_FRACTION});
    case BINUNICODE:
    case SHORT_BINUNICODE:
    case BINSTRING:
    case SHORT_BINSTRING:
    case BINBYTES:
    case SHORT_BINBYTES:
        return push_string(m, argument);
    case EMPTY_DICT:
        return push_container(m, TPA_DICT, 0);
    case EMPTY_LIST:
    case EMPTY_TUPLE:
        return push_container(m, TPA_LIST, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return push_container(m, TPA_LIST, code - TUPLE1 + 1);
    case TUPLE:
        return push_container(m, TPA_LIST, pop_mark(m));
    case APPEND:
        return add_values(m, TPA_LIST, 1);
    case APPENDS:
        return add_values(m, TPA_LIST, pop_mark(m));
    case SETITEM:
        return add_values(m, TPA_DICT, 2);
    case SETITEMS:
        return add_values(m, TPA_DICT, pop_mark(m));
    case MEMOIZE:
        return remember(m, m->data->memo.count);
    case BINPUT:
    case LONG_BINPUT:
        return remember(m, argument);
    case BINGET:
    case LONG_BINGET:
        return argument < m->data->memo.count ? push(m, m->data->memo.items[argument]) : fail_damaged(m);
    default:
        return refuse(m, code);
    }
}

bool tpa_parse_pickle(tpa_plain *data, tpa_error *error)
{
    const unsigned char *start = (const unsigned char *)data->bytes.items;
    machine m = {data, error, start, start + data->bytes.count};
    /* At the end, the NUL is an opcode that does not fit. */
    while (*m.at != STOP) {
        opcode code = *m.at;
        if (!holds(&m, 1 + (uint64_t)argument_bytes[code]))
            return false;
        m.at++;
        if (!execute(&m, code, take_number(&m, argument_bytes[code])))
            return false;
    }
    return (data->stack.count == 1 && !m.mark_count) || fail_damaged(&m);
}
