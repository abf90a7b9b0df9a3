#!/bin/sh
# Makes a Debian package of an installed tree. Usage: deb.sh TREE OUTPUT_FOLDER MAINTAINER
set -eu
umask 022
control=$(cd "$(dirname "$0")/debian" && pwd)
output=$(cd "$2" && pwd)
maintainer=$3
cd "$1"

gzip -9n usr/share/man/man?/*
mv usr/share/doc/gpuenhd/LICENSE usr/share/doc/gpuenhd/copyright

# dpkg-shlibdeps insists on a source package around it.
mkdir debian
: >debian/control
libraries=$(dpkg-shlibdeps -O usr/bin/* usr/lib/*.so.1 usr/lib/gpuenhd/* 2>debian/log) ||
    { cat debian/log >&2 && exit 1; }
rm -r debian

version=$(usr/bin/gpuenhd --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
mkdir DEBIAN
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$(du -sk . | cut -f 1)/" \
    -e "s#@MAINTAINER@#$maintainer#; s#@LIBRARIES@#${libraries#*=}#" "$control/control" >DEBIAN/control
install -m 755 "$control/postinst" "$control/prerm" "$control/postrm" DEBIAN
echo 'activate-noawait ldconfig' >DEBIAN/triggers
echo "libgpuenh 1 gpuenhd (>= $version)" >DEBIAN/shlibs
find etc -type f | sort | sed 's,^,/,' >DEBIAN/conffiles
find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums

package=$output/gpuenhd_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zxz -z1 --build . "$package" >/dev/null
echo "$package"
