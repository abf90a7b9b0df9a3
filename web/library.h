/* libmicrohttpd is loaded on first use. It brings a TLS stack that would double the time each
 * program takes to start, and that a daemon with no page has no need to hold. */
#ifndef GE_WEB_LIBRARY_H
#define GE_WEB_LIBRARY_H

#include <microhttpd.h>

#include "base/error.h"

extern struct ge_mhd {
    __typeof__(MHD_add_response_header) *add_response_header;
    __typeof__(MHD_create_response_from_buffer) *create_response_from_buffer;
    __typeof__(MHD_destroy_response) *destroy_response;
    __typeof__(MHD_get_connection_info) *get_connection_info;
    __typeof__(MHD_lookup_connection_value) *lookup_connection_value;
    __typeof__(MHD_queue_response) *queue_response;
    __typeof__(MHD_set_connection_option) *set_connection_option;
    __typeof__(MHD_start_daemon) *start_daemon;
    __typeof__(MHD_stop_daemon) *stop_daemon;
} ge_mhd;

int ge_mhd_load(struct ge_error *err);

#endif
