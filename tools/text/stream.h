/* Turns tokens' bytes into pieces of whole UTF-8, and watches for stop texts. */
#ifndef TENON_TEXT_STREAM_H
#define TENON_TEXT_STREAM_H

#include "support.h"

/* Start one as `{0}`. */
typedef struct text_stream {
    text_buffer bytes; /* the caller appends here */
    text_buffer held;  /* whole characters that may be the start of a stop text */
    text_buffer piece;
    text_buffer stops; /* each followed by a zero byte */
} text_stream;

tn_status text_stream_start(text_stream *stream, const char *const *stops, size_t count,
                            tn_error *err);

/* Sets `piece` to what has become certain, which at the end is all that is left. */
tn_status text_stream_advance(text_stream *stream, bool is_end, bool *stopped, tn_error *err);

void text_stream_release(text_stream *stream);

#endif
