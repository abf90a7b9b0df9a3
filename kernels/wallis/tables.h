/* A GPU takes three steps: sum the cells, make the nodes from them, and apply those. The input is
 * read twice and the output written once; at the default grid all else is a few percent of that.
 * These are the tables between the steps. */
#ifndef GE_KERNELS_WALLIS_TABLES_H
#define GE_KERNELS_WALLIS_TABLES_H

#include "kernels/wallis/wallis.h"

#define GE_FEW_CELLS 4 /* up to this many across a window, adding them all up is fastest */

/* A cell's moments come in up to four kinds: over all of it or its head, down and across. */
enum { GE_ALL, GE_HEAD };

struct ge_wallis_tables {
    GE_GLOBAL double *cells; /* [signal][row][kind down][kind across][moment][column] */
    GE_GLOBAL struct ge_wallis_node *nodes; /* [signal][row][column] */
    int kinds_down, kinds_across;
    int pitch, rows;
};

GE_INLINE int64_t ge_wallis_row_size(const struct ge_wallis_tables *t)
{
    return (int64_t)t->kinds_down * t->kinds_across * GE_MOMENTS * t->pitch;
}

GE_INLINE GE_GLOBAL double *ge_wallis_cell(const struct ge_wallis_tables *t, int signal, int row,
                                           int down, int across, int column)
{
    const int kind = (down * t->kinds_across + across) * GE_MOMENTS * t->pitch;
    return t->cells + ((int64_t)signal * t->rows + row) * ge_wallis_row_size(t) + kind + column;
}

GE_INLINE GE_GLOBAL struct ge_wallis_node *ge_wallis_node_row(const struct ge_wallis *wallis,
                                                              const struct ge_wallis_tables *t,
                                                              int signal, int row)
{
    return t->nodes + ((int64_t)signal * wallis->nodes.h + row) * wallis->nodes.w;
}

#ifndef __OPENCL_VERSION__
struct ge_wallis_tables ge_wallis_tables_in(char *scratch, const struct ge_wallis *wallis,
                                            int signals);

size_t ge_wallis_tables_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                                int which, int width, int height, int bands);
#endif

#endif
