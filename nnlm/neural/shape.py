"""All that is needed to rebuild a network around its weights."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Shape:
    """A stored shape that lacks a field takes its default."""

    preset: str
    vocab_size: int
    context: int
    embedding_dim: int
    hidden_dim: int
    direct: bool = False
    layers: int = 2
    character_rows: int = 0
    """How many rows the words' first and last characters share."""
    bands: int = 0
    """How many bands of rarer words have a softmax of their own."""
    pair_rows: int = 0
    """How many rows the pairs of words share."""
    pointer: bool = False
    narrow: bool = False
    """Whether the first layer does without the third last word and the slow bag."""
