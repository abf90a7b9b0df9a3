"""libgpuenh as other programs link it."""

import json
import re
import subprocess

import pytest

from helpers import BIN, ROOT

LIBRARY = BIN.parent / "lib/libgpuenh.so.1"

pytestmark = pytest.mark.unsanitized


def test_exactly_the_headers_calls_are_exported():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    exported = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
    header = re.sub(
        r"/\*.*?\*/|typedef.*?;", "", (ROOT / "include/gpuenh.h").read_text(), flags=re.S
    )
    exported = {name for name in exported if not name.startswith("gpuenh_emulated_")}
    assert exported - {"GPUENH_1"} == set(re.findall(r"\b(gpuenh_\w+)\(", header))


@pytest.mark.parametrize("compiler", ["cc -std=c99 -x c", "c++ -std=c++11 -x c++"])
def test_the_manuals_example_runs(tmp_path, compiler):
    example = re.search(r"```c\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)[1]
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include"]
    linking = [f"-L{LIBRARY.parent}", f"-Wl,-rpath,{LIBRARY.parent}", "-lgpuenh"]
    command = [*compiler.split(), *strict, "-", *linking, "-o", tmp_path / "example"]
    subprocess.run(command, input=example, text=True, check=True)
    done = subprocess.run(tmp_path / "example", capture_output=True, text=True, check=True)
    report = json.loads(done.stdout)
    assert (report["output"]["type"], report["settings"]["wallis"]["window"]) == ("uint8", "31")
    assert done.stderr == ""
