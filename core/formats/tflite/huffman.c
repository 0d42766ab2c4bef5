/* Circle's compressed tensors. The buffer has the bits that the tree and the codes take, as two
 * u64, and then both as one stream, high bits first. The tree is in prefix order: 1 for a fork, or
 * 0 and a byte for a leaf. In a code, 0 leads to a fork's first child. */
#include "base/number.h"
#include "formats/tflite/reader.h"

enum {
    HEADER_BYTES = 16,
    MOST_NODES = 2 * 256 - 1
};

typedef struct bit_stream {
    const uint8_t *bytes;
    uint64_t next, end;
} bit_stream;

/* Zeros after the end, which `next` then lies beyond. */
static unsigned take_bit(bit_stream *s) {
    const uint64_t at = s->next++;
    return at < s->end ? s->bytes[at / 8] >> (7 - at % 8) & 1U : 0;
}

/* A fork's first child follows it. */
typedef struct code_node {
    uint16_t second; /* 0 in a leaf */
    uint8_t byte;
} code_node;

static bool read_tree(bit_stream *s, code_node nodes[MOST_NODES]) {
    uint16_t open[MOST_NODES];
    size_t depth = 0;
    for (size_t count = 0; count < MOST_NODES; count++) {
        nodes[count] = (code_node){0};
        if (take_bit(s)) {
            open[depth++] = (uint16_t)count;
            continue;
        }
        for (int i = 0; i < 8; i++)
            nodes[count].byte = (uint8_t)((unsigned)nodes[count].byte << 1 | take_bit(s));
        if (depth == 0)
            return s->next == s->end;
        nodes[open[--depth]].second = (uint16_t)(count + 1);
    }
    return false;
}

const void *tn_tfl_decompress(tfl_reader *reader, int64_t size, tn_bytes stored) {
    const uint64_t room =
        stored.size < HEADER_BYTES ? 0 : 8 * ((uint64_t)stored.size - HEADER_BYTES);
    const uint64_t tree_bits = room ? (uint64_t)tn_load_integer(TN_I64, stored.data, 0) : 0;
    const uint64_t code_bits = room ? (uint64_t)tn_load_integer(TN_I64, stored.data, 1) : 0;
    bit_stream s = {room ? (const uint8_t *)stored.data + HEADER_BYTES : NULL, 0, tree_bits};
    code_node nodes[MOST_NODES];
    const bool fits = tree_bits <= room && code_bits <= room - tree_bits && read_tree(&s, nodes);
    uint8_t *bytes = fits ? tn_tfl_unpack_space(reader, size) : NULL;
    s.end += code_bits;
    for (int64_t i = 0; bytes && i < size && s.next <= s.end; i++) {
        size_t at = 0;
        while (nodes[at].second)
            at = take_bit(&s) ? nodes[at].second : at + 1;
        bytes[i] = nodes[at].byte;
    }
    if (bytes && s.next == s.end)
        return bytes;
    tn_emit_fail(&reader->e, TN_ERROR_FORMAT, "its Huffman codes do not make %lld bytes",
                 (long long)size);
    return NULL;
}
