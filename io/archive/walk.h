/* Goes through an archive's members in their order, and tells whether the archive is whole. */
#ifndef GE_IO_ARCHIVE_WALK_H
#define GE_IO_ARCHIVE_WALK_H

#include "base/progress.h"
#include "io/read/folder.h"

#define GE_MAX_MEMBERS 100000
#define GE_MAX_NAME_BYTES (16 * GE_MIB) /* of all members' names, or of a zip's directory */
#define GE_MAX_EXPANDED (256 * GE_GIB)  /* of all members that cannot be read in place */

enum ge_archive_kind { GE_NO_ARCHIVE, GE_TAR, GE_TAR_GZ, GE_ZIP };

enum ge_member_state {
    GE_MEMBER_IN_PLACE, /* its bytes lie in the archive as they are */
    GE_MEMBER_PACKED,
    GE_MEMBER_EXPANDED, /* its bytes lie in the scratch file */
    GE_MEMBER_LINK,     /* or a device, or a FIFO */
    GE_MEMBER_ENCRYPTED,
    GE_MEMBER_OTHER_METHOD,
    GE_MEMBER_DUPLICATE,
};

struct ge_archive_member {
    const char *name;
    enum ge_member_state state;
    uint64_t size, offset;
};

struct ge_archive_walk;

/* Gets each member but folders. The name is as the archive spells it, and lasts for the call. */
typedef int ge_member_visitor(struct ge_archive_walk *walk, struct ge_archive_member member,
                              void *context, struct ge_error *err);

/* Goes by the first bytes. A file that is named as an archive must be one, or a TIFF. */
int ge_archive_kind_of(const struct ge_input *file, enum ge_archive_kind *kind,
                       struct ge_error *err);

/* Fails past the limits. `progress` may be NULL. */
int ge_archive_walk(const struct ge_input *file, enum ge_archive_kind kind,
                    struct ge_progress *progress, ge_member_visitor *visit, void *context,
                    struct ge_error *err);

/* For a visitor: writes the member's bytes at `offset` of a file that has zeros there. */
int ge_archive_walk_copy(struct ge_archive_walk *walk, const struct ge_input *to, uint64_t offset,
                         struct ge_error *err);

#endif
