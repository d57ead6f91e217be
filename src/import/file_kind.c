#include "tpa/import/file_kind.h"

#include "descriptor_vfs.h"
#include "tpa/import/dump_kind.h"
#include "tpa/read/importer.h"
#include "tpa/read/json.h"
#include "tpa/read/members.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEP_BYTES = 1 << 14,
    /* The devices of 1000 merged ranks take 1.2 MB before the first event. */
    MOST_HEAD_BYTES = 1 << 23,
    /* From "traceEvents" to the end of the first event's name, and from the start to the first key's end. */
    MARK_BYTES = 128,
    FIRST_KEY_BYTES = 64,
    CHANGE_COUNTER_AT = 24,
};

static const char events_key[] = "\"traceEvents\"";

static bool has_importer(const tpa_text *head)
{
    for (const tpa_importer *const *importer = tpa_importer_registry; *importer; importer++)
        if ((*importer)->sniff((tpa_slice){head->data, head->length}))
            return true;
    return false;
}

static const char *first_word(const tpa_text *head)
{
    return tpa_skip_blanks(tpa_skip_byte_order_mark(head->data));
}

static bool lacks_first_event(const tpa_text *head)
{
    const char *text = first_word(head), *events = strstr(text, events_key);
    if (events)
        return strlen(events) < MARK_BYTES;
    return *text == '{' && !tpa_starts_like_report(text) && !has_importer(head);
}

/* The start of the file's text: of a Chrome trace, up to its first event. */
static tpa_text read_head(tpa_arena *scratch, const char *path)
{
    tpa_text head = {.arena = scratch};
    char step[STEP_BYTES];
    tpa_source *source = tpa_source_peek(path);
    size_t wanted = STEP_BYTES;
    for (size_t got; source && (got = tpa_source_read(source, step, sizeof step));) {
        tpa_append(&head, step, got);
        if (head.length < wanted)
            continue;
        if (wanted >= MOST_HEAD_BYTES || !lacks_first_event(&head))
            break;
        wanted *= 2;
    }
    tpa_source_close(source);
    return head;
}

static bool holds_within(const char *text, size_t length, const char *wanted)
{
    return memmem(text, strnlen(text, length), wanted, strlen(wanted)) != NULL;
}

bool tpa_starts_like_report(const char *head)
{
    static const char key[] = "\"tpa_report\"";
    return tpa_starts_with(head, "PK\3\4") || (holds_within(head, FIRST_KEY_BYTES, key) &&
                                               *tpa_skip_blanks(strstr(head, key) + strlen(key)) == ':');
}

static bool is_own_database(const char *path)
{
    int descriptor = open(tpa_stored_path(path), O_RDONLY | O_CLOEXEC);
    sqlite3 *connection = NULL;
    bool is_own =
        descriptor >= 0 && tpa_open_descriptor(descriptor, &connection) == SQLITE_OK &&
        sqlite3_exec(connection, "SELECT launch_id FROM gpu_events LIMIT 0", NULL, NULL, NULL) == SQLITE_OK;
    sqlite3_close(connection);
    if (descriptor >= 0)
        close(descriptor);
    return is_own;
}

/* SQLite counts the transactions that changed a file, and tpa writes its own in one. */
static bool has_later_transactions(const tpa_text *head)
{
    static const char one[] = {0, 0, 0, 1};
    return head->length < CHANGE_COUNTER_AT + sizeof one ||
           memcmp(head->data + CHANGE_COUNTER_AT, one, sizeof one) != 0;
}

/* The value of the text's first key, if that is `key` with its quotes and colon; else empty. */
static tpa_slice first_value(const char *json, const char *key)
{
    if (!holds_within(json, FIRST_KEY_BYTES, key))
        return (tpa_slice){"", 0};
    const char *value = tpa_skip_blanks(strstr(json, key) + strlen(key)), *end = tpa_json_skip(value, 0);
    return end ? tpa_slice_between(value, end) : (tpa_slice){"", 0};
}

static tpa_file_facts facts_of_trace(tpa_arena *arena, const char *json, const char *events)
{
    tpa_file_facts facts = {TPA_FILE_RECORDING,
                            .is_converted = holds_within(events, MARK_BYTES, "\"tpa_profiler\"")};
    tpa_slice name = first_value(json, "\"" TPA_COPY_KEY "\":"),
              recorded = first_value(json, "\"tpa_record\":");
    if (*name.at == '"')
        facts.copy_of = tpa_json_string(arena, name);
    if (*recorded.at == '{') {
        facts.is_second_pass =
            tpa_equal(tpa_json_string(arena, tpa_json_member(recorded.at, "pass")), "detailed");
        facts.is_first_pass = !facts.is_second_pass;
    }
    /* Merging and slicing each put their mark before all events, so the first is of what was done last. */
    const char *slice = strstr(events, "\"tpa_slice\""), *merge = strstr(events, "\"tpa_merge\"");
    if (slice || merge)
        facts.kind = merge && (!slice || merge < slice) ? TPA_FILE_MERGED : TPA_FILE_SLICE;
    else if (facts.copy_of || facts.is_converted)
        facts.kind = TPA_FILE_AUGMENTED;
    return facts;
}

static tpa_file_facts facts_of(tpa_arena *arena, const char *path, const tpa_text *head)
{
    if (!head->length)
        return (tpa_file_facts){TPA_FILE_OPAQUE};
    tpa_dump_kind dump = tpa_dump_kind_of((tpa_slice){head->data, head->length});
    if (dump != TPA_NO_DUMP)
        return (tpa_file_facts){dump == TPA_OTHER_PICKLE ? TPA_FILE_OPAQUE : TPA_FILE_DUMP};
    const char *text = first_word(head);
    bool is_json_report = *text == '{' && tpa_starts_like_report(text);
    if (is_json_report || tpa_ends_with(path, ".xlsx"))
        return (tpa_file_facts){TPA_FILE_REPORT, .is_json_report = is_json_report};
    if (tpa_starts_with(text, "SQLite format") && is_own_database(path))
        return (tpa_file_facts){TPA_FILE_DATABASE, .is_edited = has_later_transactions(head)};
    if (*text == '{' && strstr(text, events_key))
        return facts_of_trace(arena, text, strstr(text, events_key));
    if (*text == '[' && strstr(text, "\"ph\""))
        return facts_of_trace(arena, text, text);
    if (has_importer(head))
        return (tpa_file_facts){TPA_FILE_RECORDING};
    bool holds_json = (*text == '{' || *text == '[') && strpbrk(text, "\"0123456789");
    return (tpa_file_facts){holds_json || strlen(head->data) < head->length ? TPA_FILE_OPAQUE
                                                                            : TPA_FILE_TEXT};
}

tpa_file_facts tpa_peek_at_file(tpa_arena *arena, const char *path)
{
    struct stat status;
    if (stat(tpa_stored_path(path), &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return (tpa_file_facts){TPA_FILE_TEXT};
    tpa_arena *scratch = tpa_arena_new();
    tpa_text head = read_head(scratch, path);
    tpa_file_facts facts = facts_of(arena, path, &head);
    tpa_arena_free(scratch);
    return facts;
}

typedef struct {
    tpa_source *source;
    size_t at, length;
    char bytes[STEP_BYTES];
} mark_reader;

/* The next byte that is no blank; 0 at the end. */
static inline char next_mark(mark_reader *reader)
{
    for (;; reader->at++) {
        if (reader->at == reader->length) {
            reader->at = 0;
            reader->length = tpa_source_read(reader->source, reader->bytes, sizeof reader->bytes);
            if (!reader->length)
                return '\0';
        }
        if (!tpa_is_blank(reader->bytes[reader->at]))
            return reader->bytes[reader->at++];
    }
}

/* Two recordings may begin alike, but not up to an event's time. */
static bool first_differs_by_added_arg(tpa_source *copy, tpa_source *original)
{
    enum { TIME_KEY = '"' << 24 | 't' << 16 | 's' << 8 | '"' };
    mark_reader own = {copy}, other = {original};
    bool shares_a_time = false;
    char rest[FIRST_KEY_BYTES] = "";
    for (uint32_t last_four = 0; (*rest = next_mark(&own)) && *rest == next_mark(&other);) {
        last_four = last_four << 8 | (unsigned char)*rest;
        shares_a_time |= last_four == TIME_KEY;
    }
    for (size_t i = 1; i + 1 < sizeof rest; i++)
        rest[i] = next_mark(&own);
    return shares_a_time && (tpa_starts_with(rest, ",\"tpa_") || tpa_starts_with(rest, ",\"kernel_flop\"") ||
                             tpa_starts_with(rest, ",\"kernel_num_gb\""));
}

bool tpa_is_augmented_copy(const char *path, const char *original)
{
    tpa_source *sources[] = {tpa_source_peek(path), tpa_source_peek(original)};
    bool is_copy = sources[0] && sources[1] && first_differs_by_added_arg(sources[0], sources[1]);
    for (size_t i = 0; i < TPA_COUNT(sources); i++)
        tpa_source_close(sources[i]);
    return is_copy;
}
