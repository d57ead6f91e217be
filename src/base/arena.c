#include "tpa/base/arena.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, SMALLEST_MAPPED_BLOCK = 256 << 10 };

/* Each block is its own allocation, so that vectors grow in place and sanitizers see their ends. */
struct tpa_arena {
    _Alignas(max_align_t) tpa_arena *previous;
    tpa_arena *next;
};

static size_t block_size(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX - sizeof(tpa_arena))
        tpa_out_of_memory();
    return bytes + sizeof(tpa_arena);
}

/* The advice covers the block's whole mapping, which realloc could not move if it were split. */
static void advise(void *block, int advice)
{
    size_t lead = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)block - lead, lead + malloc_usable_size(block), advice);
}

static void *adopt(tpa_arena *arena, tpa_arena *block, size_t bytes)
{
    if (!block)
        tpa_out_of_memory();
    /* Large blocks are filled from end to end, so huge pages save most of their faults. */
    if (bytes >= HUGE_PAGE)
        advise(block, MADV_HUGEPAGE);
    block->previous = arena;
    block->next = arena->next;
    if (block->next)
        block->next->previous = block;
    arena->next = block;
    return block + 1;
}

static tpa_arena *detach(void *data)
{
    if (!data)
        return NULL;
    tpa_arena *block = (tpa_arena *)data - 1;
    block->previous->next = block->next;
    if (block->next)
        block->next->previous = block->previous;
    return block;
}

void tpa_tune_allocator(void)
{
#ifdef M_MMAP_THRESHOLD
    /* glibc would raise this with each block freed, and keep tens of megabytes in each thread's heap. */
    mallopt(M_MMAP_THRESHOLD, SMALLEST_MAPPED_BLOCK);
    /* With less, zlib's tables would be given back and faulted in again for each part of a workbook. */
    mallopt(M_TRIM_THRESHOLD, 2 * SMALLEST_MAPPED_BLOCK);
#endif
}

tpa_arena *tpa_arena_new(void)
{
    tpa_arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        tpa_out_of_memory();
    return arena;
}

/* Two empty blocks in the parent's list. The branch's blocks stay between them, so neither arena ever writes
 * a link that the other does. */
tpa_arena *tpa_arena_branch(tpa_arena *parent)
{
    adopt(parent, tpa_arena_new(), 0);
    return (tpa_arena *)adopt(parent, tpa_arena_new(), 0) - 1;
}

void tpa_arena_free(tpa_arena *arena)
{
    while (arena) {
        tpa_arena *next = arena->next;
        free(arena);
        arena = next;
    }
}

size_t tpa_arena_take_large(tpa_arena *arena, tpa_arena **taken, size_t most)
{
    size_t count = 0;
    for (tpa_arena *block = arena->next, *next; block && count < most; block = next) {
        next = block->next;
        if (malloc_usable_size(block) < SMALLEST_MAPPED_BLOCK)
            continue;
        taken[count] = detach(block + 1);
        taken[count++]->next = NULL;
    }
    return count;
}

void *tpa_alloc(tpa_arena *arena, size_t count, size_t size)
{
    tpa_arena *block = calloc(1, block_size(count, size));
    void *data = adopt(arena, block, count * size);
#ifdef MADV_POPULATE_WRITE
    /* A page that is read before it is written would fault twice, and interrupt every core.
     */
    if (count * size >= SMALLEST_MAPPED_BLOCK)
        advise(block, MADV_POPULATE_WRITE);
#endif
    return data;
}

void *tpa_resize(tpa_arena *arena, void *block, size_t count, size_t size)
{
    return adopt(arena, realloc(detach(block), block_size(count, size)), count * size);
}

void tpa_fault_in(void *block, size_t bytes)
{
#ifdef MADV_POPULATE_WRITE
    /* In steps, as no other thread can map memory meanwhile. */
    size_t lead = -(uintptr_t)block % HUGE_PAGE;
    for (size_t pages = bytes > lead ? (bytes - lead) / HUGE_PAGE : 0; pages-- > 0;)
        madvise((char *)block + lead + pages * HUGE_PAGE, HUGE_PAGE, MADV_POPULATE_WRITE);
#else
    (void)block, (void)bytes;
#endif
}

void tpa_release(void *block)
{
    free(detach(block));
}

void *tpa_grow(tpa_arena *arena, void *items, size_t *capacity, size_t needed, size_t size)
{
    size_t doubled = *capacity ? *capacity * 2 : 8;
    *capacity = needed > doubled ? needed : doubled;
    return tpa_resize(arena, items, *capacity, size);
}
