"""Spark 3.5, which `make test-slow` installs apart from the rest."""

import pytest

import nnlm
from benchmarks.faults import table_digests
from nnlm.store.results import NeuralModel
from tests.nnlm.corpus.samples import as_text, lines_of
from tests.operations.processes import ROOT, SMALL_MODEL, run_nnlm

pytestmark = pytest.mark.slow

OLDER = ROOT / ".tools/spark-3.5"
OUTPUTS = "arpa,cooccur,termdoc,svd"


@pytest.mark.parametrize(
    "env", [{"PYTHONPATH": f"{OLDER}:{ROOT}"}, {"SPARK_HOME": OLDER / "pyspark"}], ids=" ".join
)
def test_it_gives_the_same_tables_installed_or_as_spark_home(build, tmp_path, env):
    (corpus := tmp_path / "text.txt").write_text(as_text(lines_of(1500)), "utf-8")
    arguments = [corpus, "-o", tmp_path / "out", f"--only={OUTPUTS},train", *SMALL_MODEL]
    arguments += ["--set=spark.partitions=4", "--set=spark.training_ranks=1"]
    assert "Spark 3.5." in run_nnlm("check", *arguments, env=env)
    run_nnlm("job", *arguments, env=env)
    older = nnlm.load(tmp_path / "out")
    assert table_digests(older) == table_digests(build(corpus, OUTPUTS))
    assert older.stages.need(NeuralModel).result.backend == "gloo"
