#!/bin/sh
# Installs whichever Debian or Ubuntu packages are missing for the named purposes.
set -eu

packages_for() {
    case $1 in
    build)
        awk '/^[a-z]/ { print $1 }' "$(dirname "$0")/../packaging/build-packages.txt"
        ;;
    run)
        # Loaded when a scene needs it. The library's own package changes name with each release.
        echo gdal-bin
        ;;
    test)
        echo libcmocka-dev zlib1g-dev python3-pytest python3-pytest-xdist python3-numpy \
            python3-scipy python3-skimage python3-tifffile python3-gdal gdal-bin \
            dpkg-dev locales logrotate systemd
        ;;
    web)
        # To test the pages. Ubuntu has Chromium only as a snap, so there it is left to the user.
        echo prometheus python3-selenium
        grep -qi ubuntu /etc/os-release || echo chromium chromium-driver
        ;;
    opencl)
        # To test the OpenCL kernels and shaders on the CPU, and for races.
        echo ocl-icd-libopencl1 pocl-opencl-icd oclgrind libegl1 libgl1-mesa-dri
        ;;
    slurm)
        # To test batch --slurm on a private cluster.
        echo slurmctld slurmd slurm-client munge
        ;;
    deb)
        echo dpkg-dev binutils
        ;;
    wheel)
        echo git python3-pip python3-venv
        ;;
    ci)
        echo ccache clang clang-format-14 clang-tidy-14 libclang-rt-dev shellcheck python3-venv
        ;;
    *)
        echo "usage: $0 build|run|test|web|opencl|slurm|deb|wheel|ci..." >&2
        exit 64
        ;;
    esac
}

wanted=
for purpose in "$@"; do
    wanted="$wanted $(packages_for "$purpose")"
done

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. If the build fails, install the likes of:$wanted"
    exit 0
fi

set --
for package in $wanted; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

sudo=
if [ "$(id -u)" -ne 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "Packages are missing, and there is no sudo. As root, run: apt-get install $*" >&2
        exit 1
    fi
    sudo=sudo
fi

echo "Installing missing packages${sudo:+ with sudo}: $*"
# One broken source elsewhere on the machine fails the update, but need not fail the install.
$sudo apt-get update -qq || echo "Carrying on with the package lists at hand."
$sudo env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$@" >/dev/null
