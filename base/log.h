/* One line for each event. Thread-safe. Until it is told where to, the log goes nowhere. */
#ifndef GE_BASE_LOG_H
#define GE_BASE_LOG_H

#include "base/common.h"

/* syslog's priorities. */
enum ge_log_level { GE_LOG_ERROR = 3, GE_LOG_WARNING = 4, GE_LOG_NOTICE = 5, GE_LOG_INFO = 6 };

/* Logs to standard error; call it before starting threads. Lines less urgent than `least` are
 * dropped. On the journal, lines carry their priority in place of the program's name. */
void ge_log_open(const char *program, enum ge_log_level least);

/* Logs to a function, one line at a time, or with NULL to nowhere. Waits for a call in progress. */
typedef void ge_log_sink(void *context, int level, const char *line);
void ge_log_to(ge_log_sink *sink, void *context);

/* Whatever bytes the arguments hold, the result is one line of UTF-8. */
void ge_log(enum ge_log_level level, const char *format, ...) GE_PRINTF(2, 3);

#endif
