/* Pictures and recordings as inputs. It is left to the caller to name the file in an error. */
#ifndef TENON_CLI_MEDIA_H
#define TENON_CLI_MEDIA_H

#include "session.h"

#include <stdio.h>

/* ---- Pictures ---- */

enum {
    CLI_PIXEL_SIZE = 4,
};

typedef struct cli_image {
    size_t width, height;
    uint16_t *pixels;   /* red, green, blue and straight alpha, row by row */
    tn_tensor *storage; /* holds the pixels, so that --max-memory counts them */
    int orientation;    /* EXIF's 1 to 8; anything else is upright */
} cli_image;

/* Reads a file's first picture. The caller releases the storage, even if this fails. */
typedef tn_status cli_decoder(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err);

cli_decoder cli_decode_png, cli_decode_jpeg, cli_decode_webp, cli_decode_tiff,
    cli_decode_bmp_or_gif;

tn_status cli_image_allocate(cli_image *image, tn_runtime *runtime, size_t width, size_t height,
                             tn_error *err);

/* Copies pixels that have 8 bits for each channel. */
void cli_image_set_bytes(cli_image *image, const uint8_t *pixels);

/* The orientation in EXIF data, which starts with a TIFF header; 0 if it has none. */
int cli_exif_orientation(const uint8_t *exif, size_t size);

/* Sets `input->tensor`: turns the image upright, gives it a background, resizes it, and maps its
 * pixels as the options or the model's metadata say. */
tn_status cli_image_to_input(const cli_session *session, cli_image *image, cli_input *input,
                             tn_error *err);

/* ---- Recordings ---- */

typedef struct cli_sound {
    size_t frames, channels;
    uint32_t rate;
    double *samples;    /* from -1 to 1, interleaved */
    tn_tensor *storage; /* as an image's */
} cli_sound;

tn_status cli_decode_sound(FILE *file, tn_runtime *runtime, cli_sound *sound, tn_error *err);

/* The samples start as silence. */
tn_status cli_sound_allocate(cli_sound *sound, tn_runtime *runtime, int64_t frames,
                             int64_t channels, tn_error *err);

/* `to` has the same channels, and its own rate and length. */
tn_status cli_resample(const cli_sound *from, const cli_sound *to, tn_error *err);

/* Sets `input->tensor`, at the rate that the options or the model's metadata give, if they do. */
tn_status cli_read_sound(const cli_session *session, FILE *file, cli_input *input, tn_error *err);

#endif
