/* Arrays in random layouts, on the host or a GPU, and jobs on them through the library. */
#ifndef GE_TESTS_ARRAYS_H
#define GE_TESTS_ARRAYS_H

#include "include/gpuenh.h"
#include "tests/support/harness.h"

#define ARRAY_GAP 0xa5 /* every byte that is no sample's */

struct test_array {
    int64_t shape[3], strides[3];
    size_t size; /* of a sample */
    char *memory;
    size_t bytes, first;         /* of the memory, and where in it the first sample is */
    const struct ge_device *gpu; /* or NULL */
    void *copy;                  /* of the memory, on that */
};

/* With no `random` it is dense. Else its axes may be in any order, reversed, padded and unaligned.
 */
struct test_array array_new(struct harness_case *random, const int64_t shape[3], size_t size);
void array_free(struct test_array *array);

/* Samples count in the order of a dense array. */
int64_t array_count(const struct test_array *array);
char *array_item(const struct test_array *array, int64_t index);

/* Puts a copy on a GPU, unless that is NULL, and brings it back. */
void array_send(struct test_array *array, const struct ge_device *gpu);
void array_fetch(struct test_array *array);

/* These two say where the library finds it. */
void *array_data(const struct test_array *array);
int array_device(const struct test_array *array);

/* Fails unless only samples were written. Wipes them. */
void array_check_gaps(struct test_array *array);

/* Fails with the library's message unless a call returned `code`, with `words` in the message. */
#define CALL(call) library_expect(call, 0, "", __FILE__, __LINE__)
#define REFUSED(call, code, words) library_expect(call, code, words, __FILE__, __LINE__)
void library_expect(int got, int code, const char *words, const char *file, int line);

gpuenh_engine *library_engine(const char *settings);

/* `settings` are SECTION.KEY=VALUE, separated by semicolons. */
gpuenh_job *library_job(gpuenh_engine *engine, const char *settings);

/* Starts it, and returns how it ended. */
int library_run(gpuenh_job *job);

void library_give_input(gpuenh_job *job, const struct test_array *array, const char *type);

/* Makes the array that the job asks for, and gives it. */
struct test_array library_give_output(gpuenh_job *job, struct harness_case *random,
                                      const struct ge_device *gpu);

#endif
