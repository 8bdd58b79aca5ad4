"""How often text drawn from a model passes through each of its contexts and rows.

The chain rule would start each context from the unigrams, which in a Kneser-Ney model say how
varied a word's contexts are and not how common it is. That is why entropy pruning harms such models
(Chelba et al. 2010). So the model is run as a Markov chain, a word at a time, until it settles.
"""

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.ids.special import BOS
from nnlm.ngram.tree import ROOT, Model, Tree, rows_in, summable


@kernel
def next_visits(tree: Tree, model: Model, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the chance that the text ends in each context, that it ends in each row a word later.

    Also returns each context's flow: the weight with which its probabilities are used, by itself
    and by backing off to it. The unigrams get this tree's share, with the root's flow under `<s>`.
    """
    probabilities, backoffs = model
    flows, rows = visits.astype(np.float64), np.zeros(len(probabilities))
    for context in range(len(flows) - 1, 0, -1):
        flow, parent = max(flows[context], 0.0), tree.parents[context]
        passed = flow * backoffs[context]
        for row in rows_in(tree, context):
            suffix = np.uint32(tree.suffixes[row])
            rows[row] = max(rows[row] + flow * probabilities[row], 0.0)
            rows[suffix] += summable(rows[row] - passed * probabilities[suffix])
        if parent == ROOT:
            rows[BOS] += summable(passed)
        flows[parent] += passed - visits[context]
    return rows, flows
