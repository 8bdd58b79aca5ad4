"""A finished run, as programs use it. It needs no Spark, Java or Prefect."""

import os
from collections.abc import Callable, Sequence

from nnlm.errors import NnlmError
from nnlm.queries.counts import CountQueries
from nnlm.queries.language import LanguageQueries
from nnlm.queries.vectors import VectorQueries
from nnlm.store.results import Evaluation, PairScore, VectorScore
from nnlm.store.runs import open_run

File = str | os.PathLike[str]


class Run(CountQueries, LanguageQueries, VectorQueries):
    """Every query on one published run."""

    def evaluate(
        self,
        vectors: str | None = None,
        *,
        similarity: File | Sequence[File] = (),
        analogy: File | Sequence[File] = (),
        pairs: File | Sequence[File] = (),
        model: str | None = None,
    ) -> list[VectorScore | PairScore]:
        """A score for each file. Without files, the scores on those that the settings named."""
        scores: list[VectorScore | PairScore] = []
        if similarity or analogy or pairs:
            scores += self._vector_scores(vectors, _paths(similarity), _paths(analogy))
            scores += [self._pair_score(model, file) for file in _paths(pairs)]
        elif measured := self.stages.find(Evaluation):
            by_kind, name = measured.result.vectors, model or self.default_model
            scores += by_kind.get(self._kind(vectors), []) if by_kind else []
            scores += [score for score in measured.result.pairs if score["model"] == name]
        if not scores:
            raise NnlmError(
                "There is nothing to score on. Name a --pairs, --similarity or --analogy file."
            )
        return scores

    def __reduce__(self) -> tuple[Callable[[str], "Run"], tuple[str]]:
        """Only its place is pickled, and never what it has loaded."""
        return load, (str(self.published.folder),)


def load(place: File) -> Run:
    """Open the latest run of an output folder or URI, or the run in `OUT/runs/NAME`."""
    return Run(open_run(place))


def _paths(files: File | Sequence[File]) -> list[str]:
    return [
        os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)
    ]
