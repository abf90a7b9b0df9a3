/* Calendar time, in UTC. For durations, see ge_now(). */
#ifndef GE_BASE_DATE_H
#define GE_BASE_DATE_H

#include <time.h>

#include "base/common.h"

/* Since 1970. */
int64_t ge_date_microseconds(void);

/* "2026-01-31T12:00:00Z", and for names "20260131-120000". Both return `out`. */
const char *ge_format_time(char out[24], time_t when);
const char *ge_format_stamp(char out[24], time_t when);

#endif
