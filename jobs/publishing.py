"""The last step of a run, which decides whether `latest` moves."""

from collections.abc import Callable, Mapping

from jobs.graph import STAGES
from jobs.planning import unwritten_copies
from nnlm.errors import NnlmError, TransientError
from nnlm.settings import Settings
from nnlm.store.layout import HOLD_NAME
from nnlm.store.location import Location
from nnlm.store.names import fingerprint
from nnlm.store.record import Record
from nnlm.store.runs import Hold, PublishedRun, list_runs, set_latest, write_run

NOTE = """\
{file} is a large copy of what this run holds, so it is written on request.

From this run, with no Spark:  nnlm export OUT {file}
From Python:                   nnlm.load("OUT").export("{file}")
Here, in every run:            nnlm run ... --only default,{stage}
"""


def publish_run(
    folder: Location,
    settings: Settings,
    records: Mapping[str, Record],
    previous: PublishedRun | None,
    find_faults: Callable[[], list[str]],
) -> tuple[PublishedRun, bool]:
    """The run of these records, and whether it is the latest. Raises if the gate refuses it."""
    if previous and previous.lists(records):
        (previous.folder / HOLD_NAME).remove()  # Whatever was found damaged is whole again.
        set_latest(previous)
        return previous, True
    verdict = fingerprint([settings.gate.model_dump(), previous and previous.id])
    for run in list_runs(folder.parent.parent):
        if run.lists(records) and (hold := Hold.read(run.folder)):
            if hold.kind == "rolled back":
                return run, False
            if hold.verdict == verdict:
                raise _refusal(run, hold.faults)
    if faults := find_faults():
        Hold("refused", faults, verdict).write(folder)
    _require_whole(records)
    public = {name: public for name in records if (public := STAGES[name].public_name)}
    run = write_run(folder, settings.by_key(), records, public, _notes(settings, records))
    if faults:
        raise _refusal(run, faults)
    set_latest(run)
    return run, True


def _notes(settings: Settings, records: Mapping[str, Record]) -> dict[str, str]:
    return {
        f"{stage.public_name}/{file}": NOTE.format(file=file, stage=stage.name)
        for stage in unwritten_copies(settings, records)
        for file in stage.copies
    }


def _require_whole(records: Mapping[str, Record]) -> None:
    for stage, record in records.items():
        if damaged := record.damaged_files():
            raise TransientError(
                f"{damaged[0]} of {stage} was deleted or changed during the run. Run again."
            )


def _refusal(run: PublishedRun, faults: list[str]) -> NnlmError:
    listed = "".join(f"\n  {fault}" for fault in faults)
    return NnlmError(
        f"The gate refused this run, so `latest` has not moved:{listed}\nThe run is in "
        f"{run.folder}. To publish it all the same: "
        f"nnlm rollback {run.folder.parent.parent} {run.id}"
    )
