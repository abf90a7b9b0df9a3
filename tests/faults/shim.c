/* Injects faults into a program through LD_PRELOAD, so that the product needs no hooks.
 *
 * Each call below becomes a line: "create PATH", "write PATH", "truncate PATH", "sync PATH",
 * "rename FROM TO", "unlink PATH", "mkdir PATH", "read PATH", "watch PATH" or "alloc CALLER".
 * The last is seen only with FAULT_ON=alloc, and from main() on.
 *
 *     FAULT_ON     the lines to act on, as a pattern of fnmatch() with its extensions
 *     FAULT_AT     only the Nth of them, from 1
 *     FAULT_WHILE  only while this file exists
 *     FAULT_DO     kill (a write is torn), crash, hold (until FAULT_WHILE is gone), or an errno
 *     FAULT_HOLD   the Nth of them is held first, whatever FAULT_DO says
 *     FAULT_TRACE  a file that gets each matching line, with ! before those acted on
 *
 * FAULT_PLAIN_RENAME makes rename refuse all flags, as it does on NFS. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static const char *pattern, *action, *gate;
static long only, held;
static int trace = -1;
static bool on_alloc;
static atomic_long matches;

__attribute__((constructor)) static void read_variables(void)
{
    pattern = getenv("FAULT_ON");
    action = getenv("FAULT_DO");
    gate = getenv("FAULT_WHILE");
    only = getenv("FAULT_AT") ? atol(getenv("FAULT_AT")) : 0;
    held = getenv("FAULT_HOLD") ? atol(getenv("FAULT_HOLD")) : 0;
    if (getenv("FAULT_TRACE"))
        trace = REAL(open64)(getenv("FAULT_TRACE"), O_WRONLY | O_CREAT | O_APPEND, 0666);
}

typedef int program(int argc, char **argv, char **environment);
static program *real_main;

/* Before main(), the CUDA runtime registers its kernels without checking its allocations. */
static int start_main(int argc, char **argv, char **environment)
{
    on_alloc = pattern && strcmp(pattern, "alloc") == 0;
    return real_main(argc, argv, environment);
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __libc_start_main(program *main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack);
int __libc_start_main(program *main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack)
{
    real_main = main;
    return REAL(__libc_start_main)(start_main, argc, argv, init, fini, loader_fini, stack);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool gate_is_open(void)
{
    return !gate || access(gate, F_OK) == 0;
}

static bool is_chosen(const char *line)
{
    if (!pattern || (!on_alloc && fnmatch(pattern, line, FNM_EXTMATCH) != 0))
        return false;
    bool chosen = action && gate_is_open() && (++matches == only || !only);
    struct iovec parts[] = {{"!", chosen}, {(char *)line, strlen(line)}, {"\n", 1}};
    if (trace >= 0)
        syscall(SYS_writev, trace, parts, 3);
    return chosen;
}

/* Returns whether the call is to fail. */
static bool act(void)
{
    if (strcmp(action, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(action, "crash") == 0)
        raise(SIGSEGV);
    while ((strcmp(action, "hold") == 0 || matches == held) && gate_is_open())
        usleep(2000);
    errno = atoi(action);
    return errno != 0;
}

struct call_line {
    char text[3 * PATH_MAX];
};

/* `name` is NULL for the descriptor itself. */
static void add_path(struct call_line *line, int fd, const char *name)
{
    char link[32], folder[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (fd != AT_FDCWD && readlink(link, folder, sizeof folder - 1) < 0)
        return;
    size_t used = strlen(line->text);
    snprintf(line->text + used, sizeof line->text - used, " %s%s%s", folder,
             *folder && name ? "/" : "", name ? name : "");
}

static bool is_chosen_call(const char *call, int fd, const char *name)
{
    if (on_alloc)
        return false;
    struct call_line line;
    snprintf(line.text, sizeof line.text, "%s", call);
    add_path(&line, fd, name);
    return is_chosen(line.text);
}

static bool fails(const char *call, int fd, const char *name)
{
    return is_chosen_call(call, fd, name) && act();
}

static mode_t mode_of(int flags, va_list args)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
}

static int open_at(int folder, const char *name, int flags, mode_t mode)
{
    return (flags & O_CREAT) && fails("create", folder, name)
               ? -1
               : REAL(openat64)(folder, name, flags, mode);
}

int openat64(int folder, const char *name, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = mode_of(flags, args);
    va_end(args);
    return open_at(folder, name, flags, mode);
}

int open64(const char *name, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = mode_of(flags, args);
    va_end(args);
    return open_at(AT_FDCWD, name, flags, mode);
}

/* An offset of -1 is the file's position. */
static ssize_t write_at(int fd, const struct iovec *parts, int count, off64_t offset)
{
    if (is_chosen_call("write", fd, NULL)) {
        if (strcmp(action, "kill") == 0 && count)
            pwritev64v2(fd, &(struct iovec){parts->iov_base, parts->iov_len / 2}, 1, offset, 0);
        if (act())
            return -1;
    }
    return pwritev64v2(fd, parts, count, offset, 0);
}

ssize_t write(int fd, const void *data, size_t size)
{
    return write_at(fd, &(struct iovec){(void *)data, size}, 1, -1);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return write_at(fd, &(struct iovec){(void *)data, size}, 1, offset);
}

ssize_t pwritev64(int fd, const struct iovec *parts, int count, off64_t offset)
{
    return write_at(fd, parts, count, offset);
}

ssize_t pread64(int fd, void *data, size_t size, off64_t offset)
{
    return fails("read", fd, NULL) ? -1 : REAL(pread64)(fd, data, size, offset);
}

int ftruncate64(int fd, off64_t size)
{
    return fails("truncate", fd, NULL) ? -1 : REAL(ftruncate64)(fd, size);
}

/* No test cuts the power, so none needs to wait for the disk. */
int fsync(int fd)
{
    return fails("sync", fd, NULL) ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    struct call_line line = {"rename"};
    add_path(&line, from_folder, from);
    add_path(&line, to_folder, to);
    if (!on_alloc && is_chosen(line.text) && act())
        return -1;
    if (flags && getenv("FAULT_PLAIN_RENAME")) {
        errno = EINVAL;
        return -1;
    }
    return REAL(renameat2)(from_folder, from, to_folder, to, flags);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return renameat2(from_folder, from, to_folder, to, 0);
}

int rename(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlinkat(int folder, const char *name, int flags)
{
    bool exists = faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    return exists && fails("unlink", folder, name) ? -1 : REAL(unlinkat)(folder, name, flags);
}

int unlink(const char *name)
{
    return unlinkat(AT_FDCWD, name, 0);
}

int mkdir(const char *name, mode_t mode)
{
    return fails("mkdir", AT_FDCWD, name) ? -1 : REAL(mkdir)(name, mode);
}

int inotify_add_watch(int fd, const char *name, uint32_t mask)
{
    return fails("watch", AT_FDCWD, name) ? -1 : REAL(inotify_add_watch)(fd, name, mask);
}

/* glibc's own names, since dlsym() allocates. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static bool allocation_fails(const void *caller)
{
    Dl_info library;
    char line[PATH_MAX];
    if (!on_alloc || !dladdr(caller, &library))
        return false;
    snprintf(line, sizeof line, "alloc %s", library.dli_fname);
    return is_chosen(line) && act();
}

void *malloc(size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return allocation_fails(__builtin_return_address(0)) ? NULL : __libc_memalign(alignment, size);
}

int posix_memalign(void **out, size_t alignment, size_t size)
{
    *out = aligned_alloc(alignment, size);
    return *out ? 0 : ENOMEM;
}
