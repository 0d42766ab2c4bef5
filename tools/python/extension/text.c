/* libtenon_text, for tenon/text.py, which lets one thread at a time use a generator. Token ids
 * cross as the bytes of an int32 array. */
#include "binding.h"

#include <tenon/text.h>

#define GENERATOR "tenon.generator"
#define TOKENIZER "tenon.tokenizer"

static void release_generator(PyObject *capsule) {
    tn_generator_release(PyCapsule_GetPointer(capsule, GENERATOR));
}

static void release_tokenizer(PyObject *capsule) {
    tn_tokenizer_release(PyCapsule_GetPointer(capsule, TOKENIZER));
}

static int parse_generator(PyObject *capsule, void *generator) {
    return (*(tn_generator **)generator = PyCapsule_GetPointer(capsule, GENERATOR)) != NULL;
}

/* Takes the two block types too, which no array has. */
static int parse_dtype_or_none(PyObject *name, void *dtype) {
    static const tn_dtype blocks[] = {TN_Q8_0, TN_Q4_0};
    for (size_t i = 0; PyUnicode_Check(name) && i < sizeof blocks / sizeof *blocks; i++)
        if (PyUnicode_CompareWithASCIIString(name, tn_dtype_name(blocks[i])) == 0) {
            *(tn_dtype *)dtype = blocks[i];
            return true;
        }
    return name == Py_None || tn_py_parse_dtype(name, dtype);
}

static PyObject *describe_generator(tn_generator *generator) {
    const tn_generator_info *info = tn_generator_describe(generator);
    PyObject *capsule = PyCapsule_New(generator, GENERATOR, release_generator);
    if (!capsule) {
        tn_generator_release(generator);
        return NULL;
    }
    return Py_BuildValue("NnnNNN", capsule, (Py_ssize_t)info->vocabulary, (Py_ssize_t)info->context,
                         tn_py_text(info->chat_template), tn_py_text(info->beginning_token),
                         tn_py_text(info->end_token));
}

static PyObject *generator_open(PyObject *module, PyObject *args) {
    (void)module;
    const char *path, *spec;
    unsigned long long context;
    int mapped;
    tn_language_options language = {sizeof language};
    tn_backend *backend;
    tn_compile_options compile = {sizeof compile, &backend, 1};
    tn_generator *generator;
    tn_error err;
    tn_status status;
    if (!PyArg_ParseTuple(args, "ysIKO&O&p", &path, &spec, &compile.threads, &context,
                          parse_dtype_or_none, &language.quantize, parse_dtype_or_none,
                          &language.cache, &mapped) ||
        !tn_py_check(tn_backend_create(tn_py_runtime, spec, &backend, &err), &err))
        return NULL;
    language.context = context;
    language.mapped = mapped;
    TN_PY_WITHOUT_GIL(
        status = tn_generator_open(tn_py_runtime, path, &language, &compile, &generator, &err));
    tn_backend_release(backend);
    return tn_py_with_warnings(tn_py_check(status, &err) ? describe_generator(generator) : NULL);
}

static PyObject *tokenizer_load(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    tn_tokenizer *tokenizer;
    tn_error err;
    tn_status status;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    TN_PY_WITHOUT_GIL(status = tn_tokenizer_load(path, &tokenizer, &err));
    PyObject *capsule =
        tn_py_check(status, &err) ? PyCapsule_New(tokenizer, TOKENIZER, release_tokenizer) : NULL;
    if (!capsule)
        tn_tokenizer_release(tokenizer);
    return capsule;
}

/* With a tokenizer, or with a generator's. */
static PyObject *encode(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule;
    const char *text;
    Py_ssize_t size;
    int begin;
    const tn_tokenizer *tokenizer;
    tn_generator *generator;
    tn_tokens tokens;
    tn_error err;
    tn_status status;
    if (!PyArg_ParseTuple(args, "Os#p", &capsule, &text, &size, &begin))
        return NULL;
    if (PyCapsule_IsValid(capsule, TOKENIZER))
        tokenizer = PyCapsule_GetPointer(capsule, TOKENIZER);
    else if (!parse_generator(capsule, &generator) ||
             !tn_py_check(tn_generator_tokenizer(generator, &tokenizer, &err), &err))
        return NULL;
    TN_PY_WITHOUT_GIL(status =
                          tn_tokenizer_encode(tokenizer, text, (size_t)size, begin, &tokens, &err));
    PyObject *ids = tn_py_check(status, &err)
                        ? PyBytes_FromStringAndSize((const char *)tokens.ids,
                                                    (Py_ssize_t)(tokens.count * sizeof(int32_t)))
                        : NULL;
    tn_tokens_release(&tokens);
    return ids;
}

static const char **borrow_texts(PyObject *tuple, size_t *count) {
    *count = (size_t)PyTuple_Size(tuple);
    const char **texts = tn_py_allocate(*count, sizeof *texts);
    for (size_t i = 0; texts && i < *count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), "s", &texts[i])) {
            PyMem_Free((void *)texts);
            return NULL;
        }
    return texts;
}

/* Gives the prompt's logits if they are wanted, and otherwise nothing, in a bytearray. */
static PyObject *generator_start(PyObject *module, PyObject *args) {
    (void)module;
    tn_generator *generator;
    const char *prompt;
    Py_ssize_t size, max_tokens, top_k;
    unsigned long long seed;
    int wants_logits, ignore_end;
    PyObject *stops;
    tn_generate_options options = {sizeof options};
    if (!PyArg_ParseTuple(args, "O&y#p(nddnddKO!p)", parse_generator, &generator, &prompt, &size,
                          &wants_logits, &max_tokens, &options.repetition_penalty,
                          &options.temperature, &top_k, &options.top_p, &options.min_p, &seed,
                          &PyTuple_Type, &stops, &ignore_end) ||
        !(options.stops = borrow_texts(stops, &options.stop_count)))
        return NULL;
    options.max_tokens = (size_t)max_tokens;
    options.top_k = (size_t)top_k;
    options.seed = seed;
    options.ignore_end = ignore_end;
    const tn_generator_info *info = tn_generator_describe(generator);
    const size_t count = (size_t)size / sizeof(int32_t);
    const size_t rows = wants_logits && count <= info->context ? count : 0;
    PyObject *logits =
        PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(rows * info->vocabulary * sizeof(float)));
    if (logits) {
        float *room = rows ? (float *)PyByteArray_AsString(logits) : NULL;
        tn_error err;
        tn_status status;
        TN_PY_WITHOUT_GIL(status = tn_generator_start(generator, (const int32_t *)prompt, count,
                                                      &options, room, &err));
        if (!tn_py_check(status, &err))
            Py_CLEAR(logits);
    }
    PyMem_Free((void *)options.stops);
    return tn_py_with_warnings(logits);
}

static PyObject *generator_next(PyObject *module, PyObject *capsule) {
    (void)module;
    tn_generator *generator;
    const tn_piece *piece;
    tn_error err;
    tn_status status;
    if (!parse_generator(capsule, &generator))
        return NULL;
    TN_PY_WITHOUT_GIL(status = tn_generator_next(generator, &piece, &err));
    if (!tn_py_check(status, &err))
        return NULL;
    return Py_BuildValue("is#in", (int)piece->token, piece->text, (Py_ssize_t)piece->text_size,
                         (int)piece->finish, (Py_ssize_t)piece->reused);
}

PyMethodDef tn_py_text_functions[] = {
    {"generator_open", generator_open, METH_VARARGS},
    {"generator_start", generator_start, METH_VARARGS},
    {"generator_next", generator_next, METH_O},
    {"tokenizer_load", tokenizer_load, METH_VARARGS},
    {"encode", encode, METH_VARARGS},
    {NULL},
};
