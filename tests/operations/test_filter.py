"""`nnlm filter` as operators run it: killed, through Prefect, and by spark-submit on S3."""

import time

import pyarrow.parquet as pq
import pytest

from nnlm.store.location import Location
from tests.conftest import Events
from tests.jobs.test_input import TINY_SPLITS
from tests.nnlm.corpus.samples import as_json_lines, save
from tests.operations.processes import Started, run_nnlm

OPTIONS = ["--keep=0.5", "--set=input.dedup=near"]
SETTINGS = {"filter__keep": 0.5, "input__dedup": "near"}


@pytest.fixture(scope="module")
def crawl(reviews, tmp_path_factory):
    lines = as_json_lines(reviews[:1500] * 2, ensure_ascii=False)
    return save(tmp_path_factory.mktemp("crawl") / "crawl.jsonl", lines)


@pytest.fixture(scope="module")
def expected(filter_with, news_model, crawl):
    return filter_with(news_model, crawl, **SETTINGS)[0]


def test_a_killed_filter_resumes_to_the_same_table(
    filter_with, news_model, crawl, expected, tmp_path
):
    arguments = [news_model.settings["output"], crawl, "-o", tmp_path, *OPTIONS, "--no-prefect"]
    with Started("nnlm", "filter", *arguments, "--set=spark.task_memory_mb=2") as command:
        command.wait_for(lambda: len(list(tmp_path.rglob("[!.]*.sketches"))) > 2)
    assert not list(tmp_path.glob("*.parquet")) and not (tmp_path / "_SUCCESS").exists()
    scored = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("[!.]*.sketches")}
    chunks = sorted(tmp_path.rglob("0.arrow"))
    chunks[0].write_bytes(b"lost with the power")
    killed, rewritten = time.time(), set()

    class Watcher(Events):
        def progress(self, step, done, total, unit):
            if step == "scoring":
                rewritten.update(file for file in chunks if file.stat().st_mtime > killed)

    settings = SETTINGS | TINY_SPLITS
    assert filter_with(news_model, crawl, out=tmp_path, events=Watcher(), **settings)[0] == expected
    assert rewritten == {chunks[0]}
    assert all(file.stat().st_mtime_ns == written for file, written in scored.items())


@pytest.mark.slow
def test_prefect_shows_the_filter_and_its_summary(ui, news_model, crawl, expected, tmp_path):
    said = run_nnlm("filter", news_model.settings["output"], crawl, "-o", tmp_path, *OPTIONS)
    assert pq.read_table(tmp_path) == expected
    (run,) = ui.runs_into(tmp_path)
    assert ui.state(run)["type"] == "COMPLETED"
    shown = {artifact["type"]: artifact["data"] for artifact in ui.artifacts(run)}
    assert all("duplicate" in summary for summary in (said, shown["markdown"]))


@pytest.mark.slow
def test_a_served_filter_runs_when_asked_to(ui, news_model, crawl, expected, tmp_path):
    settings = [f"filter.run={news_model.settings['output']}", "filter.keep=0.5"]
    options = [f"--set={setting}" for setting in (*settings, "input.dedup=near")]
    with Started("nnlm", "serve", crawl, "-o", tmp_path, *options) as serve:
        named = {"name": {"like_": tmp_path.name}}
        (served,) = serve.wait_for(lambda: ui.post("/deployments/filter", deployments=named))
        run = ui.start_run(served)
        assert serve.wait_for(lambda: ui.final_state(run))["type"] == "COMPLETED"
    assert pq.read_table(tmp_path) == expected


@pytest.mark.slow
def test_spark_submit_filters_from_s3_to_s3(bucket, news_model, crawl, expected):
    text, table = (Location.parse(f"{bucket}/filter/{name}") for name in ("crawl.jsonl", "table"))
    text.write_bytes(crawl.read_bytes())
    submit = ["spark-submit", "--master", "local[2]", run_nnlm("submit-path").strip(), "filter"]
    with Started(*submit, news_model.settings["output"], text, "-o", table, *OPTIONS) as job:
        assert "Read 3,000 rows" in job.finish()
    written = pq.read_table(table.path, filesystem=table.filesystem)
    assert written.drop_columns("source") == expected.drop_columns("source")
    assert not [name for name in table.files() if name.endswith(".arrow")]
