/* The thread that reads the spool's folders. Scanning is the truth; inotify only wakes it. */
#ifndef GE_DAEMON_SCANNER_H
#define GE_DAEMON_SCANNER_H

/* Takes a ge_daemon, and runs until that is stopping. */
void *ge_scanner_run(void *argument);

#endif
