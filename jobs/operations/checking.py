"""`nnlm check`: tries in a minute all that a run of hours would need."""

import os
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich.filesize import decimal

from jobs.corpus_summary import preview
from jobs.executors import code_version, require_version, require_visible
from jobs.logs import run_log
from jobs.operations.space import check_space
from jobs.planning import plan
from jobs.sources import corpus_sources
from jobs.spark.cluster import Cluster
from jobs.spark.java import check_java
from jobs.training.barrier import rank_variables
from nnlm.corpus.files import SourceFile
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.settings.corpus import TextSettings
from nnlm.settings.models import TrainSettings
from nnlm.store.location import UNFINISHED_PREFIX, Location
from nnlm.store.names import unique_name
from nnlm.store.store import Store

if TYPE_CHECKING:
    from pyspark import BarrierTaskContext

# For an executor's first answer, and for a trial, which may have kernels to compile.
SPARK_SECONDS, TRIAL_SECONDS = 50, 300
MOST_PROBES = 256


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
            yield _try("devices", partial(_try_device, settings.train))
        if text.passed and writing.passed:
            yield _try("space", partial(check_space, settings, stages, files))
        if java.passed and writing.passed:
            probe = partial(_probe, code_version(), probes, files[:1], settings.text)
            yield (asked := _try("executors", partial(_ask_executors, cluster, probe, probes)))
            if asked.passed and trains and settings.spark.training_ranks:
                yield _try("ranks", partial(_try_ranks, cluster, settings.train))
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
    if settings.only_mixes:
        return f"no corpus, and {len(settings.arpa.mix)} model(s) to mix"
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


def _try_device(settings: TrainSettings) -> str:
    import torch

    from nnlm.neural.process_group import join_process_group

    group = join_process_group(settings)
    # Fails on a card that this build lacks, and between ranks that cannot reach each other.
    group.total(torch.ones(8, device=group.device).square())
    cards = [torch.cuda.get_device_name(card) for card in range(torch.cuda.device_count())]
    used = ", ".join(cards) if group.device.type == "cuda" else "the CPU"
    return f"PyTorch {torch.__version__} trains on {used}"


def _within(seconds: float, complaint: str) -> Callable[..., None]:
    """A watcher that fails once the time is up."""
    deadline = time.monotonic() + seconds

    def watch(*_: object, **__: object) -> None:
        if time.monotonic() > deadline:
            raise NnlmError(complaint.format(within=f"within {seconds} s"))

    return watch


def _ask_executors(cluster: Cluster, probe: Callable[[int], str], probes: Location) -> str:
    cluster.progress = watch = _within(
        SPARK_SECONDS,
        "No executor answered {within}. See that spark.master is up, that it has this version of "
        "Spark, and that its workers have cores and memory to spare.",
    )
    while not cluster.start().done():
        watch()
        time.sleep(0.1)
    slots = cluster.slots
    cluster.progress = _within(TRIAL_SECONDS, "The executors did not finish a small task {within}.")
    answers = cluster.map(probe, range(min(slots, MOST_PROBES)), step="checking")
    if len(probes.children()) != 1 + len(answers):
        raise NnlmError(f"What executors write to {probes.parent} does not arrive here.")
    return f"{slots} task slots, which read and write: {'; '.join(sorted(set(answers)))}"


def _probe(
    version: str, probes: Location, files: list[SourceFile], text: TextSettings, number: int
) -> str:

    from nnlm.text.tokenizer import Tokenizer

    require_version(version)
    require_visible(probes / "driver", probes.parent)
    for file in files:
        require_visible(file.location, file.location)
    # It needs every compiled library, and a folder for its caches.
    Tokenizer(tokenizer=text.tokenizer, simplify=text.simplify).cut(["试一试"])
    (probes / str(number)).write_bytes(b"")
    return f"Python {platform.python_version()} on {os.uname().nodename}"


def _try_ranks(cluster: Cluster, settings: TrainSettings) -> str:
    ranks, slots = cluster.settings.training_ranks, cluster.slots
    if ranks > slots:
        raise NnlmError(f"spark.training_ranks is {ranks}, but there are {slots} task slots.")
    watch = _within(TRIAL_SECONDS, "The ranks did not meet {within}. Is a firewall between them?")
    answers = cluster.together(partial(_try_rank, settings), ranks, step="checking", watch=watch)
    return f"{ranks} reach each other, and {'; '.join(sorted(set(answers)))}"


def _try_rank(settings: TrainSettings, task: "BarrierTaskContext") -> str:
    import torch.distributed

    with rank_variables(task) as variables:
        os.environ.update(variables)  # This worker ends with the check.
        answer = _try_device(settings)
    torch.distributed.destroy_process_group()
    return answer
