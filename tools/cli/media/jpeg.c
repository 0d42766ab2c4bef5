#include "media/media.h"

#include <jerror.h>
#include <jpeglib.h>
#include <setjmp.h>

typedef struct jpeg_reader {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    tn_error *err;
} jpeg_reader;

static _Noreturn void on_error(j_common_ptr decoder) {
    jpeg_reader *reader = (jpeg_reader *)decoder;
    char message[JMSG_LENGTH_MAX];
    decoder->err->format_message(decoder, message);
    cli_fail(reader->err, "cannot read the JPEG image: %s",
             decoder->err->msg_code == JWRN_JPEG_EOF ? "the file is truncated" : message);
    longjmp(reader->escape, 1);
}

/* libjpeg only warns of missing pixels, and would paint them grey. */
static void on_message(j_common_ptr decoder, int level) {
    const int code = decoder->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER))
        on_error(decoder);
}

static int find_orientation(const struct jpeg_decompress_struct *decoder) {
    static const char signature[] = "Exif\0";
    for (jpeg_saved_marker_ptr marker = decoder->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof signature &&
            memcmp(marker->data, signature, sizeof signature) == 0)
            return cli_exif_orientation(marker->data + sizeof signature,
                                        marker->data_length - sizeof signature);
    return 0;
}

static void widen_row(uint16_t *pixel, const JSAMPLE *sample, size_t width, bool inks) {
    for (; width > 0; width--, pixel += CLI_PIXEL_SIZE, sample += inks ? 4 : 3) {
        const unsigned brightness = inks ? sample[3] : 255; /* inks are stored inverted */
        for (int c = 0; c < 3; c++)
            pixel[c] = (uint16_t)(sample[c] * brightness * 257 / 255);
        pixel[3] = UINT16_MAX;
    }
}

static tn_status decode(jpeg_reader *reader, FILE *file, tn_runtime *runtime, cli_image *image) {
    struct jpeg_decompress_struct *const decoder = &reader->decoder;
    if (setjmp(reader->escape))
        return TN_ERROR_FORMAT;
    jpeg_create_decompress(decoder);
    jpeg_stdio_src(decoder, file);
    jpeg_save_markers(decoder, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(decoder, TRUE);
    image->orientation = find_orientation(decoder);
    TRY(cli_image_allocate(image, runtime, decoder->image_width, decoder->image_height,
                           reader->err));
    const bool inks = decoder->num_components == 4;
    decoder->out_color_space = inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(decoder);
    JSAMPARRAY row = decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE,
                                                4 * decoder->output_width, 1);
    for (size_t y = 0; y < image->height; y++) {
        jpeg_read_scanlines(decoder, row, 1);
        widen_row(image->pixels + y * image->width * CLI_PIXEL_SIZE, row[0], image->width, inks);
    }
    return TN_OK;
}

tn_status cli_decode_jpeg(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    jpeg_reader reader = {.err = err};
    reader.decoder.err = jpeg_std_error(&reader.errors);
    reader.errors.error_exit = on_error;
    reader.errors.emit_message = on_message;
    const tn_status status = decode(&reader, file, runtime, image);
    jpeg_destroy_decompress(&reader.decoder);
    return status;
}
