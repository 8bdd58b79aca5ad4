"""Kills the pipeline with SIGKILL at seeded moments, and checks what is left after each.

python -m benchmarks.faults CORPUS [--kills 20] [--seed 0] [--set KEY=VALUE]...
"""

import argparse
import hashlib
import os
import random
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import nnlm
from benchmarks.harness import NNLM
from nnlm.store.location import UNFINISHED_PREFIX, Location
from nnlm.store.record import RECORD_NAME, Record
from nnlm.store.verifying import verify

TABLES = ("documents", "vocab", "ngrams", "ngram_lm", "cooccur", "termdoc")
MARK = "NNLM_FAULT_MARK"
START_SECONDS, PUBLISH_SECONDS, EXIT_SECONDS = 6, 0.05, 60


class Moment(NamedTuple):
    command: str
    after: str
    """The line of progress from which the delay counts."""
    delay: float


def moments(clean: nnlm.Run, count: int, seed: int) -> list[Moment]:
    """In every stage once, and in start-up and publishing, before any comes up again."""
    draw, stages = random.Random(seed), clean.published.stages
    spans = {f"{name}: building": record.seconds for name, record in stages.items()}
    spans |= {"": START_SECONDS, f"{list(stages)[-1]}: done": PUBLISH_SECONDS}
    lines = [line for _ in range(count) for line in draw.sample(list(spans), len(spans))]
    return [
        Moment(("run", "job")[turn % 2], line, draw.uniform(0, spans[line]))
        for turn, line in enumerate(lines[:count])
    ]


def table_digests(run: nnlm.Run) -> dict[str, str]:
    """Of the rows, whatever files they are spread over."""
    digests = {}
    for name in filter(run.stages.get, TABLES):
        table = run.table(name).to_table()
        rows = table.sort_by([(column, "ascending") for column in table.column_names])
        digests[name] = hashlib.sha256(repr(rows.to_pydict()).encode()).hexdigest()
    if "arpa" in run.stages:
        lines = sorted((run.stages["arpa"].folder / "model.arpa").read_bytes().splitlines())
        digests["arpa"] = hashlib.sha256(b"\n".join(lines)).hexdigest()
    return digests


def marked_processes(mark: str) -> list[psutil.Process]:
    """All that inherited the mark in their environment, so orphans too."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (process.environ().get(MARK) == mark)
    return found


def survivors(mark: str) -> list[str]:
    """The command lines of marked processes that do not end by themselves. They are ended."""
    deadline = time.monotonic() + EXIT_SECONDS
    while (left := marked_processes(mark)) and time.monotonic() < deadline:
        time.sleep(0.2)
    commands = []
    for process in left:
        with suppress(psutil.Error):
            commands.append(" ".join(process.cmdline()))
            process.kill()
    return commands


def kill_and_resume(
    arguments: Sequence[str], earlier: Path, output: Path, moment: Moment, clean: nnlm.Run
) -> list[str]:
    """Run on a copy of the `earlier` output, kill the run, and run again. Returns the faults."""
    shutil.copytree(earlier, output, symlinks=True)
    mark, arguments = uuid.uuid4().hex, [*arguments, "-o", str(output)]
    with subprocess.Popen(
        [NNLM, moment.command, *arguments],
        env=os.environ | {MARK: mark, "PREFECT_HOME": str(output.with_name("prefect"))},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        arrived = not moment.after or any(line.startswith(moment.after) for line in process.stdout)
        time.sleep(moment.delay)
        process.kill()
    faults = [] if arrived else ["the run ended before its moment"]
    faults += [f"left behind: {command}" for command in survivors(mark)]
    expected = table_digests(clean)
    if _whole_tables(output) not in (expected, table_digests(nnlm.load(earlier))):
        faults.append("latest is neither the earlier run nor the new one")
    faults += [f"`nnlm clean` left {name}" for name in _left_by_cleaning(output)]
    resumed = subprocess.run([NNLM, "job", *arguments], capture_output=True, text=True, check=False)
    if resumed.returncode:
        return [*faults, f"the next run failed: {resumed.stderr[-500:]}"]
    return faults + ["the next run gave other tables"] * (_whole_tables(output) != expected)


def _left_by_cleaning(output: Path) -> list[str]:
    """What belongs to no finished build. A copy is cleaned, so that the next run can resume."""
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(output, Path(folder, "out"), symlinks=True)
        subprocess.run([NNLM, "clean", copy], capture_output=True, check=True)
        stages = Location.parse(copy / "stages")
        left = {stages / name for name in stages.files()}
        for file in copy.glob(f"stages/*/*/{RECORD_NAME}"):
            record = Record.read(Location.parse(file.parent))
            left -= {record.folder / name for name in (RECORD_NAME, *record.files)}
            left -= {record.cache.folder / name for name in record.cached}
        others = [*copy.glob("stages/*/scratch-*"), *copy.rglob(f"{UNFINISHED_PREFIX}*")]
        return [str(place) for place in (*left, *others)]


def _whole_tables(output: Path) -> dict[str, str] | None:
    run = nnlm.load(output)
    if verify(Location.parse(output)).damaged:
        return None
    return table_digests(run) if run.predict("") else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="A plain text file.")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    settings, failed = [f"--set={setting}" for setting in options.set], 0
    with tempfile.TemporaryDirectory() as name:
        half, earlier, clean, output = (Path(name, n) for n in ("half.txt", "old", "clean", "out"))
        lines = options.corpus.read_bytes().splitlines(keepends=True)
        half.write_bytes(b"".join(lines[::2]))
        for corpus, folder in ((half, earlier), (options.corpus, clean)):
            command = [NNLM, "job", corpus, "-o", folder, *settings]
            subprocess.run(command, capture_output=True, check=True)
        arguments, reference = [str(options.corpus), *settings], nnlm.load(clean)
        for moment in moments(reference, options.kills, options.seed):
            faults = kill_and_resume(arguments, earlier, output, moment, reference)
            shutil.rmtree(output)
            failed += bool(faults)
            when = f"{moment.delay:.2f} s after {moment.after or 'the start'}"
            print(f"nnlm {moment.command}, {when}: {'; '.join(faults) or 'ok'}", flush=True)
    print(f"{options.kills - failed} of {options.kills} kills did no harm")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
