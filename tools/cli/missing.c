/* What stands in for the readers whose libraries this build lacks. */
#include "data/labels.h"
#include "data/source.h"
#include "media/media.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define LACKS(library, purpose)                                                                    \
    cli_fail(err, "this build of tenon lacks " library ", which " purpose)

/* NOLINTBEGIN(readability-non-const-parameter, misc-unused-parameters) */

#ifndef HAVE_PNG
tn_status cli_decode_png(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    return LACKS("libpng", "reads PNG");
}
#endif

#ifndef HAVE_JPEG
tn_status cli_decode_jpeg(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    return LACKS("libjpeg", "reads JPEG");
}
#endif

#ifndef HAVE_WEBP
tn_status cli_decode_webp(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    return LACKS("libwebp", "reads WebP");
}
#endif

#ifndef HAVE_TIFF
tn_status cli_decode_tiff(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    return LACKS("libtiff", "reads TIFF");
}
#endif

#ifndef HAVE_STB
tn_status cli_decode_bmp_or_gif(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    return LACKS("libstb", "reads BMP and GIF");
}
#endif

#ifndef HAVE_SNDFILE
tn_status cli_decode_sound(FILE *file, tn_runtime *runtime, cli_sound *sound, tn_error *err) {
    return LACKS("libsndfile", "reads recordings");
}
#endif

#ifndef HAVE_SOXR
tn_status cli_resample(const cli_sound *from, const cli_sound *to, tn_error *err) {
    return LACKS("libsoxr", "changes a recording's sample rate");
}
#endif

#ifndef HAVE_CSV
tn_status cli_split_csv(cli_table *table, const char *text, size_t size, tn_error *err) {
    return LACKS("libcsv", "reads tables of text");
}
#endif

#ifndef HAVE_YAML
tn_status cli_parse_yaml(const char *text, cJSON **document, tn_error *err) {
    return LACKS("libyaml", "reads YAML");
}
#endif

#ifndef HAVE_ZIP
tn_status cli_list_archive(FILE *file, cli_strings *names, tn_error *err) {
    return LACKS("libzip", "reads .npz files");
}

tn_status cli_load_from_archive(FILE *file, const char *name, tn_runtime *runtime,
                                tn_tensor **tensor, tn_error *err) {
    return cli_list_archive(file, NULL, err);
}
#endif

/* NOLINTEND(readability-non-const-parameter, misc-unused-parameters) */
