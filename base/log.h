/* One line on standard error for each event. Thread-safe. */
#ifndef GE_BASE_LOG_H
#define GE_BASE_LOG_H

#include "base/common.h"

/* syslog's priorities. */
enum ge_log_level { GE_LOG_ERROR = 3, GE_LOG_WARNING = 4, GE_LOG_NOTICE = 5, GE_LOG_INFO = 6 };

/* Call before starting threads. Lines less urgent than `least` are dropped. When standard error
 * is the journal, lines carry their priority in place of the program's name. */
void ge_log_open(const char *program, enum ge_log_level least);

/* Whatever bytes the arguments hold, the result is one line of UTF-8. */
void ge_log(enum ge_log_level level, const char *format, ...) GE_PRINTF(2, 3);

#endif
