/* Threads that write one file in memory, whether or not the kernel grants huge pages. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/file.h"
#include "io/write/sink.h"

#define PIECE ((size_t)1000003) /* so that neighbours share pages */
#define PIECES 90
#define HOLE 50 /* a piece that nobody writes */
#define THREADS 6

enum { POPULATE_WRITE = 23, COLLAPSE = 25 };

struct kernel {
    int collapses; /* that it grants before it refuses */
    bool populates;
};

static struct kernel kernel;
static atomic_int asked, asked_over_data;

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* This takes the place of the C library's. The real kernel may refuse where this one grants. */
int madvise(void *address, size_t size, int advice)
{
    bool refused = advice == POPULATE_WRITE && !kernel.populates;
    if (advice == COLLAPSE) {
        asked_over_data += !is_zero(address, size);
        refused = asked++ >= kernel.collapses;
    }
    long result = refused ? -1 : syscall(SYS_madvise, address, size, advice);
    if (refused)
        errno = EINVAL;
    return advice == COLLAPSE && !refused ? 0 : (int)result;
}

struct sink_case {
    struct ge_sink sink;
    uint8_t *content;
    int pieces;
    atomic_int next, failures;
};

/* Outwards from a third of the way in, as a COG's levels grow. */
static void *write_pieces(void *argument)
{
    struct sink_case *writing = argument;
    for (int turn; (turn = writing->next++) < 2 * writing->pieces;) {
        int piece = writing->pieces / 3 + (turn % 2 ? -1 - turn / 2 : turn / 2);
        if (piece < 0 || piece >= writing->pieces || piece == HOLE)
            continue;
        uint64_t offset = (uint64_t)piece * PIECE;
        struct iovec parts[] = {{writing->content + offset, 4},
                                {writing->content + offset + 4, PIECE - 4}};
        writing->failures += ge_sink_write(&writing->sink, parts, 2, offset) != 0;
    }
    return NULL;
}

static void write_and_read_back(struct kernel chosen, int pieces)
{
    kernel = chosen;
    asked = asked_over_data = 0;
    size_t size = (size_t)pieces * PIECE;
    struct sink_case writing = {.content = malloc(size), .pieces = pieces};
    uint8_t *read = malloc(size);
    assert_true(writing.content && read);
    for (size_t i = 0; i < size; i++)
        writing.content[i] = i / PIECE == HOLE ? 0 : (uint8_t)(1 + i % 251);

    int fd = memfd_create("", 0);
    ge_sink_open(&writing.sink, fd);
    ge_sink_expect(&writing.sink, size);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_pieces, &writing), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(writing.failures, 0);
    assert_int_equal(ge_sink_finish(&writing.sink, size), 0);
    ge_sink_close(&writing.sink);

    struct stat file;
    assert_int_equal(fstat(fd, &file), 0);
    assert_int_equal(file.st_size, size);
    assert_in_range(file.st_blocks * 512, 1, size + GE_HUGE_PAGE);
    assert_int_equal(ge_pread_all(fd, read, size, 0), 0);
    assert_int_equal(memcmp(read, writing.content, size), 0);
    assert_int_equal(asked_over_data, 0);
    close(fd);
    free(read);
    free(writing.content);
}

static void each_span_is_made_once_and_before_its_data(void **state)
{
    (void)state;
    write_and_read_back((struct kernel){PIECES, true}, PIECES);
    assert_int_equal(asked, 9); /* spans of 8 MiB, from 16 MiB to 90 MB */
}

static void a_small_file_asks_for_nothing(void **state)
{
    (void)state;
    write_and_read_back((struct kernel){PIECES, true}, 16);
    assert_int_equal(asked, 0);
}

static void a_refusal_costs_no_data_and_ends_the_asking(void **state)
{
    (void)state;
    const struct kernel kernels[] = {{2, true}, {0, true}, {0, false}};
    for (int i = 0; i < GE_COUNT(kernels); i++) {
        write_and_read_back(kernels[i], PIECES);
        assert_in_range(asked - kernels[i].collapses, 1, THREADS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_span_is_made_once_and_before_its_data),
        cmocka_unit_test(a_small_file_asks_for_nothing),
        cmocka_unit_test(a_refusal_costs_no_data_and_ends_the_asking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
