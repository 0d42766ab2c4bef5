/* Containers' limits, read from imitations of /proc/self and the control groups. */
#define _GNU_SOURCE

#include "base/platform/container.h"
#include "base/runtime.h"
#include "runtime/manager.h"
#include "support/models.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define VERSION_2(root) "30 20 0:26 " root " @/fs rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

/* In the files, @ stands for the temporary folder. */
static const struct {
    const char *files[8][2];
    tn_container_limits expected;
} rows[] = {
    {{{"cgroup", "0::/\n"},
      {"mountinfo", "20 1 0:5 / / rw - overlay overlay rw\n" VERSION_2("/")},
      {"fs/cpu.max", "50000 100000\n"},
      {"fs/memory.max", "67108864\n"}},
     {.memory = 64 << 20, .cpus = 1}},
    {{{"cgroup", "0::/\n"},
      {"mountinfo", VERSION_2("/")},
      {"fs/cpu.max", "max 100000\n"},
      {"fs/memory.max", "max\n"}},
     {0}},
    /* A pod's limit is tighter than its container's, or the reverse. */
    {{{"cgroup", "0::/pod/app\n"},
      {"mountinfo", VERSION_2("/")},
      {"fs/pod/cpu.max", "250000 100000\n"},
      {"fs/pod/app/cpu.max", "80000 10000\n"},
      {"fs/pod/memory.max", "9000\n"},
      {"fs/pod/app/memory.max", "5000\n"}},
     {.memory = 5000, .cpus = 3}},
    /* Version 1 as Docker mounts it, with the container's own group on top. */
    {{{"cgroup", "5:cpuset:/\n4:memory:/docker/a\\x2db\n2:cpu,cpuacct:/docker/a\\x2db\n0::/\n"},
      {"mountinfo", "31 20 0:27 /docker/a\\134x2db @/c\\040u ro - cgroup cgroup rw,cpuacct,cpu\n"
                    "32 20 0:28 /docker/a\\134x2db @/memory ro - cgroup cgroup rw,memory\n"},
      {"c u/cpu.cfs_quota_us", "400000\n"},
      {"c u/cpu.cfs_period_us", "100000\n"},
      {"memory/memory.limit_in_bytes", "8589934592\n"}},
     {.memory = 8589934592, .cpus = 4}},
    {{{"cgroup", "2:cpu:/\n"},
      {"mountinfo", "31 20 0:27 / @/fs ro - cgroup cgroup rw,cpu\n"},
      {"fs/cpu.cfs_quota_us", "-1\n"},
      {"fs/cpu.cfs_period_us", "100000\n"}},
     {0}},
    /* Another group's limits are not ours. */
    {{{"cgroup", "0::/apple\n"}, {"mountinfo", VERSION_2("/app")}, {"fs/memory.max", "5000\n"}},
     {0}},
    {{{"cgroup", "0\n\n"}, {"mountinfo", "1 - cgroup\n - cgroup2 a b\n" VERSION_2("/")}}, {0}},
    {{{NULL}}, {0}},
};

static void write_file(const char *name, const char *text) {
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
        mkdir(test_format("%s/%.*s", test_temporary_path(""), (int)(slash - name), name), 0700);
    FILE *file = fopen(test_format("%s/%s", test_temporary_path(""), name), "w");
    ck_assert_ptr_nonnull(file);
    for (; *text; text++)
        fputs(*text == '@' ? test_temporary_path("") : (char[]){*text, '\0'}, file);
    fclose(file);
}

static void write_files(size_t row) {
    for (size_t i = 0; rows[row].files[i][0]; i++)
        write_file(rows[row].files[i][0], rows[row].files[i][1]);
}

START_TEST(limits_are_read) {
    write_files(_i);
    const tn_container_limits limits = tn_read_container_limits(test_temporary_path(""));
    ck_assert_uint_eq(limits.memory, rows[_i].expected.memory);
    ck_assert_uint_eq(limits.cpus, rows[_i].expected.cpus);
}
END_TEST

/* The mounts are this test's process's alone, and end with it. */
static bool stand_in_for_proc(void) {
    return (unshare(CLONE_NEWNS) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) &&
           mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount(test_temporary_path("cgroup"), "/proc/self/cgroup", "none", MS_BIND, NULL) == 0 &&
           mount(test_temporary_path("mountinfo"), "/proc/self/mountinfo", "none", MS_BIND, NULL) ==
               0;
}

START_TEST(the_defaults_keep_within_the_container) {
    tn_runtime *runtime;
    tn_backend *backend;
    tn_tensor *tensor;
    write_files(0);
    if (!stand_in_for_proc()) {
        puts("skipped: this process may not have a mount namespace");
        return;
    }
    ASSERT_OK(tn_runtime_create(NULL, &runtime, &test_error));
    ASSERT_OK(tn_backend_create(runtime, "cpu", &backend, &test_error));
    ck_assert_uint_eq(backend->threads, 1);
    ASSERT_OK(tn_backend_set_config(backend, "threads", "3", &test_error));
    ck_assert_uint_eq(backend->threads, 3);
    const tn_type type = test_type("u8[70000000]");
    ASSERT_FAILS(tn_tensor_create(runtime, &type, &tensor, &test_error), TN_ERROR_MEMORY,
                 "the memory limit of 67108864");
    tn_backend_release(backend);
    tn_runtime_release(runtime);
    umount("/proc/self/cgroup");
    umount("/proc/self/mountinfo");
}
END_TEST

TEST_SUITE(container) {
    tcase_add_loop_test(tests, limits_are_read, 0, TN_LENGTH(rows));
    tcase_add_test(tests, the_defaults_keep_within_the_container);
}
