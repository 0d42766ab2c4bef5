#include "data/labels.h"

#include <yaml.h>

enum {
    DEEPEST = 32,
};

typedef struct converter {
    yaml_document_t document;
    size_t bytes_left; /* aliases can make a small file vast, or endless */
} converter;

/* Every scalar stays text, so that a class called "no" or "007" keeps its name. NULL at a limit. */
static cJSON *convert(converter *c, int id, int depth) {
    const yaml_node_t *node = yaml_document_get_node(&c->document, id);
    const size_t cost = 1 + (node->type == YAML_SCALAR_NODE ? node->data.scalar.length : 0);
    if (depth > DEEPEST || cost > c->bytes_left)
        return NULL;
    c->bytes_left -= cost;
    if (node->type == YAML_SCALAR_NODE)
        return cJSON_CreateString((const char *)node->data.scalar.value);

    const bool is_list = node->type == YAML_SEQUENCE_NODE;
    const ptrdiff_t count = is_list
                                ? node->data.sequence.items.top - node->data.sequence.items.start
                                : node->data.mapping.pairs.top - node->data.mapping.pairs.start;
    cJSON *result = is_list ? cJSON_CreateArray() : cJSON_CreateObject();
    for (ptrdiff_t i = 0; result && i < count; i++) {
        const yaml_node_pair_t pair =
            is_list ? (yaml_node_pair_t){.value = node->data.sequence.items.start[i]}
                    : node->data.mapping.pairs.start[i];
        cJSON *key = is_list ? NULL : convert(c, pair.key, depth + 1);
        cJSON *value = convert(c, pair.value, depth + 1);
        if (is_list ? !cJSON_AddItemToArray(result, value)
                    : !cJSON_AddItemToObject(result, cJSON_GetStringValue(key), value)) {
            cJSON_Delete(value);
            cJSON_Delete(result);
            result = NULL;
        }
        cJSON_Delete(key);
    }
    return result;
}

tn_status cli_parse_yaml(const char *text, cJSON **document, tn_error *err) {
    yaml_parser_t parser;
    converter c = {.bytes_left = 16 * strlen(text)};
    if (!yaml_parser_initialize(&parser))
        return cli_fail(err, "out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    tn_status status;
    if (yaml_parser_load(&parser, &c.document)) {
        *document =
            yaml_document_get_root_node(&c.document) ? convert(&c, 1, 0) : cJSON_CreateArray();
        status =
            *document ? TN_OK : cli_fail(err, "this YAML is too involved for a list of labels");
        yaml_document_delete(&c.document);
    } else {
        status = cli_fail(err, "line %zu is not valid YAML: %s", parser.problem_mark.line + 1,
                          parser.problem ? parser.problem : "out of memory");
    }
    yaml_parser_delete(&parser);
    return status;
}
