/* Prometheus's text format. docs/web.md lists the names. */
#ifndef GE_DAEMON_WEB_METRICS_H
#define GE_DAEMON_WEB_METRICS_H

#include "daemon/web/history.h"

#define GE_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct ge_metrics {
    const json_t *snapshot;
    struct ge_engine_info engine;
    struct ge_totals totals;
    uint64_t done, failed;
    time_t started;
    bool healthy;
};

void ge_metrics_format(const struct ge_metrics *metrics, struct ge_text *out);

#endif
