/* How the CUDA back end reports missing and failing devices, which only the emulator can stage. */
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "kernels/survey/survey.h"
#include "tests/support/harness.h"

struct card {
    struct ge_device device;
    struct ge_lane lane;
    struct ge_image image; /* pinned, of two bands */
    struct ge_error err;
    pthread_t thread;
    int status;
};

#define SIDE 64

static const struct ge_backend *stage_machine(const char *devices, const char *faults)
{
#ifndef GE_EMULATED
    skip();
#endif
    setenv("GPUENH_EMULATE_DEVICES", devices, 1);
    setenv("GPUENH_EMULATE_MEMORY", "3", 1);
    setenv("GPUENH_EMULATE_FAULT", faults, 1);
    return ge_backend_cuda();
}

static void open_card(struct card *card, int ordinal)
{
    const struct ge_backend *cuda = ge_backend_cuda();
    void *memory;
    assert_int_equal(cuda->open(&card->device, ordinal, &card->err), 0);
    assert_int_equal(ge_lane_open(&card->lane, &card->device, &card->err), 0);
    assert_int_equal(
        cuda->alloc_pinned(&card->device, ge_image_bytes(SIDE, SIDE, 2), &memory, &card->err), 0);
    card->image = ge_image_over(memory, (struct ge_rect){0, 0, SIDE, SIDE}, 2);
    for (int i = 0; i < SIDE * SIDE; i++)
        card->image.data[i] = (float)ordinal;
}

static void close_card(struct card *card)
{
    ge_lane_close(&card->lane);
    card->device.backend->free_pinned(&card->device, card->image.data,
                                      ge_image_bytes(SIDE, SIDE, 2));
}

/* One launch, with warp shuffles: the first sample of the second band becomes the first's mean. */
static int launch(struct card *card)
{
    const struct ge_backend *cuda = card->device.backend;
    struct ge_image in = ge_image_view(&card->image, card->image.rect, 0, 1);
    struct ge_image mean = ge_image_view(&card->image, (struct ge_rect){0, 0, 1, 1}, 1, 1);
    int status = cuda->use(&card->device, &card->err);
    if (!status)
        status = cuda->sample(&card->lane, &in, SIDE, SIDE, &mean, &card->err);
    return status ? status : cuda->wait(&card->lane, &card->err);
}

static void says_why_there_is_no_device(void **state)
{
    (void)state;
    const struct ge_backend *cuda = stage_machine("0", "");
    struct ge_error err;
    unsetenv("CUDA_VISIBLE_DEVICES");
    assert_int_equal(cuda->count(&err), 0);
    assert_non_null(strstr(err.text, "finds no GPU"));
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_int_equal(stage_machine("1", "")->count(&err), 0);
    assert_non_null(strstr(err.text, "CUDA_VISIBLE_DEVICES"));
    unsetenv("CUDA_VISIBLE_DEVICES");
    struct ge_device device;
    assert_int_equal(cuda->open(&device, 1, &err), GE_ERR_DEVICE);
}

static void only_a_poisoned_context_asks_for_a_restart(void **state)
{
    (void)state;
    static const int statuses[3][3] = {{0, GE_ERR_DEVICE, 0},
                                       {0, GE_ERR_DEVICE, GE_ERR_DEVICE},
                                       {0, GE_ERR_RESTART, GE_ERR_RESTART}};
    stage_machine("3", "0:2:once,1:2:fail,2:2:poison");
    for (int ordinal = 0; ordinal < 3; ordinal++) {
        struct card card;
        open_card(&card, ordinal);
        for (int i = 0; i < 3; i++)
            assert_int_equal(launch(&card), statuses[ordinal][i]);
        close_card(&card);
    }
}

static void allocating_elsewhere_keeps_the_current_device(void **state)
{
    (void)state;
    const struct ge_backend *cuda = stage_machine("2", "");
    struct card cards[2];
    void *memory, *more;
    open_card(&cards[0], 0);
    open_card(&cards[1], 1);
    struct ge_error *err = &cards[0].err;
    assert_int_equal(cuda->use(&cards[0].device, err), 0);
    assert_int_equal(cuda->alloc(&cards[1].device, 2 * GE_MIB, &memory, err), 0);
    assert_int_equal(cuda->alloc(&cards[1].device, 2 * GE_MIB, &more, err), GE_ERR_DEVICE_MEMORY);
    cuda->free(&cards[1].device, memory);
    assert_int_equal(cuda->sample(&cards[0].lane, &cards[0].image, 1, 1, &cards[0].image, err), 0);
    close_card(&cards[0]);
    close_card(&cards[1]);
}

static void *launch_often(void *argument)
{
    struct card *card = argument;
    for (int i = 0; i < 50 && !card->status; i++)
        card->status = launch(card);
    return NULL;
}

static void threads_drive_devices_side_by_side(void **state)
{
    (void)state;
    stage_machine("4", "");
    struct card cards[4] = {0};
    for (int i = 0; i < GE_COUNT(cards); i++) {
        open_card(&cards[i], i);
        assert_int_equal(
            ge_thread_start(&cards[i].thread, "card", launch_often, &cards[i], &cards[i].err), 0);
    }
    for (int i = 0; i < GE_COUNT(cards); i++) {
        pthread_join(cards[i].thread, NULL);
        assert_int_equal(cards[i].status, 0);
        assert_true(*ge_image_at(&cards[i].image, 1, 0, 0) == (float)i);
        close_card(&cards[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(says_why_there_is_no_device),
        cmocka_unit_test(only_a_poisoned_context_asks_for_a_restart),
        cmocka_unit_test(allocating_elsewhere_keeps_the_current_device),
        cmocka_unit_test(threads_drive_devices_side_by_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
