#include "support.h"

#include "tpa/base/text.h"
#include "tpa/rules/csv.h"

static const tpa_csv_format format = {
    .columns = (const char *const[]){"key", "text"},
    .column_count = 2,
    .header_needs = {1, 2},
    .free_text_column = 1,
    .header_hint = "key and text",
};

/* Rows come out as "LINE:key=text", and a failure as its message without the path. */
static void expect_bytes(const char *bytes, size_t length, const char *expected)
{
    tpa_arena *arena = tpa_arena_new();
    tpa_text rows = {.arena = arena};
    const char *path = scratch_file(bytes, length);
    tpa_error error;
    tpa_csv csv;
    if (tpa_csv_load(arena, path, &format, &csv, &error)) {
        TPA_EACH (row, csv.rows)
            tpa_append_item(&rows, " ",
                            tpa_format(arena, "%zu:%s=%s", row->line, row->cells[0], row->cells[1]));
        assert_string_equal(tpa_text_string(&rows), expected);
    } else {
        assert_true(tpa_starts_with(error.message, path));
        assert_string_equal(error.message + strlen(path), expected);
    }
    tpa_arena_free(arena);
}

static void expect(const char *text, const char *expected)
{
    expect_bytes(text, strlen(text), expected);
}

TEST(reads_what_spreadsheets_save)
{
    expect("key,text\na,b", "2:a=b");
    expect("\xEF\xBB\xBF\"Key\";\"TEXT\"\r\n;\r\n\r\na;\"b;\"\"c\"\"\"\r\n", "4:a=b;\"c\"");
    expect("text\tnote\tkey\rb,c\tx\ta\r", "2:a=b,c");
    expect("sep=,\n\"My rules\nkey,text,,\n a\xC2\xA0, \"b\" ,,\n# c,d\n", "4:a=b");
    expect("key,text\nTesla\xC2\xA0K80,x\xC2\xA0\xC2\xA0y\n", "2:Tesla K80=x  y");
    expect("key,text\na,\"b\nc\"\nd,caf\xE9", "2:a=b\nc 4:d=caf" TPA_REPLACEMENT_CHARACTER);
    expect("key,text\n", "");
}

TEST(joins_free_text_that_was_not_quoted)
{
    expect("key,text\na,f<1, 2>", "2:a=f<1, 2>");
    expect("text,key\nx{1,2},a", "2:a=x{1,2}");
    expect("key,text,note\na,x{1,2}y\nb,x,y,why", "2:a=x{1,2}y 3:b=x,y");
}

TEST(names_the_line_of_a_fault)
{
    expect("", ": no header row with key and text");
    expect("a,b\n", ": no header row with key and text");
    expect("key,text,KEY\n", ", line 1: two columns are headed 'key'");
    expect("key,text\n\na,\"b\nc,d\n", ", line 3: a quote is never closed");
    expect("key,text\na,\"b\"c",
           ", line 2: text follows a closing quote; inside quotes, write a quote as \"\"");
    expect("key\ttext\na\tb\tc",
           ", line 2: 3 cells under 2 headings; put quotes around a cell that holds the delimiter");
}

TEST(refuses_utf16)
{
    expect_bytes("\xFF\xFEk\0y\0", 6,
                 ": holds NUL bytes, as UTF-16 text or a workbook does; save it as CSV in UTF-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_spreadsheets_save),
        cmocka_unit_test(joins_free_text_that_was_not_quoted),
        cmocka_unit_test(names_the_line_of_a_fault),
        cmocka_unit_test(refuses_utf16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
