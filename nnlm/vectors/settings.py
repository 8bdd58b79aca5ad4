"""Settings of the SVD vectors and of the evaluation of all vectors."""

from typing import Literal

from pydantic import Field

from nnlm.section import Places, Section


class SvdSettings(Section):
    dim: int = Field(default=128, ge=1, le=4096)
    """The length of a vector. Columns beyond the rank of a small matrix are zero."""
    source: Literal["cooccur", "termdoc"] = "cooccur"
    """The matrix to reduce: words by neighbouring words, or words by documents."""
    weighting: Literal["ppmi", "probability", "tfidf", "count"] = "ppmi"
    """What a cell holds: positive PMI, its share of the row, TF-IDF, or the count itself."""
    center: bool = False
    """Subtract each column's mean first, which makes the result a PCA."""
    power: float = Field(default=0.25, ge=0, le=1)
    """Vectors are the left factor times the singular values to this power. 1 is classic LSA."""
    subsample: float = Field(default=2e-5, ge=0, le=1)
    """For PPMI of co-occurrences, words that make up more than this share of the text are thinned
    before pairs are counted, as in word2vec. 0 gives the plain PPMI of the `cooccur` table."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Chooses the occurrences that subsampling drops."""

    @property
    def subsampled(self) -> bool:
        """Whether the stage counts pairs of its own, in place of reading `source`."""
        return self.source == "cooccur" and self.weighting == "ppmi" and self.subsample > 0


class EvaluateSettings(Section):
    similarity: Places = Field(default_factory=list)
    """Files of word pairs with ratings, on which every run scores its vectors."""
    analogy: Places = Field(default_factory=list)
    """Files of four-word analogies, on which every run scores its vectors."""
