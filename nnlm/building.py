"""`nnlm.build`: a run from Python. A child process does the work, so no JVM stays behind."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nnlm.corpus.in_memory import as_paths, save_texts
from nnlm.errors import MissingPath, NnlmError, error_class
from nnlm.queries.run import Run, load
from nnlm.settings import Settings
from nnlm.store import layout
from nnlm.store.store import Store


def build(
    paths_or_texts: Any,
    output: str | os.PathLike[str],
    *,
    only: str | Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> Run:
    """Do what `nnlm job` does, and open the run. It needs Java. A failure raises `NnlmError`.

    The corpus is a path or several, texts in any iterable, or an Arrow table or a data frame with a
    column that `input.text_field` names. One string alone is always a path.

    `output` is a folder or URI, in which all that still fits is reused. `only` names outputs, such
    as `svd` or `arpa`. `settings` are by dotted key, as in `{"svd.dim": 64}`. `quiet` hides the
    progress.
    """
    values = {**(settings or {}), "output": output}
    values |= {"outputs": only if isinstance(only, str) else list(only)} if only else {}
    values = json.loads(json.dumps(values, default=_as_json))
    checked = Settings.given(values)
    if checked.filter.run:
        raise NnlmError("nnlm.build makes a run. To filter a corpus, use `nnlm filter`.")
    root, saved = checked.output_location(), None
    if (paths := as_paths(paths_or_texts)) is None:
        Store(root).is_claimed()  # Before anything is written there.
        saved, reading = save_texts(paths_or_texts, checked.input.text_field, root / layout.TEXTS)
        paths, values = [str(saved)], values | reading
    try:
        _run_child(Settings.given(values | {"input.paths": paths}), quiet)
    except MissingPath as error:
        if isinstance(paths_or_texts, str) and paths_or_texts in str(error):
            error.add_note("One string names a file or a folder. Give texts in a list.")
        raise
    if saved:
        for file in saved.parent.children():
            if file != saved and layout.TEXTS_NAME.fullmatch(file.name):
                file.remove()
    return load(str(root))


def _as_json(value: Any) -> Any:
    """Paths, and the numbers of numpy that a sweep gives."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _run_child(settings: Settings, quiet: bool) -> None:
    # A notebook shows only what passes through Python's own stream. A terminal gets live bars.
    stream = None if sys.stderr.isatty() and not quiet else subprocess.PIPE
    with tempfile.TemporaryDirectory(prefix="nnlm-") as folder:
        given, failure = Path(folder, "settings.json"), Path(folder, "failure.json")
        given.write_text(json.dumps(settings.model_dump()))
        # -P keeps a `jobs` package in the working folder from standing in for ours.
        command = [sys.executable, "-P", "-m", "jobs.child", str(given), str(failure)]
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        last_line = ""
        try:
            for last_line in child.stdout or ():
                if not quiet:
                    print(last_line, end="", file=sys.stderr, flush=True)
            child.wait()
        finally:
            child.terminate()
            child.communicate()
        if failure.exists():
            message, kind = json.loads(failure.read_text())
            raise error_class(kind)(message)
    if child.returncode:
        raise NnlmError(f"The build ended with status {child.returncode}. {last_line.strip()}")
