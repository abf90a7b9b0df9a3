#include "web/library.h"

#include "base/library.h"

#define FILE_NAME "libmicrohttpd.so.12"

struct ge_mhd ge_mhd;

int ge_mhd_load(struct ge_error *err)
{
    const struct ge_symbol symbols[] = {
        {"MHD_add_response_header", &ge_mhd.add_response_header},
        {"MHD_create_response_from_buffer", &ge_mhd.create_response_from_buffer},
        {"MHD_destroy_response", &ge_mhd.destroy_response},
        {"MHD_get_connection_info", &ge_mhd.get_connection_info},
        {"MHD_lookup_connection_value", &ge_mhd.lookup_connection_value},
        {"MHD_queue_response", &ge_mhd.queue_response},
        {"MHD_set_connection_option", &ge_mhd.set_connection_option},
        {"MHD_start_daemon", &ge_mhd.start_daemon},
        {"MHD_stop_daemon", &ge_mhd.stop_daemon},
        {0},
    };
    const char *const files[] = {"libgpuenh-microhttpd.so" /* the wheel's copy */, FILE_NAME, NULL};
    if (ge_load_library(files, symbols, NULL))
        return 0;
    return ge_fail(err, GE_ERR_SETTING, "cannot load " FILE_NAME "; install it to serve a page");
}
