import pytest

from nnlm import NnlmError
from nnlm.settings import Settings


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("vocab.min_cuont=3", "Did you mean vocab.min_count?"),
        ("min_count=3", "Did you mean vocab.min_count?"),
        ("ngrams.order=3", "Did you mean ngram.order?"),
        ("ngram.prune=0011", "ngram.prune: input should be a list"),
        ("ngram.prune=[0,", "put it in quotes"),
        ("ngram.prune=[0, 2, 1]", "must not fall"),
        ("ngram.prune=[1]", "use vocab.min_count"),
        ("ngram.prune=[0, 0, 0, 1]", "has 4 values, but order is 3"),
        ("ngram.order=true", "ngram.order: input should be a valid integer"),
        ("ngram.order=0", "greater than or equal to 1"),
        ("ngram.k=nan", "finite"),
        ("text.tokenizer=jeiba", "'jieba', 'char' or 'whitespace'"),
        ("text.normalize=no", "text.normalize: input should be a valid boolean"),
        ("ngram.order", "key=value"),
    ],
)
def test_a_mistake_names_its_key_and_the_way_out(override, message):
    with pytest.raises(NnlmError) as error:
        Settings.load(overrides=[override])
    assert message in str(error.value)


@pytest.mark.parametrize("typed", ["[0, 0, 12]", "0,0,12", "0, 0, 12", "0 0 12"])
def test_pruning_as_people_type_it(typed):
    assert Settings.load(overrides=[f"ngram.prune={typed}"]).ngram.prune == [0, 0, 12]


def test_a_line_end_is_no_part_of_a_path():
    settings = Settings.given({"input.paths": ["/text\n"], "output": "s3://bucket/out\r\n"})
    assert (settings.input.paths, settings.output) == (["/text"], "s3://bucket/out")


def test_the_chosen_settings_stand_for_all_and_can_be_overridden():
    settings = Settings.load(overrides=["ngram.order=4", "ngram.k=2.0", "spark.conf.spark.a.b=c"])
    assert settings.chosen().keys() == {"ngram", "spark"}
    assert Settings.overridden(settings.chosen(), []) == settings
    changed = Settings.overridden(settings.chosen(), ["ngram.order=5"])
    assert changed.by_key() == settings.by_key() | {"ngram.order": 5}


def test_overrides_are_toml_values_or_bare_strings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overrides = [
        "ngram.prune=[0,1]",
        "text.tokenizer=char",
        "input.valid=2024",
        'input.test=["a","b"]',
    ]
    settings = Settings.load(
        overrides=[*overrides, "spark.conf.spark.task.cpus=2", "outputs=arpa,svd"]
    )
    assert (settings.ngram.prune, settings.text.tokenizer) == ([0, 1], "char")
    assert settings.input.valid == [str(tmp_path / "2024")]
    assert settings.input.test == [str(tmp_path / "a"), str(tmp_path / "b")]
    assert (settings.spark.conf, settings.outputs) == ({"spark.task.cpus": 2}, ["arpa", "svd"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_files_paths_start_at_its_folder_and_the_command_line_wins(tmp_path, encoding):
    text = (
        'output = "结果"\r\n[input]\r\npaths = ["新闻语料", "s3://b/k"]\r\n[ngram]\r\norder = 4\r\n'
    )
    (tmp_path / "run.toml").write_bytes(text.encode(encoding))
    settings = Settings.load(str(tmp_path / "run.toml"), ["ngram.order=2"])
    assert settings.output == str(tmp_path / "结果")
    assert settings.input.paths == [str(tmp_path / "新闻语料"), "s3://b/k"]
    assert settings.ngram.order == 2


def test_broken_toml_is_reported_with_its_line(tmp_path):
    (tmp_path / "run.toml").write_text("[ngram]\norder = \n")
    with pytest.raises(NnlmError, match=r"run\.toml is not valid TOML.*line 2"):
        Settings.load(str(tmp_path / "run.toml"))
