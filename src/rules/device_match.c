/* Finds the datasheet's row for a name or a device. */
#include "sheet.h"

#include "tpa/base/text.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#define GIB 1073741824.0
/* AMD's data-centre GPUs run 64 threads together, and NVIDIA's 32. */
#define AMD_WARP_SIZE 64
/* ECC and the driver keep part of the memory. */
#define MEMORY_TOLERANCE 0.1
/* A device with a smaller share of its row's SMs is a partition (MIG, CPX), and not a cheaper bin. */
#define WHOLE_DEVICE_SHARE 0.75
/* MIG and AMD's modes hand out a card's memory channels in eighths at the finest. */
#define MEMORY_SLICES 8
#define MIG_MARK " MIG "

typedef struct {
    const char *start;
    size_t length;
} name_part;

static void drop_word(name_part *name, const char *word, bool at_end)
{
    size_t length = strlen(word);
    if (name->length <= length)
        return;
    if (strncasecmp(at_end ? name->start + name->length - length : name->start, word, length) != 0)
        return;
    name->start += at_end ? 0 : length;
    name->length -= length;
}

/* Without the words that depend on the driver's age, or on running in a virtual machine. */
static name_part essence_of(name_part name)
{
    static const char *const prefixes[] = {"NVIDIA ", "Tesla ", "AMD "}, *const suffixes[] = {" VF", " OAM"};
    for (size_t i = 0; i < TPA_COUNT(prefixes); i++)
        drop_word(&name, prefixes[i], false);
    for (size_t i = 0; i < TPA_COUNT(suffixes); i++)
        drop_word(&name, suffixes[i], true);
    return name;
}

static bool is_called(const tpa_gpu *gpu, const char *name)
{
    name_part wanted = essence_of((name_part){name, strlen(name)});
    for (const char *at = gpu->names; *at; at += *at == ';') {
        name_part listed = essence_of((name_part){at, strcspn(at, ";")});
        if (listed.length == wanted.length && strncasecmp(listed.start, wanted.start, wanted.length) == 0)
            return true;
        at += strcspn(at, ";");
    }
    return strcasecmp(gpu->id, name) == 0;
}

/* What a driver reports when it does not know the product: nothing, a family, an architecture or a PCI id. */
static bool is_generic(const char *name)
{
    name = essence_of((name_part){name, strlen(name)}).start;
    static const char *const whole[] = {"", "Radeon Graphics", "Graphics Device", "GPU", "unknown"};
    for (size_t i = 0; i < TPA_COUNT(whole); i++)
        if (strcasecmp(name, whole[i]) == 0)
            return true;
    return tpa_starts_with(name, "gfx") || tpa_starts_with(name, "Device ") || tpa_starts_with(name, "0x");
}

/* Whether a word of `name` that holds a digit, such as "H100", is in the id. */
static bool is_close(const tpa_gpu *gpu, const char *name)
{
    for (const char *at = name; *(at += strspn(at, " -_")); at += strcspn(at, " -_")) {
        char word[32];
        snprintf(word, sizeof word, "%.*s", (int)strcspn(at, " -_"), at);
        if (strlen(word) > 1 && strpbrk(word, "0123456789") && strcasestr(gpu->id, word))
            return true;
    }
    return *name && strcasestr(gpu->id, name);
}

/* A row draws on the later ones of its id, so those are used with it. Accepts NULL. */
static const tpa_gpu *use_row(const tpa_datasheet *sheet, const tpa_gpu *gpu)
{
    for (size_t i = 0; gpu && i < sheet->user_rows.count; i++)
        if (&sheet->rows.items[i] >= gpu && strcasecmp(sheet->rows.items[i].id, gpu->id) == 0)
            tpa_mark_used(&sheet->user_rows, i);
    return gpu;
}

const tpa_gpu *tpa_datasheet_find(const tpa_datasheet *sheet, const char *name, tpa_error *error)
{
    /* Built-in ids are tried before built-in names, as each start of the program looks up many. */
    for (size_t i = 0; i < sheet->rows.count; i++) {
        const tpa_gpu *gpu = &sheet->rows.items[i];
        if (i < sheet->user_rows.count ? is_called(gpu, name) : strcasecmp(gpu->id, name) == 0)
            return use_row(sheet, gpu);
    }
    for (size_t i = sheet->user_rows.count; i < sheet->rows.count; i++)
        if (is_called(&sheet->rows.items[i], name))
            return &sheet->rows.items[i];

    tpa_text ids = {.arena = tpa_arena_new()};
    for (size_t i = 0; i < sheet->rows.count; i++)
        if (is_close(&sheet->rows.items[i], name))
            tpa_append_item(&ids, ", ", sheet->rows.items[i].id);
    if (ids.length)
        tpa_fail(error, "no GPU '%.80s' in the datasheet; close ids: %s", name, ids.data);
    else
        tpa_fail(error, "no GPU '%.80s' in the datasheet; `tpa datasheet` lists them", name);
    tpa_arena_free(ids.arena);
    return NULL;
}

static bool memory_fits(const tpa_gpu *gpu, const tpa_fingerprint *device)
{
    return fabs((double)device->memory_bytes / GIB / gpu->memory_gb - 1) <= MEMORY_TOLERANCE;
}

/* AMD's gfx90a and NVIDIA's Hopper both report 9.0. */
static bool vendor_fits(const tpa_gpu *gpu, const tpa_fingerprint *device)
{
    if (device->warp_size == AMD_WARP_SIZE || strstr(device->name, "AMD"))
        return !TPA_CONTAINS(gpu->names, "NVIDIA", "Tesla");
    return !device->warp_size || !strstr(gpu->names, "Instinct");
}

/* HIP counts a Radeon's compute units in pairs, and rocprof counts each. */
static double sm_share(const tpa_gpu *gpu, const tpa_fingerprint *device)
{
    bool counts_pairs = strstr(gpu->names, "Radeon") && 2 * device->sm_count == gpu->sm_count;
    return counts_pairs ? 1 : device->sm_count / gpu->sm_count;
}

static bool fingerprint_fits(const tpa_gpu *gpu, const tpa_fingerprint *device)
{
    char capability[32];
    snprintf(capability, sizeof capability, "%d.%d", device->major, device->minor);
    return tpa_equal(gpu->capability, capability) && sm_share(gpu, device) == 1 && memory_fits(gpu, device) &&
           vendor_fits(gpu, device);
}

/* Rows that share a name are told apart by SMs and memory; *guessed says that these did not decide. */
static const tpa_gpu *match_name(const tpa_gpu *rows, size_t count, const tpa_fingerprint *device,
                                 bool *guessed)
{
    const tpa_gpu *best = NULL;
    int best_fit = -1;
    for (const tpa_gpu *gpu = rows; gpu < rows + count; gpu++) {
        int fit = (sm_share(gpu, device) == 1) + memory_fits(gpu, device);
        if (!is_called(gpu, device->name) || fit < best_fit)
            continue;
        *guessed = fit == best_fit;
        best = fit > best_fit ? gpu : best;
        best_fit = fit;
    }
    return best;
}

const tpa_gpu *tpa_datasheet_match(const tpa_datasheet *sheet, const tpa_fingerprint *device, bool *inferred)
{
    const tpa_gpu *rows = sheet->rows.items;
    *inferred = false;
    const tpa_gpu *named = match_name(rows, sheet->user_rows.count, device, inferred);
    if (named)
        return use_row(sheet, named);
    named = match_name(rows + sheet->user_rows.count, sheet->rows.count - sheet->user_rows.count, device,
                       inferred);
    if (named)
        return device->sm_count && sm_share(named, device) < WHOLE_DEVICE_SHARE ? NULL : named;
    /* Products that share a chip differ in their peaks, so a fingerprint never overrules a product's name. */
    for (size_t i = 0; i < sheet->rows.count; i++)
        if ((is_generic(device->name) || !*rows[i].names) && fingerprint_fits(&rows[i], device)) {
            *inferred = true;
            return use_row(sheet, &rows[i]);
        }
    return NULL;
}

/* The card that the device is a part of: by its name less the MIG profile, or as a whole multiple of it. */
static const tpa_gpu *card_of(const tpa_datasheet *sheet, const tpa_fingerprint *device, tpa_arena *arena)
{
    const char *profile = strstr(device->name, MIG_MARK);
    tpa_fingerprint card = {profile ? tpa_copy_string(arena, device->name, (size_t)(profile - device->name))
                                    : device->name};
    bool inferred;
    if (!is_generic(card.name))
        return tpa_datasheet_match(sheet, &card, &inferred);
    for (int parts = 2; device->warp_size == AMD_WARP_SIZE && parts <= MEMORY_SLICES; parts++) {
        card = *device;
        if (__builtin_mul_overflow(device->sm_count, parts, &card.sm_count) ||
            __builtin_mul_overflow(device->memory_bytes, parts, &card.memory_bytes))
            break;
        const tpa_gpu *gpu = tpa_datasheet_match(sheet, &card, &inferred);
        if (gpu)
            return gpu;
    }
    return NULL;
}

const tpa_gpu *tpa_datasheet_match_partition(const tpa_datasheet *sheet, const tpa_fingerprint *device,
                                             tpa_arena *arena)
{
    const tpa_gpu *card =
        device->sm_count > 0 && device->memory_bytes > 0 ? card_of(sheet, device, arena) : NULL;
    if (!card || !(device->sm_count <= card->sm_count && card->memory_gb > 0))
        return NULL;
    double compute_share = device->sm_count / card->sm_count, memory_gb = (double)device->memory_bytes / GIB;
    double slices = fmin(fmax(round(MEMORY_SLICES * memory_gb / card->memory_gb), 1), MEMORY_SLICES);
    tpa_gpu *part = TPA_NEW(arena, tpa_gpu, 1);
    *part = *card;
    part->id = tpa_format(arena, "%s" TPA_PARTITION_MARK "%dsm", card->id, device->sm_count);
    part->sm_count = device->sm_count;
    part->memory_gb = memory_gb;
    part->gb_per_s *= slices / MEMORY_SLICES;
    part->interconnect_gb_per_s = NAN;
    part->fp64_matrix_tflop_per_s *= compute_share;
    for (int dtype = 0; dtype < TPA_DTYPE_COUNT; dtype++)
        part->tflop_per_s[dtype] *= compute_share;
    return part;
}
