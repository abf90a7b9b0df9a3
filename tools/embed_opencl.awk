# Turns an OpenCL source into C that defines it as one string, with its headers put in.
#
#     awk -v symbol=NAME -v target=OUT.c -v rules=OUT.d -f tools/embed_opencl.awk FILE.cl >OUT.c
#
# Each header goes in once, where it is first named. The system's headers are left out, and so is
# whatever stands under `#ifndef __OPENCL_VERSION__`. Other conditions are left to the driver.
#
# Variadic macros are left out too. OpenCL C 1.2 has none, and while PoCL allows them, drivers from
# NVIDIA and Intel have refused any program that so much as defines one.

function emit(text) {
    gsub(/[\\"?]/, "\\\\&", text)
    print "    \"" text "\\n\""
}

function flatten(file,    line, number, depth, hidden_at, in_variadic, found, quoted) {
    seen[file] = 1
    printf "%s: %s\n%s:\n", target, file, file >rules
    emit("#line 1 \"" file "\"")
    while ((found = getline line <file) > 0) {
        number++
        depth += line ~ /^#if/
        if (hidden_at) {
            if (depth == hidden_at && line ~ /^#(else|elif|endif)/)
                hidden_at = 0
            emit(hidden_at ? "" : line)
        } else if (in_variadic || line ~ /^#define [A-Za-z0-9_]+\([^)]*\.\.\./) {
            in_variadic = line ~ /\\$/
            emit("")
        } else if (line ~ /^#include "/) {
            split(line, quoted, "\"")
            if (!(quoted[2] in seen))
                flatten(quoted[2])
            emit("#line " number + 1 " \"" file "\"")
        } else {
            hidden_at = line == "#ifndef __OPENCL_VERSION__" ? depth : 0
            emit(line ~ /^#include </ ? "" : line)
        }
        depth -= line ~ /^#endif/
    }
    if (found < 0) {
        print ARGV[1] ": cannot read " file >"/dev/stderr"
        exit 1
    }
    close(file)
}

BEGIN {
    print "const char " symbol "[] ="
    flatten(ARGV[1])
    print "    ;"
}
