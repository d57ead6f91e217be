/* Names that differ from run to run only by a counter, and short names that tell both sides' kernels apart.
 */
#include "differ.h"

#include "tpa/rules/categories.h"
#include "tpa/rules/traits.h"
#include "tpa/table/fields.h"

#include <ctype.h>

/* Whether the number at the end of the name counts steps or compiled kernels. `stem` is where it starts. */
static bool ends_in_counter(const char *name, size_t stem)
{
    const tpa_traits *traits = tpa_built_in_traits();
    if (name[stem - 1] == '_')
        return tpa_match_trait(traits, TPA_OF_GPU, name, TPA_IS_COMPILED).label != NULL;
    return tpa_match_trait(traits, TPA_OF_ANNOTATION, name, TPA_IS_LOOP_STEP).label != NULL;
}

const char *tpa_canonical_name(tpa_arena *arena, const char *name)
{
    size_t length = name ? strlen(name) : 0, stem = length;
    while (stem && isdigit((unsigned char)name[stem - 1]))
        stem--;
    if (!stem || stem == length || !ends_in_counter(name, stem))
        return name;
    return tpa_format(arena, "%.*s*", (int)stem, name);
}

/* Each side has told only its own kernels apart, so its short names will not do. */
void tpa_name_kernels(tpa_differ *d)
{
    tpa_strings spellings = {0};
    d->kernel_names = tpa_pool_new(d->arena);
    for (int side = 0; side < 2; side++) {
        const tpa_table *kernels = tpa_table_in(d->sides[side].report, KERNELS_TABLE);
        for (size_t i = 0; i < tpa_row_count(kernels); i++) {
            const char *name = tpa_get_text(tpa_row_at(kernels, i), KERNELS_NAME);
            if (!name)
                continue;
            const char *canonical = tpa_canonical_name(d->arena, name);
            uint32_t index = tpa_intern_string(d->kernel_names, canonical) - 1;
            if (index >= spellings.count)
                TPA_PUSH(d->arena, spellings, name);
            else if (!tpa_equal(spellings.items[index], name))
                spellings.items[index] = canonical;
        }
    }
    TPA_EACH (name, spellings)
        TPA_PUSH(d->arena, d->short_names, tpa_short_name(d->arena, *name));
    tpa_distinguish_names(d->arena, spellings.items, d->short_names.items, spellings.count);
}

const char *tpa_short_name_in_diff(const tpa_differ *d, const char *name)
{
    if (!name)
        return NULL;
    const char *canonical = tpa_canonical_name(d->arena, name);
    uint32_t id = tpa_pool_find(d->kernel_names, canonical, strlen(canonical));
    return id ? d->short_names.items[id - 1] : tpa_short_name(d->arena, name);
}
