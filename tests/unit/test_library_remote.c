/* The library with a server that never answers. ThreadSanitizer cannot follow GDAL's locks, so this
 * is apart from the other tests. */
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "tests/support/arrays.h"

struct silent_server {
    int listener, connection;
    gpuenh_job *job;
};

static void *cancel_once_asked(void *argument)
{
    struct silent_server *server = argument;
    server->connection = accept(server->listener, NULL, NULL);
    poll(&(struct pollfd){server->connection, POLLIN, 0}, 1, server->connection < 0 ? 0 : -1);
    gpuenh_job_cancel(server->job);
    return NULL;
}

/* For a file it is opened after the start, and for an array within the caller's own call. */
static void an_open_that_stalls_can_be_cancelled(void **state)
{
    (void)state;
    static const char refusal[] = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";
    gpuenh_engine *engine = library_engine("[engine]\ndevices = cpu\nthreads = 1");
    for (int to_array = 0; to_array < 2; to_array++) {
        struct silent_server server = {socket(AF_INET, SOCK_STREAM, 0), -1,
                                       library_job(engine, "")};
        struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        socklen_t size = sizeof address;
        assert_false(bind(server.listener, (struct sockaddr *)&address, size) ||
                     listen(server.listener, 1) ||
                     getsockname(server.listener, (struct sockaddr *)&address, &size));
        CALL(gpuenh_job_input_file(server.job,
                                   GE_PATH("http://127.0.0.1:%d/a.tif", ntohs(address.sin_port))));
        if (!to_array)
            CALL(gpuenh_job_output_file(server.job, GE_PATH("/tmp/gpuenh-%d.tif", getpid()), 0));
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, cancel_once_asked, &server), 0);
        int code = to_array ? gpuenh_job_output_array(server.job, &(char){0}, NULL, GPUENH_HOST)
                            : library_run(server.job);
        shutdown(server.listener, SHUT_RDWR);
        pthread_join(thread, NULL);
        gpuenh_job_free(server.job);
        close(server.listener);
        if (server.connection < 0 && strstr(gpuenh_last_error(), "GDAL")) {
            gpuenh_engine_close(engine);
            skip();
        }
        send(server.connection, refusal, strlen(refusal), MSG_NOSIGNAL);
        close(server.connection);
        REFUSED(code, 75, "cancelled");
    }
    gpuenh_engine_close(engine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_open_that_stalls_can_be_cancelled)};
    setenv("no_proxy", "127.0.0.1", 1);
    setenv("GDAL_HTTP_LOW_SPEED_TIME", "3600", 1); /* so that only cancelling ends a stall */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
