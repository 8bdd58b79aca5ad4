import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.linalg
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer

from jobs.stages import svd
from nnlm import NnlmError
from nnlm.vectors.weighting import keep_probabilities

TOKENIZED = {"text__tokenizer": "whitespace", "input__holdout": 0, "vocab__min_count": 1}
DIM = 12


@pytest.fixture(scope="module")
def reduce(build, tmp_path_factory):
    """Runs on one corpus and output, so that only the stages under test are built again."""
    folder, random = tmp_path_factory.mktemp("svd"), np.random.default_rng(0)
    lines = (random.zipf(1.3, (1200, 12)) + random.integers(0, 6, (1200, 1)) * 70) % 420
    corpus = folder / "corpus.txt"
    corpus.write_text("\n".join(" ".join(f"w{word}" for word in line) for line in lines))

    def reduce(only="svd", out=folder / "out", **settings):
        return build(corpus, only, out=out, svd__dim=DIM, **TOKENIZED, **settings)

    return reduce


def weighted(counts, weighting, shift=0):
    counts = counts.astype(float)
    totals = np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    if weighting == "ppmi":
        shares = np.maximum(counts.sum(axis=0) / counts.sum(), 1e-300)
        return np.log(np.maximum(counts / totals / shares * np.exp(shift), 1))
    if weighting == "tfidf":
        return TfidfTransformer(norm=None).fit_transform(counts.T).toarray().T
    return counts / totals if weighting == "probability" else counts


def table(run, name):
    return pq.read_table((run.stages["svd"].folder / name).path).to_pydict()


def factor(run, name, rows):
    stored, matrix = table(run, name), np.zeros((rows, DIM))
    matrix[stored["id"]] = stored["vector"]
    return matrix


def assert_is_svd_of(run, matrix, tolerance=1e-4):
    their_left, their_values, _ = scipy.linalg.svd(matrix, full_matrices=False)
    values = np.array(table(run, "singular_values.parquet")["value"])
    left, right = factor(run, "left", matrix.shape[0]), factor(run, "right", matrix.shape[1])
    np.testing.assert_allclose(values, their_values[:DIM], rtol=tolerance)
    assert scipy.linalg.subspace_angles(left, their_left[:, :DIM]).max() < 100 * tolerance
    np.testing.assert_allclose(right * values, matrix.T @ left, atol=1e-5 * values[0])
    np.testing.assert_allclose(run.vectors("svd"), left * values**0.25, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("source", ["cooccur", "termdoc"])
@pytest.mark.parametrize("weighting", ["ppmi", "probability", "tfidf", "count"])
def test_each_weighting_equals_scipys_svd(reduce, source, weighting):
    run = reduce(svd__source=source, svd__weighting=weighting, svd__subsample=0)
    assert_is_svd_of(run, weighted(run.matrix(source).toarray(), weighting))


@pytest.mark.parametrize("source", ["cooccur", "termdoc"])
def test_centring_equals_scikit_learns_pca(reduce, source):
    run = reduce(svd__source=source, svd__weighting="count", svd__center=True, svd__power=1)
    scores = PCA(DIM, svd_solver="full").fit_transform(run.matrix(source).toarray())
    signs = np.sign((scores * run.vectors()).sum(axis=0))
    np.testing.assert_allclose(run.vectors(), scores * signs, atol=1e-4 * np.abs(scores).max())


def test_the_default_reduces_the_thinned_pairs_that_it_publishes(reduce):
    run = reduce("svd,cooccur", cooccur__window=2, cooccur__weighting="harmonic")
    whole, pairs = run.matrix("cooccur").toarray(), table(run, "pairs")
    thinned = np.zeros_like(whole)
    thinned[pairs["row"], pairs["col"]] = pairs["weight"]
    assert_is_svd_of(run, weighted(thinned, "ppmi", shift=2))
    assert thinned[3].sum() < 0.8 * whole[3].sum()
    assert 0.5 in pairs["weight"]


def test_only_frequent_words_are_thinned():
    assert keep_probabilities(np.array([0, 200, 800]), 1e-5).tolist() == [1, 1, 0.5]
    assert keep_probabilities(np.array([1000, 9000]), 0.1).tolist() == pytest.approx([1, 1 / 3])


def test_spread_over_tasks_it_gives_the_same_vectors(reduce, monkeypatch, tmp_path):
    alone = reduce()
    monkeypatch.setattr(svd, "FEW_CELLS", 0)
    spread = reduce(out=tmp_path / "out", spark__partitions=3)
    assert any("multiplying" in step for step, *_ in spread.events.steps)
    np.testing.assert_allclose(spread.vectors(), alone.vectors(), atol=2e-3)
    assert not any(name.startswith("blocks") for name in spread.stages["svd"].files)


def test_a_corpus_without_pairs_says_what_to_do(build):
    with pytest.raises(NnlmError, match="termdoc"):
        build("甲\n乙\n", "svd", **TOKENIZED)


def test_ppmi_of_a_single_document_says_what_to_do(build):
    with pytest.raises(NnlmError, match="one document"):
        build("甲 乙 乙 丙 丙 丙 丁\n", "svd", svd__source="termdoc", **TOKENIZED)


@pytest.mark.parametrize("source", ["cooccur", "termdoc"])
def test_a_text_of_one_word_is_said_to_be_too_poor(build, source):
    with pytest.raises(NnlmError, match="too few distinct words"):
        build("你好\n" * 500, "svd", svd__source=source)
