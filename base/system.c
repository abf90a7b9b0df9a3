#include "base/system.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double ge_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double ge_thread_time(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void ge_sleep(double seconds)
{
    if (seconds <= 0)
        return;
    struct timespec left = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

/* The file's number, divided by its second if it has two. Infinite for "max", -1 or no file. */
static double read_limit(const char *folder, const char *name)
{
    char path[PATH_MAX + 64], line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    bool got = fgets(line, sizeof line, file) != NULL;
    fclose(file);
    char *rest;
    double value = strtod(line, &rest), period = strtod(rest, NULL);
    if (!got || value <= 0)
        return INFINITY;
    return period > 0 ? value / period : value;
}

static double unified_cpus(const char *folder)
{
    return read_limit(folder, "cpu.max");
}

static double legacy_cpus(const char *folder)
{
    double quota = read_limit(folder, "cpu.cfs_quota_us");
    return isinf(quota) ? quota : quota / read_limit(folder, "cpu.cfs_period_us");
}

static double unified_memory(const char *folder)
{
    return fmin(read_limit(folder, "memory.max"), read_limit(folder, "memory.high"));
}

static double legacy_memory(const char *folder)
{
    return read_limit(folder, "memory.limit_in_bytes");
}

static bool lists_controller(char *list, const char *controller)
{
    if (!*controller)
        return !*list;
    for (char *name; (name = strsep(&list, ","));)
        if (strcmp(name, controller) == 0)
            return true;
    return false;
}

/* The lowest limit from this process's group up to the root. Version 2 has no controller name. */
static double cgroup_limit(const char *controller, double (*limit_in)(const char *))
{
    double least = INFINITY;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return least;
    char line[PATH_MAX - 64], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group || !lists_controller(controllers, controller))
            continue;
        group[strcspn(group, "\n")] = '\0';
        for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
            *slash = '\0';
            snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", controller, group);
            least = fmin(least, limit_in(folder));
        }
    }
    fclose(file);
    return least;
}

int ge_cpu_count(void)
{
    cpu_set_t set;
    double cpus = sched_getaffinity(0, sizeof set, &set) == 0
                      ? CPU_COUNT(&set)
                      : (double)sysconf(_SC_NPROCESSORS_ONLN);
    cpus = fmin(cpus, fmin(cgroup_limit("", unified_cpus), cgroup_limit("cpu", legacy_cpus)));
    return (int)fmax(ceil(cpus), 1);
}

size_t ge_memory_limit(void)
{
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double group = fmin(cgroup_limit("", unified_memory), cgroup_limit("memory", legacy_memory));
    return (size_t)fmin(physical, group);
}

static size_t room_under(int resource, size_t used)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    return limit.rlim_cur - GE_MIN(limit.rlim_cur, used);
}

size_t ge_address_room(void)
{
    enum { SIZE = 0, DATA = 5, FIELDS }; /* of statm, in pages */
    char line[256] = "", *rest = line;
    FILE *file = fopen("/proc/self/statm", "re");
    if (file) {
        (void)!fgets(line, sizeof line, file);
        fclose(file);
    }
    size_t used[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        used[i] = strtoull(rest, &rest, 10) * (size_t)sysconf(_SC_PAGESIZE);
    size_t all = room_under(RLIMIT_AS, used[SIZE]), data = room_under(RLIMIT_DATA, used[DATA]);
    return GE_MIN(all, data);
}

void ge_allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}
