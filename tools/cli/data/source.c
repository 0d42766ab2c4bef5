#include "data/source.h"

#include "data/array.h"
#include "data/text.h"
#include "files.h"
#include "media/media.h"

#include <errno.h>
#include <stdlib.h>

typedef enum file_form {
    ARRAY, /* which libtenon reads, or names if it is something else */
    ARCHIVE,
    TABLE,
    RAW,
    PICTURE,
    RECORDING,
} file_form;

typedef struct cli_file_kind {
    const char *extension;
    file_form form;
    cli_decoder *decode;
    const char *signature;
    size_t offset; /* of the signature */
} file_kind;

static tn_status refuse_picture(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    (void)file, (void)runtime, (void)image;
    return cli_fail(err, "HEIC and AVIF pictures cannot be read; save this one as PNG or JPEG");
}

#define LFS_POINTER "version https://git-lfs"

static const file_kind file_kinds[] = {
    {".npy", ARRAY, NULL, "\x93NUMPY"},
    {".pb", ARRAY},
    {".npz", ARCHIVE, NULL, "PK\3\4"},
    {".csv", TABLE},
    {".tsv", TABLE},
    {".bin", RAW},
    {".raw", RAW},
    {".png", PICTURE, cli_decode_png, "\x89PNG"},
    {".jpg", PICTURE, cli_decode_jpeg, "\xff\xd8\xff"},
    {".jpeg", PICTURE, cli_decode_jpeg},
    {".jfif", PICTURE, cli_decode_jpeg},
    {".webp", PICTURE, cli_decode_webp, "WEBPVP8", 8},
    {".gif", PICTURE, cli_decode_bmp_or_gif, "GIF8"},
    {".bmp", PICTURE, cli_decode_bmp_or_gif, "BM"},
    {".tif", PICTURE, cli_decode_tiff, "II*"},
    {".tiff", PICTURE, cli_decode_tiff, "MM"},
    {".heic", PICTURE, refuse_picture, "ftypheic", 4},
    {".avif", PICTURE, refuse_picture, "ftypavif", 4},
    {".wav", RECORDING, NULL, "WAVE", 8},
    {".aiff", RECORDING, NULL, "AIFF", 8},
    {".flac", RECORDING, NULL, "fLaC"},
    {".ogg", RECORDING, NULL, "OggS"},
    {".opus", RECORDING},
    {".mp3", RECORDING, NULL, "ID3"},
};

static const file_kind *kind_by_name(const char *path) {
    for (const file_kind *kind = file_kinds; kind < file_kinds + LENGTH(file_kinds); kind++)
        if (cli_has_extension(path, kind->extension))
            return kind;
    return NULL;
}

bool cli_is_media_file(const char *path) {
    const file_kind *kind = kind_by_name(path);
    return kind && (kind->form == PICTURE || kind->form == RECORDING);
}

typedef struct file_start {
    char bytes[512];
    size_t size;
} file_start;

static bool holds(const file_start *start, size_t offset, const char *signature) {
    return signature && memcmp(start->bytes + offset, signature, strlen(signature)) == 0;
}

/* Files are often misnamed, so the contents count for more than the extension. Raw data and text
 * can start with anything, though. */
static const file_kind *find_kind(const char *path, const file_start *start) {
    const file_kind *named = kind_by_name(path);
    if (holds(start, 0, LFS_POINTER))
        return kind_by_name(".npy");
    if (named && named->form == RAW)
        return named;
    if (cli_is_text(start->bytes, start->size))
        return named ? named : kind_by_name(".csv");
    for (const file_kind *kind = file_kinds; kind < file_kinds + LENGTH(file_kinds); kind++)
        if (holds(start, kind->offset, kind->signature))
            return kind;
    return named;
}

/* ---- Opening ---- */

static tn_status system_failure(tn_error *err) {
    return cli_fail(err, "%s", strerror(errno));
}

/* Decoders seek, so what comes through a pipe is gathered in memory first. */
static tn_status copy_stream(cli_source *source, const file_start *start, tn_error *err) {
    const uint64_t limit = source->session->args->max_memory;
    FILE *copy = os_open_scratch();
    if (!copy)
        return system_failure(err);
    char block[1 << 16];
    uint64_t total = fwrite(start->bytes, 1, start->size, copy);
    while (!feof(source->file) && !ferror(source->file) && !ferror(copy) &&
           (!limit || total <= limit))
        total += fwrite(block, 1, fread(block, 1, sizeof block, source->file), copy);
    const tn_status status =
        fflush(copy) != 0 || ferror(copy) || ferror(source->file) ? system_failure(err) : TN_OK;
    fclose(source->file);
    source->file = copy;
    source->is_copy = true;
    rewind(copy);
    return limit && total > limit ? cli_fail(err, "there is more than --max-memory allows")
                                  : status;
}

static tn_status open_file(cli_source *source, tn_error *err) {
    const bool is_standard_input = strcmp(source->path, "-") == 0;
    source->file = is_standard_input ? os_open_standard_input() : os_open(source->path);
    os_file_facts facts;
    if (!source->file || !os_describe_file(source->file, &facts))
        return system_failure(err);
    if (facts.is_folder)
        return cli_fail(err, "this is a folder, not a file");

    const bool seeks = facts.is_regular && !is_standard_input;
    file_start start = {0};
    start.size =
        seeks ? sizeof start.bytes : fread(start.bytes, 1, sizeof start.bytes, source->file);
    if (seeks && !os_peek(source->file, start.bytes, &start.size))
        return system_failure(err);
    source->kind = find_kind(source->path, &start);
    if (!source->kind)
        return cli_fail(err, "this is no array, table, picture or recording that tenon knows; if "
                             "it holds the input's raw bytes, name it .bin or .raw");
    return seeks ? TN_OK : copy_stream(source, &start, err);
}

static tn_status open_table(cli_source *source, tn_error *err) {
    char *bytes, *text = NULL;
    size_t size;
    TRY(cli_read_stream(source->file, &bytes, &size, err));
    tn_status status = cli_decode_text(bytes, size, &text, err);
    free(bytes);
    if (status == TN_OK)
        status = cli_table_parse(&source->table, text, source->session->args->decimal, err);
    free(text);
    for (size_t column = 0; column < source->table.width; column++)
        cli_strings_take(&source->names,
                         cli_format("%s", cli_table_heading(&source->table, column)));
    return status;
}

static tn_status open_parts(cli_source *source, const char *list, tn_error *err) {
    TRY(open_file(source, err));
    if (source->kind->form == TABLE)
        TRY(open_table(source, err));
    if (source->kind->form == ARCHIVE)
        TRY(cli_list_archive(source->file, &source->names, err));
    for (size_t part = 0; part < source->names.count; part++)
        cli_parts_add(&source->offered, part);
    if (!list) {
        cli_withdraw_padding(source);
        return TN_OK;
    }
    cli_parts chosen = {0};
    const tn_status status = cli_parse_parts(source, list, &chosen, err);
    free(source->offered.items);
    source->offered = chosen;
    source->is_chosen = true;
    return status;
}

size_t cli_source_path_length(const char *text) {
    char *path = cli_format("%s", text), *colon = path;
    while (colon && strcmp(path, "-") != 0 && !cli_exists(path))
        if ((colon = strrchr(path, ':')))
            *colon = '\0';
    const size_t length = colon ? strlen(path) : 0;
    free(path);
    return length;
}

tn_status cli_source_open(cli_source *source, const cli_session *session, const char *text,
                          tn_error *err) {
    const size_t found = cli_source_path_length(text), length = found ? found : strlen(text);
    *source = (cli_source){session, cli_format("%.*s", (int)length, text)};
    return cli_context(err, open_parts(source, text[length] ? text + length + 1 : NULL, err), "%s",
                       source->path);
}

void cli_source_close(cli_source *source) {
    if (source->file)
        fclose(source->file);
    cli_table_clear(&source->table);
    cli_strings_clear(&source->names);
    free(source->offered.items);
    free(source->path);
}

/* ---- Reading ---- */

static tn_status load_copy(const cli_source *source, cli_input *input, tn_error *err) {
    char *bytes;
    size_t size;
    TRY(cli_read_stream(source->file, &bytes, &size, err));
    const tn_status status = tn_tensor_load_memory(source->session->runtime, bytes, size,
                                                   input->type.kind, &input->tensor, err);
    free(bytes);
    return status;
}

static tn_status load_member(const cli_source *source, const cli_parts *parts, cli_input *input,
                             tn_error *err) {
    if (parts->count == 0)
        return cli_fail(err, "it has no array left to read");
    const char *name = source->names.items[parts->items[0]];
    if (parts->count > 1)
        return cli_fail(err, "it holds the arrays %s; choose one, as in %s:%s",
                        cli_parts_text(source, parts).text, source->path, name);
    return cli_load_from_archive(source->file, name, source->session->runtime, &input->tensor, err);
}

/* The trainer converts rows itself. */
static tn_status adapt_array(const cli_source *source, cli_input *input, tn_error *err) {
    if (input->takes_rows || (input->type.kind & TN_KIND_SEQUENCE) ||
        !tn_tensor_is_present(input->tensor))
        return TN_OK;
    return cli_adapt_tensor(source->session->runtime, &input->type, &input->tensor, err);
}

static tn_status read_picture(const cli_source *source, cli_input *input, tn_error *err) {
    cli_image image = {0};
    tn_status status = source->kind->decode(source->file, source->session->runtime, &image, err);
    if (status == TN_OK)
        status = cli_image_to_input(source->session, &image, input, err);
    tn_tensor_release(image.storage);
    return status;
}

static tn_status read_form(const cli_source *source, const cli_parts *parts, cli_input *input,
                           tn_error *err) {
    if (input->type.dtype == TN_STRING && source->kind->form >= RAW)
        return cli_fail(err, "the model takes strings, which come from a table or an array");
    switch (source->kind->form) {
    case ARRAY:
        if (source->is_copy)
            TRY(load_copy(source, input, err));
        return adapt_array(source, input, err);
    case ARCHIVE:
        TRY(load_member(source, parts, input, err));
        return adapt_array(source, input, err);
    case TABLE:
        return cli_read_columns(source, parts, input, err);
    case RAW:
        return cli_read_raw(source->session->runtime, source->file, input, err);
    case PICTURE:
        return read_picture(source, input, err);
    default:
        return cli_read_sound(source->session, source->file, input, err);
    }
}

tn_status cli_source_read(const cli_source *source, const cli_parts *parts, cli_input *input,
                          tn_error *err) {
    if (source->kind->form == ARRAY && !source->is_copy) /* its errors name the file already */
        TRY(tn_tensor_load(source->session->runtime, source->path, input->type.kind, &input->tensor,
                           err));
    return cli_context(err, read_form(source, parts, input, err), "%s", source->path);
}
