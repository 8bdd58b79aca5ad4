"""The project as users install it, run away from the checkout."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import gensim
import httpx
import pytest

import nnlm
from nnlm.store.results import Evaluation
from tests import references

ROOT = Path(__file__).parent.parent
SOURCES = ("nnlm", "jobs", "flows", "pyproject.toml", "README.md")


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel's `nnlm` command, in an environment that borrows only our dependencies."""
    folder = tmp_path_factory.mktemp("install")
    (folder / "source").mkdir()
    for name in SOURCES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, folder / "source" / name)
    call(
        sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, folder / "source"
    )
    shutil.rmtree(folder / "source")
    call(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    call(*pip, "install", "--no-index", "--no-deps", *folder.glob("*.whl"))
    # A plain path line does not run the `.pth` files there, so the editable install stays unseen.
    (packages,) = (folder / "venv").glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    assert call(python, "-Pc", "import jobs; print(jobs.__file__)").stdout.startswith(str(packages))
    for kernel in (ROOT / "nnlm").rglob("*.nb[ic]"):  # Compiling them again would take minutes.
        shutil.copy(kernel, packages / kernel.relative_to(ROOT))
    return folder / "venv/bin/nnlm"


def test_the_wheel_holds_every_file_of_the_package(installed):
    def files(package):
        paths = (path for path in package.rglob("*.*") if "__pycache__" not in path.parts)
        return {path.relative_to(package) for path in paths}

    (package,) = installed.parents[1].glob("lib/python*/site-packages/nnlm")
    assert files(package) == files(ROOT / "nnlm")


def test_the_main_job_runs_beside_a_users_own_jobs_and_flows(installed, tmp_path):
    for package in ("jobs", "flows"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    sentences = references.zipf_sentences(0, sentences=1500)
    (tmp_path / "语料.txt").write_text(references.as_text(sentences), "utf-8")
    # A home of its own, since a first run, which makes Prefect's database, must be quiet too.
    environment = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect"), "LANG": "C"}

    done = call(
        installed,
        "run",
        "语料.txt",
        "-o",
        "out",
        "--set=train.epochs=1",
        cwd=tmp_path,
        env=environment,
    )

    assert all(
        ": building (" in line or ": done in" in line or line[0] == " "
        for line in done.stderr.splitlines()
    )
    assert "Read 1,500 records from 1 file" in done.stdout
    run = nnlm.load(tmp_path / "out")
    assert sum(chance for _, chance in run.predict("", "mix", k=None)) == pytest.approx(1, abs=1e-4)
    assert set(run.stages.need(Evaluation).result.perplexity["test"]) == {"ngram", "nnlm", "mix"}
    word = run.vocabulary.tokens[5].as_py()
    call(installed, "export", "out", "nnlm.txt", cwd=tmp_path)
    for file in (tmp_path / "nnlm.txt", tmp_path / "out/latest/export/nnlm.bin"):
        binary = file.suffix == ".bin"
        vectors = gensim.models.KeyedVectors.load_word2vec_format(file, binary=binary)
        assert vectors[word] == pytest.approx(run.vector(word, "nnlm"), abs=1e-4)
    assert (tmp_path / "out/latest/report/index.html").is_file()
    assert len(call(installed, "similar", "out", word, cwd=tmp_path).stdout.splitlines()) == 10

    command = [installed, "explore", "out", "--port=0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[1], timeout=60) as page:
                assert page.get("/js/main.js").is_success
                assert page.post("/api/runs").json()["first"] == run.published.id
        finally:
            server.terminate()
