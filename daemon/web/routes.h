/* What [http] listen serves: a read-only page, the status, metrics and a health check. */
#ifndef GE_DAEMON_WEB_ROUTES_H
#define GE_DAEMON_WEB_ROUTES_H

#include "daemon/state.h"

/* Sets daemon->web, unless http.listen is off. The engine must be open. */
int ge_web_open(struct ge_daemon *daemon, struct ge_error *err);

/* These take a NULL `web`. The snapshot is shared, and must not change afterwards. */
void ge_web_update(struct ge_web *web, json_t *snapshot);
void ge_web_close(struct ge_web *web);

#endif
