"""Builds the library and the command for a wheel, and adds the libraries that they need."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Every manylinux system has these.
SYSTEM = re.compile(r"(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|libz)\.so\.")
# GDAL is loaded on demand too, but is too large to carry.
LOADED_ON_DEMAND = ("libarchive", "libmicrohttpd")
RUNPATH = "$ORIGIN:$ORIGIN/../../nvidia/cu13/lib"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def linked_by(binary: Path) -> dict[str, Path]:
    """All that it loads, by soname, but for the system's own."""
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", output_of("ldd", binary), re.M)
    return {name: Path(path) for name, path in found if not SYSTEM.match(name)}


def needed_by(binaries: list[Path]) -> dict[str, Path]:
    needed = {
        f"{name}.so": Path(output_of("pkg-config", "--variable=libdir", name), f"{name}.so")
        for name in LOADED_ON_DEMAND
    }
    for binary in [*binaries, *needed.values()]:
        needed |= linked_by(binary)
    return needed


def licences_of(library: Path) -> dict[str, bytes]:
    """Its Debian package's copyright file, with where to get the source, and what that cites."""
    if not shutil.which("dpkg-query"):
        return {}
    # The package may know the file under /lib or under /usr/lib.
    path = str(library.resolve())
    query = ["dpkg-query", "--search", path, path.removeprefix("/usr")]
    package = subprocess.run(query, capture_output=True, text=True).stdout.partition(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    if not notice.is_file():
        return {}
    source = output_of("dpkg-query", "--show", "-f${source:Package}=${source:Version}\n", package)
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    origin = f"From {system}. For the source: apt-get source {source.split()[0]}\n\n"
    cited = map(Path, re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", notice.read_text()))
    texts = {text.name: text.read_bytes() for text in cited if text.is_file()}
    return texts | {f"{package}.txt": origin.encode() + notice.read_bytes()}


def private_name(soname: str) -> str:
    """The process may hold another version of the library, which must stay apart from ours."""
    return f"libgpuenh-{soname.removeprefix('lib').partition('.so')[0]}.so"


def carry_libraries(lib: Path, licences: Path) -> bool:
    """Carries each library whose licence is at hand. Returns whether that was all of them."""
    needed, carried = needed_by(list(lib.iterdir())), []
    for soname, library in needed.items():
        copy = lib / private_name(soname)
        if not copy.exists():  # or else it is a stand-in of ours
            if not (texts := licences_of(library)):
                continue
            shutil.copy(library, copy)
            for name, text in texts.items():
                (licences / name).write_bytes(text)
        output_of("patchelf", "--set-soname", copy.name, copy)
        carried.append(soname)
    for binary in lib.iterdir():
        for soname in set(carried) & set(output_of("patchelf", "--print-needed", binary).split()):
            output_of("patchelf", "--replace-needed", soname, private_name(soname), binary)
        output_of("patchelf", "--set-rpath", RUNPATH, binary)
    return len(carried) == len(needed)


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("To work in a checkout, use `make python` and PYTHONPATH=build/python")
        self.staging = tempfile.TemporaryDirectory()
        staged = Path(self.staging.name)
        jobs = [] if "MAKEFLAGS" in os.environ else [f"-j{len(os.sched_getaffinity(0))}"]
        for command in (
            ["sh", "packaging/check-packages.sh", "make", "patchelf"],
            ["make", "-s", *jobs, "wheel-parts", f"WHEEL_PARTS={staged}"],
        ):
            if status := subprocess.run(command, cwd=self.root).returncode:
                raise SystemExit(status)

        portable = carry_libraries(staged / "lib", staged / "licenses")
        glibc = platform.libc_ver()[1].replace(".", "_")
        system = f"manylinux_{glibc}" if portable else "linux"
        build_data["tag"] = f"py3-none-{system}_{platform.machine()}"
        build_data["pure_python"] = False
        build_data["force_include"][str(staged)] = "gpuenh"
