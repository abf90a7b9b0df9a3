/* Closes the gaps between a TIFF's staged segments. */
#ifndef GE_IO_WRITE_GAPS_H
#define GE_IO_WRITE_GAPS_H

#include "io/write/format.h"
#include "io/write/layout.h"
#include "io/write/sink.h"

/* Brings each segment of a settled layout to its place, with zeros in any padding before it. */
int ge_close_gaps(const struct ge_writer *writer, struct ge_sink *sink,
                  const struct ge_cog_layout *layout, struct ge_error *err);

#endif
