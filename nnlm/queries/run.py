"""A finished run, as programs use it. It needs no Spark, Java or Prefect."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from nnlm.errors import NnlmError, NotArpa
from nnlm.queries.counts import CountQueries
from nnlm.queries.exporting import ExportQueries
from nnlm.queries.language import LanguageQueries
from nnlm.store.layout import LATEST
from nnlm.store.location import Location
from nnlm.store.record import Builds, Record
from nnlm.store.results import Evaluation, PairScore, VectorScore
from nnlm.store.runs import PublishedRun, open_run, output_around

if TYPE_CHECKING:
    from nnlm.text.tokenizer import Tokenizer

File = str | os.PathLike[str]


class Run(CountQueries, LanguageQueries, ExportQueries):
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
        """A dictionary for each file, with its `score` and the questions `covered` of the `total`.

        `similarity` files hold two words or sentences and a rating on each line, and `analogy`
        files four words. They judge `vectors`. `pairs` files hold a better text, a tab and a worse
        one, and judge `model`. Without files, it gives the scores on those that the run's settings
        named.
        """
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


class _NoBuilds(Builds):
    def __missing__(self, stage: str) -> Record:
        raise NnlmError(f"An ARPA file has only the model `arpa`. This needs a run with {stage}.")


class ArpaFile(Run):
    """Anyone's ARPA file, as a run that has nothing but a language model."""

    def __init__(self, file: Location) -> None:
        super().__init__(PublishedRun(file, {"text.tokenizer": "whitespace"}, _NoBuilds(), {}, ""))
        self.language_model()  # A broken file is refused now.

    @property
    def default_model(self) -> str:
        return "arpa"

    @property
    def _arpa_file(self) -> Location:
        return self.published.folder

    @cached_property
    def tokenizer(self) -> "Tokenizer":
        from nnlm.text.arpa_tokenizer import ArpaTokenizer

        return ArpaTokenizer(self.words("arpa"))


def load(place: File) -> Run:
    """Open an output's latest run, by folder or URI, the run `OUT/runs/NAME`, or an ARPA file.

    It needs no Spark, Java or Prefect, and opens each file when a query first needs it. Threads may
    share the run.
    """
    location = Location.parse(place)
    is_file = location.name != LATEST and location.info().is_file
    if not is_file and ".arpa" in location.name and not location.exists() and location.is_local:
        raise NnlmError(f"{location} does not exist.")
    if not is_file:
        return Run(open_run(location))
    try:
        return ArpaFile(location)
    except NotArpa as error:
        if output := output_around(location):
            raise NnlmError(
                f"{location} is one file of a run. Name the whole output: {output}"
            ) from None
        raise NnlmError(
            f"{error}\nFirst name the folder that `nnlm run PATH -o OUT` has made."
        ) from None


def _paths(files: File | Sequence[File]) -> list[str]:
    return [
        os.fspath(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)
    ]
