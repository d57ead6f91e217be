/* Naming files that are not traces. */
#include "document.h"

const char tpa_execution_trace[] = "it is a PyTorch execution trace, which has no timings";

/* Where a tar header has its magic, and a zip entry its name; and how far to look for a NUL. */
enum { TAR_MAGIC_AT = 257, ZIP_NAME_AT = 30, BYTES_TO_TELL_BINARY = 64 };

/* By the name of a zip's first entry. Spreadsheet programs differ in which part they write first. */
static bool has_workbook_part(const char *zip, size_t length)
{
    static const char *const parts[] = {"[Content_Types].xml", "_rels/", "docProps/", "xl/"};
    for (size_t i = 0; i < TPA_COUNT(parts) && length > ZIP_NAME_AT; i++)
        if (tpa_starts_with(zip + ZIP_NAME_AT, parts[i]))
            return true;
    return false;
}

tpa_archive_format tpa_archive_format_of(tpa_slice head)
{
    if (tpa_starts_with(head.at, "PK\3\4"))
        return has_workbook_part(head.at, head.length) ? TPA_WORKBOOK : TPA_ZIP;
    /* A tar header pads its name with NULs, which no text has. */
    bool is_tar = head.length > TAR_MAGIC_AT && tpa_starts_with(head.at + TAR_MAGIC_AT, "ustar") &&
                  memchr(head.at, 0, TAR_MAGIC_AT);
    return is_tar ? TPA_TAR : TPA_NO_ARCHIVE;
}

const char *tpa_identify_bytes(const char *bytes, size_t length, bool *is_workbook)
{
    static const char twice[] = "it was compressed twice; decompress it once";
    static const struct {
        const char *magic, *what;
    } formats[] = {
        {"\xFF\xFE", "it is UTF-16 text; save it as UTF-8"},
        {"\xFE\xFF", "it is UTF-16 text; save it as UTF-8"},
        {"\x1F\x8B", twice},
        {"\x28\xB5\x2F\xFD", twice},
        {"\3757zXZ", twice},
        {"BZh", twice},
        {"7z\xBC\xAF", "it is a 7z archive; unpack it first"},
        {"Rar!", "it is a RAR archive; unpack it first"},
        {"\x04\x22\x4D\x18", "it is compressed with LZ4; decompress it first"},
        {"PK\5\6", "it is an empty zip archive"},
        {"PK\7\b", "it is a part of a split zip archive; unzip it first"},
        {"SQLite format", "it is an SQLite database"},
        {"version https://git-lfs", "it is a Git LFS pointer; run git lfs pull"},
        {"\x80", "it seems to be a Python pickle"},
        {"<", "it seems to be HTML or XML"},
    };
    tpa_archive_format archive = tpa_archive_format_of((tpa_slice){bytes, length});
    *is_workbook = archive == TPA_WORKBOOK;
    if (*is_workbook)
        return "it is a workbook";
    if (archive != TPA_NO_ARCHIVE)
        return "it is a tar or zip archive, which tpa opens only as a file that is named by itself";
    for (size_t i = 0; i < TPA_COUNT(formats); i++)
        if (tpa_starts_with(bytes, formats[i].magic))
            return formats[i].what;
    bool is_binary = memchr(bytes, 0, length < BYTES_TO_TELL_BINARY ? length : BYTES_TO_TELL_BINARY) != NULL;
    return is_binary ? "it is binary data, not JSON" : "it is not JSON";
}

void tpa_identify_key(tpa_document *document, tpa_slice key)
{
    if (document->has_event_array)
        return;
    if (tpa_slice_is(key, "\"tpa_report\"")) {
        document->seems_report = true;
        document->refusal = "it is a report that tpa saved";
    } else if (tpa_slice_is(key, "\"schema\"")) {
        document->seems = tpa_execution_trace;
    } else if (tpa_slice_is(key, "\"nodes\"") && document->seems == tpa_execution_trace) {
        document->refusal = tpa_execution_trace;
    } else if (tpa_slice_is(key, "\"ph\"")) {
        document->seems = "its events are not inside an array";
    }
}
