"""The `filter` settings, which `nnlm filter` sets from its arguments."""

from pydantic import Field

from nnlm.settings.section import Place, Section


class FilterSettings(Section):
    run: Place | None = None
    """An output whose model scores the text. With it, the job filters `input.paths` into a table at
    `output`, and builds no run."""
    keep: float | None = Field(default=None, gt=0, le=1)
    """The share of all rows to keep, best first. By default all that are not junk or copies."""
    model: str | None = None
    """As `--model` of `nnlm score`. By default `ngram` if the run has it, which is the fastest."""
