/* Making a session. It keeps nothing of the environment or of the options. */
#include "compat.h"

#include <errno.h>

typedef struct model_source {
    const char *path; /* if NULL, the model is in memory */
    const void *data;
    size_t size;
} model_source;

/* ---- The runtime ---- */

static void pass_on_log(void *context, tn_log_level level, const char *message) {
    const ort_logger *logger = context;
    const OrtLoggingLevel severity = level == TN_LOG_WARNING ? ORT_LOGGING_LEVEL_WARNING
                                     : level == TN_LOG_INFO  ? ORT_LOGGING_LEVEL_INFO
                                                             : ORT_LOGGING_LEVEL_VERBOSE;
    if ((int)severity >= logger->severity)
        logger->function(logger->context, severity, "tenon", logger->id, "", message);
}

static void *allocate_with(void *allocator, size_t size) {
    return ((OrtAllocator *)allocator)->Alloc(allocator, size);
}

static void release_with(void *allocator, void *memory) {
    ort_AllocatorFree(allocator, memory);
}

static OrtAllocator *allocator_for(const ort_defaults *env, const OrtSessionOptions *options) {
    return env->allocator && ort_options_enable(options, "session.use_env_allocators")
               ? env->allocator
               : ort_default_allocator();
}

static OrtStatus *create_runtime(OrtSession *session, const ort_defaults *env,
                                 const OrtSessionOptions *options) {
    tn_runtime_options settings = {sizeof settings};
    tn_error err;
    const ort_logger *own = &options->logger;
    session->logger = own->function ? *own : env->logger;
    session->logger.severity = own->severity < 0 ? env->logger.severity : own->severity;
    ort_logger_name(&session->logger, own->id[0] ? own->id : env->logger.id);
    settings.log = session->logger.function ? pass_on_log : NULL;
    settings.log_context = &session->logger;
    if (allocator_for(env, options) != ort_default_allocator())
        settings.allocator = (tn_allocator){allocate_with, release_with, env->allocator};
    return ort_status(tn_runtime_create(&settings, &session->runtime, &err), &err);
}

/* ---- The model ---- */

/* A run that feeds an initializer loads the model again, so the session has its own copies. */
static OrtStatus *keep_source(OrtSession *session, const model_source *source,
                              const OrtSessionOptions *options, OrtAllocator *allocator) {
    const char *folder =
        ort_GetKeyValue(&options->config, "session.model_external_initializers_file_folder_path");
    ort_part *model = NULL;
    if (folder)
        ORT_TRY(ort_made(session->data_folder = strdup(folder)));
    ORT_TRY(ort_parts_add_all(&session->parts, options->parts, allocator));
    if (source->path)
        return ort_made(session->path = strdup(source->path));
    if (!source->data)
        return ort_fail(ORT_INVALID_ARGUMENT, "no model was given");
    ORT_TRY(ort_parts_add_bytes(&model, ORT_PART_MODEL, "model", source->data, source->size));
    OrtStatus *status = ort_parts_add_all(&session->parts, model, allocator);
    ort_parts_release(model);
    return status;
}

static OrtStatus *compile_declared(OrtSession *session) {
    ort_form *forms = calloc(session->feed_count + 1, sizeof *forms);
    ort_program *program;
    ORT_TRY(ort_made(forms));
    OrtStatus *status = ort_program_find(session, forms, &program);
    free(forms);
    return status;
}

/* Programs load the optimized model later, so they get one that computes the same: the original. */
static OrtStatus *save_copy(const model_source *source, const char *path) {
    os_file_facts facts;
    tn_error err;
    if (!source->path)
        return ort_status(tn_save_bytes(path, source->data, source->size, &err), &err);
    FILE *file = os_open(source->path);
    const size_t size = file && os_describe_file(file, &facts) ? (size_t)facts.size : 0;
    void *data = size ? malloc(size) : NULL;
    const bool is_read = data && fread(data, 1, size, file) == size;
    const int cause = errno;
    if (file) /* first, since the copy may take its place */
        fclose(file);
    OrtStatus *status = is_read ? ort_status(tn_save_bytes(path, data, size, &err), &err)
                                : ort_fail(ORT_FAIL, "cannot copy %s to %s: %s", source->path, path,
                                           strerror(cause));
    free(data);
    return status;
}

static OrtStatus *check_not_cancelled(const OrtSessionOptions *options) {
    return atomic_load(&options->is_load_cancelled)
               ? ort_fail(ORT_MODEL_LOAD_CANCELED, "loading the model was cancelled")
               : NULL;
}

static OrtStatus *set_up(OrtSession *session, const ort_defaults *env, const model_source *source,
                         const OrtSessionOptions *options) {
    ORT_TRY(ort_options_check(options));
    ORT_TRY(create_runtime(session, env, options));
    ORT_TRY(keep_source(session, source, options, allocator_for(env, options)));
    ORT_TRY(ort_session_load(session, NULL, 0, &session->model));
    ORT_TRY(check_not_cancelled(options));
    ORT_TRY(ort_ports_describe(session, options));
    session->threads = options->uses_env_threads ? env->threads : options->threads;
    /* That moves results by a step, so it is done only when ONNX Runtime does it. */
    session->fuses_quantization = options->optimization >= ORT_ENABLE_EXTENDED &&
                                  !ort_options_enable(options, "session.disable_quant_qdq");
    ORT_TRY(compile_declared(session));
    ORT_TRY(check_not_cancelled(options));
    ort_spares *spares =
        calloc(1, sizeof *spares + session->output_count * sizeof *spares->tensors);
    ORT_TRY(ort_made(session->spares = spares));
    atomic_init(&spares->references, 1);
    spares->count = session->output_count;
    return options->optimized_path ? save_copy(source, options->optimized_path) : NULL;
}

static OrtStatus *create(const OrtEnv *env, const model_source *source,
                         const OrtSessionOptions *options, OrtSession **out) {
    const ort_defaults defaults = ort_env_defaults(env);
    OrtSession *session = calloc(1, sizeof *session);
    *out = NULL;
    ORT_TRY(ort_made(session));
    atomic_init(&session->references, 1);
    pthread_mutex_init(&session->lock, NULL);
    OrtStatus *status =
        set_up(session, &defaults, source, options ? options : &ort_default_options);
    if (status)
        ort_ReleaseSession(session);
    else
        *out = session;
    return status;
}

OrtStatus *ort_CreateSession(const OrtEnv *env, const os_char *path,
                             const OrtSessionOptions *options, OrtSession **out) {
    char *name;
    ORT_TRY(ort_to_utf8(path, &name));
    OrtStatus *status = create(env, &(model_source){name}, options, out);
    free(name);
    return status;
}

OrtStatus *ort_CreateSessionFromArray(const OrtEnv *env, const void *data, size_t size,
                                      const OrtSessionOptions *options, OrtSession **out) {
    return create(env, &(model_source){NULL, data, size}, options, out);
}

OrtStatus *ort_CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env, const os_char *path,
                                                          const OrtSessionOptions *options,
                                                          OrtPrepackedWeightsContainer *container,
                                                          OrtSession **out) {
    (void)container;
    return ort_CreateSession(env, path, options, out);
}

OrtStatus *ort_CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *data, size_t size, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **out) {
    (void)container;
    return ort_CreateSessionFromArray(env, data, size, options, out);
}

OrtSession *ort_session_retain(OrtSession *session) {
    atomic_fetch_add(&session->references, 1);
    return session;
}

void ort_ReleaseSession(OrtSession *session) {
    if (!session || atomic_fetch_sub(&session->references, 1) != 1)
        return;
    ort_programs_release(session);
    ort_spares_release(session->spares);
    ort_ports_release(session);
    tn_model_release(session->model);
    tn_runtime_release(session->runtime);
    ort_parts_release(session->parts);
    free(session->path);
    free(session->data_folder);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

/* ---- Profiling, which writes no file ---- */

OrtStatus *ort_SessionEndProfiling(OrtSession *session, OrtAllocator *allocator, char **path) {
    (void)session;
    return ort_give_string(allocator, "", path);
}

OrtStatus *ort_SessionGetProfilingStartTimeNs(const OrtSession *session, uint64_t *out) {
    (void)session;
    *out = 0;
    return NULL;
}
