"""A finished run, as programs use it. It needs no Spark, Java or Prefect."""

import os

from nnlm.queries.counts import CountQueries
from nnlm.queries.language import LanguageQueries
from nnlm.queries.vectors import VectorQueries
from nnlm.store.runs import open_run


class Run(CountQueries, LanguageQueries, VectorQueries):
    """Every query on one published run."""


def load(place: str | os.PathLike[str]) -> Run:
    """Open the latest run of an output folder or URI, or the run in `OUT/runs/NAME`."""
    return Run(open_run(place))
