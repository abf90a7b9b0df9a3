/* A census that other processes take: its question, and their answers. */
#include <stdlib.h>

#include "scheduler/regions/region_job.h"

static void move_wish(struct ge_wire *wire, struct ge_census_signal *signal)
{
    GE_WIRE_MOVE(wire, signal->wanted);
    GE_WIRE_MOVE(wire, signal->room);
}

void ge_census_ask(const struct ge_census *census, struct ge_text *question)
{
    struct ge_wire wire = {.out = question};
    int signals = census->signals;
    GE_WIRE_MOVE(&wire, signals);
    for (int i = 0; i < signals; i++)
        move_wish(&wire, &census->signal[i]);
}

int ge_census_open_asked(struct ge_census *census, struct ge_bytes question, struct ge_error *err)
{
    struct ge_wire wire = {.rest = question};
    int signals;
    GE_WIRE_MOVE(&wire, signals);
    int status = ge_census_open(census, 0, signals, err);
    for (int i = 0; i < signals && !status; i++) {
        struct ge_census_signal wish;
        move_wish(&wire, &wish);
        if (!wish.wanted)
            continue;
        size_t bytes = wish.room * sizeof *wish.kept;
        void *memory = bytes ? malloc(bytes) : NULL;
        if (bytes && !memory)
            status = ge_fail_memory(err);
        else
            ge_census_want(census, i, memory, bytes);
    }
    return status;
}

void ge_census_close_asked(struct ge_census *census)
{
    for (int i = 0; census->signal && i < census->signals; i++)
        free(census->signal[i].kept);
    ge_census_close(census);
}

static void move_totals(struct ge_wire *wire, struct ge_census_signal *signal)
{
    GE_WIRE_MOVE(wire, signal->extremes);
    GE_WIRE_MOVE(wire, signal->halvings);
    GE_WIRE_MOVE(wire, signal->count);
}

void ge_census_answer(struct ge_census *census, struct ge_wire *answer)
{
    for (int i = 0; i < census->signals; i++) {
        struct ge_census_signal *signal = &census->signal[i];
        if (!signal->wanted)
            continue;
        move_totals(answer, signal);
        ge_wire_move(answer, signal->kept, signal->count * sizeof *signal->kept);
    }
}

void ge_census_add_answer(struct ge_census *census, struct ge_wire *answer)
{
    for (int i = 0; i < census->signals; i++) {
        struct ge_census_signal *signal = &census->signal[i], more;
        if (!signal->wanted)
            continue;
        move_totals(answer, &more);
        signal->extremes = ge_bounds_join(signal->extremes, more.extremes);
        while (signal->halvings < more.halvings)
            ge_census_halve(signal);
        for (size_t k = 0; k < more.count; k++) {
            uint64_t entry;
            GE_WIRE_MOVE(answer, entry);
            ge_census_keep(signal, entry);
        }
    }
}
