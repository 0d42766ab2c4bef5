#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* A parser stores a value in its field, or returns what it expected instead. */
typedef const char *parser(const char *text, void *field);

static const char *as_flag(const char *text, void *field) {
    (void)text;
    *(bool *)field = true;
    return NULL;
}

static const char *as_text(const char *text, void *field) {
    *(const char **)field = text;
    return *text ? NULL : "a value";
}

static const char *as_list(const char *text, void *field) {
    cli_strings_take(field, cli_format("%s", text));
    return *text ? NULL : "a value";
}

static const char *as_count(const char *text, void *field) {
    char *end;
    const unsigned long long count = strtoull(text, &end, 10);
    *(uint64_t *)field = count;
    return isdigit((unsigned char)*text) && !*end && count >= 1 && count <= INT32_MAX
               ? NULL
               : "a whole number above 0";
}

static const char *as_whole(const char *text, void *field) {
    char *end;
    errno = 0;
    *(uint64_t *)field = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno ? NULL : "a whole number";
}

static const char *as_amount(const char *text, void *field) {
    char *end;
    const double amount = strtod(text, &end);
    *(double *)field = amount;
    return end > text && !*end && isfinite(amount) && amount >= 0 ? NULL : "a number, 0 or more";
}

static const char *as_positive(const char *text, void *field) {
    return as_amount(text, field) || *(double *)field == 0 ? "a number above 0" : NULL;
}

static const char *as_setting(const char *text, void *field) {
    cli_setting *setting = field;
    setting->given = true;
    return as_amount(text, &setting->value);
}

static const char *as_whole_setting(const char *text, void *field) {
    cli_setting *setting = field;
    const char *expected = as_whole(text, &setting->whole);
    *setting = (cli_setting){(double)setting->whole, true, setting->whole};
    return expected;
}

static const char *as_token_count(const char *text, void *field) {
    return as_whole_setting(text, field) || ((cli_setting *)field)->whole > INT32_MAX
               ? "a whole number below 2^31"
               : NULL;
}

static const char *as_share(const char *text, void *field) {
    return as_amount(text, field) || *(double *)field > 1 ? "a number from 0 to 1" : NULL;
}

static const char *as_any_text(const char *text, void *field) {
    as_text(text, field);
    return NULL;
}

/* The list ends with TN_DTYPE_NONE. */
static bool is_among(const char *text, const tn_dtype *types, tn_dtype *found) {
    for (; (*found = *types); types++)
        if (strcasecmp(text, tn_dtype_name(*types)) == 0)
            return true;
    return false;
}

static const char *as_block_type(const char *text, void *field) {
    return is_among(text, (tn_dtype[]){TN_Q8_0, TN_Q4_0, 0}, field) ? NULL : "q8_0 or q4_0";
}

static const char *as_cache_type(const char *text, void *field) {
    return is_among(text, (tn_dtype[]){TN_F16, TN_BF16, TN_F32, TN_Q8_0, 0}, field)
               ? NULL
               : "f16, bf16, f32 or q8_0";
}

static const char *as_bytes(const char *text, void *field) {
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
        end += end[1] == 'i' ? 2 : 1;
    }
    if ((*end && strcmp(end, "B") != 0) || !(bytes >= 1 && bytes < 0x1p63))
        return "a size such as 1000000, 512K, 64M or 2G";
    *(uint64_t *)field = (uint64_t)bytes;
    return NULL;
}

bool cli_parse_numbers(const char *text, cli_numbers *numbers) {
    for (numbers->count = 0; numbers->count < LENGTH(numbers->items);) {
        char *end;
        const double number = numbers->items[numbers->count++] = strtod(text, &end);
        if (end == text || !isfinite(number) || (*end && *end != ','))
            break;
        if (!*end)
            return true;
        text = end + 1;
    }
    return false;
}

static const char *as_numbers(const char *text, void *field) {
    return cli_parse_numbers(text, field) ? NULL
                                          : "a number, or one for each channel with commas between";
}

static const char *as_decimal_mark(const char *text, void *field) {
    const bool is_comma = strcmp(text, "comma") == 0;
    *(char *)field = is_comma ? ',' : '.';
    return is_comma || strcmp(text, "point") == 0 ? NULL : "point or comma";
}

static const char *as_range(const char *text, void *field) {
    return as_numbers(text, field) || ((cli_numbers *)field)->count != 2 ? "LO,HI" : NULL;
}

static const char *as_divisors(const char *text, void *field) {
    const cli_numbers *numbers = field;
    const char *expected = as_numbers(text, field);
    for (size_t i = 0; !expected && i < numbers->count; i++)
        if (numbers->items[i] == 0)
            return "numbers other than 0";
    return expected;
}

bool cli_parse_shape(const char *text, tn_shape *shape) {
    for (shape->rank = 0; *text; shape->rank++) {
        if (shape->rank == TN_MAX_RANK || (shape->rank > 0 && !strchr("x,", *text++)))
            return false;
        if (*text != '?' && !isdigit((unsigned char)*text))
            return false;
        char *end = NULL;
        errno = 0;
        shape->dims[shape->rank] = *text == '?' ? TN_UNKNOWN : strtoll(text, &end, 10);
        text = end ? end : text + 1;
        if (errno)
            return false;
    }
    return true;
}

static const char *as_shapes(const char *text, void *field) {
    const char *equals = strrchr(text, '=');
    tn_shape shape;
    return cli_parse_shape(equals ? equals + 1 : text, &shape) ? as_list(text, field)
                                                               : "a shape such as NAME=1x128";
}

typedef struct option {
    unsigned commands;
    char letter;
    const char *name;
    const char *value; /* for the help; NULL for a flag */
    parser *parse;
    size_t field;
    const char *fallback; /* the default, as the user would write it */
    const char *help;
} option;

#define FIELD(name) offsetof(cli_args, name)

enum {
    TAKES_INPUTS = CLI_RUN | CLI_BENCH | CLI_DIFF,
    READS_DATA = TAKES_INPUTS | CLI_TRAIN,
    COMPILES = TAKES_INPUTS | CLI_CHECK | CLI_INFO | CLI_TRAIN | CLI_GENERATE,
    LOADS_LANGUAGE = CLI_GENERATE | CLI_BENCH | CLI_INFO | CLI_CONVERT,
    EVERY = 0xffff,
};

/* clang-format off */
static const option options[] = {
    {TAKES_INPUTS, 'i', "input", "[NAME=]FILE", as_list, FIELD(inputs), NULL,
     "An array, table, picture, recording or .bin; - is stdin; may repeat"},
    {CLI_RUN, 'o', "output", "DIR", as_text, FIELD(output), NULL, "Write DIR/output_K.npy, or a table if this ends in .csv"},
    {CLI_CONVERT, 'o', "output", "OUT.json", as_text, FIELD(output), NULL,
     "The file to write; weights go to OUT.safetensors"},
    {CLI_RUN, 0, "top", "K", as_count, FIELD(top), NULL, "Print each output's K largest elements"},
    {CLI_RUN | CLI_TRAIN, 0, "labels", "FILE", as_text, FIELD(labels), NULL,
     "Class names, as lines, JSON, YAML, CSV or pbtxt (default: the model's)"},
    {CLI_RUN, 0, "dump", "DIR", as_text, FIELD(dump), NULL, "Write every node's outputs as .npy"},
    {CLI_GENERATE, 'p', "prompt", "TEXT", as_any_text, FIELD(prompt), NULL,
     "The text to continue, taken as it is"},
    {CLI_GENERATE, 0, "prompt-file", "FILE", as_text, FIELD(prompt_file), NULL,
     "The same from a file in UTF-8; - is stdin"},
    {CLI_GENERATE, 0, "tokens", "1,2,3", as_text, FIELD(tokens), NULL, "The same as token ids"},
    {CLI_GENERATE, 'n', "max-tokens", "N", as_token_count, FIELD(max_tokens), NULL,
     "Stop after this many (default: at an end token, or a full context)"},
    {CLI_GENERATE, 0, "stop", "TEXT", as_list, FIELD(stops), NULL, "Stop before this text; may repeat"},
    {CLI_GENERATE, 0, "ignore-end", NULL, as_flag, FIELD(ignore_end), NULL, "Go on past end tokens"},
    {CLI_GENERATE, 0, "temperature", "T", as_amount, FIELD(temperature), "0.8",
     "0 always takes the likeliest token"},
    {CLI_GENERATE, 0, "top-k", "K", as_whole, FIELD(top_k), "40", "Choose among this many; 0 is all"},
    {CLI_GENERATE, 0, "top-p", "P", as_share, FIELD(top_p), "0.95",
     "Then among the fewest whose probabilities add up to this"},
    {CLI_GENERATE, 0, "min-p", "P", as_share, FIELD(min_p), "0.05",
     "Then among those with this share of the highest probability"},
    {CLI_GENERATE, 0, "repetition-penalty", "R", as_positive, FIELD(repetition_penalty), "1",
     "Above 1, makes the tokens so far less likely"},
    {CLI_GENERATE, 0, "seed", "N", as_whole_setting, FIELD(sampling_seed), NULL,
     "The same seed gives the same text (default: a new one)"},
    {CLI_GENERATE, 0, "logits", "FILE.npy", as_text, FIELD(logits), NULL,
     "Write the prompt's logits, as positions by vocabulary"},
    {CLI_BENCH, 0, "prompt-tokens", "P", as_token_count, FIELD(prompt_tokens), NULL,
     "Time a language model on a prompt this long (default: 512)"},
    {CLI_BENCH, 0, "new-tokens", "N", as_token_count, FIELD(new_tokens), NULL,
     "And on generating this many (default: 64)"},
    {CLI_BENCH, 0, "depth", "D", as_token_count, FIELD(depth), NULL,
     "With this many in the cache already (default: 0)"},
    {LOADS_LANGUAGE, 0, "quantize", "q8_0|q4_0", as_block_type, FIELD(quantize), NULL,
     "Round a language model's weights as they load"},
    {LOADS_LANGUAGE, 0, "context", "N", as_count, FIELD(context), NULL,
     "The tokens that its cache has room for (default: the model's own)"},
    {LOADS_LANGUAGE, 0, "cache", "TYPE", as_cache_type, FIELD(cache), NULL,
     "The cache's type: f16, bf16, f32 or q8_0 (default: f16)"},
    {CLI_BENCH, 0, "seconds", "S", as_amount, FIELD(seconds), "1", "How long to time each model"},
    {CLI_BENCH, 0, "profile", NULL, as_flag, FIELD(profile), NULL, "Time each step and operator"},
    {CLI_BENCH, 0, "trace", "FILE", as_text, FIELD(trace), NULL, "Write a trace for Perfetto"},
    {CLI_BENCH, 0, "csv", NULL, as_flag, FIELD(csv), NULL,
     "Print CSV: a row for each model, or with --profile each step"},
    {CLI_CHECK, 0, "isolate", NULL, as_flag, FIELD(isolate), NULL,
     "Run each case in its own process, so that a crash fails only it"},
    {CLI_INFO, 0, "nodes", NULL, as_flag, FIELD(nodes), NULL,
     "List every compiled node, with its shapes and its backend"},
    {CLI_INFO, 0, "build-config", NULL, as_flag, FIELD(build_config), NULL,
     "Print the Meson options for the smallest library that runs the models"},
    {CLI_INFO, 0, "graph", "FILE", as_text, FIELD(graph), NULL,
     "Draw the compiled model, coloured by backend, as .dot or .svg"},
    {CLI_CONFORM, 'b', "backend", "NAME[:KEY=VALUE,...]", as_list, FIELD(backends), NULL,
     "The backend to check"},
    {CLI_CONFORM, 'o', "output", "DIR", as_text, FIELD(output), "conform-failures",
     "Where to save each failing case"},
    {CLI_CONFORM, 0, "cases", "N", as_count, FIELD(cases), "8",
     "Cases for each operator and type; four times that for heavy ones"},
    {CLI_CONFORM, 0, "only", "OPERATOR", as_text, FIELD(only), NULL, "Just this row of the table"},
    {CLI_CONFORM, 0, "seed", "N", as_count, FIELD(seed), "1", "Another seed gives other cases"},
    {CLI_DIFF, 0, "tolerance", "T", as_amount, FIELD(tolerance), "1e-4",
     "The share of a float value's range that may differ"},
    {CLI_TRAIN, 0, "x", "[NAME=]FILE", as_list, FIELD(x), NULL,
     "Rows, as .npy, .npz, CSV or a folder of classes; may repeat"},
    {CLI_TRAIN, 0, "y", "FILE|COLUMN", as_text, FIELD(y), NULL,
     "Their targets (default: the column called label, target, class or y)"},
    {CLI_TRAIN, 'o', "output", "FILE", as_text, FIELD(output), NULL, "The trained model to write"},
    {CLI_TRAIN, 0, "val-x", "[NAME=]FILE", as_list, FIELD(validation_x), NULL,
     "Rows to evaluate after each epoch"},
    {CLI_TRAIN, 0, "val-y", "FILE", as_text, FIELD(validation_y), NULL, "Their labels or targets"},
    {CLI_TRAIN, 0, "loss", "NAME", as_text, FIELD(loss), NULL,
     "mse, mae, cross_entropy, sparse_cross_entropy or binary_cross_entropy"},
    {CLI_TRAIN, 0, "from", "logits|probabilities", as_text, FIELD(scores), NULL,
     "What the output is (default: by how the model ends)"},
    {CLI_TRAIN, 0, "loss-output", "INDEX", as_whole, FIELD(output_index), "0",
     "The output that the loss is taken of"},
    {CLI_TRAIN, 0, "optimizer", "NAME", as_text, FIELD(optimizer), NULL,
     "sgd, adam or adamw (default: adam)"},
    {CLI_TRAIN, 0, "lr", "RATE", as_setting, FIELD(learning_rate), NULL,
     "The learning rate (default: 0.01 for sgd, otherwise 0.001)"},
    {CLI_TRAIN, 0, "momentum", "M", as_amount, FIELD(momentum), NULL, "For sgd"},
    {CLI_TRAIN, 0, "weight-decay", "D", as_setting, FIELD(weight_decay), NULL,
     "Default: 0.01 for adamw, otherwise none"},
    {CLI_TRAIN, 0, "beta1", "B", as_setting, FIELD(beta1), NULL, "For adam and adamw (default: 0.9)"},
    {CLI_TRAIN, 0, "beta2", "B", as_setting, FIELD(beta2), NULL, "Likewise (default: 0.999)"},
    {CLI_TRAIN, 0, "epsilon", "E", as_setting, FIELD(epsilon), NULL, "Likewise (default: 1e-8)"},
    {CLI_TRAIN, 0, "clip", "NORM", as_positive, FIELD(clip_norm), NULL,
     "Scale the gradients down to at most this length"},
    {CLI_TRAIN, 0, "batch", "N", as_count, FIELD(batch), NULL, "Rows for each update (default: 32)"},
    {CLI_TRAIN, 0, "epochs", "N", as_count, FIELD(epochs), NULL, "Passes over the rows (default: 1)"},
    {CLI_TRAIN, 0, "last", "N", as_count, FIELD(last), NULL,
     "Train only the last N layers that have weights"},
    {CLI_TRAIN, 0, "biases-only", NULL, as_flag, FIELD(biases_only), NULL, "Train only biases"},
    {CLI_TRAIN, 0, "weights", "NAME", as_list, FIELD(weights), NULL,
     "Train only the constants of this name; takes *, and may repeat"},
    {CLI_TRAIN, 0, "seed", "N", as_whole, FIELD(seed), "0", "The seed of the shuffle"},
    {CLI_TRAIN, 0, "no-shuffle", NULL, as_flag, FIELD(no_shuffle), NULL, "Keep the rows in order"},
    {CLI_TRAIN, 0, "checkpoint", "FILE", as_text, FIELD(checkpoint), NULL,
     "Where to keep the run's state (default: the output, plus .checkpoint)"},
    {CLI_TRAIN, 0, "checkpoint-every", "STEPS", as_count, FIELD(checkpoint_every), NULL,
     "Besides after each epoch (default: once a minute)"},
    {CLI_TRAIN, 0, "resume", NULL, as_flag, FIELD(resume), NULL,
     "Go on from the checkpoint, if there is one"},
    {CLI_TRAIN, 0, "plot", "FILE.svg", as_text, FIELD(plot), NULL, "Draw the loss and the accuracy"},
    {READS_DATA, 0, "range", "LO,HI", as_range, FIELD(range), NULL,
     "What black and white pixels become (default: by the model's metadata, or 0,1)"},
    {READS_DATA, 0, "mean", "M[,M,M]", as_numbers, FIELD(mean), NULL, "Then subtract this"},
    {READS_DATA, 0, "std", "S[,S,S]", as_divisors, FIELD(std), NULL, "Then divide by this"},
    {READS_DATA, 0, "sample-rate", "HZ", as_count, FIELD(sample_rate), NULL,
     "Resample recordings to this (default: by the model's metadata)"},
    {READS_DATA, 0, "decimal", "point|comma", as_decimal_mark, FIELD(decimal), NULL,
     "A table's decimal mark (default: as its numbers show)"},
    {COMPILES, 'b', "backend", "NAME[:KEY=VALUE,...]", as_list, FIELD(backends), NULL,
     "A backend; may repeat, best first (default: cpu)"},
    {COMPILES, 0, "no-fallback", NULL, as_flag, FIELD(no_fallback), NULL,
     "Fail, rather than give the other nodes to the interpreter"},
    {COMPILES, 0, "place", "WHAT=BACKEND,...", as_text, FIELD(placement), NULL,
     "Send an operator, a node's name or #INDEX to a backend"},
    {COMPILES, 0, "threads", "N", as_count, FIELD(threads), NULL,
     "Threads (default: the CPUs that this process may use)"},
    {READS_DATA | CLI_INFO, 0, "shape", "[NAME=]1x128", as_shapes, FIELD(shapes), NULL,
     "An input's shape, instead of the model's; may repeat"},
    {COMPILES, 0, "signature", "KEY", as_text, FIELD(signature), NULL,
     "Use this signature instead of the main graph"},
    {COMPILES, 0, "disable-passes", "NAME,...|all", as_text, FIELD(disabled_passes), NULL,
     "Compile without these graph passes"},
    {COMPILES, 0, "timeout", "SECONDS", as_amount, FIELD(timeout), NULL,
     "Fail a compile or a run that takes longer"},
    {COMPILES | CLI_CONVERT, 0, "max-memory", "BYTES", as_bytes, FIELD(max_memory), NULL,
     "Fail, rather than allocate more; takes K, M and G"},
    {COMPILES | CLI_CONVERT, 0, "mmap", NULL, as_flag, FIELD(mmap), NULL,
     "Map the model's files, which must then not change, rather than read them"},
    {EVERY, 0, "json", NULL, as_flag, FIELD(json), NULL, "Print one JSON document"},
    {EVERY, 'v', "verbose", NULL, as_flag, FIELD(verbose), NULL, "Log progress to stderr"},
    {EVERY, 'h', "help", NULL, as_flag, FIELD(help), NULL, "Print this help"},
};
/* clang-format on */

/* Finds "--name", "--name=value", "-n" or "-nvalue". `value` stays NULL if none is attached. */
static const option *find_option(const cli_command *command, const char *word, const char **value) {
    const size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
    for (const option *row = options; row < options + LENGTH(options); row++) {
        const bool matches = word[1] == '-' ? strlen(row->name) == length - 2 &&
                                                  strncmp(row->name, word + 2, length - 2) == 0
                                            : row->letter == word[1];
        if (matches && (row->commands & command->bit)) {
            if (word[length])
                *value = word + length + (word[1] == '-');
            return row;
        }
    }
    cli_wrong_call("%s has no option %.*s; see 'tenon %s --help'", command->name, (int)length, word,
                   command->name);
}

static void check_operands(const cli_command *command, const cli_strings *operands) {
    const size_t most = strstr(command->operands, "...") ? SIZE_MAX : *command->operands != '\0';
    if (operands->count == 0 && most > 0)
        cli_wrong_call("%s needs %s; see 'tenon %s --help'", command->name, command->operands,
                       command->name);
    if (operands->count > most && command->bit == CLI_RUN)
        cli_wrong_call("run did not expect '%s'; each input file needs -i", operands->items[most]);
    if (operands->count > most)
        cli_wrong_call("%s did not expect '%s'; see 'tenon %s --help'", command->name,
                       operands->items[most], command->name);
}

void cli_parse(const cli_command *command, char *const *words, cli_args *args) {
    *args = (cli_args){0};
    for (const option *row = options; row < options + LENGTH(options); row++)
        if (row->fallback && (row->commands & command->bit))
            row->parse(row->fallback, (char *)args + row->field);

    for (bool only_operands = false; *words; words++) {
        const char *word = *words, *value = NULL;
        if (only_operands || word[0] != '-' || !word[1]) {
            as_list(word, &args->operands);
            continue;
        }
        only_operands = strcmp(word, "--") == 0;
        if (only_operands)
            continue;
        const option *row = find_option(command, word, &value);
        if (!row->value && value)
            cli_wrong_call("--%s takes no value", row->name);
        if (row->value && !value)
            value = *++words;
        if (row->value && !value)
            cli_wrong_call("%s needs a value: %s", word, row->value);
        const char *expected = row->parse(value, (char *)args + row->field);
        if (expected)
            cli_wrong_call("--%s takes %s, not '%s'", row->name, expected, value);
    }
    if (!args->help)
        check_operands(command, &args->operands);
}

void cli_args_clear(cli_args *args) {
    cli_strings_clear(&args->operands);
    for (const option *row = options; row < options + LENGTH(options); row++)
        if (row->parse == as_list || row->parse == as_shapes)
            cli_strings_clear((void *)((char *)args + row->field));
}

void cli_print_help(const cli_command *command) {
    printf("Usage: tenon %s %s%s[OPTION...]\n\n%s.\n\nOptions:\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    for (const option *row = options; row < options + LENGTH(options); row++) {
        if (!(row->commands & command->bit))
            continue;
        const char letter[] = {'-', row->letter, ',', '\0'};
        const int width = printf("  %3s --%s %s", row->letter ? letter : "", row->name,
                                 row->value ? row->value : "");
        printf("%*s%s", width < 38 ? 38 - width : 1, "", row->help);
        if (row->fallback)
            printf(" (default: %s)", row->fallback);
        putchar('\n');
    }
}
