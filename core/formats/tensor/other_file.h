/* Tells the files that people give by mistake, for a model or for a tensor. */
#ifndef TENON_FORMATS_TENSOR_OTHER_FILE_H
#define TENON_FORMATS_TENSOR_OTHER_FILE_H

#include "formats/formats.h"

/* Such as "a zip archive; unpack it first". NULL if it is nothing that we know. */
const char *tn_describe_other_file(tn_mapping bytes);

#endif
