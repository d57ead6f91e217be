#include "emit.h"

#include "console.h"
#include "csv_folder.h"
#include "tpa/report/writers.h"
#include "tpa/table/fields.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum {
    AS_TEXT,
    AS_JSON,
    AS_CSV,
    AS_MARKDOWN,
    AS_HTML,
    AS_WORKBOOK,
    AS_DATABASE,
    AS_FOLDER,
    AS_UNKNOWN
} format;

static format format_of(const char *path)
{
    static const struct {
        const char *ending;
        format kind;
    } endings[] = {{".txt", AS_TEXT},        {".json", AS_JSON},        {".csv", AS_CSV},
                   {".md", AS_MARKDOWN},     {".html", AS_HTML},        {".xlsx", AS_WORKBOOK},
                   {".sqlite", AS_DATABASE}, {".sqlite3", AS_DATABASE}, {".db", AS_DATABASE},
                   {"/", AS_FOLDER}};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return AS_FOLDER;
    for (size_t i = 0; i < TPA_COUNT(endings); i++)
        if (tpa_ends_with(path, endings[i].ending))
            return endings[i].kind;
    return AS_UNKNOWN;
}

const char *database_path(const arguments *args)
{
    TPA_EACH (path, args->outputs)
        if (format_of(*path) == AS_DATABASE)
            return *path;
    return NULL;
}

static bool names_page(const arguments *args)
{
    TPA_EACH (path, args->outputs)
        if (format_of(*path) == AS_HTML)
            return true;
    return false;
}

bool writes_page(const arguments *args)
{
    return args->model_info || names_page(args);
}

static format stdout_format(const arguments *args)
{
    if (args->json || args->brief || tpa_equal(args->format, "json"))
        return AS_JSON;
    if (tpa_equal(args->format, "csv"))
        return AS_CSV;
    return tpa_equal(args->format, "md") ? AS_MARKDOWN : AS_TEXT;
}

static bool check_tables(const arguments *args, tpa_schemas schemas, tpa_error *error)
{
    TPA_EACH (name, args->tables) {
        tpa_text known = {.arena = args->arena};
        bool exists = tpa_equal(*name, "summary");
        for (tpa_schemas schema = schemas; *schema; schema++) {
            if ((*schema)->flags & TPA_STATE)
                continue;
            exists |= tpa_equal((*schema)->name, *name);
            tpa_append_item(&known, ", ", (*schema)->name);
        }
        if (!exists)
            return tpa_fail(error, "--table: tpa %s has no table '%s'; it has %s", args->command->name, *name,
                            known.data);
    }
    return true;
}

/* A report beside its traces may be written again: only among reports alone is it an input. */
static tpa_run_files protected_files(const arguments *args, const tpa_run_files *inputs)
{
    tpa_run_files list = {0};
    bool has_trace = false;
    TPA_EACH (file, inputs->files)
        has_trace |= file->from_folder && !seems_saved_report(args->arena, file->path);
    TPA_EACH (file, inputs->files)
        if (!file->from_folder || !has_trace || !seems_saved_report(args->arena, file->path))
            TPA_PUSH(args->arena, list.files, *file);
    return list;
}

bool check_request(const arguments *args, const tpa_run_files *inputs, tpa_schemas schemas, tpa_error *error)
{
    tpa_run_files protected = protected_files(args, inputs);
    bool has_csv = stdout_format(args) == AS_CSV;
    TPA_EACH (path, args->outputs) {
        format kind = format_of(*path);
        has_csv |= kind == AS_CSV;
        if (kind == AS_UNKNOWN)
            return tpa_fail(error,
                            "%s: the name must end in .xlsx, .html, .json, .md, .txt, .csv or .sqlite, or in "
                            "/ for a folder of CSV files%s",
                            *path, args->command->bit == FOR_INSPECT ? ", or in .py for a benchmark" : "");
        if (kind == AS_DATABASE && (args->command->bit != FOR_ANALYZE || *path != database_path(args)))
            return tpa_fail(error, "%s: only tpa analyze writes a database, and only one", *path);
        if (kind != AS_FOLDER && !check_output(args, &protected, *path, error))
            return false;
    }
    if (args->brief && args->format && !tpa_equal(args->format, "json"))
        return tpa_fail(error, "--brief is JSON, so it does not go with --format %s; -o writes other formats",
                        args->format);
    if (args->port.given && (!args->model_info || args->port.value > UINT16_MAX))
        return tpa_fail(error, "--port takes 0 to 65535, and goes with --model-info");
    if (schemas && has_csv && args->tables.count > 1)
        return tpa_fail(error, "a CSV file holds one table; -o DIR/ writes one for each");
    return !schemas || check_tables(args, schemas, error);
}

static void keep_named(const arguments *args, tpa_report *report)
{
    report->complete = false;
    for (size_t i = report->tables.count; i-- > 0;)
        if (!tpa_has_string(&args->tables, report->tables.items[i]->schema->name) &&
            !tpa_is_page_only(report->tables.items[i]))
            tpa_report_remove(report, report->tables.items[i]);
    TPA_EACH (name, args->tables)
        if (!tpa_equal(*name, "summary") && !tpa_report_find(report, *name) && !args->quiet)
            say("the table %s does not apply to this input, or was not saved with it", *name);
}

static bool shape_report(const arguments *args, tpa_report *report, tpa_error *error)
{
    bool is_sorted = !args->sort;
    report->has_gpu_events = tpa_table_in(report, KERNELS_TABLE) != NULL;
    if (args->tables.count && args->command->bit != FOR_TABLES)
        keep_named(args, report);
    TPA_EACH (table, report->tables) {
        int column = args->sort ? tpa_column_index(*table, args->sort) : -1;
        if ((*table)->schema->flags & TPA_STATE)
            continue;
        if (column >= 0)
            tpa_table_sort(*table, (size_t)column);
        if (args->top.given)
            tpa_keep_leading_rows(*table, (size_t)args->top.value);
        is_sorted |= column >= 0;
    }
    report->complete &= !args->top.given;
    return is_sorted ||
           tpa_fail(error, "--sort: no table here has a column '%s'; tpa tables lists the columns",
                    args->sort);
}

/* NULL when the named one has no rows. */
static const tpa_table *csv_table(const arguments *args, const tpa_report *report)
{
    static const char *const main_tables[] = {"runs", "kernels", "cpu_ops", "python_functions"};
    if (tpa_has_string(&args->tables, "summary") && args->command->bit != FOR_TABLES)
        return report->summary;
    for (size_t i = 0; i < TPA_COUNT(main_tables); i++)
        if (tpa_report_find(report, main_tables[i]))
            return tpa_report_find(report, main_tables[i]);
    TPA_EACH (table, report->tables)
        if (!((*table)->schema->flags & TPA_STATE))
            return *table;
    return args->tables.count ? NULL : report->summary;
}

static void write_stream(const arguments *args, const tpa_report *report, format kind, FILE *out)
{
    tpa_view view = {.width = out == stdout ? text_width() : 160,
                     .name_limit = (size_t)args->name_limit.value,
                     .top = (size_t)args->top.value,
                     .chosen = args->tables.count && args->command->bit != FOR_TABLES,
                     .color = out == stdout && wants_color(STDOUT_FILENO),
                     .options = args->shaping_options,
                     .with_warnings = out != stdout};
    if (args->detail_types.count || args->module_index.given || args->most_details.given)
        TPA_PUSH(args->arena, view.also, "module_detail");
    if (view.chosen && tpa_has_string(&args->tables, "summary"))
        TPA_PUSH(args->arena, view.also, "summary");
    if (kind == AS_TEXT)
        tpa_write_text(report, &view, out);
    else if (kind == AS_MARKDOWN)
        tpa_write_markdown(report, &view, out);
    else if (kind == AS_JSON)
        (args->brief && out == stdout ? tpa_write_brief : tpa_write_json)(report, &view, out);
    else if (kind != AS_CSV)
        tpa_write_html(report, out);
    else if (csv_table(args, report))
        tpa_write_csv(csv_table(args, report), out);
}

static bool write_file(const arguments *args, const tpa_report *report, const char *path, tpa_error *error)
{
    const char *temporary = begin_output(args->arena, path, error);
    if (!temporary)
        return false;
    format kind = format_of(path);
    if (kind == AS_WORKBOOK) {
        tpa_book_options book = {begin_scratch_folder(), args->pool, args->quiet ? NULL : show_cells_written};
        bool written = tpa_write_xlsx(report, temporary, book, error);
        clear_progress();
        remove_scratch_folder();
        return written || tpa_fail_in(error, "%s", path);
    }
    FILE *out = fopen(temporary, "we");
    if (out)
        write_stream(args, report, kind, out);
    if (out && !ferror(out) && kind == AS_JSON && ftello(out) > (off_t)TPA_LARGEST_REPORT)
        say("%s: it is too large for tpa to open again; -o FILE.sqlite suits so many rows", path);
    return close_output(out, path, error);
}

typedef struct {
    char *bytes; /* from malloc */
    size_t length;
} page;

static page render_page(const tpa_report *report)
{
    page rendered;
    FILE *memory = open_memstream(&rendered.bytes, &rendered.length);
    if (!memory)
        tpa_out_of_memory();
    tpa_write_html(report, memory);
    if (fclose(memory) != 0)
        tpa_out_of_memory();
    return rendered;
}

static bool holds_page(const char *path, page wanted)
{
    struct stat status;
    bool is_as_long =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size == wanted.length;
    FILE *file = is_as_long ? fopen(path, "re") : NULL;
    size_t same = 0;
    while (file && same < wanted.length && getc(file) == (unsigned char)wanted.bytes[same])
        same++;
    if (file)
        fclose(file);
    return same == wanted.length;
}

/* --model-info's STEM.html. Nobody named it, so where another file has the name, it takes a number. */
static bool write_unnamed_page(const arguments *args, page served, tpa_strings *paths, tpa_error *error)
{
    const char *stem = stem_of(args->arena, args->operands.items[0]);
    const char *first = tpa_format(args->arena, "%s.html", stem), *path = first;
    struct stat status;
    for (int number = 2; lstat(path, &status) == 0 && !holds_page(path, served); number++)
        path = tpa_format(args->arena, "%s-%d.html", stem, number);
    if (path != first && !args->quiet)
        say("%s is taken, so the page is %s; -o chooses the name", first, path);
    TPA_PUSH(args->arena, *paths, path);
    return holds_page(path, served) || write_output(args->arena, path, served.bytes, served.length, error);
}

/* Fills `paths` with the outputs, which are all in place once this succeeds. */
static bool write_outputs(const arguments *args, const tpa_report *report, page served, tpa_strings *paths,
                          tpa_error *error)
{
    tpa_strings stale = {0};
    TPA_EACH (path, args->outputs) {
        format kind = format_of(*path);
        TPA_PUSH(args->arena, *paths, *path);
        /* The database is written already, but somebody may have opened the earlier one meanwhile. */
        bool written = kind == AS_DATABASE ? check_further_output(args, *path, error)
                       : kind == AS_FOLDER ? write_csv_folder(args, report, *path, &stale, error)
                                           : write_file(args, report, *path, error);
        if (!written)
            return false;
    }
    if (args->model_info && !names_page(args) && !write_unnamed_page(args, served, paths, error))
        return false;
    return publish_outputs(error) && remove_stale_tables(args, &stale, error);
}

static bool write_everywhere(const arguments *args, const tpa_report *report, page served, tpa_error *error)
{
    tpa_strings paths = {0};
    if (!write_outputs(args, report, served, &paths, error))
        return false;
    bool is_listing = args->command->bit & FOR_LISTS;
    if (args->json || args->brief || args->format || !paths.count || !(args->quiet || is_listing))
        write_stream(args, report, stdout_format(args), stdout);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return tpa_fail_errno(error, "standard output");
    clearerr(stdout);
    TPA_EACH (path, paths)
        if (args->verbose || (!args->quiet && isatty(STDERR_FILENO)))
            say("wrote %s", *path);
    return true;
}

bool emit_report(const arguments *args, tpa_report *report, tpa_error *error)
{
    if (!report_warnings(args, report, error) || !shape_report(args, report, error))
        return false;
    if (!args->model_info)
        return write_everywhere(args, report, (page){0}, error);
    /* A busy port must stop the command before it has replaced any file. */
    int listener = open_port(args, error);
    if (listener < 0)
        return false;
    page served = render_page(report);
    bool done = write_everywhere(args, report, served, error) &&
                serve_page(args, listener, served.bytes, served.length, error);
    free(served.bytes);
    return done;
}
