#include "tpa/base/map.h"

void tpa_map_reserve(tpa_map *map, size_t count)
{
    if (count * 2 <= map->capacity)
        return;
    tpa_map old = *map;
    for (map->capacity = 16; map->capacity < count * 2;)
        map->capacity *= 2;
    map->slots = TPA_NEW(map->arena, struct tpa_map_slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *tpa_map_probe(map, old.slots[i].key) = old.slots[i];
    tpa_release(old.slots);
}

void tpa_map_put(tpa_map *map, uint64_t key, uint32_t value)
{
    tpa_map_reserve(map, map->count + 1);
    struct tpa_map_slot *slot = tpa_map_probe(map, key);
    map->count += !slot->value;
    *slot = (struct tpa_map_slot){key, value};
}
