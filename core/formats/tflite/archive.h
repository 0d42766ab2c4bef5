/* Walks the zip archive at the end of a file, in place. Metadata and bundles both store their files
 * without compression. */
#ifndef TENON_FORMATS_TFLITE_ARCHIVE_H
#define TENON_FORMATS_TFLITE_ARCHIVE_H

#include "tenon/ops.h"

typedef struct tn_archive {
    tn_bytes file;
    uint64_t next, base;
} tn_archive;

/* It has no entries if the file ends with no archive. */
tn_archive tn_archive_open(tn_bytes file);

/* False after the last entry. The contents' `data` is NULL if they are compressed or damaged. */
bool tn_archive_next(tn_archive *archive, tn_bytes *name, tn_bytes *contents);

#endif
