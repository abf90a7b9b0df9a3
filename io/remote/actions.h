/* What a transfer can do. Each names the fields that it uses, besides the location. */
#ifndef GE_IO_REMOTE_ACTIONS_H
#define GE_IO_REMOTE_ACTIONS_H

#include "io/remote/transfer.h"

/* Sets `file`. */
bool ge_vsi_describe(struct ge_transfer *transfer);

/* Writes `size` bytes of `file`, from `offset` on, to `fd` at `local_offset`. Fails if the file has
 * changed. One that has no ranges must be asked for whole. */
bool ge_vsi_download(struct ge_transfer *transfer);

/* Sets `names` to the `most` first that start with `prefix`, which web servers ignore. It stays
 * NULL for a folder that is empty, or whose page is no index. */
bool ge_vsi_list(struct ge_transfer *transfer);

/* Makes an object of the `size` bytes of `fd`, whole or not at all. GDAL does the retrying. Past
 * GE_UPLOAD_PART it goes in parts, which must be awaited so that a cancelled upload is aborted. */
#define GE_UPLOAD_PART (8 * GE_MIB)
bool ge_vsi_upload(struct ge_transfer *transfer);

bool ge_vsi_remove(struct ge_transfer *transfer);

#endif
