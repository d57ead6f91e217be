/* A hash map from 64-bit keys to non-zero 32-bit values. Start with {.arena = ...}. */
#ifndef TPA_MAP_H
#define TPA_MAP_H

#include "tpa/base/pool.h"

struct __attribute__((packed, aligned(4))) tpa_map_slot {
    uint64_t key;
    uint32_t value;
};

typedef struct {
    tpa_arena *arena;
    struct tpa_map_slot *slots;
    size_t count, capacity;
} tpa_map;

/* The key's slot, or the empty one where it would go. The map must have slots. */
static inline struct tpa_map_slot *tpa_map_probe(const tpa_map *map, uint64_t key)
{
    /* Ids arrive nearly in order: keeping sixteen neighbours together saves most cache misses. */
    for (size_t at = tpa_mix(key >> 4, 0) + (key & 15);; at++) {
        struct tpa_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

/* 0 when absent. */
static inline uint32_t tpa_map_get(const tpa_map *map, uint64_t key)
{
    return map->capacity ? tpa_map_probe(map, key)->value : 0;
}

void tpa_map_put(tpa_map *map, uint64_t key, uint32_t value);
/* Makes room for `count` keys at once. */
void tpa_map_reserve(tpa_map *map, size_t count);

static inline uint64_t tpa_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

#endif
