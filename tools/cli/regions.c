#include "regions.h"

#include <stdlib.h>

static void count_placement(void *count, const tn_placement *placement) {
    (void)placement;
    ++*(size_t *)count;
}

static void keep_placement(void *context, const tn_placement *placement) {
    tn_placement **next = context;
    **next = *placement;
    (*next)++->reason = "";
}

tn_placement *cli_placements(const tn_executable *executable, size_t *count) {
    *count = 0;
    tn_executable_list_placements(executable, count_placement, count);
    tn_placement *list = cli_alloc(*count, sizeof *list), *next = list;
    tn_executable_list_placements(executable, keep_placement, &next);
    return list;
}

static void count_copy(cJSON *row, const char *copies, const char *bytes, const tn_value *value) {
    cli_accumulate(row, copies, 1);
    cli_accumulate(row, bytes, (double)tn_value_bytes(value));
}

static void describe_copies(const tn_placement *region, size_t count, cJSON *row) {
    typedef struct tally {
        uint32_t reads;
        bool made_here;
    } tally;
    const tn_graph *graph = region->graph;
    tally *tallies = cli_alloc(graph->value_count, sizeof *tallies);
    for (const tn_placement *placed = region; placed != region + count; placed++) {
        for (size_t i = 0; i < placed->node->input_count; i++)
            if (cli_input_is_carried(placed->node, i))
                tallies[placed->node->inputs[i]->id].reads++;
        for (size_t i = 0; i < placed->node->output_count; i++)
            tallies[placed->node->outputs[i]->id].made_here = true;
    }
    for (size_t id = 0; id < graph->value_count; id++) {
        if (!tallies[id].made_here && tallies[id].reads)
            count_copy(row, "copies_in", "bytes_in", graph->values[id]);
        if (tallies[id].made_here && tallies[id].reads < graph->values[id]->use_count)
            count_copy(row, "copies_out", "bytes_out", graph->values[id]);
    }
    free(tallies);
}

void cli_describe_regions(const tn_executable *executable, cJSON *report) {
    cJSON *backends = cJSON_GetObjectItemCaseSensitive(report, "backends");
    cJSON *on_devices = cJSON_AddArrayToObject(report, "device_regions");
    size_t count;
    tn_placement *list = cli_placements(executable, &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && list[end].region == list[first].region)
            end++;
        if (list[first].region >= 0)
            cli_accumulate(cli_find_row(backends, "name", list[first].backend), "regions", 1);
        if (!list[first].on_device)
            continue;
        cJSON *row = cli_add_row(on_devices);
        cli_add_number(row, "region", list[first].region);
        cli_add_text(row, "backend", list[first].backend);
        cli_add_number(row, "nodes", (double)(end - first));
        describe_copies(&list[first], end - first, row);
    }
    free(list);
}
