#include "summary.h"

#include "elements.h"

#include <math.h>
#include <stdlib.h>

enum {
    DEFAULT_TOP = 5,
    PRINTED_VALUES = 10,
    LISTED_VALUES = 1024, /* in JSON; more belong in a .npy file */
};

/* JSON has no numbers for NaN and infinity, and its readers round integers beyond 2^53. */
static cJSON *create_number(const cli_array *array, size_t index) {
    const double number = cli_real(array, index);
    if (isnan(number))
        return cJSON_CreateString("nan");
    if (isinf(number))
        return cJSON_CreateString(number > 0 ? "inf" : "-inf");
    if (tn_dtype_is_integer(array->type.dtype) && !array->type.quant)
        return cJSON_CreateRaw(cli_stored_text(array, index).text);
    return cJSON_CreateNumber(number);
}

static void add_statistics(cJSON *row, const cli_array *array) {
    const size_t count = cli_number_count(array);
    cJSON *values = cJSON_AddArrayToObject(row, count <= LISTED_VALUES ? "values" : "first_values");
    double least = INFINITY, greatest = -INFINITY, total = 0;
    size_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        const double number = cli_real(array, i);
        if (count <= LISTED_VALUES || i <= PRINTED_VALUES)
            cJSON_AddItemToArray(values, create_number(array, i));
        if (isfinite(number)) {
            least = fmin(least, number);
            greatest = fmax(greatest, number);
            total += number;
            finite++;
        }
    }
    if (finite > 0) {
        cli_add_number(row, "min", least);
        cli_add_number(row, "max", greatest);
        cli_add_number(row, "mean", total / (double)finite);
    }
    if (finite < count)
        cli_add_number(row, "not_finite", (double)(count - finite));
}

static void add_strings(cJSON *row, const cli_array *array) {
    const size_t count = cli_number_count(array);
    cJSON *values = cJSON_AddArrayToObject(row, count <= LISTED_VALUES ? "values" : "first_values");
    for (size_t i = 0; i < (count <= LISTED_VALUES ? count : PRINTED_VALUES + 1); i++)
        cli_append_text(values, cli_string_element(array, i));
}

typedef struct score {
    double value;
    size_t index;
} score;

/* The highest first, and of equal ones the earliest. */
static int compare_scores(const void *first, const void *second) {
    const score *a = first, *b = second;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static void add_top(cJSON *row, const cli_array *array, size_t classes, size_t top,
                    const cli_strings *labels) {
    const size_t count = cli_number_count(array);
    cJSON *ranking = cJSON_AddArrayToObject(row, "top");
    score *scores = cli_alloc(classes, sizeof *scores);
    for (size_t start = 0; start < count; start += classes) {
        for (size_t i = 0; i < classes; i++)
            scores[i] = (score){fmax(cli_real(array, start + i), -INFINITY), i}; /* NaN is last */
        qsort(scores, classes, sizeof *scores, compare_scores);
        for (size_t i = 0; i < top && i < classes; i++) {
            cJSON *entry = cli_add_row(ranking);
            const size_t batch_row = start / classes;
            if (classes < count)
                cli_add_number(entry, "row", (double)batch_row);
            cli_add_number(entry, "class", (double)scores[i].index);
            cJSON_AddItemToObject(entry, "score", create_number(array, start + scores[i].index));
            if (scores[i].index < labels->count && *labels->items[scores[i].index])
                cli_add_text(entry, "label", labels->items[scores[i].index]);
        }
    }
    free(scores);
}

/* A matrix is a batch, with a ranking for each row. Any other shape is ranked as a whole. The
 * model's own labels may be for another axis, as a segmenter's are, and are then left out. */
static void add_ranking(cJSON *row, const cli_array *array, const cli_naming *naming) {
    const tn_shape *shape = &array->type.shape;
    const size_t count = cli_number_count(array);
    const size_t classes = shape->rank == 2 && count ? count / (size_t)shape->dims[0] : count;
    cli_strings labels = cli_fit_labels(naming->labels, classes);
    if (labels.count != classes && naming->labels_are_given)
        cli_complain("warning: there are %zu labels, and output '%s' has %zu classes", labels.count,
                     cli_string(row, "name"), classes);
    else if (labels.count != classes)
        cli_strings_clear(&labels);
    if (naming->top > 0 || labels.count > 0)
        add_top(row, array, classes, naming->top > 0 ? naming->top : DEFAULT_TOP, &labels);
    cli_strings_clear(&labels);
}

/* For an output that holds the numbers of classes, as a detector's does. */
static void add_value_labels(cJSON *row, const cli_array *array, const cli_strings *names) {
    cJSON *list = cJSON_AddArrayToObject(row, "value_labels");
    for (size_t i = 0; i < cli_number_count(array) && i < LISTED_VALUES; i++) {
        const double number = round(cli_real(array, i));
        const bool is_named = number >= 0 && number < (double)names->count;
        cli_append_text(list, is_named ? names->items[(size_t)number] : "");
    }
}

void cli_summarize(cJSON *outputs, const char *name, const tn_tensor *tensor,
                   const cli_naming *naming) {
    const cli_array array = cli_tensor_array(tensor);
    cJSON *row = cli_add_row(outputs);
    cli_add_text(row, "name", name);
    cli_add_type(row, &array.type);
    if (!tn_tensor_is_present(tensor)) {
        cJSON_AddTrueToObject(row, "absent");
    } else if (array.type.kind & TN_KIND_SEQUENCE) {
        cli_add_number(row, "items", (double)tn_tensor_item_count(tensor));
        for (size_t i = 0; i < tn_tensor_item_count(tensor); i++) {
            char *item_name = cli_format("%s[%zu]", name, i);
            cli_summarize(outputs, item_name, tn_tensor_item(tensor, i), naming);
            free(item_name);
        }
    } else if (array.type.dtype == TN_STRING) {
        add_strings(row, &array);
    } else {
        add_statistics(row, &array);
        add_ranking(row, &array, naming);
        if (naming->value_labels->names.count > 0)
            add_value_labels(row, &array, &naming->value_labels->names);
    }
}

static cli_text number_text(const cJSON *item) {
    cli_text result;
    if (cJSON_IsNumber(item))
        snprintf(result.text, sizeof result.text, "%.6g", item->valuedouble);
    else
        snprintf(result.text, sizeof result.text, "%s", item ? item->valuestring : "");
    return result;
}

static void print_values(const cJSON *row) {
    const cJSON *values = cJSON_GetObjectItem(row, "values"), *item;
    const char *quote = strcmp(cli_string(row, "type"), "string") == 0 ? "\"" : "";
    int printed = 0;
    cJSON_ArrayForEach(item, (values ? values : cJSON_GetObjectItem(row, "first_values"))) {
        if (printed++ == PRINTED_VALUES) {
            printf(" ...");
            if (!*quote)
                printf("\n  min %.6g, max %.6g, mean %.6g", cli_number(row, "min"),
                       cli_number(row, "max"), cli_number(row, "mean"));
            break;
        }
        cli_text text = number_text(item);
        cli_make_printable(text.text);
        printf("%s%s%s%s", printed == 1 ? "  " : " ", quote, text.text, quote);
    }
    if (printed > 0)
        putchar('\n');
    if (cli_number(row, "not_finite") > 0)
        printf("  %.0f NaN or infinite\n", cli_number(row, "not_finite"));
}

static void print_value_labels(const cJSON *list) {
    char *line = NULL;
    const cJSON *item = list->child;
    for (int printed = 0; item && printed < PRINTED_VALUES; printed++, item = item->next)
        cli_join(&line, ", ", *item->valuestring ? item->valuestring : "?");
    if (line)
        cli_print_line("  %s%s", line, item ? ", ..." : "");
    free(line);
}

void cli_print_summary(const cJSON *row) {
    cli_print_line("%s: %s%s", cli_string(row, "name"), cli_string(row, "text"),
                   cJSON_HasObjectItem(row, "absent") ? ", absent" : "");
    const cJSON *top = cJSON_GetObjectItem(row, "top"), *entry;
    if (!top)
        print_values(row);
    if (!top && cJSON_HasObjectItem(row, "value_labels"))
        print_value_labels(cJSON_GetObjectItem(row, "value_labels"));
    cJSON_ArrayForEach(entry, top) {
        if (cJSON_HasObjectItem(entry, "row"))
            printf("  row %.0f", cli_number(entry, "row"));
        const char *label = cli_string(entry, "label");
        cli_print_line("  class %.0f%s%s%s: %s", cli_number(entry, "class"), *label ? " (" : "",
                       label, *label ? ")" : "",
                       number_text(cJSON_GetObjectItem(entry, "score")).text);
    }
}
