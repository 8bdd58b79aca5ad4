import json
import os
import shutil

import pytest

import nnlm
from jobs.stages import ngram_lm
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.results import Encoded, Evaluation
from nnlm.store.store import Store
from tests import references
from tests.operations.processes import run_nnlm

TEXT = "他买了蓝色电池和红色电池。我们都爱北京。\n电池很好，北京很大。\n"


@pytest.fixture
def place(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.txt").write_text(TEXT, "utf-8")
    (tmp_path / "dict.txt").write_text("蓝色电池 900\n", "utf-8")
    return tmp_path


@pytest.fixture
def rerun(build, place):
    def rerun(only="arpa,cooccur", **settings):
        dictionary = str(place / "dict.txt")
        return build(
            place / "corpus", only, out=place / "出 [1],50%", text__user_dict=dictionary, **settings
        )

    rerun.first = rerun()
    rerun.out = place / "出 [1],50%"
    return rerun


def test_an_unchanged_run_builds_and_publishes_nothing(rerun):
    again = rerun(spark__partitions=3)
    assert set(rerun.first.events.reasons.values()) == {"not built yet"}
    assert again.events.reasons == {}
    assert again.published.id == rerun.first.published.id


def test_a_changed_setting_rebuilds_just_what_follows_from_it(rerun):
    assert rerun(ngram__smoothing="add-k").events.reasons == {
        "ngram_lm": "ngram.smoothing changed from 'kneser-ney' to 'add-k'",
        "arpa": "ngram_lm changed",
    }
    assert rerun().events.reasons == {}


def test_a_dictionary_edited_in_place_takes_effect(rerun, place):
    before = (place / "dict.txt").stat()
    (place / "dict.txt").write_text("红色电池 900\n", "utf-8")
    os.utime(place / "dict.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    run = rerun()
    assert run.events.reasons["tokenize"] == "text.user_dict changed"
    tokens = run.vocabulary.tokens.to_pylist()
    assert ("红色电池" in tokens, "蓝色电池" in tokens) == (True, False)


def test_added_and_removed_files_are_named(rerun, place):
    added = place / "corpus/b.txt"
    added.write_text("上海也很大。\n", "utf-8")
    run = rerun()
    assert (run.events.reasons["tokenize"], run.count("上海")) == (f"{added} was added", 1)
    (place / "corpus/a.txt").unlink()
    reasons = rerun(gate__max_shrink=1.0).events.reasons
    assert reasons["tokenize"] == f"{place / 'corpus/a.txt'} was removed"


def test_a_file_that_was_only_touched_leaves_later_stages_standing(rerun, place):
    os.utime(place / "corpus/a.txt", (0, 0))
    assert list(rerun().events.reasons) == ["tokenize"]


def test_a_deleted_output_file_is_built_again(rerun):
    file = rerun.out / "latest/ngrams/order=2/part-00000.parquet"
    content = file.read_bytes()
    file.unlink()
    assert rerun().events.reasons == {"ngrams": "order=2/part-00000.parquet is missing or damaged"}
    assert file.read_bytes() == content


def test_only_keeps_earlier_outputs_that_still_match(rerun):
    run = rerun("termdoc", ngram__order=2)
    assert "cooccur" in run.stages and "termdoc" in run.stages and "arpa" not in run.stages
    assert list(run.outcome.left_out) == ["ngrams", "ngram_lm", "arpa"]
    assert nnlm.load(rerun.first.published.folder.path).count("我们 都 爱") == 1


def test_the_report_follows_what_was_read_though_the_text_is_the_same(rerun, place):
    rerun("report")
    with (place / "corpus/a.txt").open("ab") as file:
        file.write(b"\xff\xfe\xfd\n")
    (place / "corpus/scan.pdf").write_bytes(b"%PDF-1.7\n" + bytes(range(256)) * 8)
    assert list(rerun("report", input__encoding="utf-8").events.reasons) == ["tokenize", "report"]
    page = (rerun.out / "latest/report/index.html").read_text("utf-8")
    assert "scan.pdf" in page and "Dropped 1: bad encoding" in page


def test_shards_that_are_cut_otherwise_take_their_readers_along(build, tmp_path):
    text = references.as_text(references.zipf_sentences(0, sentences=20_000))
    (tmp_path / "text.txt").write_text(text, "utf-8")
    same = {"out": tmp_path / "out", "text__tokenizer": "whitespace"}
    first = build(tmp_path / "text.txt", "ngram_lm,evaluate", spark__task_memory_mb=4, **same)
    shutil.rmtree(tmp_path / "out/stages/encode")
    second = build(tmp_path / "text.txt", "ngram_lm,evaluate", **same)
    assert first.stages.need(Encoded).result != second.stages.need(Encoded).result
    assert second.events.reasons["heldout"] == "encode changed"
    assert first.stages.need(Evaluation).result == second.stages.need(Evaluation).result


def test_only_given_twice_builds_both(rerun, place):
    arguments = ["job", place / "corpus", "-o", rerun.out, "--only=termdoc", "--only=glove,ngrams"]
    run_nnlm(*arguments)
    assert {"termdoc", "glove", "ngrams"} <= nnlm.load(rerun.out).stages.keys()


def test_a_setting_that_a_run_lacks_takes_its_default(rerun, place):
    expected = rerun.first.score_file(place / "corpus"), rerun.first.score(TEXT)
    file = rerun.out / "latest/run.json"
    stored = json.loads(file.read_text()) | {"settings": {"input.withdrawn": 1}}
    file.write_text(json.dumps(stored))
    run = nnlm.load(rerun.out)
    assert (run.score_file(place / "corpus"), run.score(TEXT)) == expected
    assert run.settings == Settings().by_key()


def test_a_failed_run_leaves_the_result_and_the_next_resumes(rerun, monkeypatch):
    def fail(work, *inputs):
        (work.folder / "half.parquet").write_bytes(b"half")
        raise nnlm.NnlmError("stopped")

    with monkeypatch.context() as patch, pytest.raises(nnlm.NnlmError, match="stopped"):
        patch.setattr(ngram_lm, "build", fail)
        rerun(ngram__order=2)
    assert nnlm.load(rerun.out).published == rerun.first.published
    assert not list(rerun.out.rglob("half.parquet"))
    assert list(rerun(ngram__order=2).events.reasons) == ["ngram_lm", "arpa"]


def test_a_moved_output_and_a_copied_run_both_open(rerun, place):
    expected = rerun.first.predict("我们都", k=3)
    shutil.copytree(rerun.out / "latest", place / "copy")
    rerun.out.rename(place / "moved")
    shutil.rmtree(place / "corpus")
    (place / "dict.txt").unlink()
    for folder in ("copy", "moved"):
        assert nnlm.load(place / folder).predict("我们都", k=3) == expected
        assert nnlm.load(place / folder).tokenize("买蓝色电池") == ["买", "蓝色电池"]


def test_a_newer_format_is_refused(rerun):
    file = rerun.out / "latest/run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    with pytest.raises(nnlm.NnlmError, match="format 99"):
        nnlm.load(rerun.out)


def test_an_output_has_one_writer(rerun):
    with (
        Store(Location.parse(rerun.out)).writing(),
        pytest.raises(nnlm.NnlmError, match="Another run"),
    ):
        rerun()


def test_a_users_own_folders_are_not_taken_over(build, tmp_path):
    (tmp_path / "runs").mkdir()
    with pytest.raises(nnlm.NnlmError, match="was not written by nnlm"):
        build(TEXT, "vocab", out=tmp_path)
    assert os.listdir(tmp_path) == ["runs"]
