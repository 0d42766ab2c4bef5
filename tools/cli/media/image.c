#include "media/media.h"

#include "elements.h"

#include <math.h>

tn_status cli_image_allocate(cli_image *image, tn_runtime *runtime, size_t width, size_t height,
                             tn_error *err) {
    const size_t most_pixels = (size_t)1 << 28;
    if (width == 0 || height == 0 || height > most_pixels / width)
        return cli_fail(err, "an image of %zux%zu pixels is beyond the limit of %zu", width, height,
                        most_pixels);
    const tn_type type = {TN_U16, .shape = {3, {(int64_t)height, (int64_t)width, CLI_PIXEL_SIZE}}};
    TRY(tn_tensor_create(runtime, &type, &image->storage, err));
    image->width = width;
    image->height = height;
    image->pixels = tn_tensor_data(image->storage);
    return TN_OK;
}

void cli_image_set_bytes(cli_image *image, const uint8_t *pixels) {
    for (size_t i = 0; i < image->width * image->height * CLI_PIXEL_SIZE; i++)
        image->pixels[i] = (uint16_t)(pixels[i] * 257);
}

/* White, as on paper, unless all that is drawn is white too. */
static uint32_t choose_background(const uint16_t *pixel, const uint16_t *end) {
    const uint16_t nearly_white = UINT16_MAX / 10 * 9, barely_visible = UINT16_MAX / 16;
    bool is_drawn = false;
    for (; pixel < end; pixel += CLI_PIXEL_SIZE) {
        if (pixel[3] < barely_visible)
            continue;
        if (pixel[0] < nearly_white || pixel[1] < nearly_white || pixel[2] < nearly_white)
            return UINT16_MAX;
        is_drawn = true;
    }
    return is_drawn ? 0 : UINT16_MAX;
}

/* The colour of a transparent pixel means nothing, and is often black. */
static void lay_on_background(cli_image *image) {
    const uint16_t *end = image->pixels + image->width * image->height * CLI_PIXEL_SIZE;
    const uint32_t background = choose_background(image->pixels, end);
    for (uint16_t *pixel = image->pixels; pixel < end; pixel += CLI_PIXEL_SIZE) {
        const uint32_t alpha = pixel[3];
        for (int c = 0; alpha < UINT16_MAX && c < 3; c++)
            pixel[c] =
                (uint16_t)((pixel[c] * alpha + background * (UINT16_MAX - alpha)) / UINT16_MAX);
    }
}

/* 0 beyond the end. */
static size_t tiff_number(const uint8_t *tiff, size_t size, size_t offset, size_t width) {
    size_t number = 0;
    for (size_t i = 0; offset < size && width <= size - offset && i < width; i++)
        number = number << 8 | tiff[offset + (tiff[0] == 'M' ? i : width - 1 - i)];
    return number;
}

int cli_exif_orientation(const uint8_t *exif, size_t size) {
    const size_t orientation_tag = 0x112, entry_size = 12;
    const size_t directory = tiff_number(exif, size, 4, 4);
    for (size_t i = 0; i < tiff_number(exif, size, directory, 2); i++) {
        const size_t entry = directory + 2 + i * entry_size;
        if (tiff_number(exif, size, entry, 2) == orientation_tag)
            return (int)tiff_number(exif, size, entry + 8, 2);
    }
    return 0;
}

/* An image as it is meant to be seen. Index 0 is the vertical axis. */
typedef struct upright_view {
    const uint16_t *origin;
    ptrdiff_t lengths[2], steps[2];
} upright_view;

static upright_view turn_upright(const cli_image *image) {
    static const struct {
        bool flips[2], transposes; /* flips of the stored axes */
    } orientations[] = {
        [2] = {{false, true}},        [3] = {{true, true}},        [4] = {{true, false}},
        [5] = {{false, false}, true}, [6] = {{true, false}, true}, [7] = {{true, true}, true},
        [8] = {{false, true}, true},
    };
    const size_t which = (size_t)image->orientation < LENGTH(orientations) ? image->orientation : 0;
    const ptrdiff_t lengths[] = {(ptrdiff_t)image->height, (ptrdiff_t)image->width};
    const ptrdiff_t steps[] = {lengths[1] * CLI_PIXEL_SIZE, CLI_PIXEL_SIZE};
    upright_view view = {image->pixels};
    for (int stored = 0; stored < 2; stored++) {
        const int seen = orientations[which].transposes ? 1 - stored : stored;
        const bool flips = orientations[which].flips[stored];
        view.origin += flips ? (lengths[stored] - 1) * steps[stored] : 0;
        view.lengths[seen] = lengths[stored];
        view.steps[seen] = flips ? -steps[stored] : steps[stored];
    }
    return view;
}

/* The part of a source axis that a target pixel averages. It is never under one pixel long, and a
 * box of that length interpolates linearly, so one rule both shrinks and enlarges. */
typedef struct span {
    double start, end;
} span;

static span covered(int64_t index, int64_t target_length, ptrdiff_t source_length) {
    const double scale = (double)source_length / (double)target_length;
    const double centre = ((double)index + 0.5) * scale, half = fmax(scale, 1) / 2;
    return (span){fmax(centre - half, 0), fmin(centre + half, (double)source_length)};
}

static double overlap(span range, ptrdiff_t pixel) {
    return (fmin(range.end, (double)pixel + 1) - fmax(range.start, (double)pixel)) /
           (range.end - range.start);
}

/* Sets `levels`, in 0..1, for 1 channel (grey), 3 or 4. */
static void average(const upright_view *view, span rows, span columns, int64_t channels,
                    double levels[CLI_PIXEL_SIZE]) {
    memset(levels, 0, CLI_PIXEL_SIZE * sizeof *levels);
    for (ptrdiff_t y = (ptrdiff_t)rows.start; (double)y < rows.end; y++) {
        for (ptrdiff_t x = (ptrdiff_t)columns.start; (double)x < columns.end; x++) {
            const uint16_t *pixel = view->origin + (y * view->steps[0] + x * view->steps[1]);
            const double weight = overlap(rows, y) * overlap(columns, x) / UINT16_MAX;
            for (int c = 0; c < CLI_PIXEL_SIZE; c++)
                levels[c] += weight * pixel[c];
        }
    }
    if (channels == 1)
        levels[0] = 0.299 * levels[0] + 0.587 * levels[1] + 0.114 * levels[2];
}

typedef struct image_layout {
    int64_t height, width, channels;
    bool channels_first;
} image_layout;

/* Reads the layout from an input's shape, and fills that shape's unknown dimensions. */
static bool find_layout(tn_shape *shape, const upright_view *view, image_layout *layout) {
    static const int64_t channel_counts[] = {3, 1, 4, TN_UNKNOWN}; /* the likeliest first */
    int64_t *dims = shape->dims;
    if (shape->rank == 2) {
        *layout = (image_layout){dims[0], dims[1], 1};
        return dims[0] > 1 && dims[1] > 1;
    }
    if (shape->rank == 4 && (dims[0] == 1 || dims[0] == TN_UNKNOWN))
        *dims++ = 1;
    else if (shape->rank != 3)
        return false;
    else if (dims[0] == TN_UNKNOWN && dims[1] > 4 && dims[2] > 4)
        dims[0] = 1; /* a batch of grey images */

    for (size_t i = 0; i < 2 * LENGTH(channel_counts); i++) {
        const bool first = i % 2;
        int64_t *channels = &dims[first ? 0 : 2], *plane = &dims[first ? 1 : 0];
        if (*channels != channel_counts[i / 2])
            continue;
        *channels = *channels == TN_UNKNOWN ? 3 : *channels;
        for (int axis = 0; axis < 2; axis++)
            plane[axis] = plane[axis] == TN_UNKNOWN ? view->lengths[axis] : plane[axis];
        *layout = (image_layout){plane[0], plane[1], *channels, first};
        return true;
    }
    return false;
}

/* Black and white become `range`, and then each channel has its mean taken off, and is divided. */
typedef struct pixel_map {
    cli_numbers range, mean, std;
} pixel_map;

static bool suits(const cli_numbers *numbers, int64_t channels) {
    return numbers->count == 1 || (int64_t)numbers->count == channels;
}

static bool read_described_map(const cli_input *input, int64_t channels, pixel_map *map) {
    const tn_model_entry *mean = input->described.mean, *std = input->described.std;
    map->range.items[1] = 255;
    if ((mean && !cli_parse_numbers(mean->data, &map->mean)) ||
        (std && !cli_parse_numbers(std->data, &map->std)))
        return false;
    for (size_t i = 0; i < map->std.count; i++)
        if (map->std.items[i] == 0)
            return false;
    return suits(&map->mean, channels) && suits(&map->std, channels);
}

/* The options describe the whole map, so any one of them sets the metadata aside. */
static tn_status choose_map(const cli_args *args, cli_input *input, int64_t channels,
                            pixel_map *map, tn_error *err) {
    const tn_type *type = &input->type;
    const bool takes_bytes = tn_dtype_is_integer(type->dtype) && !type->quant;
    const double black = type->dtype == TN_I8 && takes_bytes ? -128 : 0;
    *map = (pixel_map){{{black, takes_bytes ? black + 255 : 1}, 2}, {{0}, 1}, {{1}, 1}};
    if (!args->range.count && !args->mean.count && !args->std.count && !takes_bytes &&
        (input->described.mean || input->described.std))
        return read_described_map(input, channels, map)
                   ? TN_OK
                   : cli_fail(err,
                              "the mean and deviation in the model's metadata do not suit %lld "
                              "channels; give --range, --mean or --std",
                              (long long)channels);
    map->range = args->range.count ? args->range : map->range;
    map->mean = args->mean.count ? args->mean : map->mean;
    map->std = args->std.count ? args->std : map->std;
    if (!suits(&map->mean, channels) || !suits(&map->std, channels))
        return cli_fail(err, "--mean and --std take one number, or one for each of %lld channels",
                        (long long)channels);
    if (!args->range.count && !input->was_warned && type->quant &&
        type->quant->scales[0] * fabs(map->std.items[0]) >= 0.5) {
        cli_complain("warning: input '%s' has a step of %g, too coarse for pixels in 0..1; try "
                     "--range 0,255",
                     input->name, type->quant->scales[0]);
        input->was_warned = true;
    }
    return TN_OK;
}

static double for_channel(const cli_numbers *numbers, int64_t channel) {
    return numbers->items[numbers->count == 1 ? 0 : channel];
}

tn_status cli_image_to_input(const cli_session *session, cli_image *image, cli_input *input,
                             tn_error *err) {
    const upright_view view = turn_upright(image);
    tn_type type = {input->type.dtype, TN_KIND_TENSOR, input->type.shape, input->type.quant};
    image_layout layout;
    if (!find_layout(&type.shape, &view, &layout) || tn_dtype_describe(type.dtype)->family == 'c')
        return cli_fail(err, "the model takes %s, which is not one image with 1, 3 or 4 channels",
                        cli_type_text(&input->type).text);
    pixel_map map;
    TRY(choose_map(session->args, input, layout.channels, &map, err));
    TRY(tn_tensor_create(session->runtime, &type, &input->tensor, err));

    const cli_array array = cli_tensor_array(input->tensor);
    const int64_t area = layout.height * layout.width;
    const double *range = map.range.items;
    double levels[CLI_PIXEL_SIZE];
    if (layout.channels < CLI_PIXEL_SIZE)
        lay_on_background(image);
    for (int64_t pixel = 0; pixel < area; pixel++) {
        average(&view, covered(pixel / layout.width, layout.height, view.lengths[0]),
                covered(pixel % layout.width, layout.width, view.lengths[1]), layout.channels,
                levels);
        for (int64_t c = 0; c < layout.channels; c++) {
            const double number = range[0] + levels[c] * (range[1] - range[0]);
            const int64_t index =
                layout.channels_first ? c * area + pixel : pixel * layout.channels + c;
            cli_set_real(&array, (size_t)index,
                         (number - for_channel(&map.mean, c)) / for_channel(&map.std, c));
        }
    }
    return TN_OK;
}
