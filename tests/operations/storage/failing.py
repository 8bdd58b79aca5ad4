"""A store that fails the writing of one file after another, in the driver and in Spark's tasks."""

import contextlib
import inspect
import io
import re
from unittest.mock import patch

import pyarrow as pa

from jobs.spark import tasks
from nnlm.store import location

STORED = {"refused": None, "cut short": 0.5, "empty": 0}
_UNIQUE = re.compile(r"\d{8}-\d{6}-|(?<=-)[0-9a-f]{8}\b|\.writing-[0-9a-f]{32}-")


class Failing:
    """In each run, every attempt to write one file fails: the first that has not failed before."""

    def __init__(self, kind, output, notes):
        self.kind, self.output, self.notes = kind, output, notes

    @property
    def failed(self):
        return [file.read_text() for file in sorted(self.notes.glob("failed-*"))]

    def next_run(self):
        """Whether the last one met a failure."""
        with contextlib.suppress(FileNotFoundError):
            return (self.notes / "failing").rename(self.notes / f"failed-{len(self.failed):03d}")

    def _fails(self, path):
        name = _UNIQUE.sub("", path.removeprefix(self.output.path))
        if name in self.failed:
            return False
        with contextlib.suppress(FileExistsError), (self.notes / "failing").open("x") as note:
            note.write(name)
        return (self.notes / "failing").read_text() == name

    def _sink(self, path, real):
        if not path.startswith(self.output.path):
            return real()
        fails, share = self._fails, STORED[self.kind]

        class Sink(io.BytesIO):
            def close(self):
                if self.closed:
                    return
                data = self.getvalue()
                super().close()
                is_failing = (data or share is None) and fails(path)  # Nothing cannot be cut short.
                if is_failing and share is None:
                    raise OSError(f"{path} was refused")
                with real() as sink:
                    sink.write(data[: int(len(data) * share)] if is_failing else data)

        return pa.PythonFile(Sink(), "w")

    @contextlib.contextmanager
    def in_this_process(self):
        failing, connect, os_file = self, location.connect, pa.OSFile

        class Filesystem:
            def __init__(self, real):
                self.real = real

            def __getattr__(self, name):
                return getattr(self.real, name)

            def open_output_stream(self, path, **options):
                return failing._sink(path, lambda: self.real.open_output_stream(path, **options))

        def failing_file(path, mode="r"):
            return self._sink(path, lambda: os_file(path, mode)) if mode == "wb" else os_file(path)

        def failing_connect(root):
            real, base = connect(root)
            return Filesystem(real) if root else real, base

        with (
            patch.object(location, "connect", failing_connect),
            patch("pyarrow.OSFile", failing_file),
        ):
            yield

    @contextlib.contextmanager
    def everywhere(self):
        def on_a_worker(name):
            def task(*arguments):
                with self.in_this_process():
                    result = getattr(tasks, name)(*arguments)  # There it is not replaced.
                    return list(result) if inspect.isgenerator(result) else result

            return task

        names = ("call", "scatter_blocks", "gather_blocks")
        with self.in_this_process(), patch.multiple(tasks, **{n: on_a_worker(n) for n in names}):
            yield
