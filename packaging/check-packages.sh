#!/bin/sh
# Fails, and names the packages, if a build would lack a library or a program.
# Usage: check-packages.sh [PROGRAM]..., for programs besides the compiler and pkg-config.
set -eu

missing=
compiler=${CC:-cc}
command -v "${compiler%% *}" >/dev/null || missing=" gcc"
for program in pkg-config "$@"; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
while read -r package module; do
    case $package in '#'*) continue ;; esac
    [ -z "$module" ] || pkg-config --exists "$module" 2>/dev/null || missing="$missing $package"
done <"${0%/*}/build-packages.txt"

[ -z "$missing" ] || {
    echo "System packages are missing. On Debian or Ubuntu: sudo apt-get install$missing" >&2
    exit 1
}
