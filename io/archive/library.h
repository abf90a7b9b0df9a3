/* libarchive, loaded on first use: with what it links, it would slow every program's start. */
#ifndef GE_IO_ARCHIVE_LIBRARY_H
#define GE_IO_ARCHIVE_LIBRARY_H

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "base/common.h"

#define GE_LIBARCHIVE_FILE "libarchive.so.13"

#define GE_LIBARCHIVE_CALLS(X)                                                                     \
    X(entry_filetype)                                                                              \
    X(entry_hardlink)                                                                              \
    X(entry_is_encrypted)                                                                          \
    X(entry_pathname)                                                                              \
    X(entry_size)                                                                                  \
    X(entry_sparse_count)                                                                          \
    X(error_string)                                                                                \
    X(filter_bytes)                                                                                \
    X(format_name)                                                                                 \
    X(read_data_block)                                                                             \
    X(read_data_skip)                                                                              \
    X(read_free)                                                                                   \
    X(read_new)                                                                                    \
    X(read_next_header)                                                                            \
    X(read_open2)                                                                                  \
    X(read_set_options)                                                                            \
    X(read_set_seek_callback)                                                                      \
    X(read_support_format_tar)                                                                     \
    X(read_support_format_zip_seekable)

struct ge_libarchive {
#define GE_DECLARE(name) __typeof__(archive_##name) *(name);
    GE_LIBARCHIVE_CALLS(GE_DECLARE)
#undef GE_DECLARE
    locale_t utf8; /* the library gives names in the thread's locale, and drops those it cannot */
};

/* NULL if it is not installed. */
const struct ge_libarchive *ge_libarchive(void);

#endif
