#include "files.h"
#include "media/media.h"

#include <stdlib.h>
#include <webp/demux.h>

static int find_orientation(const WebPDemuxer *container) {
    static const char prefix[] = "Exif\0"; /* some writers keep JPEG's */
    WebPChunkIterator exif;
    if (!WebPDemuxGetChunk(container, "EXIF", 1, &exif))
        return 0;
    const size_t start =
        exif.chunk.size > sizeof prefix && memcmp(exif.chunk.bytes, prefix, sizeof prefix) == 0
            ? sizeof prefix
            : 0;
    const int orientation = cli_exif_orientation(exif.chunk.bytes + start, exif.chunk.size - start);
    WebPDemuxReleaseChunkIterator(&exif);
    return orientation;
}

/* The decoder of animations reads still pictures too. */
static tn_status decode(const WebPData *data, tn_runtime *runtime, cli_image *image,
                        tn_error *err) {
    int width, height, time;
    if (!WebPGetInfo(data->bytes, data->size, &width, &height))
        return cli_fail(err, "cannot read the WebP image: its header is damaged");
    TRY(cli_image_allocate(image, runtime, (size_t)width, (size_t)height, err));
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(data, NULL);
    WebPAnimInfo canvas;
    uint8_t *pixels;
    const bool decoded = decoder && WebPAnimDecoderGetInfo(decoder, &canvas) &&
                         canvas.canvas_width == image->width &&
                         canvas.canvas_height == image->height &&
                         WebPAnimDecoderGetNext(decoder, &pixels, &time);
    if (decoded) {
        cli_image_set_bytes(image, pixels);
        image->orientation = find_orientation(WebPAnimDecoderGetDemuxer(decoder));
    }
    WebPAnimDecoderDelete(decoder);
    return decoded ? TN_OK
                   : cli_fail(err, "cannot read the WebP image: it is truncated or damaged");
}

tn_status cli_decode_webp(FILE *file, tn_runtime *runtime, cli_image *image, tn_error *err) {
    char *bytes;
    size_t size;
    TRY(cli_read_stream(file, &bytes, &size, err));
    const tn_status status = decode(&(WebPData){(uint8_t *)bytes, size}, runtime, image, err);
    free(bytes);
    return status;
}
