/* Descriptions of memory, allocators, and the settings of arenas. */
#include "compat.h"

#include <stdio.h>

enum {
    ALIGNMENT = 64,
    STATS_SINCE = 23, /* the version of OrtAllocator that gained GetStats */
};

const OrtMemoryInfo ort_cpu_memory = {"Cpu", OrtDeviceAllocator};

OrtStatus *ort_CreateMemoryInfo_V2(const char *name, OrtMemoryInfoDeviceType device_type,
                                   uint32_t vendor, int32_t id, OrtDeviceMemoryType memory_type,
                                   size_t alignment, OrtAllocatorType type, OrtMemoryInfo **out) {
    (void)alignment;
    *out = NULL;
    if (!name || strlen(name) >= sizeof ort_cpu_memory.name)
        return ort_fail(ORT_INVALID_ARGUMENT, "memory needs a name of under %zu bytes",
                        sizeof ort_cpu_memory.name);
    ORT_TRY(ort_made(*out = malloc(sizeof **out)));
    **out = (OrtMemoryInfo){"", type, 0, device_type, memory_type, vendor, id};
    snprintf((*out)->name, sizeof(*out)->name, "%s", name);
    return NULL;
}

/* Memory on a device can be described, as in ONNX Runtime's CPU build, but not used. */
OrtStatus *ort_CreateMemoryInfo(const char *name, OrtAllocatorType type, int id,
                                OrtMemType memory_type, OrtMemoryInfo **out) {
    const bool is_host = name && (!strcmp(name, ort_cpu_memory.name) || strstr(name, "Pinned"));
    ORT_TRY(ort_CreateMemoryInfo_V2(
        name, is_host ? OrtMemoryInfoDeviceType_CPU : OrtMemoryInfoDeviceType_GPU, 0, id, 0, 0,
        type, out));
    (*out)->memory_type = memory_type;
    return NULL;
}

OrtStatus *ort_CreateCpuMemoryInfo(OrtAllocatorType type, OrtMemType memory_type,
                                   OrtMemoryInfo **out) {
    return ort_CreateMemoryInfo(ort_cpu_memory.name, type, 0, memory_type, out);
}

void ort_ReleaseMemoryInfo(OrtMemoryInfo *info) {
    free(info);
}

OrtStatus *ort_CompareMemoryInfo(const OrtMemoryInfo *a, const OrtMemoryInfo *b, int *out) {
    const bool is_same = !strcmp(a->name, b->name) && a->allocator_type == b->allocator_type &&
                         a->memory_type == b->memory_type && a->device_type == b->device_type &&
                         a->id == b->id;
    *out = is_same ? 0 : -1;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetName(const OrtMemoryInfo *info, const char **out) {
    *out = info->name;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetId(const OrtMemoryInfo *info, int *out) {
    *out = info->id;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetMemType(const OrtMemoryInfo *info, OrtMemType *out) {
    *out = info->memory_type;
    return NULL;
}

OrtStatus *ort_MemoryInfoGetType(const OrtMemoryInfo *info, OrtAllocatorType *out) {
    *out = info->allocator_type;
    return NULL;
}

void ort_MemoryInfoGetDeviceType(const OrtMemoryInfo *info, OrtMemoryInfoDeviceType *out) {
    *out = info->device_type;
}

OrtDeviceMemoryType ort_MemoryInfoGetDeviceMemType(const OrtMemoryInfo *info) {
    return info->device_memory_type;
}

uint32_t ort_MemoryInfoGetVendorId(const OrtMemoryInfo *info) {
    return info->vendor;
}

/* ---- Allocators ---- */

typedef struct heap_allocator {
    OrtAllocator visible; /* first, so that a caller's pointer leads here */
    OrtMemoryInfo memory;
} heap_allocator;

static void *heap_allocate(OrtAllocator *allocator, size_t size) {
    (void)allocator;
    return size ? os_allocate_aligned(ALIGNMENT, size) : NULL;
}

static void heap_free(OrtAllocator *allocator, void *memory) {
    (void)allocator;
    os_release_aligned(memory);
}

static const OrtMemoryInfo *heap_info(const OrtAllocator *allocator) {
    return &((const heap_allocator *)allocator)->memory;
}

static OrtStatus *no_stats(const OrtAllocator *allocator, OrtKeyValuePairs **out) {
    (void)allocator;
    ort_CreateKeyValuePairs(out);
    return ort_made(*out);
}

static const heap_allocator heap = {
    {ORT_API_VERSION, heap_allocate, heap_free, heap_info, heap_allocate, no_stats},
    {"Cpu", OrtDeviceAllocator},
};

OrtAllocator *ort_default_allocator(void) {
    return (OrtAllocator *)&heap.visible;
}

OrtAllocator *ort_lasting_allocator(OrtAllocator *allocator) {
    return allocator->Free == heap_free ? ort_default_allocator() : allocator;
}

OrtStatus *ort_GetAllocatorWithDefaultOptions(OrtAllocator **out) {
    *out = ort_default_allocator();
    return NULL;
}

OrtStatus *ort_CreateAllocator(const OrtSession *session, const OrtMemoryInfo *info,
                               OrtAllocator **out) {
    (void)session;
    if (!info || info->device_type != OrtMemoryInfoDeviceType_CPU)
        return ort_fail(ORT_INVALID_ARGUMENT, "only the CPU's memory has an allocator");
    heap_allocator *made = malloc(sizeof *made);
    ORT_TRY(ort_made(made));
    *made = (heap_allocator){heap.visible, *info};
    *out = &made->visible;
    return NULL;
}

void ort_ReleaseAllocator(OrtAllocator *allocator) {
    if (allocator && allocator->Free == heap_free && allocator != &heap.visible)
        free(allocator);
}

OrtStatus *ort_AllocatorAlloc(OrtAllocator *allocator, size_t size, void **out) {
    *out = NULL;
    if (!allocator)
        return ort_fail(ORT_INVALID_ARGUMENT, "the allocator is NULL");
    return size ? ort_made(*out = allocator->Alloc(allocator, size)) : NULL;
}

OrtStatus *ort_AllocatorFree(OrtAllocator *allocator, void *memory) {
    if (memory)
        allocator->Free(allocator, memory);
    return NULL;
}

OrtStatus *ort_AllocatorGetInfo(const OrtAllocator *allocator, const OrtMemoryInfo **out) {
    *out = allocator->Info(allocator);
    return NULL;
}

OrtStatus *ort_AllocatorGetStats(const OrtAllocator *allocator, OrtKeyValuePairs **out) {
    const bool has_stats = allocator->version >= STATS_SINCE && allocator->GetStats;
    return (has_stats ? allocator->GetStats : no_stats)(allocator, out);
}

OrtStatus *ort_give_string(OrtAllocator *allocator, const char *text, char **out) {
    const size_t size = strlen(text) + 1;
    void *memory;
    ORT_TRY(ort_AllocatorAlloc(allocator, size, &memory));
    *out = memcpy(memory, text, size);
    return NULL;
}

/* ---- Handles with nothing in them: Tenon plans its own arena, and packs its own weights ---- */

OrtStatus *ort_CreateArenaCfg(size_t most, int strategy, int first_chunk, int most_dead,
                              OrtArenaCfg **out) {
    (void)most, (void)strategy, (void)first_chunk, (void)most_dead;
    return ort_made(*out = malloc(1));
}

OrtStatus *ort_CreateArenaCfgV2(const char *const *keys, const size_t *values, size_t count,
                                OrtArenaCfg **out) {
    (void)keys, (void)values, (void)count;
    return ort_made(*out = malloc(1));
}

void ort_ReleaseArenaCfg(OrtArenaCfg *settings) {
    free(settings);
}

OrtStatus *ort_CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer **out) {
    return ort_made(*out = malloc(1));
}

void ort_ReleasePrepackedWeightsContainer(OrtPrepackedWeightsContainer *container) {
    free(container);
}
