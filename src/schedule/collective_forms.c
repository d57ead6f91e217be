#include "collective_forms.h"

#include "tpa/cost/tensor_sizes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

tpa_collective_describer tpa_collective_describer_new(tpa_arena *arena, const tpa_linked *linked)
{
    return (tpa_collective_describer){arena, linked, tpa_pool_new(arena), tpa_pool_new(arena)};
}

static const char *kept(tpa_collective_describer *d, const char *text)
{
    return text && *text ? tpa_pool_get(d->texts, tpa_intern_string(d->texts, text)) : NULL;
}

static const char *text_of(const tpa_collective_describer *d, uint32_t args, tpa_arg arg)
{
    return tpa_arg_text(d->linked->trace, &(tpa_span){.args = args}, arg);
}

static double number_of(const tpa_collective_describer *d, uint32_t args, tpa_arg arg)
{
    return tpa_arg_number(d->linked->trace, &(tpa_span){.args = args}, arg);
}

static bool is_rank(double number)
{
    return number >= 0 && number < INT32_MAX;
}

static const char *kind_in(const tpa_collective_describer *d, const char *name)
{
    return tpa_match_trait(d->linked->rules_of_traits, TPA_OF_COLLECTIVE, name, TPA_COLLECTIVE_KIND).label;
}

/* The kernel's name comes last: one kernel serves several kinds. */
static const char *kind_of(const tpa_collective_describer *d, const tpa_collective_signs *signs)
{
    const char *recorded = text_of(d, signs->args, TPA_ARG_COLLECTIVE), *kind = kind_in(d, recorded);
    for (size_t i = 0; !kind && i < TPA_COUNT(signs->spans); i++)
        kind = kind_in(d, tpa_text_of(d->linked, signs->spans[i].name));
    const tpa_kernel *kernel = signs->kernel ? &d->linked->kernels.items[signs->kernel - 1] : NULL;
    if (!kind && kernel)
        kind = kind_in(d, tpa_text_of(d->linked, kernel->name));
    if (kind && *kind)
        return kind;
    if (*recorded)
        return recorded;
    return kernel ? kernel->short_name : "copies";
}

/* An all-gather's size is its output's, which only an op with both tensors shows. */
static void size_from_shapes(tpa_collective_describer *d, const tpa_collective_signs *signs,
                             tpa_collective_description *found)
{
    bool gathers = tpa_equal(found->form.kind, "allgather");
    bool takes_largest = gathers || tpa_equal(found->form.kind, "reduce_scatter");
    for (size_t i = 0; i < TPA_COUNT(signs->spans) && isnan(found->bytes); i++) {
        uint32_t args = signs->spans[i].args;
        tpa_tensor_sizes sizes =
            tpa_measure_tensors(text_of(d, args, TPA_ARG_DIMS), text_of(d, args, TPA_ARG_TYPES));
        if (!found->form.dtype)
            found->form.dtype = kept(d, sizes.scalar_type);
        if (!gathers || sizes.count > 1)
            found->bytes = takes_largest ? sizes.largest_bytes : sizes.first_bytes;
    }
}

static const tpa_process_group *configured_group(const tpa_collective_describer *d, const char *name)
{
    TPA_EACH (group, d->linked->trace->recording->groups)
        if (*name && tpa_equal(group->name, name))
            return group;
    return NULL;
}

static void describe_group(tpa_collective_describer *d, uint32_t args, tpa_collective_form *form)
{
    const char *name = text_of(d, args, TPA_ARG_GROUP_NAME), *members = text_of(d, args, TPA_ARG_GROUP_RANKS);
    form->group = kept(d, tpa_format(d->arena, "%s%s%s", name, *name && *members ? " " : "", members));
    const tpa_process_group *configured = configured_group(d, name);
    const char *description = text_of(d, args, TPA_ARG_GROUP_DESCRIPTION);
    if (!*description && configured)
        description = configured->description;
    const char *role =
        tpa_match_trait(d->linked->rules_of_traits, TPA_OF_GROUP, description, TPA_GROUP_ROLE).label;
    /* The role "none" marks what is written where nobody gave a description. */
    if (!tpa_equal(role, "none")) {
        form->description = kept(d, description);
        form->role = kept(d, role);
    }
    double size = number_of(d, args, TPA_ARG_GROUP_SIZE);
    if (!is_rank(size) && configured)
        size = (double)configured->size;
    form->group_size = is_rank(size) ? (int64_t)size : 0;
}

/* The item of a list such as "[0,4,8]"; NAN where it is missing, or after a cut. */
static double member_at(const char *members, int64_t position)
{
    for (const char *at = members; *at == '[' || *at == ','; position--) {
        char *end;
        double rank = strtod(at + 1, &end);
        if (end == at + 1)
            break;
        if (position == 0)
            return rank;
        at = end;
    }
    return NAN;
}

/* The args count ranks in the run, and an annotation within the group. */
static double peer_of(const tpa_collective_describer *d, const tpa_collective_signs *signs, bool sends)
{
    double peer = number_of(d, signs->args, sends ? TPA_ARG_TARGET_RANK : TPA_ARG_SOURCE_RANK);
    if (is_rank(peer))
        return peer;
    const char *members = text_of(d, signs->args, TPA_ARG_GROUP_RANKS);
    tpa_trait_match match =
        tpa_trait_of(d->linked, TPA_OF_ANNOTATION, signs->spans[0].name, TPA_IS_COLLECTIVE);
    int64_t position = match.label ? tpa_field_number(&match, "peer") : -1;
    if (position >= 0)
        return *members ? member_at(members, position) : (double)position;
    if (number_of(d, signs->args, TPA_ARG_GROUP_SIZE) == 2)
        return member_at(members, member_at(members, 0) == (double)d->linked->trace->rank);
    return NAN;
}

static tpa_collective_description describe(tpa_collective_describer *d, const tpa_collective_signs *signs)
{
    tpa_collective_description found = {
        .form.kind = kept(d, kind_of(d, signs)), .bytes = NAN, .peer = TPA_NO_PEER};
    const char *dtype = text_of(d, signs->args, TPA_ARG_DTYPE);
    bool gathers = tpa_equal(found.form.kind, "allgather"), sends = tpa_equal(found.form.kind, "send");
    double elements = number_of(d, signs->args, gathers ? TPA_ARG_OUT_ELEMENTS : TPA_ARG_IN_ELEMENTS);
    found.form.dtype = kept(d, dtype);
    if (elements >= 0)
        found.bytes = elements * tpa_scalar_type_bytes(dtype);
    size_from_shapes(d, signs, &found);
    describe_group(d, signs->args, &found.form);
    double peer = sends || tpa_equal(found.form.kind, "recv") ? peer_of(d, signs, sends) : NAN;
    if (is_rank(peer))
        found.peer = (int32_t)peer;
    return found;
}

tpa_collective_description tpa_describe_collective(tpa_collective_describer *describer,
                                                   const tpa_collective_signs *signs)
{
    uint32_t index = TPA_GROUP(describer->signs, *signs);
    if (index == describer->known.count) {
        tpa_collective_description found = describe(describer, signs);
        TPA_PUSH(describer->arena, describer->known, found);
    }
    return describer->known.items[index];
}
