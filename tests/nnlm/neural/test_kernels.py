"""The fast forms of caches, slots, row updates, sampling and dropout, against plain ones."""

import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid

from nnlm.ids.special import BOS
from nnlm.neural import caches, rows, slots, softmax
from nnlm.neural.dense import orthogonalised
from nnlm.neural.dropout import Dropout
from nnlm.neural.network import passage_depths
from nnlm.neural.pointer import log_fit
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.softmax import Sampler, log_normalisers, sampled_log_probs
from nnlm.neural.table import SpeltTable

CPU = torch.device("cpu")


def plain_repeats(ids, salience, nearness, here):
    opening = max((place for place in range(here + 1) if ids[place] == BOS), default=-1)
    sums = np.zeros((2, 3))
    for place in range(max(opening + 1, here - len(nearness)), here):
        for order in range(3):
            if place - order > opening and ids[place - order : place] == ids[here - order : here]:
                weight = nearness[place - here] * (salience[place] if order == 0 else 1)
                sums[:, order] += weight, weight * (ids[place] == ids[here])
    return sums.ravel()


@pytest.mark.parametrize("context", [3, 4, 40])
def test_both_forms_of_the_caches_equal_a_plain_count(context):
    ids = torch.multinomial(torch.tensor([6.0, 1, 6, 6]), 20 * (context + 9), True).view(20, -1)
    depths, salience, nearness = passage_depths(ids), torch.rand(ids.shape), torch.rand(context - 2)
    expected = [
        [plain_repeats(row, own, nearness.tolist(), here) for here in range(context, len(row))]
        for row, own in zip(ids.tolist(), salience.tolist(), strict=True)
    ]
    compiled = np.empty((20, 9, 6), np.float32)
    caches.weigh_repeats(
        *(t.numpy() for t in (ids.int(), depths.int(), salience, nearness)), compiled
    )
    as_tensors = caches.weigh_repeats_as_tensors(ids, depths, salience, nearness)
    targets = (ids[:, context:] != BOS).numpy()
    for found in (compiled, as_tensors.numpy()):
        np.testing.assert_allclose(found[targets], np.array(expected)[targets], rtol=1e-5)


@pytest.mark.parametrize("context", [3, 40])
def test_the_pointer_sums_over_the_first_caches_window(context):
    ids = torch.multinomial(torch.tensor([6.0, 1, 6, 6]), 5 * (context + 9), True).view(5, -1)
    queries, window = torch.randn(5, 9, 4, requires_grad=True), torch.randn(*ids.shape, 4)
    salience, depths = torch.rand(ids.shape), passage_depths(ids)
    found, pairs = log_fit(queries, window, ids, salience).view(5, 9), []
    for row, target in (depths[:, context:] > 0).nonzero().tolist():
        here = context + target
        places = torch.arange(here - min(depths[row, here], context - 2), here)
        weights = caches.nearness_of(here - places) * salience[row, places]
        expected = (weights @ (window[row, places] @ queries[row, target]).exp()).log()
        pairs.append(torch.stack([found[row, target], expected]))
    both = torch.stack(pairs).T
    torch.testing.assert_close(*both, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each.sum(), queries, retain_graph=True) for each in both]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("words", "reach"), [(3, 1), (3, 2), (2, 7), (3, 32)])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.02)])
def test_running_sums_give_the_slots_and_gradients_of_the_product(words, reach, dtype, error):
    ids = torch.multinomial(torch.tensor([6.0, 1, 6, 6]), 20 * (reach + 14), True).view(20, -1)
    depths, salience = passage_depths(ids)[:, 5:], torch.rand(20, reach + 9)
    window = torch.randn(20, reach + 9, 40).to(dtype).float().requires_grad_()
    found = slots.read_slots(window.to(dtype), salience, depths, words, reach).float()
    expected = slots.slots_as_product(window, salience, depths, words, reach).flatten(2)
    torch.testing.assert_close(found, expected, atol=error, rtol=error)
    pull = torch.randn(found.shape).to(dtype).float()
    gradients = [torch.autograd.grad(each, window, pull) for each in (found, expected)]
    torch.testing.assert_close(*gradients, atol=error, rtol=error)


@pytest.mark.parametrize("form", ["step_rows", "step_tables"])
@pytest.mark.parametrize("adaptive", [True, False])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
def test_both_forms_of_the_row_update_equal_a_dense_one(form, adaptive, dtype, error):
    words = SpeltTable(torch.randn(50, 7), 9)
    words.ends.random_(9)
    tables = {"words": words, "characters": words.characters}
    optimizer = rows.RowOptimizer(tables, ProcessGroup(CPU), adaptive=adaptive)
    own, characters = plain = [t.weight.clone().requires_grad_() for t in tables.values()]
    moments, rate = [torch.zeros(50), torch.zeros(9)], torch.tensor(0.1)
    rates = [rate, rate * rows.CHARACTER_RATE]
    for _ in range(5):
        ids, gradients = torch.randint(50, (40,)), torch.randn(40, 7).to(dtype)
        gradients[ids == ids[0]] = 0
        read = own[ids] + characters[words.ends[ids]].mean(1)
        torch.testing.assert_close(words.rows(ids, dtype).float(), read, atol=error, rtol=error)
        getattr(optimizer, form)([(ids, gradients)], rate)
        dense = torch.autograd.grad(read, plain, gradients.float())
        for weight, moment, gradient, own_rate in zip(plain, moments, dense, rates, strict=True):
            used = gradient.any(1)
            moment[used] = rows.MEMORY * moment[used] + gradient[used].square().mean(1)
            weight.data -= (
                own_rate * gradient / ((moment[:, None] + rows.FLOOR) ** 0.5 if adaptive else 1)
            )
    torch.testing.assert_close([t.weight for t in tables.values()], plain, atol=error, rtol=error)


@pytest.mark.parametrize("shape", [(20, 50), (50, 20)])
def test_muon_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    matrices = torch.randn(3, *shape) * torch.linspace(1, 3, shape[1])
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonalised(matrices) @ right.mT
    diagonals = values.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(values, diagonals.diag_embed(), atol=1e-3, rtol=0)
    assert 0.6 < diagonals.min() < diagonals.max() < 1.25


def test_words_are_drawn_as_often_as_the_sampler_says_and_never_twice():
    counts = np.random.default_rng(0).permutation(10_000 // np.arange(1, 301) ** 2)
    among = np.arange(300) % 3 > 0
    sampler, drawn = Sampler(counts, among, 40, CPU), torch.zeros(300)
    for phase in torch.linspace(0.0005, 0.9995, 1000, dtype=torch.float64):
        ids, log_chances = sampler.draw(phase)
        assert ids[0] == BOS and len(ids.unique()) == 40
        drawn[ids] += 0.001
    assert (drawn > 0).tolist() == among.tolist()
    torch.testing.assert_close(drawn[among], log_chances[among].exp(), atol=0.002, rtol=0)


@pytest.mark.parametrize("size", [12, 1000])
def test_the_sampled_softmax_has_the_values_and_gradients_of_the_plain_formula(size):
    leaves = [torch.randn(shape, requires_grad=True) for shape in ((64, 8), (30, 8), (30,))]
    queries, weight, bias = leaves
    targets, pull = torch.randint(2, 30, (64,)), torch.randn(64)
    targets[0] = 0
    sampler = Sampler(np.arange(30, 0, -1) ** 2, np.ones(30, bool), size, CPU)
    drawn = sampler.draw(torch.tensor(0.3).double())
    logits = queries @ weight.T + bias
    scores = logits[torch.arange(64), targets]
    found = sampled_log_probs(queries, targets, scores, drawn, weight[drawn.ids], bias[drawn.ids])
    negatives = torch.zeros(64, 30).index_fill(1, drawn.ids[1:], 1).scatter(1, targets[:, None], 0)
    others = (negatives * (logits - drawn.log_chances).exp()).sum(1).log()
    torch.testing.assert_close(found, logsigmoid(scores - others))
    picked = logsigmoid(scores - drawn.log_chances[targets] - others)
    gradients = [torch.autograd.grad(v @ pull, leaves, retain_graph=True) for v in (found, picked)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("onednn", [False, torch.backends.mkldnn.is_available()])
@pytest.mark.parametrize("spread", [1, 100])
def test_the_tiled_normaliser_equals_logsumexp(monkeypatch, spread, onednn):
    monkeypatch.setattr(softmax, "_prefers_onednn", lambda: onednn)
    queries, weight, bias = torch.randn(700, 8) * spread, torch.randn(2500, 8), torch.randn(2500)
    bias[:2] = -torch.inf
    logits = queries @ weight.T + bias
    torch.testing.assert_close(log_normalisers(queries, weight, bias), logits.logsumexp(1))


def test_dropout_drops_its_share_anew_each_time_and_only_in_training():
    dropout, ones = Dropout(0.25), torch.ones(300, 300)
    first, second = dropout(ones), dropout(ones)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.25**2, abs=0.005)
    assert torch.equal(dropout.eval()(ones), ones)
