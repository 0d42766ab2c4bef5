/* The one way to save a file. formats/sidecars.h builds on it for a file that refers to others.
 *
 * Whenever the process dies, the path holds the old contents or the new ones, whole, and after a
 * failure the old. A file that is replaced keeps its mode and, where the process may, its owner. A
 * symbolic link is written through. Errors name the path. */
#ifndef TENON_BASE_SAVE_H
#define TENON_BASE_SAVE_H

#include "base/platform/platform.h"

tn_status tn_write_file(const char *path, tn_pieces contents, tn_error *err);

#endif
