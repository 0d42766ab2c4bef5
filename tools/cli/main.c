/* The `tenon` command. It exits with 0 for success, 1 for a failure and 2 for a wrong call. */
#include "options.h"

#include <errno.h>
#include <stdio.h>

static const cli_command commands[] = {
    {CLI_RUN, "run", "MODEL", "Run a model once, and summarize its outputs", cli_run},
    {CLI_GENERATE, "generate", "MODEL", "Continue a prompt with a language model", cli_generate},
    {CLI_BENCH, "bench", "MODEL...", "Time models, or every model in a folder", cli_bench},
    {CLI_CHECK, "check", "PATH...", "Run every test case at or under each path", cli_check},
    {CLI_INFO, "info", "MODEL...", "Describe a model, and where its nodes would run", cli_info},
    {CLI_CONFORM, "conform", "", "Check a backend against the interpreter", cli_conform},
    {CLI_DIFF, "diff", "MODEL", "Find the first node at which two backends part", cli_diff},
    {CLI_CONVERT, "convert", "MODEL", "Write a model in Tenon's JSON form", cli_convert},
    {CLI_TRAIN, "train", "MODEL", "Train a model, and write it back in its own format", cli_train},
    {CLI_BACKENDS, "backends", "", "List the backends that can be found", cli_backends},
};

static void print_overview(FILE *stream) {
    fputs("Usage: tenon COMMAND [OPTION...]\n\n"
          "Runs and trains .tflite, .circle, .onnx, .ort and Tenon JSON models, and generates\n"
          "text from .gguf files and from Hugging Face and GenAI folders.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < LENGTH(commands); i++)
        fprintf(stream, "  %-9s %-9s %s\n", commands[i].name, commands[i].operands,
                commands[i].summary);
    fputs("\n'tenon COMMAND --help' lists a command's options; 'tenon --version' prints the "
          "version.\n",
          stream);
}

static const cli_command *find_command(const char *name) {
    for (size_t i = 0; i < LENGTH(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    cli_wrong_call("there is no command '%s'; see 'tenon --help'", name);
}

static tn_status dispatch(char *const *words, tn_error *err) {
    tn_status status = TN_OK;
    if (strcmp(words[0], "--version") == 0) {
        printf("tenon %s\n", tn_version());
    } else if (!strcmp(words[0], "--help") || !strcmp(words[0], "-h") ||
               !strcmp(words[0], "help")) {
        if (words[1])
            cli_print_help(find_command(words[1]));
        else
            print_overview(stdout);
    } else {
        const cli_command *command = find_command(words[0]);
        cli_args args;
        cli_parse(command, words + 1, &args);
        if (args.help)
            cli_print_help(command);
        else
            status = command->run(&args, err);
        cli_args_clear(&args);
    }
    return status;
}

int main(int argc, char **argv) {
    char **words = os_start_program(argv);
    if (argc < 2) {
        print_overview(stderr);
        return 2;
    }
    tn_error err = {0};
    tn_status status = words ? dispatch(words + 1, &err) : cli_fail(&err, "out of memory");
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == TN_OK)
        status = cli_fail(&err, "cannot write the results: %s", strerror(errno));
    if (status != TN_OK && err.message[0])
        cli_complain("%s", err.message);
    return status == TN_OK ? 0 : 1;
}
