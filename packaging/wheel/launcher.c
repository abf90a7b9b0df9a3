/* The wheel's gpuenh. The libraries that it carries are loaded out of the global scope, or the
 * system's GDAL would call them in place of the versions that it was built for. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

int main(int argc, char **argv)
{
    void *command = dlopen("libgpuenh-command.so", RTLD_NOW | RTLD_LOCAL);
    void *address = command ? dlsym(command, "main") : NULL;
    if (!address) {
        fprintf(stderr, "gpuenh: %s; install the package again\n", dlerror());
        return EX_SOFTWARE;
    }
    int (*command_main)(int, char **);
    memcpy((void *)&command_main, (const void *)&address, sizeof address);
    return command_main(argc, argv);
}
