#include "io/write/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

void ge_sink_open(struct ge_sink *sink, int fd)
{
    *sink = (struct ge_sink){.fd = fd};
}

int ge_sink_write(struct ge_sink *sink, const struct iovec *parts, int count, uint64_t offset)
{
    ssize_t wrote = pwritev(sink->fd, parts, count, (off_t)offset);
    if (wrote < 0 && errno != EINTR)
        return -1;
    uint64_t at = offset, reached = offset + (uint64_t)GE_MAX(wrote, 0);
    for (int i = 0; i < count; at += parts[i++].iov_len) {
        size_t done = reached > at ? GE_MIN(reached - at, parts[i].iov_len) : 0;
        if (ge_pwrite_all(sink->fd, (char *)parts[i].iov_base + done, parts[i].iov_len - done,
                          at + done) != 0)
            return -1;
    }
    sync_file_range(sink->fd, (off_t)offset, (off_t)(at - offset), SYNC_FILE_RANGE_WRITE);
    return 0;
}

int ge_sink_finish(struct ge_sink *sink, uint64_t size)
{
    return ftruncate(sink->fd, (off_t)size) != 0 ? -1 : fdatasync(sink->fd);
}
