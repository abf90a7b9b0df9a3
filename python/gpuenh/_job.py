"""One job of the library's, from its settings to its report."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ._errors import warn
from ._handle import Handle
from ._library import RUNNING, lib, text
from ._settings import Settings

Progress = Callable[[float], object]

# Python handles signals only between calls, so this is how late Ctrl-C can be.
_WAIT_SECONDS = 0.05


class Job(Handle):
    def __init__(self, settings: Settings) -> None:
        super().__init__(lib.gpuenh_job_free)
        self.settings = settings
        self.held: list[object] = []  # what the library has pointers into

    def run(self, progress: Progress | None, stream: int = 0) -> None:
        self.call(lib.gpuenh_job_start, stream)
        while True:
            if progress is not None:
                progress(self.ask(lib.gpuenh_job_progress))
            if self.call(lib.gpuenh_job_wait, _WAIT_SECONDS) != RUNNING:
                break
        if progress is not None:
            progress(1.0)

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self.ask(lib.gpuenh_job_report))
        return report

    def warnings(self) -> list[str]:
        found: list[str] = []
        while (line := self.ask(lib.gpuenh_job_warning, len(found))) is not None:
            found.append(text(line))
        return found

    def warn(self) -> None:
        for line in self.warnings():
            warn(line)


@contextmanager
def open_job(engine: Handle, settings: Settings) -> Iterator[Job]:
    """Leaving the block cancels the job, if it runs, and waits for it.

    Ctrl-C can strike as any function is entered. If that is __exit__, a generator still ends."""
    job = Job(settings)
    try:
        engine.call(lambda pointer: lib.gpuenh_job_new(job.pointer, pointer))
        for path in settings.kernels:
            job.call(lib.gpuenh_job_add_kernel, path)
        for name, content in settings.files:
            job.call(lib.gpuenh_job_configure, name, content, len(content))
        for key, value in settings.keys:
            job.call(lib.gpuenh_job_set, key, value)
        yield job
    finally:
        try:
            job.close()
        finally:
            job.close()  # in case it struck as the first was entered
            job.held.clear()
