#include "media/media.h"

#include <soxr.h>

tn_status cli_resample(const cli_sound *from, const cli_sound *to, tn_error *err) {
    const soxr_io_spec_t doubles = soxr_io_spec(SOXR_FLOAT64_I, SOXR_FLOAT64_I);
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    soxr_error_t error =
        soxr_oneshot(from->rate, to->rate, (unsigned)from->channels, from->samples, from->frames,
                     NULL, to->samples, to->frames, NULL, &doubles, &quality, NULL);
    return error ? cli_fail(err, "cannot resample the recording: %s", error) : TN_OK;
}
