#include "kernels/opencl/build_log.h"

#include <stdlib.h>
#include <string.h>

#define UNNAMED "<kernel>"
#define DIRECTIVE "#line "

static void add_place(const char *source, long wanted, struct ge_text *out)
{
    const char *file = UNNAMED;
    size_t length = strlen(file);
    long line = 1;
    for (const char *end; wanted > 1 && (end = strchr(source, '\n')); wanted--, source = end + 1) {
        line++;
        if (strncmp(source, DIRECTIVE, strlen(DIRECTIVE)) != 0)
            continue;
        char *rest;
        line = strtol(source + strlen(DIRECTIVE), &rest, 10);
        if (rest[0] == ' ' && rest[1] == '"') {
            file = rest + 2;
            length = strcspn(file, "\"\n");
        }
    }
    ge_text_printf(out, "%.*s:%ld", (int)length, file, line);
}

void ge_cl_add_log(const char *log, const char *source, struct ge_text *out)
{
    for (const char *place; (place = strstr(log, UNNAMED ":"));) {
        char *rest;
        ge_text_add(out, log, (size_t)(place - log));
        add_place(source, strtol(place + strlen(UNNAMED ":"), &rest, 10), out);
        log = rest;
    }
    ge_text_printf(out, "%s", log);
}
