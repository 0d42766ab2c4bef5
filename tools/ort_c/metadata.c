/* A copy of what a model says of itself, which outlives the session. */
#include "compat.h"

#define CUSTOM "custom."

struct OrtModelMetadata {
    OrtKeyValuePairs facts, custom;
};

OrtStatus *ort_SessionGetModelMetadata(const OrtSession *session, OrtModelMetadata **out) {
    OrtModelMetadata *made = calloc(1, sizeof *made);
    OrtStatus *status = ort_made(made);
    const tn_model_entry *entry;
    for (size_t i = 0; !status && (entry = tn_model_metadata(session->model, i)); i++) {
        const size_t prefix = strlen(CUSTOM);
        if (!strncmp(entry->name, CUSTOM, prefix) && entry->name[prefix])
            status = ort_pairs_put(&made->custom, entry->name + prefix, entry->data);
        else if (entry->name[0] && !strchr(entry->name, '.'))
            status = ort_pairs_put(&made->facts, entry->name, entry->data);
    }
    if (status)
        ort_ReleaseModelMetadata(made);
    *out = status ? NULL : made;
    return status;
}

void ort_ReleaseModelMetadata(OrtModelMetadata *metadata) {
    if (!metadata)
        return;
    ort_pairs_clear(&metadata->facts);
    ort_pairs_clear(&metadata->custom);
    free(metadata);
}

static OrtStatus *give_fact(const OrtModelMetadata *metadata, const char *name,
                            OrtAllocator *allocator, char **out) {
    const char *fact = ort_GetKeyValue(&metadata->facts, name);
    return ort_give_string(allocator, fact ? fact : "", out);
}

OrtStatus *ort_ModelMetadataGetProducerName(const OrtModelMetadata *metadata,
                                            OrtAllocator *allocator, char **out) {
    return give_fact(metadata, "producer", allocator, out);
}

OrtStatus *ort_ModelMetadataGetGraphName(const OrtModelMetadata *metadata, OrtAllocator *allocator,
                                         char **out) {
    return give_fact(metadata, "name", allocator, out);
}

OrtStatus *ort_ModelMetadataGetDomain(const OrtModelMetadata *metadata, OrtAllocator *allocator,
                                      char **out) {
    return give_fact(metadata, "domain", allocator, out);
}

OrtStatus *ort_ModelMetadataGetDescription(const OrtModelMetadata *metadata,
                                           OrtAllocator *allocator, char **out) {
    return give_fact(metadata, "description", allocator, out);
}

OrtStatus *ort_ModelMetadataGetGraphDescription(const OrtModelMetadata *metadata,
                                                OrtAllocator *allocator, char **out) {
    return give_fact(metadata, "graph_description", allocator, out);
}

/* ONNX Runtime gives the largest number for a model without a version. */
OrtStatus *ort_ModelMetadataGetVersion(const OrtModelMetadata *metadata, int64_t *out) {
    const char *version = ort_GetKeyValue(&metadata->facts, "version");
    *out = version ? strtoll(version, NULL, 10) : INT64_MAX;
    return NULL;
}

OrtStatus *ort_ModelMetadataLookupCustomMetadataMap(const OrtModelMetadata *metadata,
                                                    OrtAllocator *allocator, const char *key,
                                                    char **out) {
    const char *value = ort_GetKeyValue(&metadata->custom, key);
    *out = NULL;
    return value ? ort_give_string(allocator, value, out) : NULL;
}

OrtStatus *ort_ModelMetadataGetCustomMetadataMapKeys(const OrtModelMetadata *metadata,
                                                     OrtAllocator *allocator, char ***out,
                                                     int64_t *count) {
    const OrtKeyValuePairs *custom = &metadata->custom;
    void *memory;
    ORT_TRY(ort_AllocatorAlloc(allocator, custom->count * sizeof(char *), &memory));
    char **keys = memory;
    for (size_t i = 0; i < custom->count; i++) {
        OrtStatus *status = ort_give_string(allocator, custom->keys[i], &keys[i]);
        if (!status)
            continue;
        while (i > 0)
            ort_AllocatorFree(allocator, keys[--i]);
        ort_AllocatorFree(allocator, keys);
        return status;
    }
    *out = keys;
    *count = (int64_t)custom->count;
    return NULL;
}
