/* Cuts a kernel's name down to the words that tell it from others. */
#include "tpa/rules/categories.h"

#include "tpa/base/text.h"

#include <ctype.h>
#include <stdlib.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define DIGITS "0123456789"

enum {
    MAX_LENGTH = 80,    /* bytes; fits a spreadsheet's column */
    TAIL_LENGTH = 12,   /* kept from the end of a longer name */
    TENSILE_FIELDS = 4, /* "Cijk", the layouts of A and B, and the types */
};

/* Kernels that only run what their template names. */
static const char *const launchers[] = {"Kernel", "Kernel2", "device_kernel", "kentry", NULL};

/* Template arguments that do not say what a kernel computes. */
static const char *const plain_types[] = {"void",  "bool",     "char",  "short",  "int",      "long",
                                          "float", "unsigned", "const", "signed", "double",   "true",
                                          "false", "complex",  "Half",  "array",  "BFloat16", NULL};
static const char *const wrapper_parts[] = {
    "gpu_kernel",   "gpu_index_kernel", "BinaryFunctor", "UnaryFunctor", "ReduceOp",
    "func_wrapper", "TensorList",       "BinaryOp",      "UnaryOp",      "PointwiseOp",
    "TernaryOp",    "OpaqueType",       "Float8_",       "enable_sm",    NULL};

static bool is_one_of(const char *word, const char *const *list)
{
    while (*list && !tpa_equal(word, *list))
        list++;
    return *list != NULL;
}

static bool is_descriptive(const char *word)
{
    return !isdigit((unsigned char)*word) && !is_one_of(word, plain_types) &&
           !tpa_contains_any(word, wrapper_parts);
}

static const char *without(tpa_arena *arena, const char *name, const char *noise)
{
    tpa_text kept = {.arena = arena};
    for (const char *hit; (hit = strstr(name, noise)); name = hit + strlen(noise))
        tpa_append(&kept, name, (size_t)(hit - name));
    tpa_append_string(&kept, name);
    return tpa_text_string(&kept);
}

static const char *last_component(const char *qualified)
{
    const char *colon = strrchr(qualified, ':');
    return colon ? colon + 1 : qualified;
}

/* Reads one nested name of the Itanium ABI, past any literals before it: "N3foo3barI" gives "foo::bar". */
static const char *read_mangled(tpa_arena *arena, const char **cursor)
{
    tpa_text name = {.arena = arena};
    const char *at = *cursor;
    while (*at && (isdigit((unsigned char)*at) || !name.length || *at == 'L')) {
        if (isdigit((unsigned char)*at)) {
            char *start;
            size_t length = strtoul(at, &start, 10);
            length = strnlen(start, length);
            if (!tpa_starts_with(start, "_GLOBAL__N"))
                tpa_append_item(&name, "::", tpa_copy_string(arena, start, length));
            at = start + length;
        } else if (*at == 'L' && islower((unsigned char)at[1])) {
            at += strcspn(at, "E");
        } else {
            at += 1 + (*at == 'S' ? strspn(at + 1, DIGITS) : 0);
        }
    }
    *cursor = at;
    return tpa_text_string(&name);
}

static const char *shorten_mangled(tpa_arena *arena, const char *name)
{
    const char *at = name, *function = read_mangled(arena, &at);
    while (is_one_of(last_component(function), launchers) && *at == 'I') {
        const char *inner = last_component(read_mangled(arena, &at));
        if (*inner && is_descriptive(inner))
            return tpa_format(arena, "%s<%s>", function, inner);
    }
    return *function ? function : name;
}

/* The first word of a template that is no namespace, type or wrapper; NULL when there is none. */
static const char *first_descriptive_word(tpa_arena *arena, const char *at, const char *end)
{
    while (at < end) {
        size_t length = strspn(at, WORD_CHARACTERS);
        if (length && at[length] != ':') {
            const char *word = tpa_copy_string(arena, at, length);
            if (is_descriptive(word))
                return word;
        }
        at += length ? length : 1;
    }
    return NULL;
}

/* Past the '>' that closes the template at `at`. Inside parentheses, '<' and '>' are comparisons. */
static const char *skip_template(const char *at)
{
    long angles = 0, parentheses = 0;
    do {
        parentheses += (*at == '(') - (*at == ')');
        if (!parentheses)
            angles += (*at == '<') - (*at == '>');
    } while (*++at && angles);
    return at;
}

static const char *with_functor(tpa_arena *arena, const char *function, const char *arguments)
{
    const char *base = last_component(function);
    bool is_launcher = is_one_of(base, launchers);
    if (strstr(base, "elementwise"))
        function = "elementwise";
    else if (!is_launcher && !tpa_equal(base, "reduce_kernel") &&
             !tpa_equal(base, "multi_tensor_apply_kernel"))
        return function;
    const char *functor = first_descriptive_word(arena, arguments, skip_template(arguments));
    if (!functor)
        return base;
    if (is_launcher && tpa_starts_with(functor, "cutlass"))
        return functor;
    return tpa_format(arena, "%s<%s>", function, functor);
}

static const char *shorten_signature(tpa_arena *arena, const char *name)
{
    /* Nsight Systems has its own spelling of an anonymous namespace. */
    static const char *const namespaces[] = {"(anonymous namespace)::", "<unnamed>::", "at::native::"};
    for (size_t i = 0; i < TPA_COUNT(namespaces); i++)
        name = without(arena, name, namespaces[i]);
    if (tpa_starts_with(name, "std::enable_if<")) {
        const char *space = strchr(skip_template(name + strlen("std::enable_if")), ' ');
        name = space ? space + 1 : name;
    }
    if (tpa_starts_with(name, "void "))
        name += strlen("void ");
    size_t length = strspn(name, WORD_CHARACTERS ":");
    if (!length || (name[length] != '<' && name[length] != '('))
        return name;
    const char *function = tpa_copy_string(arena, name, length);
    return name[length] == '<' ? with_functor(arena, function, name + length) : function;
}

/* Of Tensile's hundred parameters, the layouts, the types and the macro tile. */
static const char *shorten_tensile(tpa_arena *arena, const char *name)
{
    const char *tile = strstr(name, "_MT"), *end = strstr(name, "Cijk_");
    for (int field = 0; field < TENSILE_FIELDS && *end; field++)
        end += 1 + strcspn(end + 1, "_");
    if (!tile || tile < end)
        return name;
    return tpa_format(arena, "%.*s%.*s", (int)(end - name), name, (int)(1 + strcspn(tile + 1, "_")), tile);
}

static const char *shorten(tpa_arena *arena, const char *name)
{
    if (tpa_starts_with(name, "_Z"))
        return shorten_mangled(arena, name);
    if (tpa_starts_with(name, "Cijk_") || tpa_starts_with(name, "Custom_Cijk_"))
        return shorten_tensile(arena, name);
    if (tpa_starts_with(name, "kernel_cutlass_")) {
        /* The CuTe DSL spells out every argument after the kernel object's name. */
        const char *arguments = strstr(name, "_object_at_");
        size_t length = arguments ? (size_t)(arguments - name) : strlen(name);
        return without(arena, without(arena, tpa_copy_string(arena, name, length), "kernel_cutlass_kernel_"),
                       "kernel_cutlass_");
    }
    return shorten_signature(arena, name);
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* Drops outer namespaces first, then the middle: an Inductor name ends in the number that identifies it. */
static const char *fit(tpa_arena *arena, const char *name)
{
    while (strlen(name) > MAX_LENGTH && tpa_starts_with(name + strspn(name, WORD_CHARACTERS), "::") &&
           strstr(name, "::")[2])
        name = strstr(name, "::") + 2;
    size_t length = strlen(name), head = MAX_LENGTH - TAIL_LENGTH - strlen("..."),
           tail = length - TAIL_LENGTH;
    if (length <= MAX_LENGTH)
        return tpa_copy_string(arena, name, length);
    while (head && continues_character(name[head]))
        head--;
    while (continues_character(name[tail]))
        tail++;
    return tpa_format(arena, "%.*s...%s", (int)head, name, name + tail);
}

const char *tpa_short_name(tpa_arena *arena, const char *name)
{
    tpa_arena *scratch = tpa_arena_new();
    const char *shortened = shorten(scratch, name);
    tpa_text valid = {.arena = scratch};
    shortened = *shortened ? shortened : name;
    /* A mangled length can end inside a character. */
    tpa_append_utf8(&valid, shortened, strlen(shortened));
    const char *result = fit(arena, tpa_text_string(&valid));
    tpa_arena_free(scratch);
    return result;
}
