"""A spool, a daemon on it, and faults from tests/faults/shim.c."""

import csv
import json
import os
import re
import subprocess

import helpers
from browsing import request
from helpers import wait_until

# Every change that a job makes to the disk.
CHANGES = "@(create|write|truncate|sync|rename|unlink|mkdir) */spool/!(*status*|.lock)"

TEMPORARY_ENDINGS = (
    *(".0f3a9c21.partial", ".6eF5b5da", "2790216113", "_.gstmp", "._COPYING_", ".!qB", ".aria2"),
    *("-1b4e28ba-2fa1-11d2-883f-0016d3cca427", ".part.minio", ".opdownload", "~", ".lock"),
    *(".tmp.4711", ".part01", "_tmp", ".temp-9f3c", ".in-progress", ".upload"),
)
SERVERS_FOLDERS = (
    *("@eaDir", "#recycle", "#snapshot", "@Recycle", "~snapshot", "lost+found", "$RECYCLE.BIN"),
    *("System Volume Information", "__MACOSX"),
)


def scene_bytes(folder, seed=1, size=(96, 64), **options):
    path = helpers.write_tiff(folder / "made.tif", helpers.picture(*size, seed=seed), **options)
    return path.read_bytes()


def tree(folder):
    """Everything below `folder` that is not a folder, hidden files too."""
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir())


def products(*stems):
    return sorted(stem + end for stem in stems for end in (".tif", ".preview.png", ".json"))


class Spool:
    def __init__(self, root, shim):
        self.root, self.shim, self.process = root, shim, None
        self.incoming, self.work, self.output = root / "incoming", root / "work", root / "output"
        self.done, self.failed = root / "done", root / "failed"
        self.log_file, self.trace_file = root.parent / "log", root.parent / "trace"
        self.gate, self.env = root.parent / "gate", {}
        for name in ("incoming", "work", "output", "done", "failed", "cancel"):
            (root / name).mkdir(parents=True)

    def drop(self, name, data):
        """Delivers a file in one step, as rsync does."""
        path = self.incoming / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".arriving")
        draft.write_bytes(data.encode() if isinstance(data, str) else data)
        return draft.rename(path)

    def fault(self, on, do=None, at=None, gated=False):
        """The environment for a fault. A gated one lasts until lift()."""
        self.trace_file.unlink(missing_ok=True)
        env = {"LD_PRELOAD": self.shim(), "FAULT_TRACE": self.trace_file, "FAULT_ON": on}
        if gated:
            self.gate.touch()
        env |= {"FAULT_DO": do, "FAULT_AT": at, "FAULT_WHILE": self.gate if gated else None}
        return {key: str(value) for key, value in env.items() if value is not None}

    def skip_syncs(self):
        """For tests that start the daemon hundreds of times."""
        self.env = {"LD_PRELOAD": str(self.shim())}

    def lift(self):
        self.gate.unlink()

    def trace(self):
        text = self.trace_file.read_text() if self.trace_file.exists() else ""
        return text.replace(f"{self.root}/", "").splitlines()

    def struck(self):
        """How many calls the fault has acted on."""
        return sum(line.startswith("!") for line in self.trace())

    def start_held(self, on, at=None, **options):
        """Starts the daemon, and waits until it is held at that call. lift() lets it go on."""
        self.start(env=self.fault(on, "hold", at, gated=True), **options)
        wait_until(self.struck)

    def start(self, *args, env=None, settings=None, **spool_keys):
        keys = {"engine.devices": helpers.DEVICES, "log.baseline": "off"} | (settings or {})
        spool_keys = {"settle": 0, "scan_interval": 0.05} | spool_keys
        keys |= {f"spool.{key}": value for key, value in spool_keys.items()}
        keys = {key: value for key, value in keys.items() if value is not None}
        command = [helpers.BIN / "gpuenhd", "--spool", self.root, *helpers.sets(keys), *args]
        if "-c" not in args:
            command += ["-c", os.devnull]
        env = os.environ | self.env | (env or {})
        with open(self.log_file, "ab") as log:
            self.process = subprocess.Popen(command, stderr=log, env=env)
        return self.process

    def serve(self, settings=None, **options):
        """Starts the daemon with its status page, and returns the address once it has a status."""
        self.start(settings={"http.listen": "127.0.0.1:0"} | (settings or {}), **options)
        url = wait_until(lambda: re.search(r"status page is at (\S+)\n", self.log()))[1]
        wait_until(lambda: request(url, "/status.json").code == 200)
        return url

    def once(self, *args, **options):
        """The exit code of a run with --once."""
        return self.start("--once", *args, **options).wait(120)

    def drain(self, *args, **options):
        assert self.once(*args, **options) == 0, self.log()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return self.log_file.read_text(encoding="utf-8")

    def succeeds(self, *args):
        """Runs a command of gpuenh on this spool, as helpers.succeeds() does."""
        return helpers.succeeds(*args, "--spool", self.root)

    def fails(self, code, *args):
        return helpers.fails(code, *args, "--spool", self.root)

    def status(self):
        return json.loads(self.succeeds("status", "--json").stdout)

    def await_status(self, kind, text=""):
        """The first entry of that list of the status in which `text` appears."""

        def find():
            try:
                entries = json.loads((self.root / "status.json").read_text())[kind]
            except (FileNotFoundError, KeyError, json.JSONDecodeError):
                return None
            return next((entry for entry in entries if text in str(entry)), None)

        return wait_until(find, 30)

    def await_running(self):
        self.await_status("devices")

    def await_ended(self, count):
        """Waits until so many jobs are in done/ or failed/, and work/ is empty."""

        def ended():
            folders = (folder for folder in (self.done, self.failed) if folder.exists())
            return sum(len(os.listdir(folder)) for folder in folders) >= count

        wait_until(lambda: ended() and not os.listdir(self.work), 60)

    def originals(self, folder):
        """{name: bytes} of what users dropped, for one job of each name."""
        files = (p for p in folder.rglob("*") if p.is_file() and not p.is_symlink())
        return {p.name: p.read_bytes() for p in files if p.name not in ("error.txt", ".journal")}

    def errors(self):
        return [path.read_text() for path in sorted(self.failed.glob("*/error.txt"))]

    def report(self, stem):
        return json.loads((self.output / f"{stem}.json").read_text())

    def rows(self, name="speedup.csv"):
        with open(self.root / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file, strict=True))

    def order(self):
        return [row["scene"] for row in self.rows() if row["step"] == "total"]
