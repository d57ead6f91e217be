/* Giving each distinct GPU event name its category and a readable name. */
#include "tpa/link/stages.h"

/* A name takes tens of microseconds to match against every rule, so this many are worth a task. */
enum { KERNELS_PER_TASK = 64 };

typedef struct {
    tpa_linked *linked;
    tpa_category *categories; /* by kernel; the name stays NULL where a pattern ran away */
} categorizer;

static bool categorize(const categorizer *c, size_t index, tpa_error *error)
{
    const tpa_kernel *kernel = &c->linked->kernels.items[index];
    tpa_category found;
    if (!tpa_categorize(c->linked->options->rules, tpa_text_of(c->linked, kernel->name),
                        kernel->kind != TPA_KERNEL, &found, error))
        return false;
    c->categories[index] = found;
    return true;
}

static void categorize_some(void *context, size_t task)
{
    const categorizer *c = context;
    tpa_error found_again_in_turn;
    for (size_t i = task * KERNELS_PER_TASK;
         i < (task + 1) * KERNELS_PER_TASK && i < c->linked->kernels.count; i++)
        if (!categorize(c, i, &found_again_in_turn))
            return;
}

static uint32_t category_number(tpa_linked *linked, const char *name)
{
    uint32_t index = 0;
    while (index < linked->categories.count && !tpa_equal(linked->categories.items[index], name))
        index++;
    if (index == linked->categories.count)
        TPA_PUSH(linked->work_arena, linked->categories, name);
    return index;
}

static void describe(tpa_linked *linked, tpa_kernel *kernel, tpa_category category)
{
    const char *name = tpa_text_of(linked, kernel->name);
    bool is_kernel = kernel->kind == TPA_KERNEL;
    kernel->short_name = is_kernel ? tpa_short_name(linked->work_arena, name) : name;
    kernel->category = category_number(linked, category.name);
    kernel->family = category.family;
    kernel->is_helper =
        !is_kernel || category.family == TPA_FAMILY_COMMUNICATION || tpa_is_helper_kernel(name);
    kernel->crosses_bus =
        kernel->kind == TPA_COPY && !tpa_has_trait(linked, TPA_OF_GPU, kernel->name, TPA_IS_DEVICE_COPY);
}

static void distinguish_short_names(tpa_linked *linked)
{
    const char **names = TPA_NEW(linked->work_arena, const char *, linked->kernels.count);
    const char **short_names = TPA_NEW(linked->work_arena, const char *, linked->kernels.count);
    for (size_t i = 0; i < linked->kernels.count; i++) {
        names[i] = tpa_text_of(linked, linked->kernels.items[i].name);
        short_names[i] = linked->kernels.items[i].short_name;
    }
    tpa_distinguish_names(linked->work_arena, names, short_names, linked->kernels.count);
    for (size_t i = 0; i < linked->kernels.count; i++)
        linked->kernels.items[i].short_name = short_names[i];
    tpa_release(names);
    tpa_release(short_names);
}

bool tpa_describe_kernels(tpa_linked *linked, tpa_error *error)
{
    categorizer c = {linked, TPA_NEW(linked->work_arena, tpa_category, linked->kernels.count)};
    size_t tasks = (linked->kernels.count + KERNELS_PER_TASK - 1) / KERNELS_PER_TASK;
    tpa_parallel(linked->options->threads, tasks, categorize_some, &c);
    for (size_t i = 0; i < linked->kernels.count; i++) {
        if (!c.categories[i].name && !categorize(&c, i, error))
            return false;
        describe(linked, &linked->kernels.items[i], c.categories[i]);
    }
    tpa_release(c.categories);
    distinguish_short_names(linked);
    return true;
}
