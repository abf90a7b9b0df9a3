#include "kernels/user/cc.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "kernels/simd.h"

#define MOST_BYTES (32 * GE_MIB)

/* The sanitizers' handlers are in cpu.inc, so their library is kept out. Sums wrap, as on a GPU,
 * which leaves only divisions to check for overflow. C11's plain `inline` defines no function. */
static const char common_options[] =
    "-std=c11 -O3 -pipe -fPIC -shared -fvisibility=hidden -fno-math-errno -fno-trapping-math "
    "-fgnu89-inline -ffp-contract=fast -Werror=implicit-function-declaration -Werror=return-type "
    "-Werror=implicit-int -fsanitize=integer-divide-by-zero,signed-integer-overflow,bounds "
    "-fno-sanitize-recover=all -fwrapv -nodefaultlibs -Wl,-z,defs -o code.so source.c -lm -lc "
    "-lgcc";

static const char *const isa_options[] = {
    [GE_ISA_PORTABLE] = "",
    [GE_ISA_AVX2] = "-mavx2 -mfma",
    [GE_ISA_AVX512] = "-mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprefer-vector-width=512",
};

struct cc {
    struct ge_path path;
    char options[sizeof common_options + 96];
};

/* The file's size and date stand for its version, which would cost a process to ask for. */
static bool find_compiler(struct ge_path *path, struct stat *info)
{
    const char *name = getenv("GPUENH_CC"), *folders = getenv("PATH");
    name = name && *name ? name : "cc";
    *path = ge_path_of("%s", name);
    if (strchr(name, '/'))
        return name[0] == '/' && stat(path->text, info) == 0;
    for (const char *at = folders ? folders : "/usr/bin"; *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        *path = ge_path_of("%.*s/%s", length, at, name);
        if (*at == '/' && access(path->text, X_OK) == 0 && stat(path->text, info) == 0)
            return true;
        at += length;
    }
    return false;
}

/* Runs the compiler in `folder`, with its messages in English in the file "log". */
static int spawn(const struct cc *cc, const char *folder, pid_t *child)
{
    char options[sizeof cc->options], path[2 * PATH_MAX];
    struct ge_path temporary = ge_path_of("TMPDIR=%s", folder);
    char *argv[48] = {(char *)cc->path.text}, *env[] = {"LC_ALL=C", path, temporary.text, NULL},
         *state;
    snprintf(path, sizeof path, "PATH=%s", getenv("PATH") ? getenv("PATH") : "/usr/bin");
    memcpy(options, cc->options, sizeof options);
    for (int i = 1; i < GE_COUNT(argv) - 1; i++)
        argv[i] = strtok_r(i == 1 ? options : NULL, " ", &state);

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, heeded; /* the compiler waits for children of its own */
    sigemptyset(&none);
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGCHLD);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    bool ready =
        !posix_spawn_file_actions_addchdir_np(&actions, folder) &&
        !posix_spawn_file_actions_addopen(&actions, 0, "source.c", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&actions, 1, "log", O_WRONLY | O_CREAT, 0600) &&
        !posix_spawn_file_actions_adddup2(&actions, 1, 2) &&
        !posix_spawnattr_setsigmask(&attributes, &none) &&
        !posix_spawnattr_setsigdefault(&attributes, &heeded) &&
        !posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int code = ready ? posix_spawn(child, cc->path.text, &actions, &attributes, argv, env) : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int compile_in(const struct cc *cc, const char *name, int folder,
                      const struct ge_user_kernel *kernel, struct ge_text *code,
                      struct ge_error *err)
{
    pid_t child;
    int outcome = 0;
    errno = spawn(cc, name, &child);
    if (errno)
        return ge_fail_errno(err, GE_ERR_SETTING, "%s: cannot run %s", kernel->path, cc->path.text);
    /* If SIGCHLD is ignored, or a host reaps all children, this fails once the child has ended. */
    if (TEMP_FAILURE_RETRY(waitpid(child, &outcome, 0)) < 0)
        outcome = W_EXITCODE(faccessat(folder, "code.so", F_OK, 0) != 0, 0);
    if (WIFSIGNALED(outcome))
        return ge_fail(err, GE_ERR_NOMEM, "%s: the compiler was killed (%s)", kernel->path,
                       strsignal(WTERMSIG(outcome)));
    struct ge_text made = {0};
    int status = 0;
    if (ge_read_file(folder, outcome ? "log" : "code.so", MOST_BYTES, &made) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot read what %s made", kernel->path,
                               cc->path.text);
    else if (outcome)
        status = ge_user_compile_error(kernel, made.data ? made.data : "", err);
    else
        ge_text_add(code, made.data, made.length);
    free(made.data);
    return status;
}

static int compile(const struct ge_compiler *compiler, const struct ge_user_kernel *kernel,
                   const char *source, struct ge_text *code, struct ge_error *err)
{
    static const char *const files[] = {"source.c", "code.so", "log"};
    const char *base = getenv("TMPDIR");
    struct ge_path made = ge_path_of("%s/gpuenh-cc-XXXXXX", base && *base == '/' ? base : "/tmp");
    char *name = made.text;
    if (!mkdtemp(name))
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot make %s to compile in", kernel->path,
                             name);
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int fd = folder < 0 ? -1 : openat(folder, files[0], O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    int status = fd < 0 || ge_write_all(fd, source, strlen(source)) != 0
                     ? ge_fail_errno(err, GE_ERR_IO, "%s: cannot write in %s", kernel->path, name)
                     : compile_in(compiler->context, name, folder, kernel, code, err);
    if (fd >= 0)
        close(fd);
    for (int i = 0; folder >= 0 && i < GE_COUNT(files); i++)
        unlinkat(folder, files[i], 0);
    if (folder >= 0)
        close(folder);
    rmdir(name);
    return status;
}

int ge_user_cpu_code(const struct ge_step *step, struct ge_text *code, struct ge_error *err)
{
    struct cc cc;
    struct stat info;
    if (!find_compiler(&cc.path, &info))
        return ge_fail(
            err, GE_ERR_SETTING,
            "%s: a C compiler is needed to run it on the CPU; install gcc, or set GPUENH_CC",
            ge_user_kernel_of(step)->path);
    snprintf(cc.options, sizeof cc.options, "%s %s", isa_options[ge_isa()], common_options);
    char identity[sizeof cc + 64];
    snprintf(identity, sizeof identity, "cc %jd %jd %s", (intmax_t)info.st_size,
             (intmax_t)info.st_mtime, cc.options);
    return ge_user_code(step, &(struct ge_compiler){identity, GE_TARGET_CPU, compile, &cc}, code,
                        err);
}
