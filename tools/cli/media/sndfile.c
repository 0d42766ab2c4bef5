#include "media/media.h"

#include "elements.h"

#include <sndfile.h>
#include <stdlib.h>

/* One dimension holds the samples and the others are 1. It is the last unknown one, unless a known
 * one is longer than 1. */
static tn_status fit_samples(const SF_INFO *sound, tn_type *type, tn_error *err) {
    const tn_type declared = *type;
    if (type->shape.rank == TN_UNKNOWN)
        type->shape = (tn_shape){1, {TN_UNKNOWN}};
    int64_t *samples = NULL;
    int long_axes = 0;
    for (int64_t *dim = type->shape.dims; dim < type->shape.dims + type->shape.rank; dim++) {
        long_axes += *dim > 1;
        if (*dim > 1 || (*dim == TN_UNKNOWN && long_axes == 0))
            samples = dim;
        if (*dim == TN_UNKNOWN)
            *dim = 1;
    }
    if (!samples || long_axes > 1 ||
        (!type->quant && type->dtype != TN_I16 && !tn_dtype_is_float(type->dtype)))
        return cli_fail(err, "the model takes %s, which is not one channel of samples",
                        cli_type_text(&declared).text);
    if (long_axes == 1 && *samples != sound->frames)
        return cli_fail(err,
                        "the recording has %lld samples (%.3f s at %d Hz), and the model takes %s",
                        (long long)sound->frames, (double)sound->frames / sound->samplerate,
                        sound->samplerate, cli_type_text(&declared).text);
    *samples = sound->frames;
    return TN_OK;
}

/* The channels are averaged. */
static tn_status read_samples(SNDFILE *stream, const SF_INFO *sound, const cli_array *array,
                              tn_error *err) {
    const double full_scale = array->type.dtype == TN_I16 && !array->type.quant ? 32768 : 1;
    double *frame = cli_alloc((size_t)sound->channels, sizeof *frame);
    sf_count_t done = 0;
    for (; done < sound->frames && sf_readf_double(stream, frame, 1) == 1; done++) {
        double sum = 0;
        for (int c = 0; c < sound->channels; c++)
            sum += frame[c];
        cli_set_real(array, (size_t)done, full_scale * sum / sound->channels);
    }
    free(frame);
    return done == sound->frames ? TN_OK : cli_fail(err, "the recording is truncated");
}

tn_status cli_read_sound(const cli_session *session, FILE *file, cli_input *input, tn_error *err) {
    SF_INFO sound = {0};
    SNDFILE *stream = sf_open_fd(fileno(file), SFM_READ, &sound, SF_FALSE);
    if (!stream)
        return cli_fail(err, "cannot read the recording: %s", sf_strerror(NULL));
    tn_type type = {input->type.dtype, TN_KIND_TENSOR, input->type.shape, input->type.quant};
    tn_status status = fit_samples(&sound, &type, err);
    if (status == TN_OK)
        status = tn_tensor_create(session->runtime, &type, &input->tensor, err);
    if (status == TN_OK) {
        const cli_array array = cli_tensor_array(input->tensor);
        status = read_samples(stream, &sound, &array, err);
    }
    sf_close(stream);
    return status;
}
