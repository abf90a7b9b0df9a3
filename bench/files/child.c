#include "bench/files/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"

static struct ge_path beside_this_program(const char *name)
{
    char self[PATH_MAX];
    struct ge_path path = {""};
    if (realpath("/proc/self/exe", self))
        path = ge_path_of("%s/%s", ge_folder_of(self).text, name);
    return access(path.text, X_OK) == 0 ? path : ge_path_of("%s", name);
}

struct command_line {
    const char **word;
    int count;
    struct ge_path program;
    char devices[256];
};

static void pass_on(const struct ge_options *options, struct command_line *line)
{
    for (int i = 0; i < options->count; i++) {
        const struct ge_override *given = &options->override[i];
        if (given->name)
            snprintf(line->devices, sizeof line->devices, "%s=%s", given->name, given->value);
        line->word[line->count++] = "-s";
        line->word[line->count++] = given->name ? line->devices : given->value;
    }
}

/* Returns false without memory. */
static bool compose(struct command_line *line, const struct ge_options *options,
                    const char *const *words)
{
    size_t most = 2 * (size_t)options->count + 2;
    for (int i = 1; words[i]; i++)
        most++;
    line->word = calloc(most, sizeof *line->word);
    if (!line->word)
        return false;
    if (strncmp(words[0], "gpuenh", 6) == 0) {
        line->program = beside_this_program(words[0]);
        line->word[line->count++] = line->program.text;
        if (strcmp(*words++, "gpuenh") == 0)
            line->word[line->count++] = *words++;
        pass_on(options, line);
    }
    while (*words)
        line->word[line->count++] = *words++;
    return true;
}

int ge_child_start(struct ge_child *child, const struct ge_workdir *dir, const char *const *words,
                   struct ge_error *err)
{
    *child = (struct ge_child){.progress = dir->progress, .name = words[0], .seconds = -ge_now()};
    child->log = ge_path_of("%s/%s.log", dir->path.text, words[0]);
    struct command_line line = {0};
    if (!compose(&line, dir->call ? &dir->call->options : &(struct ge_options){0}, words))
        return ge_fail_memory(err);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, child->log.text, O_WRONLY | O_CREAT | O_TRUNC,
                                     0644);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    int code = posix_spawnp(&child->pid, line.word[0], &actions, NULL, (char **)line.word, environ);
    posix_spawn_file_actions_destroy(&actions);
    free((void *)line.word);
    errno = code;
    return code ? ge_fail_errno(err, GE_ERR_NOINPUT, "cannot run %s", words[0]) : 0;
}

/* getrusage() would count this process's peak too, which a child inherits. */
static double peak_resident(pid_t pid)
{
    char line[128];
    FILE *file = fopen(GE_PATH("/proc/%d/status", (int)pid), "re");
    double bytes = 0;
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "VmHWM:", 6) == 0)
            bytes = 1024 * strtod(line + 6, NULL);
    if (file)
        fclose(file);
    return bytes;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + 1e-6 * (double)time.tv_usec;
}

void ge_child_stop(struct ge_child *child)
{
    if (child->pid && !child->stopped)
        kill(child->pid, SIGTERM);
    child->stopped = true;
}

bool ge_child_running(struct ge_child *child)
{
    if (!child->pid)
        return false;
    if (child->progress->cancel)
        ge_child_stop(child);
    struct rusage usage = {0};
    if (wait4(child->pid, &child->wait_status, WNOHANG, &usage) == 0)
        return true;
    child->pid = 0;
    child->seconds += ge_now();
    child->cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    return false;
}

void ge_last_line(const char *path, char *line, size_t size)
{
    char next[1024];
    *line = '\0';
    FILE *file = fopen(path, "re");
    while (file && fgets(next, sizeof next, file))
        snprintf(line, size, "%.*s", (int)strcspn(next, "\n"), next);
    if (file)
        fclose(file);
}

int ge_child_finish(struct ge_child *child, struct ge_error *err)
{
    while (ge_child_running(child)) {
        child->resident = fmax(child->resident, peak_resident(child->pid));
        double elapsed = ge_now() + child->seconds;
        ge_sleep(GE_CLAMP(elapsed / 200, 1e-4, 2e-3)); /* a short run needs a fine clock */
    }
    if (child->progress->cancel)
        return ge_fail(err, GE_ERR_CANCELLED, "interrupted");
    if (child->wait_status == 0)
        return 0;
    char line[sizeof err->text];
    ge_last_line(child->log.text, line, sizeof line);
    return ge_fail(err, GE_ERR_IO, "%s failed: %s", child->name,
                   WIFSIGNALED(child->wait_status) ? strsignal(WTERMSIG(child->wait_status))
                                                   : line);
}

int ge_child_run(struct ge_child *child, const struct ge_workdir *dir, const char *const *words,
                 struct ge_error *err)
{
    int status = ge_child_start(child, dir, words, err);
    return status ? status : ge_child_finish(child, err);
}
