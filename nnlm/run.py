"""A finished run, as programs use it. It needs no Spark, Java or Prefect."""

import os

from nnlm.counts.queries import CountQueries
from nnlm.language import LanguageQueries
from nnlm.store.runs import open_run
from nnlm.vectors.queries import VectorQueries


class Run(CountQueries, LanguageQueries, VectorQueries):
    """Every query on one published run."""


def load(place: str | os.PathLike[str]) -> Run:
    """Open the latest run of an output folder or URI, or the run in `OUT/runs/NAME`."""
    return Run(open_run(place))
