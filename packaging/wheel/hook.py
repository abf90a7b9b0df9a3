"""Builds the library and the command for a wheel, and adds the libraries that they link."""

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


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def linked_by(binary: Path) -> dict[str, Path]:
    """All that it loads, by soname, but for the system's own."""
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", output_of("ldd", binary), re.M)
    return {name: Path(path) for name, path in found if not SYSTEM.match(name)}


def licences_of(library: Path) -> dict[str, Path]:
    """Its Debian package's copyright file, and the texts which that cites."""
    if not shutil.which("dpkg-query"):
        return {}
    # The package may know the file under /lib or /usr/lib.
    pattern = "*" + str(library.resolve()).removeprefix("/usr")
    owner = subprocess.run(["dpkg-query", "-S", pattern], capture_output=True, text=True).stdout
    package = owner.partition(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    if not notice.is_file():
        return {}
    cited = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", notice.read_text())
    return {f"{package}.txt": notice} | {Path(path).name: Path(path) for path in cited}


def private_name(soname: str) -> str:
    """The process may hold another version of the library, which must stay apart from ours."""
    return soname.replace(".so", "-gpuenh.so", 1)


def relink(binary: Path, carried: list[str]) -> None:
    for soname in carried:
        output_of("patchelf", "--replace-needed", soname, private_name(soname), binary)
    output_of("patchelf", "--set-rpath", "$ORIGIN:$ORIGIN/../../nvidia/cu13/lib", binary)


def carry_libraries(lib: Path, licences: Path) -> bool:
    """Carries each library whose licence is at hand. Returns whether that was all of them."""
    ours = {path.name for path in lib.iterdir()}
    linked = {name: path for binary in ours for name, path in linked_by(lib / binary).items()}
    carried = [name for name in linked if name in ours or licences_of(linked[name])]
    for soname in carried:
        copy = lib / private_name(soname)
        if soname in ours:
            (lib / soname).rename(copy)
        else:
            shutil.copy(linked[soname], copy)
            for name, text in licences_of(linked[soname]).items():
                shutil.copy(text, licences / name)
        output_of("patchelf", "--set-soname", copy.name, copy)
    for soname in ours - set(linked):
        if not soname.startswith("libgpuenh"):
            (lib / soname).unlink()
    for binary in lib.iterdir():
        relink(binary, carried)
    return len(carried) == len(linked)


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
