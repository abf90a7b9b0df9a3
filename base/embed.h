/* Builds a file of the source tree into the program. mk/build.mk finds these uses and rebuilds
 * the object when the file changes, so keep each on one line, with the path in it. */
#ifndef GE_BASE_EMBED_H
#define GE_BASE_EMBED_H

/* Defines `name` as the file's bytes and a NUL, which `name`_end points to. */
#define GE_EMBED(name, path)                                                                       \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name                       \
            "_end:\n.byte 0\n.popsection");                                                        \
    extern const char name[] __attribute__((visibility("hidden"))), /* NOLINT */                   \
        name##_end[] __attribute__((visibility("hidden")))

#endif
