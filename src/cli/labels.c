#include "labels.h"

#include "files.h"

#include "tpa/base/pool.h"

/* Characters. Longer labels also lose the words that they all begin or end with. */
enum { LONGEST_WHOLE_LABEL = 24 };

const char *repeated_label(tpa_arena *arena, tpa_strings labels)
{
    tpa_pool *seen = tpa_pool_new(arena);
    for (size_t i = 0; i < labels.count; i++)
        if (tpa_intern_string(seen, labels.items[i]) <= i)
            return labels.items[i];
    return NULL;
}

/* The bytes that all texts begin with, or end with, up to and with the last of the separators in them. */
static size_t shared_length(tpa_strings texts, const char *separators, bool at_end)
{
    size_t shared = 0, first_length = strlen(texts.items[0]);
    for (size_t at = 0; at + 1 < first_length; at++) {
        char letter = texts.items[0][at_end ? first_length - 1 - at : at];
        TPA_EACH (text, texts) {
            size_t length = strlen(*text);
            if (at + 1 >= length || (*text)[at_end ? length - 1 - at : at] != letter)
                return shared;
        }
        shared = strchr(separators, letter) ? at + 1 : shared;
    }
    return shared;
}

static void drop_shared(tpa_arena *arena, tpa_strings texts, const char *separators)
{
    size_t tail = shared_length(texts, separators, true);
    TPA_EACH (text, texts)
        *text = tpa_copy_string(arena, *text, strlen(*text) - tail);
    size_t head = shared_length(texts, separators, false);
    TPA_EACH (text, texts)
        *text += head;
}

/* Up to the last component, with its slash. */
static const char *folder_of(tpa_arena *arena, const char *path)
{
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    while (length && path[length - 1] != '/')
        length--;
    return tpa_copy_string(arena, path, length);
}

tpa_strings label_paths(tpa_arena *arena, tpa_strings paths)
{
    tpa_strings labels = {0}, with_folders = {0};
    TPA_EACH (path, paths) {
        TPA_PUSH(arena, labels, stem_of(arena, *path));
        TPA_PUSH(arena, with_folders, tpa_format(arena, "%s%s", folder_of(arena, *path), TPA_LAST(labels)));
    }
    if (repeated_label(arena, labels) && !repeated_label(arena, with_folders)) {
        labels = with_folders;
        drop_shared(arena, labels, "/");
    }
    bool is_long = false;
    TPA_EACH (label, labels)
        is_long |= strlen(*label) > LONGEST_WHOLE_LABEL;
    if (is_long && !repeated_label(arena, labels))
        drop_shared(arena, labels, "/_.");
    return labels;
}
