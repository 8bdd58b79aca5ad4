"""`nnlm check`: tries in a minute all that a run of hours would need."""

import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.filesize import decimal

from jobs.corpus_summary import preview
from jobs.executors import code_version, require_version, require_visible
from jobs.graph import plan
from jobs.logs import run_log
from jobs.operations.space import check_space
from jobs.sources import corpus_sources
from jobs.spark.cluster import Cluster
from jobs.spark.java import check_java
from nnlm.corpus.files import SourceFile
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.location import UNFINISHED_PREFIX, Location
from nnlm.store.names import unique_name
from nnlm.store.store import Store

SPARK_SECONDS = 50


class Finding(NamedTuple):
    subject: str
    passed: bool
    text: str


def check_all(settings: Settings) -> Iterator[Finding]:
    """It leaves nothing behind, and may run beside a run."""
    stages = [stage.name for stage in plan(settings)]
    output = settings.output_location()
    yield Finding("settings", True, f"{len(stages)} stages: {', '.join(stages)}")
    with (
        tempfile.TemporaryDirectory() as folder,
        run_log(Location.parse(folder) / "check.log") as log,
        _probe_folder(output) as probes,
    ):
        cluster, files = Cluster(settings.spark, log), list[SourceFile]()
        java = _try("java", partial(_start, cluster))
        yield java
        yield (text := _try("input", partial(_read_input, settings, files)))
        yield (writing := _try("output", partial(_write_output, output, probes)))
        trains = "train" in stages
        if trains and not settings.spark.training_ranks:
            yield _try("devices", partial(_try_device, settings.train.device))
        if text.passed and writing.passed:
            yield _try("space", partial(check_space, settings, stages, files))
        if java.passed and writing.passed:
            device = settings.train.device if trains and settings.spark.training_ranks else None
            probe = partial(_probe, code_version(), probes, files[:1], device)
            yield _try("executors", partial(_ask_executors, cluster, probe, probes))
        cluster.stop()


def _try(subject: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, attempt())
    except (NnlmError, OSError) as error:
        return Finding(subject, False, str(error))


def _start(cluster: Cluster) -> str:
    java = check_java()
    cluster.start()
    return java


def _read_input(settings: Settings, files: list[SourceFile]) -> str:
    """Fills `files`."""
    for stage in plan(settings):
        if stage.sources and stage.sources is not corpus_sources:
            stage.sources(settings)
    sources = corpus_sources(settings)
    files += [file for split in sources.files.values() for file in split]
    return (
        f"{len(files):,} file(s), {decimal(sum(file.size for file in files))}, "
        f"{len(sources.skipped)} skipped; {preview(settings, files)}"
    )


@contextmanager
def _probe_folder(output: Location) -> Iterator[Location]:
    missing = [
        path for path in Path(output.key, "_").parents if output.is_local and not path.exists()
    ]
    probes = output / unique_name(f"{UNFINISHED_PREFIX}check")
    try:
        yield probes
    finally:
        with suppress(OSError, NnlmError):
            probes.remove()
            for folder in missing:
                folder.rmdir()


def _write_output(output: Location, probes: Location) -> str:
    is_claimed = Store(output).is_claimed()
    (probes / "driver").write_bytes(b"")
    return f"{output} can be written, and {'holds earlier runs' if is_claimed else 'is new'}"


def _try_device(setting: str) -> str:
    import torch

    from nnlm.neural.process_group import join_process_group

    device = join_process_group(setting).device
    torch.ones(8, 8, device=device).square().sum().item()  # Fails on a card that this build lacks.
    cards = [torch.cuda.get_device_name(card) for card in range(torch.cuda.device_count())]
    used = ", ".join(cards) if device.type == "cuda" else "the CPU"
    return f"PyTorch {torch.__version__} trains on {used}"


def _ask_executors(cluster: Cluster, probe: Callable[[int], str], probes: Location) -> str:
    deadline = time.monotonic() + SPARK_SECONDS

    def watch_the_time(*_: object, **__: object) -> None:
        if time.monotonic() > deadline:
            raise NnlmError(
                f"No executor answered within {SPARK_SECONDS} s. See that spark.master is up, and "
                "that its workers have cores and memory to spare."
            )

    starting, cluster.progress = cluster.start(), watch_the_time
    while not starting.done():
        watch_the_time()
        time.sleep(0.1)
    cluster.map(probe, [0], step="checking")  # By its end the executors have registered.
    slots = cluster.slots
    answers = cluster.map(probe, range(slots), step="checking")
    if len(probes.children()) != 1 + slots:
        raise NnlmError(f"What executors write to {probes.parent} does not arrive here.")
    if (ranks := cluster.settings.training_ranks) > slots:
        raise NnlmError(f"spark.training_ranks is {ranks}, but there are {slots} task slots.")
    return f"{slots} task slots, which read and write: {'; '.join(sorted(set(answers)))}"


def _probe(
    version: str, probes: Location, files: list[SourceFile], device: str | None, number: int
) -> str:
    from nnlm.text.tokenizer import Tokenizer  # noqa: F401  It needs every compiled library.

    require_version(version)
    require_visible(probes / "driver", probes.parent)
    for file in files:
        require_visible(file.location, file.location)
    (probes / str(number)).write_bytes(b"")
    found = f"Python {platform.python_version()} on {os.uname().nodename}"
    return f"{found}, where {_try_device(device)}" if device else found
