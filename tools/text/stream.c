#include "stream.h"

#include "unicode.h"

tn_status text_stream_start(text_stream *stream, const char *const *stops, size_t count,
                            tn_error *err) {
    stream->bytes.size = stream->held.size = stream->stops.size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!stops || !stops[i] || !*stops[i])
            return text_fail(err, TN_ERROR_ARGUMENT, "a stop text is empty");
        TRY(text_append(&stream->stops, stops[i], strlen(stops[i]) + 1, err));
    }
    return TN_OK;
}

void text_stream_release(text_stream *stream) {
    free(stream->bytes.data);
    free(stream->held.data);
    free(stream->piece.data);
    free(stream->stops.data);
}

static void drop_first(text_buffer *buffer, size_t size) {
    if (size)
        memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer->size -= size;
}

/* How many of these bytes, which are no character, some ending would make into one. */
static size_t unfinished_size(text_span text) {
    static const char fillers[] = {'\x80', '\xbf'};
    for (size_t size = text.size < 3 ? text.size : 3; size > 0; size--)
        for (size_t i = 0; i < LENGTH(fillers); i++) {
            char bytes[4];
            int32_t character;
            memset(bytes, fillers[i], sizeof bytes);
            memcpy(bytes, text.data, size);
            if (text_first_character((text_span){bytes, sizeof bytes}, &character) > size)
                return size;
        }
    return 0;
}

static tn_status take_characters(text_stream *stream, bool is_end, tn_error *err) {
    text_span rest = text_in(&stream->bytes);
    while (rest.size) {
        int32_t character;
        size_t size = text_first_character(rest, &character);
        const text_span whole = size ? text_part(rest, 0, size) : text_of("\xef\xbf\xbd");
        if (!size && (size = unfinished_size(rest)) == rest.size && !is_end)
            break;
        TRY(text_append(&stream->held, whole.data, whole.size, err));
        rest = text_part(rest, size ? size : 1, rest.size);
    }
    drop_first(&stream->bytes, stream->bytes.size - rest.size);
    return TN_OK;
}

tn_status text_stream_advance(text_stream *stream, bool is_end, bool *stopped, tn_error *err) {
    TRY(take_characters(stream, is_end, err));
    const text_span held = text_in(&stream->held);
    size_t certain = held.size;
    *stopped = false;
    for (size_t at = 0; at < held.size && !*stopped; at++) {
        const text_span rest = text_part(held, at, held.size);
        if (((uint8_t)*rest.data & 0xc0) == 0x80)
            continue;
        for (size_t i = 0; i < stream->stops.size; i += strlen(stream->stops.data + i) + 1) {
            const text_span stop = text_of(stream->stops.data + i);
            *stopped |= text_starts_with(rest, stop);
            if (*stopped || (!is_end && at < certain && text_starts_with(stop, rest)))
                certain = at;
        }
    }
    TRY(text_assign(&stream->piece, text_part(held, 0, certain), err));
    drop_first(&stream->held, certain);
    return TN_OK;
}
