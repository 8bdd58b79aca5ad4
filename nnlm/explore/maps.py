"""Maps of word vectors: the words around one, and its place among the corpus's common words."""

from dataclasses import dataclass
from typing import Annotated, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from nnlm.arrays.ranking import highest
from nnlm.errors import NnlmError
from nnlm.explore.words import Phrase
from nnlm.queries.run import Run
from nnlm.vectors.geometry import normalized

Pixels = Annotated[int, Field(ge=100, le=4000)]
# The pixels that a label gets. A map that is fuller moves them too far from their places.
AREA_NEARBY, AREA_IN_CORPUS = 4000, 3200
MOST_NEARBY, COMMON_WORDS = 60, 900
NEARBY_CLUSTERS, CORPUS_CLUSTERS = 5, 12
# A word that is not on the corpus's map is placed by so many of the nearest that are.
LANDMARKS = 5


@dataclass(frozen=True)
class Layout:
    tokens: list[str]
    units: np.ndarray
    places: np.ndarray
    clusters: list[int]

    @classmethod
    def of(cls, tokens: list[str], vectors: np.ndarray, clusters: int) -> Self:
        from scipy.cluster.hierarchy import fcluster, linkage

        from nnlm.report.word_map import embed

        if len(tokens) < 2:
            raise NnlmError("Too few words have a vector to draw a map.")
        units = normalized(vectors)
        found = fcluster(linkage(units, "ward"), clusters, "maxclust")
        return cls(tokens, units, embed(units), found.tolist())

    def place_of(self, vector: np.ndarray) -> np.ndarray:
        """That of the most central of its nearest words. Their mean could lie among strangers."""
        cosines = self.units @ normalized(vector)
        nearest = np.argsort(-cosines)[:LANDMARKS]
        distances = np.linalg.norm(self.places[nearest, None] - self.places[nearest], axis=2)
        weights = np.exp(20 * cosines[nearest])
        return self.places[nearest[(distances @ weights).argmin()]]


_corpus_layouts = WeakKeyDictionary[Run, dict[str, Layout]]()


def nearby(run: Run, text: Phrase, vectors: str, width: Pixels, height: Pixels) -> dict[str, Any]:
    room = min(width * height // AREA_NEARBY, MOST_NEARBY)
    tokens = [token for token, _ in run.similar(text, vectors, room)]
    rows = np.vstack([run.vector(text, vectors), run.vectors(vectors)[run.vocabulary.ids(tokens)]])
    layout = Layout.of([text, *tokens], rows, NEARBY_CLUSTERS)
    return _drawn(layout.tokens, layout.clusters, layout.places, width, height) | {"dots": []}


def whole_corpus(
    run: Run, text: Phrase, vectors: str, width: Pixels, height: Pixels
) -> dict[str, Any]:
    """A dot for each common word, and a label for the commonest and for the text, if any."""
    layout = _corpus_layout(run, vectors)
    room = width * height // AREA_IN_CORPUS
    tokens, clusters, places = layout.tokens[:room], layout.clusters[:room], layout.places[:room]
    if text:
        others = [number for number, token in enumerate(tokens) if token != text]
        tokens = [text, *(tokens[number] for number in others)]
        clusters = [0, *(clusters[number] for number in others)]
        places = np.vstack([layout.place_of(run.vector(text, vectors)), places[others]])
    dots = np.column_stack([layout.places * (width, height), layout.clusters])
    return _drawn(tokens, clusters, places, width, height) | {"dots": dots.round().tolist()}


def _corpus_layout(run: Run, vectors: str) -> Layout:
    from nnlm.report.samples import telling_words

    layouts = _corpus_layouts.setdefault(run, {})
    if vectors not in layouts:
        ids = telling_words(run.vocabulary)
        ids = ids[run.vectors(vectors)[ids].any(axis=1)][: 2 * COMMON_WORDS]
        # Words that go with anything would blur the clusters, so those with close kin are kept.
        units = normalized(run.vectors(vectors)[ids])
        kinship = np.sort(units @ units.T)[:, -LANDMARKS:].sum(axis=1)
        ids = ids[np.sort(highest(kinship, COMMON_WORDS))]
        tokens = run.vocabulary.tokens.take(ids).to_pylist()
        layouts[vectors] = Layout.of(tokens, run.vectors(vectors)[ids], CORPUS_CLUSTERS)
    return layouts[vectors]


def _drawn(
    tokens: list[str], clusters: list[int], places: np.ndarray, width: int, height: int
) -> dict[str, Any]:
    from nnlm.report.word_map import word_map

    return vars(word_map(tokens, clusters, places, width, height)) | {"tokens": tokens}
