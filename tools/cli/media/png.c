#include "media/media.h"

#include <png.h>

static _Noreturn void on_error(png_structp png, png_const_charp message) {
    cli_fail(png_get_error_ptr(png), "cannot read the PNG image: %s", message);
    png_longjmp(png, 1);
}

/* Warnings concern metadata, such as colour profiles, that has no use here. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    if (fread(to, 1, size, png_get_io_ptr(png)) != size)
        png_error(png, "the file is truncated");
}

static tn_status decode(png_structp png, png_infop info, tn_runtime *runtime, cli_image *image,
                        tn_error *err) {
    if (setjmp(png_jmpbuf(png)))
        return TN_ERROR_FORMAT;
    png_read_info(png, info);
    TRY(cli_image_allocate(image, runtime, png_get_image_width(png, info),
                           png_get_image_height(png, info), err));
    png_set_expand_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    png_set_swap(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < image->height; y++)
            png_read_row(png, (png_bytep)(image->pixels + y * image->width * CLI_PIXEL_SIZE), NULL);
    png_read_end(png, info);
#ifdef PNG_eXIf_SUPPORTED
    png_uint_32 size;
    png_bytep exif;
    if (png_get_eXIf_1(png, info, &size, &exif))
        image->orientation = cli_exif_orientation(exif, size);
#endif
    return TN_OK;
}

tn_status cli_decode_png(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, file, read_bytes);
    const tn_status status =
        info ? decode(png, info, runtime, image, err) : cli_fail(err, "out of memory");
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
