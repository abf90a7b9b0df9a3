/* What all of the library's calls share. */
#ifndef GE_LIBRARY_CALL_H
#define GE_LIBRARY_CALL_H

#include "base/error.h"
#include "base/guest.h"
#include "include/gpuenh.h"

/* The calling thread's latest failure. Write to it only to fail. */
struct ge_error *ge_last_error(void);

/* What a call returns for a status. Keeps `err` for gpuenh_last_error() unless the status is 0. */
int ge_call_result(int status, const struct ge_error *err);

/* Fails the call, which was made wrongly. */
#define ge_misuse(...) ge_exit_code(ge_fail(ge_last_error(), GE_ERR_USAGE, __VA_ARGS__))

#endif
