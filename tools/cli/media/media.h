/* Pictures and recordings as inputs. A reader sets `input->tensor`, and leaves it to its caller to
 * name the file in an error. */
#ifndef TENON_CLI_MEDIA_H
#define TENON_CLI_MEDIA_H

#include "session.h"

#include <stdio.h>

typedef tn_status cli_reader(const cli_session *session, FILE *file, cli_input *input,
                             tn_error *err);

cli_reader cli_read_png, cli_read_jpeg, cli_read_sound;

/* ---- For the decoders ---- */

enum {
    CLI_PIXEL_SIZE = 4,
};

typedef struct cli_image {
    size_t width, height;
    uint16_t *pixels;   /* red, green, blue and alpha, row by row */
    tn_tensor *storage; /* holds the pixels, so that --max-memory counts them */
    int orientation;    /* EXIF's 1 to 8; anything else is upright */
} cli_image;

tn_status cli_image_allocate(cli_image *image, tn_runtime *runtime, size_t width, size_t height,
                             tn_error *err);

/* The orientation in EXIF data, which starts with a TIFF header; 0 if it has none. */
int cli_exif_orientation(const uint8_t *exif, size_t size);

/* Turns the image upright, resizes it to the input, and maps its pixels as the options say. */
tn_status cli_image_to_input(const cli_session *session, const cli_image *image, cli_input *input,
                             tn_error *err);

#endif
