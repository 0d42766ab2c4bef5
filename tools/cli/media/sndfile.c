#include "media/media.h"

#include <sndfile.h>

static bool reads_mp3(void) {
    SF_FORMAT_INFO mpeg = {.format = 0x230000}; /* SF_FORMAT_MPEG, which older headers lack */
    return sf_command(NULL, SFC_GET_FORMAT_INFO, &mpeg, sizeof mpeg) == 0;
}

tn_status cli_decode_sound(FILE *file, tn_runtime *runtime, cli_sound *sound, tn_error *err) {
    SF_INFO header = {0};
    SNDFILE *stream = sf_open_fd(fileno(file), SFM_READ, &header, SF_FALSE);
    if (!stream) {
        const char *reason = sf_strerror(NULL);
        return cli_fail(err, "cannot read the recording: %s%s", reason,
                        reads_mp3() ? "" : " This copy of libsndfile reads no MP3.");
    }
    sound->rate = (uint32_t)header.samplerate;
    tn_status status = cli_sound_allocate(sound, runtime, header.frames, header.channels, err);
    if (status == TN_OK && sf_readf_double(stream, sound->samples, header.frames) != header.frames)
        status = cli_fail(err, "the recording is truncated");
    sf_close(stream);
    return status;
}
