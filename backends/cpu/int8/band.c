#include "cpu/int8/band.h"

/* Both of these may write up to a vector too far, so a band is filled from start to end. */

TN_INLINE void clear(int16_t *to, size_t count) {
    for (size_t i = 0; i < count; i += TN_PANEL) {
        vi16_store(to + i, vi16_splat(0));
        __asm__("" : "+r"(to)); /* these are too short to be worth a call to memset */
    }
}

TN_INLINE void widen(const tn_cpu_band *band, const void *data, size_t first, size_t count,
                     int16_t *to) {
    const uint8_t *from = (const uint8_t *)data + first * band->element_size;
    const vi16 flip = vi16_splat(band->widening.flip);
    const vi16 zero_point = vi16_splat(band->widening.zero_point);
    if (band->element_size == sizeof *to) {
        memcpy(to, from, count * sizeof *to);
    } else if (count < TN_PANEL) {
        for (size_t i = 0; i < count; i++)
            to[i] = (int16_t)((from[i] ^ flip[0]) - zero_point[0]);
    } else {
        const size_t last = count - TN_PANEL;
        for (size_t i = 0; i < last; i += TN_PANEL)
            vi16_store(to + i, (vi16_load_u8(from + i) ^ flip) - zero_point);
        vi16_store(to + last, (vi16_load_u8(from + last) ^ flip) - zero_point);
    }
}

TN_INLINE void fill_row(const tn_cpu_band *band, const void *data, size_t first, int16_t *to) {
    const size_t channels = band->channels;
    if (band->column_step > 1) {
        for (size_t column = 0; column < band->columns; column++, to += channels) {
            const size_t x = column * band->column_step - (size_t)band->left;
            if (x < band->width)
                widen(band, data, first + x * channels, channels, to);
            else
                clear(to, channels);
        }
        return;
    }
    const size_t before = tn_cpu_min(band->left > 0 ? (size_t)band->left : 0, band->columns);
    const size_t skipped = tn_cpu_min(band->left < 0 ? (size_t)-band->left : 0, band->width);
    const size_t inside = tn_cpu_min(band->width - skipped, band->columns - before);
    clear(to, before * channels);
    widen(band, data, first + skipped * channels, inside * channels, to + before * channels);
    clear(to + (before + inside) * channels, (band->columns - before - inside) * channels);
}

void tn_cpu_band_fill(const tn_cpu_band *band, const void *data, size_t first, ptrdiff_t first_row,
                      size_t rows, int16_t *to) {
    const tn_cpu_band b = *band;
    const size_t pitch = b.columns * b.channels, image_pitch = b.width * b.channels;
    if (b.height * image_pitch == 0) { /* then there is no memory, but there may be pads */
        clear(to, rows * pitch);
    } else if (b.transposed) {
        for (size_t i = 0; i < b.channels; i++)
            for (size_t row = 0; row < rows; row++)
                widen(&b, data, first + i * b.height + (size_t)first_row + row, 1,
                      to + row * pitch + i);
    } else if (b.left == 0 && b.columns == b.width && b.row_step == 1 && b.column_step == 1 &&
               first_row >= 0 && (size_t)first_row + rows <= b.height) {
        widen(&b, data, first + (size_t)first_row * pitch, rows * pitch, to);
    } else {
        for (size_t row = 0; row < rows; row++) {
            const size_t y = (size_t)first_row + row * b.row_step;
            if (y < b.height)
                fill_row(&b, data, first + y * image_pitch, to + row * pitch);
            else
                clear(to + row * pitch, pitch);
        }
    }
    clear(to + rows * pitch, 1); /* the other half of an odd last pair */
}
