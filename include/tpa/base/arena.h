/* Memory with one owner: freeing an arena frees every block in it. One thread at a time. */
#ifndef TPA_ARENA_H
#define TPA_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct tpa_arena tpa_arena;

/* Allocation never returns NULL: it calls this instead, which the program defines. */
_Noreturn void tpa_out_of_memory(void);

/* Makes the C library return large blocks to the system as soon as they are freed. Call it before any thread
 * starts. */
void tpa_tune_allocator(void);

tpa_arena *tpa_arena_new(void);
/* Accepts NULL. */
void tpa_arena_free(tpa_arena *arena);

/* An arena that another thread may use beside its parent. It is freed with the parent, never alone. */
tpa_arena *tpa_arena_branch(tpa_arena *parent);

/* Lists up to `most` blocks that are large enough to be mapped, and leaves freeing each with tpa_arena_free
 * to the caller. */
size_t tpa_arena_take_large(tpa_arena *arena, tpa_arena **taken, size_t most);

/* Zeroed. */
__attribute__((returns_nonnull)) void *tpa_alloc(tpa_arena *arena, size_t count, size_t size);
/* Like realloc: block may be NULL, and added bytes are not zeroed. */
__attribute__((returns_nonnull)) void *tpa_resize(tpa_arena *arena, void *block, size_t count, size_t size);
/* Has the system back the first bytes of a new block with memory, which can take longer than filling them. It
 * works from the end and writes nothing, so it can run beside the thread that fills them from the start. */
void tpa_fault_in(void *block, size_t bytes);
/* Frees one block ahead of its arena. Accepts NULL. */
void tpa_release(void *block);
/* Grows a vector's storage to hold at least `needed` items. */
__attribute__((returns_nonnull)) void *tpa_grow(tpa_arena *arena, void *items, size_t *capacity,
                                                size_t needed, size_t size);

#define TPA_NEW(arena, type, count) ((type *)tpa_alloc(arena, count, sizeof(type)))
#define TPA_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A growable array; all zeroes is an empty one. Growing moves its items. */
#define TPA_VEC(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

#define TPA_RESERVE(arena, vec, needed) \
    ((needed) > (vec).capacity ? (void)((vec).items = tpa_grow(arena, (vec).items, &(vec).capacity, needed, \
                                                               sizeof(__typeof__(*(vec).items)))) \
                               : (void)0)

#define TPA_PUSH(arena, vec, ...) \
    (TPA_RESERVE(arena, vec, (vec).count + 1), (vec).items[(vec).count] = (__VA_ARGS__), (void)(vec).count++)

/* Adds all items of another vector of the same type. */
#define TPA_APPEND(arena, vec, other) \
    ((other).count \
         ? (TPA_RESERVE(arena, vec, (vec).count + (other).count), \
            memcpy((vec).items + (vec).count, (other).items, (other).count * sizeof *(other).items), \
            (void)((vec).count += (other).count)) \
         : (void)0)

/* Gives back what a finished vector does not use: of a large one, up to a huge page. It may move. */
#define TPA_FIT(arena, vec) \
    ((vec).count ? (void)((vec).items = tpa_resize(arena, (vec).items, (vec).capacity = (vec).count, \
                                                   sizeof *(vec).items)) \
                 : (void)0)

#define TPA_LAST(vec) ((vec).items[(vec).count - 1])

/* Points `item` at each element in turn. */
#define TPA_EACH(item, vec) \
    for (__typeof__(*(vec).items) *(item) = (vec).items; (item) && (item) < (vec).items + (vec).count; \
         (item)++)

typedef TPA_VEC(uint32_t) tpa_indices;
typedef TPA_VEC(int64_t) tpa_integers;
typedef TPA_VEC(const char *) tpa_strings;

#endif
