/* Large buffers, straight from the kernel. malloc() keeps what is freed, in an arena for each
 * thread, and so holds several times what is ever in use. */
#ifndef GE_BASE_PAGES_H
#define GE_BASE_PAGES_H

#include "base/common.h"

/* In huge pages where it is large enough. Returns NULL without memory. */
void *ge_pages_alloc(size_t size);
void ge_pages_free(void *pages, size_t size);

/* Gives a buffer of the new size, whose contents may be anything, and which has the old one's
 * pages, so that they need not be faulted in again. The old one is gone also after a failure. */
void *ge_pages_recycle(void *pages, size_t old_size, size_t size);

#endif
