"""Settings of the SVD vectors and of the evaluation of all vectors."""

from typing import Literal

from pydantic import Field

from nnlm.section import Places, Section

Weighting = Literal["ppmi", "probability", "tfidf", "count"]


class SvdSettings(Section):
    dim: int = Field(128, ge=1)
    """The length of a vector. Columns beyond the rank of a small matrix are zero."""
    source: Literal["cooccur", "termdoc"] = "cooccur"
    """The matrix to reduce: words by neighbouring words, or words by documents."""
    weighting: Weighting = "ppmi"
    """What a cell holds: positive PMI, its share of the row, TF-IDF, or the count itself."""
    center: bool = False
    """Subtract each column's mean first, which makes the result a PCA."""


class EvaluateSettings(Section):
    similarity: Places = Field(default_factory=list)
    """Files of word pairs with ratings, on which every run scores its vectors."""
    analogy: Places = Field(default_factory=list)
    """Files of four-word analogies, on which every run scores its vectors."""
