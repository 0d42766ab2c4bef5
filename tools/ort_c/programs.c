/* A session's compiled programs. Most runs use the declared one. A run that feeds an initializer,
 * or gives a shape to a scalar, has another, which is compiled when it is first needed. */
#include "compat.h"

/* ---- Lanes ---- */

/* Takes over the executable. */
static OrtStatus *create_lane(const OrtSession *session, tn_executable *executable,
                              ort_lane **out) {
    const size_t ports = session->feed_count + session->output_count;
    ort_lane *lane = *out = calloc(1, sizeof *lane + ports * sizeof(OrtValue *));
    if (!lane) {
        tn_executable_release(executable);
        return ort_out_of_memory();
    }
    OrtValue **values = (OrtValue **)(lane + 1);
    *lane = (ort_lane){executable, NULL, (const OrtValue **)values, values + session->feed_count};
    return NULL;
}

OrtStatus *ort_lane_take(OrtSession *session, ort_program *program, ort_lane **lane) {
    tn_executable *clone;
    tn_error err;
    pthread_mutex_lock(&session->lock);
    *lane = program->idle;
    if (*lane)
        program->idle = (*lane)->next;
    pthread_mutex_unlock(&session->lock);
    if (*lane)
        return NULL;
    ORT_TRY(ort_status(tn_executable_clone(program->original, &clone, &err), &err));
    return create_lane(session, clone, lane);
}

void ort_lane_return(OrtSession *session, ort_program *program, ort_lane *lane) {
    pthread_mutex_lock(&session->lock);
    lane->next = program->idle;
    program->idle = lane;
    pthread_mutex_unlock(&session->lock);
}

static void release_lanes(ort_program *program) {
    while (program->idle) {
        ort_lane *lane = program->idle;
        program->idle = lane->next;
        tn_executable_release(lane->executable);
        free(lane);
    }
    program->original = NULL;
}

/* ---- Compiling ---- */

/* NULL for the model's own. */
static const tn_shape *shape_for(const ort_port *port, ort_form form, tn_shape *room) {
    const tn_shape *declared = &port->type.tensor.shape;
    if (form == ORT_FORM_ANY_SHAPE) {
        *room = (tn_shape){TN_UNKNOWN};
    } else if (form > ORT_FORM_ANY_SHAPE) {
        for (*room = (tn_shape){0}; room->rank < form - ORT_FORM_ANY_SHAPE;)
            room->dims[room->rank++] = 1;
    } else {
        const bool is_tensor = !port->keys && !(port->value->kind & TN_KIND_SEQUENCE);
        return is_tensor && !tn_shape_equal(declared, &port->value->shape) ? declared : NULL;
    }
    return room;
}

static OrtStatus *compile_model(const OrtSession *session, const ort_program *program,
                                const tn_model *model, tn_executable **executable) {
    const tn_shape **shapes = calloc(session->feed_count + 1, sizeof *shapes);
    tn_shape *rooms = calloc(session->feed_count + 1, sizeof *rooms);
    tn_compile_options settings = {sizeof settings, .input_shapes = shapes,
                                   .disabled_passes =
                                       session->fuses_quantization ? NULL : "quantized",
                                   .threads = session->threads};
    tn_error err;
    OrtStatus *status = shapes && rooms ? NULL : ort_out_of_memory();
    for (size_t i = 0; !status && i < session->feed_count; i++)
        if (ort_program_takes(session, program, i))
            shapes[settings.input_shape_count++] =
                shape_for(&session->inputs[i], program->forms[i], &rooms[i]);
    if (!status)
        status = ort_status(tn_compile(model, &settings, executable, &err), &err);
    free(shapes);
    free(rooms);
    return status;
}

/* Gives NULL if the session's own model serves. */
static OrtStatus *load_for(const OrtSession *session, const ort_program *program,
                           tn_model **model) {
    const char **fed = calloc(session->feed_count + 1, sizeof *fed);
    size_t count = 0;
    *model = NULL;
    ORT_TRY(ort_made(fed));
    for (size_t i = session->input_count; i < session->feed_count; i++)
        if (ort_program_takes(session, program, i))
            fed[count++] = session->inputs[i].value->name;
    OrtStatus *status = count ? ort_session_load(session, fed, count, model) : NULL;
    free(fed);
    return status;
}

static OrtStatus *compile(const OrtSession *session, ort_program *program) {
    tn_executable *executable = NULL;
    tn_model *model;
    ORT_TRY(load_for(session, program, &model));
    OrtStatus *status =
        compile_model(session, program, model ? model : session->model, &executable);
    tn_model_release(model);
    ORT_TRY(status);
    for (size_t i = 0; i < session->output_count; i++)
        program->ranks[i] = (int8_t)tn_tensor_type(tn_executable_output(executable, i))->shape.rank;
    ORT_TRY(create_lane(session, executable, &program->idle));
    program->original = executable;
    return NULL;
}

/* ---- Finding ---- */

/* The session's lock is held from here on. A new entry has no executable yet. */
static OrtStatus *find_entry(OrtSession *session, const ort_form *forms, ort_program **out) {
    ort_program **place = &session->programs;
    while (*place && memcmp((*place)->forms, forms, session->feed_count) != 0)
        place = &(*place)->next;
    if (!*place) {
        ort_program *made = calloc(1, sizeof *made + session->feed_count + session->output_count);
        ORT_TRY(ort_made(made));
        memcpy(made->forms, forms, session->feed_count);
        made->ranks = (int8_t *)made->forms + session->feed_count;
        for (size_t i = 0; i < session->feed_count; i++)
            made->shapes_scalars |= forms[i] >= ORT_FORM_ANY_SHAPE;
        *place = made;
    }
    *out = *place;
    return NULL;
}

static bool changes_ranks(const OrtSession *session, const ort_program *program,
                          const ort_program *plain) {
    for (size_t i = 0; i < session->output_count; i++)
        if (program->ranks[i] != plain->ranks[i] && program->ranks[i] != TN_UNKNOWN &&
            plain->ranks[i] != TN_UNKNOWN)
            return true;
    return false;
}

/* One element of a higher rank is taken as the scalar, which spares a second copy of the packed
 * weights, unless its rank reaches an output. `forms` becomes those of the program that takes it
 * so.
 */
static OrtStatus *settle(OrtSession *session, ort_program *program, ort_form *forms) {
    ort_program *plain;
    for (size_t i = 0; i < session->feed_count; i++)
        if (forms[i] > ORT_FORM_ANY_SHAPE)
            forms[i] = i < session->input_count ? ORT_FORM_DECLARED : ORT_FORM_FED;
    ORT_TRY(find_entry(session, forms, &plain));
    if (!plain->original)
        ORT_TRY(compile(session, plain));
    plain->server = plain;
    if (program == plain)
        return NULL;
    /* Some operators take only a scalar, where ONNX Runtime's take any one element. */
    ort_ReleaseStatus(compile(session, program));
    program->server = program->original && changes_ranks(session, program, plain) ? program : plain;
    if (program->server != program)
        release_lanes(program);
    return NULL;
}

OrtStatus *ort_program_find(OrtSession *session, ort_form *forms, ort_program **out) {
    ort_program *program;
    pthread_mutex_lock(&session->lock);
    OrtStatus *status = find_entry(session, forms, &program);
    if (!status && !program->server)
        status = settle(session, program, forms);
    *out = status ? NULL : program->server;
    pthread_mutex_unlock(&session->lock);
    return status;
}

ort_form ort_form_of(const OrtSession *session, size_t index, const OrtValue *value) {
    if (!value)
        return ORT_FORM_DECLARED;
    if (session->inputs[index].value->shape.rank != 0 || value->shape.rank == 0)
        return index < session->input_count ? ORT_FORM_DECLARED : ORT_FORM_FED;
    return (ort_form)(ORT_FORM_ANY_SHAPE + (ort_tensor_count(value) == 1 ? value->shape.rank : 0));
}

void ort_programs_release(OrtSession *session) {
    while (session->programs) {
        ort_program *program = session->programs;
        session->programs = program->next;
        release_lanes(program);
        free(program);
    }
}
