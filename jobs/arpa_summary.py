"""What went into a mixed or pruned ARPA file, and what pruning cost, in words."""

from collections.abc import Iterator
from itertools import zip_longest

from nnlm.store.record import Builds
from nnlm.store.results import Arpa, Mixed, Ranked

# With less than this share of the longer n-grams, the summary says that nearly all are gone.
NEARLY_NONE = 0.02


def describe_arpa(stages: Builds) -> Iterator[str]:
    mixed, exported = stages.find(Mixed), stages.find(Arpa)
    if not (mixed and exported and exported.result.rows):
        return
    yield from _describe_mixture(mixed.result)
    before, ranked = mixed.result.bits_per_char, stages.find(Ranked)
    if ranked and (tuned := ranked.result.bits_per_char) is not None:
        yield f"Tuned on valid, from {before:.3f} to {tuned:.3f} bits per character."
        before = tuned
    whole, kept, size = mixed.result.rows, exported.result.rows, f"{exported.size / 1e6:,.2f} MB"
    if sum(kept) == sum(whole):
        yield f"model.arpa ({size}) has all {' + '.join(f'{rows:,}' for rows in whole)} n-grams."
        return
    orders = enumerate(zip_longest(kept, whole, fillvalue=0), 1)
    listed = ", ".join(f"{rows:,} of {all_rows:,} {n}-grams" for n, (rows, all_rows) in orders)
    yield f"model.arpa ({size}) keeps {listed}."
    if (share := sum(kept[1:]) / sum(whole[1:])) < NEARLY_NONE:
        yield (
            f"Nearly all n-grams were dropped: {share:.2%} of those longer than a word are left. "
            "Raise arpa.max_mb, or make room with fewer words."
        )
    after = exported.result.bits_per_char
    if before is None or after is None:
        yield "There is no held-out text to measure the cost of pruning on. Give input.valid."
    else:
        yield (
            f"Pruning costs {after - before:.3f} bits per character on {mixed.result.measured_on}: "
            f"from {before:.3f} to {after:.3f}, with unknown words as one class."
        )


def _describe_mixture(mixed: Mixed) -> Iterator[str]:
    if len(mixed.names) > 1:
        shares = zip(mixed.weights, mixed.names, strict=True)
        how = "as arpa.weights says"
        if mixed.fitted_tokens is not None:
            how = f"fitted on {mixed.fitted_tokens:,} validation tokens"
        if mixed.fitted_tokens == 0:
            how = "equal for want of validation text; give input.valid or arpa.weights"
        yield f"Mixed with weights {how}: {', '.join(f'{w:.3f} {name}' for w, name in shares)}."
    for name, share in zip(mixed.names, mixed.outside_lexicon, strict=True):
        if share:
            yield f"Words outside the lexicon, {share:.1%} of the unigrams' weight, left {name}."
