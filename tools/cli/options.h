/* The command line. To add a command: a bit and a function here, and a row in main.c. To add an
 * option: a field here, and a row in options.c, which also gives its help. */
#ifndef TENON_CLI_OPTIONS_H
#define TENON_CLI_OPTIONS_H

#include "support.h"

enum {
    CLI_RUN = 1 << 0,
    CLI_BENCH = 1 << 1,
    CLI_CHECK = 1 << 2,
    CLI_INFO = 1 << 3,
    CLI_DIFF = 1 << 4,
    CLI_CONVERT = 1 << 5,
    CLI_BACKENDS = 1 << 6,
    CLI_CONFORM = 1 << 7,
    CLI_TRAIN = 1 << 8,
    CLI_GENERATE = 1 << 9,
};

/* One number, or one for each channel. */
typedef struct cli_numbers {
    double items[4];
    size_t count;
} cli_numbers;

/* A number for which 0 is not the same as none. */
typedef struct cli_setting {
    double value;
    bool given;
    uint64_t whole; /* the value, exactly, of an option that takes whole numbers */
} cli_setting;

/* What the user asked for. An option that was not given has its default, or else is zero. */
typedef struct cli_args {
    cli_strings operands;
    bool help, json, verbose;

    cli_strings backends, shapes;
    const char *signature, *placement, *disabled_passes;
    bool no_fallback, mmap;
    uint64_t threads, max_memory;
    double timeout;

    cli_strings inputs;
    cli_numbers range, mean, std;
    uint64_t sample_rate;
    char decimal;

    const char *output, *dump, *labels;
    uint64_t top;

    double seconds;
    bool profile, csv;
    const char *trace, *graph, *only;
    uint64_t cases, seed;

    uint64_t context, top_k;
    tn_dtype quantize, cache;
    const char *prompt, *prompt_file, *tokens, *logits;
    cli_setting max_tokens, sampling_seed, prompt_tokens, new_tokens, depth;
    double temperature, top_p, min_p, repetition_penalty;
    cli_strings stops;
    bool ignore_end;

    bool isolate, nodes, build_config;
    double tolerance;

    cli_strings x, validation_x, weights;
    const char *y, *validation_y, *loss, *scores, *optimizer, *checkpoint, *plot;
    cli_setting learning_rate, weight_decay, beta1, beta2, epsilon;
    double momentum, clip_norm;
    uint64_t batch, epochs, last, output_index, checkpoint_every;
    bool biases_only, no_shuffle, resume;
} cli_args;

typedef struct cli_command {
    unsigned bit;
    const char *name;
    const char *operands; /* for the help; "" takes none, and one that ends in "..." takes many */
    const char *summary;
    tn_status (*run)(const cli_args *args, tn_error *err);
} cli_command;

/* Reads what follows the command's name. A wrong call ends the program. */
void cli_parse(const cli_command *command, char *const *words, cli_args *args);
void cli_args_clear(cli_args *args);
void cli_print_help(const cli_command *command);

tn_status cli_run(const cli_args *args, tn_error *err);
tn_status cli_generate(const cli_args *args, tn_error *err);
tn_status cli_bench(const cli_args *args, tn_error *err);
tn_status cli_check(const cli_args *args, tn_error *err);
tn_status cli_info(const cli_args *args, tn_error *err);
tn_status cli_build_config(const cli_args *args, tn_error *err); /* a part of info */
tn_status cli_conform(const cli_args *args, tn_error *err);
tn_status cli_diff(const cli_args *args, tn_error *err);
tn_status cli_convert(const cli_args *args, tn_error *err);
tn_status cli_train(const cli_args *args, tn_error *err);
tn_status cli_backends(const cli_args *args, tn_error *err);

/* Reads "0.5" or "0.485,0.456,0.406". */
bool cli_parse_numbers(const char *text, cli_numbers *numbers);

/* Reads "1x128", "1,128", "?x3" or "" (a scalar). */
bool cli_parse_shape(const char *text, tn_shape *shape);

#endif
