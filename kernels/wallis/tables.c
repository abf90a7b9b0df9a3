#include "kernels/wallis/tables.h"

static struct ge_wallis_tables lay_out(const struct ge_wallis *wallis)
{
    return (struct ge_wallis_tables){
        .kinds_down = wallis->rest || wallis->whole > GE_FEW_CELLS ? 2 : 1, /* see scan_down() */
        .kinds_across = wallis->rest ? 2 : 1,
        .pitch = GE_ROUND_UP(wallis->columns, 4),
        .rows = wallis->rows,
    };
}

static size_t cell_bytes(const struct ge_wallis_tables *t, int signals)
{
    return sizeof(double) * (size_t)(ge_wallis_row_size(t) * t->rows * signals);
}

struct ge_wallis_tables ge_wallis_tables_in(char *scratch, const struct ge_wallis *wallis,
                                            int signals)
{
    struct ge_wallis_tables t = lay_out(wallis);
    t.cells = ge_scratch_take(&scratch, cell_bytes(&t, signals));
    t.nodes = (struct ge_wallis_node *)scratch;
    return t;
}

size_t ge_wallis_tables_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                                int which, int width, int height, int bands)
{
    (void)kind, (void)phase, (void)which;
    const struct ge_wallis wallis = ge_wallis_largest(step, width, height);
    const struct ge_wallis_tables t = lay_out(&wallis);
    const int signals = ge_step_signals(step, bands);
    const size_t nodes = (size_t)ge_rect_area(wallis.nodes) * (size_t)signals;
    return ge_scratch_size(cell_bytes(&t, signals)) +
           ge_scratch_size(sizeof(struct ge_wallis_node) * nodes);
}
