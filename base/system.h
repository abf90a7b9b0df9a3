/* Clocks, and what this process may use of the machine. */
#ifndef GE_BASE_SYSTEM_H
#define GE_BASE_SYSTEM_H

#include "base/common.h"

/* Seconds on the monotonic clock. */
double ge_now(void);

/* Seconds for which the calling thread has run. */
double ge_thread_time(void);

void ge_sleep(double seconds);

/* CPUs within the affinity mask and the cgroup's quota. */
int ge_cpu_count(void);

/* Physical memory, or the cgroup's limit where that is lower. */
size_t ge_memory_limit(void);

/* What `ulimit -v` and `ulimit -d` still let this process map; SIZE_MAX if neither is set. */
size_t ge_address_room(void);

/* Several jobs of a file for each band need more descriptors than the usual 1024. */
void ge_allow_many_files(void);

#endif
