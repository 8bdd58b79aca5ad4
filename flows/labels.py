"""The tags that tell runs apart in Prefect's list: output, changed settings and verdict."""

from collections.abc import Mapping

from jobs.filter_job import FilterOutcome
from jobs.pipeline import Outcome
from jobs.verdict import has_other_text
from nnlm.settings import Settings


def run_tags(settings: Settings, changes: Mapping[str, tuple[str, str]]) -> list[str]:
    output = [settings.output_location().name] if settings.output else []
    return [*(f"{key}={value}" for key, (_, value) in changes.items()), *output]


def verdict_tags(outcome: Outcome | FilterOutcome) -> list[str]:
    if isinstance(outcome, FilterOutcome):
        return ["filter"]
    if not (verdict := outcome.verdict):
        return [] if outcome.is_new else ["nothing new"]
    tags = [f"{shift.model} {shift.word}" for shift in verdict.models.shifts]
    return tags + ["other text"] * has_other_text(outcome.run.stages, verdict.previous.stages)
