#include "data/text.h"
#include "elements.h"
#include "media/media.h"

#include <math.h>

tn_status cli_sound_allocate(cli_sound *sound, tn_runtime *runtime, int64_t frames,
                             int64_t channels, tn_error *err) {
    const tn_type type = {TN_F64, .shape = {2, {frames, channels}}};
    TRY(tn_tensor_create(runtime, &type, &sound->storage, err));
    sound->frames = (size_t)frames;
    sound->channels = (size_t)channels;
    sound->samples = tn_tensor_data(sound->storage);
    return TN_OK;
}

/* One dimension holds the samples and the others are 1. It is the last unknown one, unless a known
 * one is longer than 1. Several channels are interleaved, and may have the last axis to themselves.
 * Sets that dimension's place, and how many of its elements a frame takes. */
static bool find_time_axis(tn_shape *shape, size_t channels, int64_t **length, size_t *per_frame) {
    const bool channel_axis =
        channels > 1 && shape->rank > 1 && shape->dims[shape->rank - 1] == (int64_t)channels;
    int long_axes = 0;
    *length = NULL;
    *per_frame = channel_axis ? 1 : channels;
    for (int64_t *dim = shape->dims; dim < shape->dims + shape->rank - channel_axis; dim++) {
        long_axes += *dim > 1;
        if (*dim > 1 || (*dim == TN_UNKNOWN && long_axes == 0))
            *length = dim;
        if (*dim == TN_UNKNOWN)
            *dim = 1;
    }
    return *length && long_axes <= 1 && (**length == 1 || **length % (int64_t)*per_frame == 0);
}

/* Completes `type`, and sets the frames that `wanted` has at its rate. */
static tn_status fit_samples(const cli_sound *sound, cli_sound *wanted, tn_type *type,
                             tn_error *err) {
    const tn_type declared = *type;
    if (type->shape.rank == TN_UNKNOWN)
        type->shape = (tn_shape){1, {TN_UNKNOWN}};
    int64_t *length;
    size_t per_frame;
    if (!find_time_axis(&type->shape, wanted->channels, &length, &per_frame) ||
        (!type->quant && type->dtype != TN_I16 && !tn_dtype_is_float(type->dtype)))
        return cli_fail(err, "the model takes %s, which is not %s of samples",
                        cli_type_text(&declared).text,
                        wanted->channels == 1 ? "one channel" : "its metadata's channels");
    const double seconds = (double)sound->frames / sound->rate;
    const double frames = (double)sound->frames * wanted->rate / sound->rate;
    if (frames * (double)per_frame > INT32_MAX)
        return cli_fail(err, "the recording is too long: %.0f s at %u Hz", seconds,
                        (unsigned)wanted->rate);
    if (*length == 1)
        *length = llround(frames) * (int64_t)per_frame;
    wanted->frames = (size_t)*length / per_frame;
    /* A duration is seldom a whole number of frames at two rates. */
    if (fabs((double)wanted->frames - frames) < fmax(1, (double)wanted->rate / sound->rate))
        return TN_OK;
    return cli_fail(
        err, "the recording has %.0f samples (%.3f s at %u Hz), and the model takes %s%s", frames,
        seconds, (unsigned)wanted->rate, cli_type_text(&declared).text,
        wanted->rate == sound->rate ? "; if it wants another rate, give --sample-rate" : "");
}

/* Channels that the model does not take one for one are averaged. */
static void store_samples(const cli_sound *sound, size_t channels, const cli_array *array) {
    const double full_scale = array->type.dtype == TN_I16 && !array->type.quant ? 32768 : 1;
    for (size_t i = 0; i < sound->frames; i++) {
        const double *frame = sound->samples + i * sound->channels;
        double mean = 0;
        for (size_t c = 0; c < sound->channels; c++)
            mean += frame[c] / (double)sound->channels;
        for (size_t c = 0; c < channels; c++)
            cli_set_real(array, i * channels + c,
                         full_scale * (channels == sound->channels ? frame[c] : mean));
    }
}

static size_t described_count(const tn_model_entry *entry, size_t fallback) {
    size_t count;
    return entry && cli_parse_index(entry->data, &count) && count > 0 ? count : fallback;
}

static tn_status sound_to_input(const cli_session *session, const cli_sound *sound,
                                cli_sound *resampled, cli_input *input, tn_error *err) {
    const uint64_t given = session->args->sample_rate;
    cli_sound wanted = {
        .rate =
            (uint32_t)(given ? given : described_count(input->described.sample_rate, sound->rate)),
        .channels = described_count(input->described.channels, 1)};
    tn_type type = {input->type.dtype, TN_KIND_TENSOR, input->type.shape, input->type.quant};
    TRY(fit_samples(sound, &wanted, &type, err));
    TRY(tn_tensor_create(session->runtime, &type, &input->tensor, err));
    input->recorded_rate = sound->rate;
    input->sample_rate = resampled->rate = wanted.rate;
    if (wanted.rate != sound->rate && wanted.frames > 0) {
        TRY(cli_sound_allocate(resampled, session->runtime, (int64_t)wanted.frames,
                               (int64_t)sound->channels, err));
        TRY(cli_resample(sound, resampled, err));
    }
    const cli_array array = cli_tensor_array(input->tensor);
    store_samples(wanted.rate == sound->rate ? sound : resampled, wanted.channels, &array);
    return TN_OK;
}

tn_status cli_read_sound(const cli_session *session, FILE *file, cli_input *input, tn_error *err) {
    cli_sound sound = {0}, resampled = {0};
    tn_status status = cli_decode_sound(file, session->runtime, &sound, err);
    if (status == TN_OK)
        status = sound_to_input(session, &sound, &resampled, input, err);
    tn_tensor_release(sound.storage);
    tn_tensor_release(resampled.storage);
    return status;
}
