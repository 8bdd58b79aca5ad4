"""How much of each count an order gives up to the order below."""

from typing import NamedTuple

from nnlm.settings.models import NgramSettings

FALLBACK = (0.5, 1.0, 1.5)


class Smoothing(NamedTuple):
    """All smoothings have one form. For a count c(w) in a context of total count C:

    p(w) = (c(w) - discount(c(w))) / (C + added + T) + backoff * p_lower(w)

    where the back-off weight is the mass that is left, and T is 0 except in Witten-Bell, where it
    is the number of distinct words in the context. Below the unigrams lies the uniform
    distribution. Add-k and maximum likelihood count nothing in a context that could be longer,
    so they pass straight down to that.
    """

    discounts: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """For a count of 1, of 2, and of 3 or more."""
    added: float = 0.0
    is_kneser_ney: bool = False
    is_fallback: bool = False
    threshold: int = 0
    is_witten_bell: bool = False


def smoothing_of(
    settings: NgramSettings, order: int, counts_of_counts: list[int], vocabulary_size: int
) -> Smoothing:
    if settings.smoothing == "kneser-ney":
        discounts = _kneser_ney_discounts(counts_of_counts)
        return Smoothing(discounts or FALLBACK, 0.0, True, not discounts, settings.threshold(order))
    if settings.smoothing == "witten-bell":
        return Smoothing(threshold=settings.threshold(order), is_witten_bell=True)
    predictable = vocabulary_size - 1
    return Smoothing(added=settings.k * predictable if settings.smoothing == "add-k" else 0.0)


def _kneser_ney_discounts(counts_of_counts: list[int]) -> tuple[float, float, float] | None:
    """Chen and Goodman 1998, equation 26. None where they are undefined or not positive."""
    n1, n2, n3, n4 = counts_of_counts
    if not (n1 and n2 and n3):
        return None
    y = n1 / (n1 + 2 * n2)
    discounts = (1 - 2 * y * n2 / n1, 2 - 3 * y * n3 / n2, 3 - 4 * y * n4 / n3)
    return discounts if min(discounts) > 0 else None
