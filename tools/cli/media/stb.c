#include "media/media.h"

#include <stb_image.h>
#include <stdlib.h>

typedef struct stream {
    FILE *file;
    bool ran_out; /* stb_image would go on, with zeros for the missing bytes */
} stream;

static int read_bytes(void *context, char *to, int size) {
    stream *s = context;
    const size_t count = fread(to, 1, (size_t)size, s->file);
    s->ran_out |= count == 0 && size > 0;
    return (int)count;
}

static void skip_bytes(void *context, int count) {
    fseek(((stream *)context)->file, count, SEEK_CUR);
}

static int is_at_end(void *context) {
    return feof(((stream *)context)->file);
}

tn_status cli_decode_bmp_or_gif(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    const stbi_io_callbacks callbacks = {read_bytes, skip_bytes, is_at_end};
    int width, height, channels;
    if (!stbi_info_from_file(file, &width, &height, &channels))
        return cli_fail(err, "cannot read the image: its header is damaged, or it is a compressed "
                             "BMP; save it as PNG");
    /* A BMP whose rows go from the top down has a negative height. */
    TRY(cli_image_allocate(image, runtime, (size_t)width, (size_t)llabs(height), err));
    stream s = {file};
    uint8_t *pixels =
        stbi_load_from_callbacks(&callbacks, &s, &width, &height, &channels, CLI_PIXEL_SIZE);
    tn_status status = TN_OK;
    if (s.ran_out)
        status = cli_fail(err, "cannot read the image: the file is truncated");
    else if (!pixels || (size_t)width != image->width || (size_t)height != image->height)
        status = cli_fail(err, "cannot read the image: %s",
                          pixels ? "it is damaged" : stbi_failure_reason());
    else
        cli_image_set_bytes(image, pixels);
    stbi_image_free(pixels);
    return status;
}
