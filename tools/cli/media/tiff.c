#include "media/media.h"

#include <stdlib.h>
#include <tiffio.h>

/* libtiff's handler takes no context before version 4.5. */
static char first_error[1024];

OS_VPRINTF(2) static void on_error(const char *module, const char *format, va_list args) {
    (void)module;
    if (!*first_error)
        vsnprintf(first_error, sizeof first_error, format, args);
}

static tn_status failure(tn_error *err) {
    return cli_fail(err, "cannot read the TIFF image: %s",
                    *first_error ? first_error : "the file is truncated");
}

static uint16_t short_field(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool has_straight_alpha(TIFF *tiff) {
    uint16_t count = 0, *kinds = NULL;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count == 1 && kinds[0] == EXTRASAMPLE_UNASSALPHA;
}

/* 1 or 3 for rows of plain grey or RGB samples, with or without alpha; otherwise 0. */
static size_t plain_colours(TIFF *tiff) {
    const uint16_t bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE);
    const uint16_t meaning = short_field(tiff, TIFFTAG_PHOTOMETRIC);
    const size_t colours = meaning == PHOTOMETRIC_RGB ? 3 : meaning == PHOTOMETRIC_MINISBLACK;
    const bool plain =
        (bits == 8 || bits == 16) && !TIFFIsTiled(tiff) &&
        short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG &&
        short_field(tiff, TIFFTAG_SAMPLESPERPIXEL) == colours + has_straight_alpha(tiff);
    return plain ? colours : 0;
}

/* libtiff's general reader would keep only 8 of 16 bits. */
static bool read_plain(TIFF *tiff, size_t colours, cli_image *image) {
    const bool wide = short_field(tiff, TIFFTAG_BITSPERSAMPLE) == 16;
    const size_t samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    uint16_t *row = cli_alloc(image->width * samples, sizeof *row), *to = image->pixels;
    size_t y = 0;
    for (; y < image->height && TIFFReadScanline(tiff, row, (uint32_t)y, 0) == 1; y++) {
        for (size_t i = 0; i < image->width * CLI_PIXEL_SIZE; i++) {
            const size_t channel = i % CLI_PIXEL_SIZE;
            const size_t sample = channel == 3 ? colours : channel % colours;
            const size_t from = i / CLI_PIXEL_SIZE * samples + sample;
            *to++ = sample == samples ? UINT16_MAX
                    : wide            ? row[from]
                                      : ((uint8_t *)row)[from] * 257;
        }
    }
    free(row);
    return y == image->height;
}

/* Asking for the file's own orientation leaves the rows as they are stored. */
static bool read_any(TIFF *tiff, cli_image *image) {
    const size_t count = image->width * image->height;
    uint32_t *pixels = cli_alloc(count, sizeof *pixels);
    const bool read = TIFFReadRGBAImageOriented(
        tiff, (uint32_t)image->width, (uint32_t)image->height, pixels, image->orientation, 1);
    for (size_t i = 0; read && i < count; i++) {
        const uint32_t alpha = TIFFGetA(pixels[i]);
        const uint32_t colours[] = {TIFFGetR(pixels[i]), TIFFGetG(pixels[i]), TIFFGetB(pixels[i])};
        uint16_t *to = image->pixels + i * CLI_PIXEL_SIZE;
        for (int c = 0; c < 3; c++) /* they come multiplied by alpha */
            to[c] = (uint16_t)(colours[c] < alpha ? colours[c] * UINT16_MAX / alpha : UINT16_MAX);
        to[3] = (uint16_t)(alpha * 257);
    }
    free(pixels);
    return read;
}

static tn_status decode(TIFF *tiff, tn_runtime *runtime, cli_image *image, tn_error *err) {
    uint32_t width = 0, height = 0;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
    const uint16_t format = short_field(tiff, TIFFTAG_SAMPLEFORMAT);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID)
        return cli_fail(err,
                        "this TIFF holds signed or floating-point samples, which have no black "
                        "and white; save them as .npy");
    TRY(cli_image_allocate(image, runtime, width, height, err));
    image->orientation = short_field(tiff, TIFFTAG_ORIENTATION);
    const size_t colours = plain_colours(tiff);
    return (colours ? read_plain(tiff, colours, image) : read_any(tiff, image)) ? TN_OK
                                                                                : failure(err);
}

tn_status cli_decode_tiff(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    *first_error = '\0';
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
    TIFF *tiff = TIFFFdOpen(os_native_file(file), "the file", "rm");
    if (!tiff)
        return failure(err);
    const tn_status status = decode(tiff, runtime, image, err);
    TIFFCleanup(tiff); /* this leaves the file open */
    return status;
}
