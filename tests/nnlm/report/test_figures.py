import numpy as np
import pytest

from nnlm.report.charts import line_chart
from nnlm.report.word_map import embed, word_map


def test_points_stand_where_the_ticks_say():
    chart = line_chart("", "", np.array([1, 10, 1000]), np.array([4.0, 2.5, 2.0]), log="x")
    across = {tick.label: tick.place for tick in chart.x_ticks}
    up = {tick.label: tick.place for tick in chart.y_ticks}
    expected = [("1", "4"), ("10", "2.5"), ("1k", "2")]
    assert chart.points == [(across[x], up[y]) for x, y in expected]
    assert up["4"] < up["2"]


@pytest.mark.parametrize("y", [[0.0], [7.0, 7.0], [np.nan, 3.0, np.inf], np.arange(1e5)])
def test_any_curve_fits_its_chart(y):
    chart = line_chart("", "", np.arange(len(y)) + 1.0, np.array(y))
    assert 0 < len(chart.points) <= 400
    assert all(0 <= x <= chart.width and 0 <= y <= chart.height for x, y in chart.points)


def test_a_curve_without_values_has_no_chart():
    assert line_chart("", "", np.array([1.0]), np.array([np.nan])) is None


def test_the_map_keeps_clusters_together():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(8), 10)
    vectors = random.normal(size=(8, 32))[groups] + random.normal(0, 0.5, (80, 32))
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    labels = word_map(["词语"] * 80, groups, embed(units)).labels
    places = np.array([label[2:] for label in labels])
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    assert np.mean(groups[distances.argsort(axis=1)[:, 1]] == groups) > 0.95


@pytest.mark.parametrize("words", [2, 3, 30])
def test_equal_vectors_still_get_places_of_their_own(words):
    labels = word_map(["词"] * words, [0] * words, embed(np.ones((words, 1)))).labels
    assert len({(label.x, label.y) for label in labels}) == words
