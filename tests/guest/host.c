/* A host with every awkward habit, for tests/e2e/test_guest.py.
 *
 *   host CASE IN OUT SETTINGS [KERNEL]
 *
 * It prints nothing and exits with 0 if the library behaved. */
#include <dirent.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tiffio.h>
#include <unistd.h>

#include "include/gpuenh.h"

#define CHECK(claim) check(claim, #claim)
#define FORKS 8

static const char *in, *out, *settings, *kernel;

static void check(bool holds, const char *claim)
{
    if (holds)
        return;
    fprintf(stderr, "not so: %s (%s)\n", claim, gpuenh_last_error());
    _exit(1);
}

static gpuenh_engine *open_engine(void)
{
    gpuenh_engine *engine;
    CHECK(!gpuenh_engine_open(&engine, "[engine]\ndevices = cpu\nthreads = 2"));
    return engine;
}

static gpuenh_job *start(gpuenh_engine *engine, const char *path)
{
    gpuenh_job *job;
    CHECK(!gpuenh_job_new(&job, engine));
    CHECK(!kernel || !gpuenh_job_add_kernel(job, kernel));
    CHECK(!gpuenh_job_configure(job, "job", settings, (int64_t)strlen(settings)));
    CHECK(!gpuenh_job_input_file(job, in));
    CHECK(!gpuenh_job_output_file(job, path, true));
    CHECK(!gpuenh_job_start(job, NULL));
    return job;
}

static int run(gpuenh_engine *engine, const char *path)
{
    gpuenh_job *job = start(engine, path);
    int code = gpuenh_job_wait(job, -1);
    gpuenh_job_free(job);
    return code;
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int count_inheritable(void)
{
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    return count;
}

static pid_t main_thread;
static atomic_bool strayed;

static void on_alarm(int number)
{
    (void)number;
    strayed |= gettid() != main_thread;
}

static void on_tiff(const char *module, const char *format, va_list args)
{
    (void)module, (void)args;
    fprintf(stderr, "libtiff: %s\n", format);
}

struct state {
    struct sigaction action[NSIG];
    sigset_t mask;
    struct rlimit files;
    int priority, rounding, traps, flags;
    char comma[8], *environment[512];
};

static void read_state(struct state *state)
{
    memset(state, 0, sizeof *state);
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state->action[number].sa_handler = action.sa_handler;
    }
    pthread_sigmask(SIG_BLOCK, NULL, &state->mask);
    getrlimit(RLIMIT_NOFILE, &state->files);
    state->priority = getpriority(PRIO_PROCESS, 0);
    state->rounding = fegetround();
    state->traps = fegetexcept();
    state->flags = fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
    snprintf(state->comma, sizeof state->comma, "%.1f", 0.5);
    for (int i = 0; i < 512 && environ[i]; i++)
        state->environment[i] = environ[i];
}

static void keep_habits(void)
{
    static struct state before, after;
    CHECK(setlocale(LC_ALL, ""));
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    TIFFSetErrorHandler(on_tiff);
    TIFFSetWarningHandler(on_tiff);
    signal(SIGCHLD, SIG_IGN);
    main_thread = gettid();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    int inheritable = count_inheritable(), threads = count_entries("/proc/self/task");
    read_state(&before);
    CHECK(strcmp(before.comma, "0,5") == 0);

    gpuenh_engine *engine = open_engine();
    CHECK(!run(engine, out));
    CHECK(count_inheritable() == inheritable);
    gpuenh_engine_close(engine);

    read_state(&after);
    CHECK(memcmp(&before, &after, sizeof before) == 0); // NOLINT(bugprone-suspicious-memory-*)
    CHECK(TIFFSetErrorHandler(NULL) == on_tiff && TIFFSetWarningHandler(NULL) == on_tiff);
    CHECK(!strayed);
    while (count_entries("/proc/self/task") > threads) /* a joined thread is listed for a moment */
        usleep(1000);
}

/* The first engine leaves what is loaded for good. */
static void leave_nothing(void)
{
    int threads = count_entries("/proc/self/task"), descriptors = 0;
    for (int round = 0; round < 2; round++) {
        descriptors = count_entries("/proc/self/fd");
        gpuenh_engine *engine = open_engine();
        CHECK(!run(engine, out));
        gpuenh_engine_close(engine);
        while (count_entries("/proc/self/task") > threads)
            usleep(1000);
    }
    CHECK(count_entries("/proc/self/fd") == descriptors);
}

/* Whether or not there is an OpenCL device. */
static void start_drivers(void)
{
    static struct state before, after;
    gpuenh_engine *engine = NULL;
    read_state(&before);
    gpuenh_engine_open(&engine, "[engine]\ndevices = opencl");
    gpuenh_engine_close(engine);
    read_state(&after);
    for (int number = 1; number < NSIG; number++)
        CHECK(before.action[number].sa_handler == after.action[number].sa_handler);
}

static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
    gpuenh_engine *engine = open_engine();
    CHECK(run(engine, out) != 0 && strstr(gpuenh_last_error(), "too large"));
    gpuenh_engine_close(engine);
}

static void *keep_busy(void *engine)
{
    for (;;)
        CHECK(!run(engine, out));
    return NULL;
}

static void be_child(gpuenh_engine *inherited, gpuenh_job *running)
{
    gpuenh_job *job;
    CHECK(gpuenh_job_new(&job, inherited) && strstr(gpuenh_last_error(), "fork"));
    CHECK(gpuenh_job_wait(running, -1) && strstr(gpuenh_last_error(), "fork"));
    gpuenh_job_free(running);
    gpuenh_engine_close(inherited);
    gpuenh_engine *engine = open_engine();
    char path[4096];
    snprintf(path, sizeof path, "%s.child.tif", out);
    CHECK(!run(engine, path));
    gpuenh_engine_close(engine);
    exit(0);
}

static void fork_while_busy(void)
{
    gpuenh_engine *engine = open_engine();
    gpuenh_job *running = start(engine, out);
    pthread_t thread;
    pthread_create(&thread, NULL, keep_busy, engine);
    for (int i = 0; i < FORKS; i++) {
        int outcome;
        pid_t child = fork();
        if (!child)
            be_child(engine, running);
        CHECK(waitpid(child, &outcome, 0) == child && outcome == 0);
    }
    CHECK(!gpuenh_job_wait(running, -1));
    _exit(0);
}

static gpuenh_job *last_job;

/* Stands for the handlers with which CUDA and GDAL destroy themselves. */
static void check_ended(void)
{
    CHECK(gpuenh_job_wait(last_job, -1) == 75);
}

static void exit_while_busy(void)
{
    last_job = start(open_engine(), out);
    atexit(check_ended);
}

/* The test writes a line once the server has stalled. */
static void cancel_when_told(void)
{
    gpuenh_engine *engine = open_engine();
    gpuenh_job *job = start(engine, out);
    getchar();
    gpuenh_job_cancel(job);
    CHECK(gpuenh_job_wait(job, -1) == 75 && strstr(gpuenh_last_error(), "cancelled"));
    gpuenh_job_free(job);
    puts("cancelled");
    fflush(stdout);
    getchar();
    CHECK(!run(engine, out));
    gpuenh_engine_close(engine);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"habits", keep_habits},      {"drivers", start_drivers},
                 {"leftovers", leave_nothing}, {"limit", limit_file_size},
                 {"fork", fork_while_busy},    {"exit", exit_while_busy},
                 {"cancel", cancel_when_told}};
    CHECK(argc >= 5);
    in = argv[2], out = argv[3], settings = argv[4], kernel = argv[5];
    size_t at = 0;
    while (strcmp(cases[at].name, argv[1]) != 0)
        CHECK(++at < sizeof cases / sizeof *cases);
    cases[at].run();
    return 0;
}
