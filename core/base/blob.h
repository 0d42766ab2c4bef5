/* Counted memory for the contents of values. Loops, variables and sequences pass blobs on instead
 * of copying them. The counts are not atomic: a pool and its blobs serve one thread at a time. */
#ifndef TENON_BASE_BLOB_H
#define TENON_BASE_BLOB_H

#include "base/heap.h"
#include "tenon/graph.h"

typedef struct tn_blob tn_blob;

/* Start one as `{heap}`. With `recycles`, capacities are powers of two, and blobs that are let go
 * wait in the pool to be used again. */
typedef struct tn_blob_pool {
    tn_heap *heap;
    bool recycles;
    tn_blob *spare[sizeof(size_t) * 8]; /* by the logarithm of their capacity */
    size_t bytes;                       /* of all its blobs, in use or spare */
} tn_blob_pool;

/* A blob's memory on a device. It stays with the blob when that is used again. */
typedef struct tn_mirror {
    tn_buffer buffer;
    bool is_current; /* the contents are here */
    bool is_alone;   /* and, while that is so, not in the blob's `data` */
    void (*release)(tn_buffer *buffer);
} tn_mirror;

struct tn_blob {
    void *data; /* aligned to TN_ALIGNMENT */
    size_t capacity;
    size_t references;
    size_t item_count; /* if not 0, `data` is that many tn_values, whose storage this blob holds */
    tn_blob_pool *pool;
    tn_blob *next_spare;
    tn_mirror *mirror;                 /* or NULL */
    void (*on_release)(tn_blob *blob); /* or NULL; only in a pool that does not recycle */
};

/* An uninitialized blob of at least `size` bytes, with one reference. */
tn_blob *tn_blob_create(tn_blob_pool *pool, uint64_t size, tn_error *err);

/* Both accept NULL. */
tn_blob *tn_blob_retain(tn_blob *blob);
void tn_blob_release(tn_blob *blob);

/* Frees the spare blobs. */
void tn_blob_pool_clear(tn_blob_pool *pool);

#endif
