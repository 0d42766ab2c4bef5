#include "data/source.h"
#include "files.h"

#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

static tn_status open_archive(FILE *file, zip_t **archive, tn_error *err) {
    const int descriptor = dup(fileno(file));
    int code;
    *archive = zip_fdopen(descriptor, 0, &code);
    if (*archive)
        return TN_OK;
    close(descriptor);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    cli_fail(err, "cannot read the archive: %s",
             code == ZIP_ER_NOZIP ? "it is truncated, or no zip file" : zip_error_strerror(&error));
    zip_error_fini(&error);
    return err->code;
}

tn_status cli_list_archive(FILE *file, cli_strings *names, tn_error *err) {
    zip_t *archive;
    TRY(open_archive(file, &archive, err));
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0);
        if (name && cli_has_extension(name, ".npy"))
            cli_strings_take(names, cli_format("%.*s", (int)(strrchr(name, '.') - name), name));
    }
    const bool is_workbook = zip_name_locate(archive, "xl/workbook.xml", 0) >= 0 ||
                             zip_name_locate(archive, "content.xml", 0) >= 0;
    zip_discard(archive);
    if (is_workbook)
        return cli_fail(err, "this is a spreadsheet's own format; save the sheet as CSV");
    return names->count > 0 ? TN_OK : cli_fail(err, "this zip archive holds no NumPy arrays");
}

/* The bytes are a tensor, so that the memory limit counts them. */
static tn_status unpack(zip_t *archive, const char *name, tn_runtime *runtime, tn_tensor **bytes,
                        tn_error *err) {
    zip_stat_t entry;
    if (zip_stat(archive, name, 0, &entry) != 0)
        return cli_fail(err, "%s", zip_strerror(archive));
    if (entry.size == 0 || entry.size > INT64_MAX)
        return cli_fail(err, "it is empty or damaged");
    const tn_type type = {TN_U8, .shape = {1, {(int64_t)entry.size}}};
    TRY(tn_tensor_create(runtime, &type, bytes, err));
    zip_file_t *member = zip_fopen_index(archive, entry.index, 0);
    if (!member)
        return cli_fail(err, "%s", zip_strerror(archive));
    char beyond; /* reading up to the end is what tests the checksum */
    const bool whole =
        zip_fread(member, tn_tensor_data(*bytes), entry.size) == (int64_t)entry.size &&
        zip_fread(member, &beyond, 1) == 0;
    zip_fclose(member);
    return whole ? TN_OK : cli_fail(err, "it is damaged");
}

tn_status cli_load_from_archive(FILE *file, const char *name, tn_runtime *runtime,
                                tn_tensor **tensor, tn_error *err) {
    zip_t *archive;
    TRY(open_archive(file, &archive, err));
    char *member = cli_format("%s.npy", name);
    tn_tensor *bytes = NULL;
    tn_status status = unpack(archive, member, runtime, &bytes, err);
    if (status == TN_OK)
        status = tn_tensor_load_memory(runtime, tn_tensor_data(bytes), tn_tensor_bytes(bytes),
                                       TN_KIND_TENSOR, tensor, err);
    tn_tensor_release(bytes);
    free(member);
    zip_discard(archive);
    return cli_context(err, status, "array '%s'", name);
}
