/* Reads the limits of the process's control groups, version 1 or 2. A group is bound by the limits
 * of every group above it, so this walks up to the top of what is mounted. */
#define _GNU_SOURCE

#include "base/platform/container.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* A word of a file's first line, counting from 0. Gives 0 for "max", -1, or no such file. */
static uint64_t read_number(const char *folder, const char *name, int position) {
    char line[64] = "", *rest = line;
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    const bool has_line = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    long long number = 0;
    for (int i = 0; has_line && i <= position; i++)
        number = strtoll(rest, &rest, 10);
    return number > 0 ? (uint64_t)number : 0;
}

/* The files of one controller. Version 2 has a single hierarchy, and names no controller. */
static const struct hierarchy {
    const char *controller, *memory, *quota, *period;
    int period_position;
} hierarchies[] = {
    {"", .memory = "memory.max", .quota = "cpu.max", .period = "cpu.max", .period_position = 1},
    {"memory", .memory = "memory.limit_in_bytes"},
    {"cpu", .quota = "cpu.cfs_quota_us", .period = "cpu.cfs_period_us"},
};

static void read_group(const struct hierarchy *files, const char *folder,
                       tn_container_limits *limits) {
    if (files->memory)
        limits->memory = tn_tighter_limit(limits->memory, read_number(folder, files->memory, 0));
    const uint64_t quota = files->quota ? read_number(folder, files->quota, 0) : 0;
    const uint64_t period = quota ? read_number(folder, files->period, files->period_position) : 0;
    if (period)
        limits->cpus = tn_tighter_limit(limits->cpus, (quota - 1) / period + 1);
}

/* Whether a list with commas holds the item. An empty list holds the empty item. */
static bool lists(const char *list, const char *item) {
    for (size_t length;; list += length + 1) {
        length = strcspn(list, ",");
        if (length == strlen(item) && strncmp(list, item, length) == 0)
            return true;
        if (!list[length])
            return false;
    }
}

/* The process's group, from a line such as "4:cpu,cpuacct:/docker/abc". It lies in `line`. */
static const char *find_group(const char *process, const char *controller, char line[PATH_MAX]) {
    FILE *file = open_in(process, "cgroup");
    const char *group = NULL;
    while (file && !group && fgets(line, PATH_MAX, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && lists(controllers, controller))
            group = strsep(&rest, "\n");
    }
    if (file)
        fclose(file);
    return group;
}

/* The table of mounts writes a space or a backslash in a path as three octal digits. */
static void unescape(char *path) {
    for (char *at = path; (at = strchr(at, '\\')) && strlen(at) >= 4; at++) {
        *at = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

typedef struct mount {
    const char *root; /* the group that appears at `point` */
    const char *point, *type, *options;
} mount;

/* "36 27 0:32 ROOT POINT rw,relatime [optional fields] - TYPE source OPTIONS" */
static bool parse_mount(char *line, mount *found) {
    char *words[5], *rest = strstr(line, " - cgroup");
    if (!rest)
        return false;
    rest += strlen(" - ");
    found->type = strsep(&rest, " ");
    strsep(&rest, " ");
    found->options = strsep(&rest, "\n");
    for (size_t i = 0; i < 5; i++)
        words[i] = strsep(&line, " ");
    if (!words[4] || !found->options)
        return false;
    unescape(words[3]);
    unescape(words[4]);
    found->root = strcmp(words[3], "/") == 0 ? "" : words[3];
    found->point = words[4];
    return true;
}

static void read_hierarchy(const char *process, const struct hierarchy *files, const mount *at,
                           tn_container_limits *limits) {
    char line[PATH_MAX], folder[PATH_MAX];
    const char *group = find_group(process, files->controller, line);
    const size_t root = strlen(at->root), top = strlen(at->point);
    if (!group || strncmp(group, at->root, root) != 0 || (group[root] && group[root] != '/'))
        return; /* the mount shows other groups only */
    const char *below = strcmp(group + root, "/") == 0 ? "" : group + root;
    if (snprintf(folder, sizeof folder, "%s%s", at->point, below) >= PATH_MAX)
        return;
    for (char *end = folder + strlen(folder); end; end = strrchr(folder + top, '/')) {
        *end = '\0';
        read_group(files, folder, limits);
    }
}

tn_container_limits tn_read_container_limits(const char *process) {
    tn_container_limits limits = {0};
    char line[PATH_MAX];
    FILE *mounts = open_in(process, "mountinfo");
    for (mount found; mounts && fgets(line, sizeof line, mounts);) {
        if (!parse_mount(line, &found))
            continue;
        const char *controllers = strcmp(found.type, "cgroup2") == 0 ? "" : found.options;
        for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++)
            if (lists(controllers, hierarchies[i].controller))
                read_hierarchy(process, &hierarchies[i], &found, &limits);
    }
    if (mounts)
        fclose(mounts);
    return limits;
}
