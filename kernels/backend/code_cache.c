/* An entry is its whole key, a NUL, the code and a checksum. So a file that is damaged, or that
 * only shares a hash, is never run. The disk is an optimisation: its failures are ignored. */
#include "kernels/backend/code_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/fork.h"
#include "base/path.h"
#include "base/publish.h"

#define IN_MEMORY 32
#define ON_DISK 256
#define SUFFIX ".code"
#define MOST_BYTES (64 * GE_MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, compiling = PTHREAD_MUTEX_INITIALIZER;
static struct ge_text in_memory[IN_MEMORY];
static int oldest;

GE_AFTER_FORK(reset_locks)
{
    if (pthread_mutex_trylock(&lock) != 0) /* an entry may be half replaced */
        memset(in_memory, 0, sizeof in_memory);
    pthread_mutex_init(&lock, NULL);
    pthread_mutex_init(&compiling, NULL);
}

/* Code that someone else could have written must not be run. */
static int open_cache_folder(void)
{
    const char *service = getenv("CACHE_DIRECTORY"), *base = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    struct ge_path path;
    if (service && *service) {
        path = ge_path_of("%s", service);
    } else if ((base && *base) || (home && *home)) {
        path =
            base && *base ? ge_path_of("%s/gpuenhd", base) : ge_path_of("%s/.cache/gpuenhd", home);
        mkdir(ge_folder_of(path.text).text, 0700);
        mkdir(path.text, 0700);
    } else {
        return -1;
    }
    struct stat info;
    int folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || (fstat(folder, &info) == 0 && info.st_uid == geteuid() &&
                       !(info.st_mode & (S_IWGRP | S_IWOTH))))
        return folder;
    close(folder);
    return -1;
}

static bool has_key(const struct ge_text *entry, const struct ge_text *key)
{
    return entry->length > key->length + sizeof(uint64_t) &&
           memcmp(entry->data, key->data, key->length + 1) == 0;
}

static bool read_entry(int folder, const char *name, const struct ge_text *key,
                       struct ge_text *entry)
{
    if (folder < 0 || ge_read_file(folder, name, MOST_BYTES, entry) != 0 || !has_key(entry, key))
        return false;
    uint64_t sum = ge_hash(entry->data, entry->length - sizeof sum);
    return memcmp(&sum, entry->data + entry->length - sizeof sum, sizeof sum) == 0;
}

/* Each new entry displaces the oldest, once the folder is full. */
static void make_room(int folder)
{
    struct ge_entries files = {0};
    const char *victim = NULL;
    int count = 0;
    time_t earliest = 0;
    struct stat info;
    ge_list(folder, ".", &files);
    for (int i = 0; i < files.count; i++) {
        if (!strstr(files.name[i], SUFFIX) || fstatat(folder, files.name[i], &info, 0) != 0)
            continue;
        if (!count++ || info.st_mtime < earliest) {
            earliest = info.st_mtime;
            victim = files.name[i];
        }
    }
    if (count >= ON_DISK)
        unlinkat(folder, victim, 0);
    ge_entries_free(&files);
}

static int compile_entry(const struct ge_code_request *request, struct ge_text *entry,
                         struct ge_error *err)
{
    const struct ge_text *key = request->key;
    entry->length = 0;
    ge_text_add(entry, key->data, key->length + 1);
    int status = request->compile(request->context, key->data, entry, err);
    if (status || entry->failed)
        return status ? status : ge_fail_memory(err);
    uint64_t sum = ge_hash(entry->data, entry->length);
    ge_text_add(entry, &sum, sizeof sum);
    return entry->failed ? ge_fail_memory(err) : 0;
}

static int make_entry(const struct ge_code_request *request, struct ge_text *entry,
                      struct ge_error *err)
{
    const struct ge_text *key = request->key;
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64 SUFFIX, ge_hash(key->data, key->length));
    int folder = open_cache_folder(), status = 0;
    if (request->afresh || !read_entry(folder, name, key, entry)) {
        status = compile_entry(request, entry, err);
        if (!status && folder >= 0) {
            make_room(folder);
            ge_publish_bytes(folder, name, entry->data, entry->length, GE_REPLACE_EXISTING);
        }
    }
    if (folder >= 0)
        close(folder);
    return status;
}

static void copy_code(const struct ge_text *entry, const struct ge_text *key, struct ge_text *code)
{
    ge_text_add(code, entry->data + key->length + 1,
                entry->length - key->length - 1 - sizeof(uint64_t));
}

/* Or IN_MEMORY. Needs the lock. */
static int index_of(const struct ge_text *key)
{
    int at = 0;
    while (at < IN_MEMORY && !has_key(&in_memory[at], key))
        at++;
    return at;
}

static bool find_in_memory(const struct ge_text *key, struct ge_text *code)
{
    pthread_mutex_lock(&lock);
    int at = index_of(key);
    if (at < IN_MEMORY)
        copy_code(&in_memory[at], key, code);
    pthread_mutex_unlock(&lock);
    return at < IN_MEMORY;
}

/* Takes over the entry. */
static void put_in_memory(const struct ge_text *key, struct ge_text *entry)
{
    pthread_mutex_lock(&lock);
    int at = index_of(key);
    if (at == IN_MEMORY) {
        at = oldest;
        oldest = (oldest + 1) % IN_MEMORY;
    }
    free(in_memory[at].data);
    in_memory[at] = *entry;
    pthread_mutex_unlock(&lock);
    *entry = (struct ge_text){0};
}

/* One at a time, so that many jobs with a new kernel compile it once. */
static int fetch(const struct ge_code_request *request, struct ge_text *code, struct ge_error *err)
{
    const struct ge_text *key = request->key;
    struct ge_text entry = {0};
    int status = 0;
    pthread_mutex_lock(&compiling);
    if ((request->afresh || !find_in_memory(key, code)) &&
        !(status = make_entry(request, &entry, err))) {
        copy_code(&entry, key, code);
        put_in_memory(key, &entry);
    }
    pthread_mutex_unlock(&compiling);
    free(entry.data);
    return status;
}

int ge_cached_code(const struct ge_code_request *request, struct ge_text *code,
                   struct ge_error *err)
{
    if (request->key->failed)
        return ge_fail_memory(err);
    bool found = !request->afresh && find_in_memory(request->key, code);
    int status = found ? 0 : fetch(request, code, err);
    return !status && code->failed ? ge_fail_memory(err) : status;
}
