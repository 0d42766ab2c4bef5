#include "formats/tensor/other_file.h"

#include "base/checked.h"
#include "base/text.h"

#define PYTORCH "a PyTorch file; export the model to .onnx"

static const struct {
    size_t offset;
    const char *magic;
    const char *description;
} other_files[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {30, "metadata.json", "a Keras model; convert it to .tflite or .onnx"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras .h5 model; convert it to .tflite or .onnx"},
    {0, "\x80\x02\x8a\x0a", PYTORCH},
    {0, "\x80\x04\x95", "a Python pickle"},
    {0, "\x80\x05\x95", "a Python pickle"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {1, "7zXZ", "an xz archive; unpack it first"},
    {257, "ustar", "a tar archive; unpack it first"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {8, "WAVE", "a WAV recording"},
    {8, "{\"", "a safetensors file, which holds weights but no graph"},
};

static bool has_text(tn_mapping bytes, size_t offset, const char *text) {
    return tn_range_fits(offset, strlen(text), bytes.size) &&
           memcmp(bytes.data + offset, text, strlen(text)) == 0;
}

static const char *describe_markup(tn_mapping bytes) {
    size_t next = has_text(bytes, 0, "\xef\xbb\xbf") ? 3 : 0;
    while (next < bytes.size && bytes.data[next] && strchr(" \t\r\n", bytes.data[next]))
        next++;
    char start[512] = {0}; /* room for a comment or a declaration before the first tag */
    for (size_t i = 0; i + 1 < sizeof start && next < bytes.size; i++)
        start[i] = tn_lower((char)bytes.data[next++]);
    if (start[0] == '<' && (strstr(start, "<!doctype html") || strstr(start, "<html")))
        return "an HTML page; the download gave a web page instead of the file";
    return strncmp(start, "<?xml", strlen("<?xml")) == 0 ? "an XML document" : NULL;
}

/* By the name of its first entry. */
static const char *describe_zip(tn_mapping bytes) {
    const size_t first_name = 30, longest_name = 256;
    for (size_t at = first_name; at < first_name + longest_name; at++)
        if (has_text(bytes, at, "/data.pkl") || has_text(bytes, at, "/data/weights/") ||
            has_text(bytes, at, "/data/0"))
            return PYTORCH;
    return "a zip archive; unpack it first";
}

const char *tn_describe_other_file(tn_mapping bytes) {
    for (size_t i = 0; i < TN_LENGTH(other_files); i++)
        if (has_text(bytes, other_files[i].offset, other_files[i].magic))
            return other_files[i].description;
    return has_text(bytes, 0, "PK\3\4") ? describe_zip(bytes) : describe_markup(bytes);
}
