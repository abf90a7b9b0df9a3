#include "base/date.h"

int64_t ge_date_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

const char *ge_format_time(char out[24], time_t when)
{
    struct tm utc;
    if (!gmtime_r(&when, &utc) || !strftime(out, 24, "%Y-%m-%dT%H:%M:%SZ", &utc))
        out[0] = '\0';
    return out;
}

const char *ge_format_stamp(char out[24], time_t when)
{
    struct tm utc;
    if (!gmtime_r(&when, &utc) || !strftime(out, 24, "%Y%m%d-%H%M%S", &utc))
        out[0] = '\0';
    return out;
}
