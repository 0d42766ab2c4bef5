/* Two threads share one model. Each runs a clone, which has its own tensors and shares the packed
 * weights. Takes the digit classifier, tools/demo/digits.json, and shows it a picture each. */
#include <tenon/tenon.h>

#include <pthread.h>
#include <stdio.h>

enum {
    SIDE = 8,
    DIGITS = 10,
    THREADS = 2
};

typedef struct job {
    const tn_executable *shared;
    uint8_t ink[SIDE]; /* a bit for each pixel */
    int digit;         /* -1 after a failure */
    tn_error err;
} job;

static void *classify(void *argument) {
    job *work = argument;
    float picture[SIDE][SIDE], scores[DIGITS];
    tn_executable *exe;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) /* black on white */
            picture[row][column] = work->ink[row] & (0x80 >> column) ? 0 : 1;
    work->digit = -1;
    if (!tn_executable_clone(work->shared, &exe, &work->err) &&
        !tn_tensor_write(tn_executable_input(exe, 0), picture, sizeof picture, &work->err) &&
        !tn_executable_run(exe, &work->err) &&
        !tn_tensor_read(tn_executable_output(exe, 0), scores, sizeof scores, &work->err))
        for (int digit = 0; digit < DIGITS; digit++)
            if (work->digit < 0 || scores[digit] > scores[work->digit])
                work->digit = digit;
    tn_executable_release(exe);
    return NULL;
}

static int run_threads(const tn_executable *shared) {
    job jobs[THREADS] = {{shared, {0x18, 0x3c, 0x24, 0x66, 0x66, 0x24, 0x3c, 0x18}},
                         {shared, {0x18, 0x18, 0x18, 0x18, 0x18, 0x18, 0x18, 0x18}}};
    pthread_t threads[THREADS];
    int started = 0, failed = 0;
    while (started < THREADS && !pthread_create(&threads[started], NULL, classify, &jobs[started]))
        started++;
    for (int i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
        if (jobs[i].digit < 0)
            failed = fprintf(stderr, "%s\n", jobs[i].err.message);
        else
            printf("thread %d sees a %d\n", i, jobs[i].digit);
    }
    return failed || started < THREADS;
}

int main(int argc, char **argv) {
    const tn_shape *shapes[] = {&(tn_shape){4, {1, SIDE, SIDE, 1}}};
    /* The program brings its own threads, so each run should stay on one. */
    const tn_compile_options options = {sizeof options, .input_shapes = shapes,
                                        .input_shape_count = 1, .threads = 1};
    tn_error err;
    tn_runtime *runtime = NULL;
    tn_model *model = NULL;
    tn_executable *exe = NULL;
    int failed = 1;
    if (argc != 2)
        return fprintf(stderr, "usage: %s MODEL\n", argv[0]), 2;
    if (tn_runtime_create(NULL, &runtime, &err) || tn_model_load(runtime, argv[1], &model, &err) ||
        tn_compile(model, &options, &exe, &err))
        fprintf(stderr, "%s\n", err.message);
    else
        failed = run_threads(exe);

    tn_executable_release(exe);
    tn_model_release(model);
    tn_runtime_release(runtime);
    return failed;
}
