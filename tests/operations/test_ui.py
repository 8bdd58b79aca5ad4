"""A real Prefect server: schedules, the UI in a browser, cancelling, and who may talk to it."""

import os
import re
import shutil
import socket
import sqlite3
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import nnlm
from jobs.planning import plan
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.store import Store
from tests.operations.notifications import notified_of_failures
from tests.operations.processes import (
    ENDLESS_TRAINING,
    PATIENCE_SECONDS,
    PROGRESS,
    ROOT,
    SMALL_MODEL,
    TOKENIZED,
    Started,
    add_namesakes,
    run_nnlm,
    wait_for,
    write_corpus,
)

EVERY_TEN_SECONDS = "* * * * * */10"
MARKUP = "![a](x) <b>b **c** www.localhost `d|e`"
TYPED_NAME = "平滑 <b>trial</b>"
STAGES = [stage.name for stage in plan(Settings())]


@pytest.fixture(scope="module")
def local_run(tmp_path_factory):
    """Made on a temporary server, before the UI's has started. Two more follow, with no server."""
    folder = tmp_path_factory.mktemp("local")
    corpus, options = write_corpus(folder / "text.txt"), ["-o", folder / "out", "--only=vocab"]
    said = run_nnlm("run", corpus, *options)
    with Started("nnlm", "run", corpus, *options) as unchanged:
        while unchanged.process.poll() is None:
            assert not unchanged.family("flows.server")
            time.sleep(0.2)
        assert "Nothing has changed" in unchanged.finish()
    run_nnlm("run", folder / "test.txt", *options, status=1)
    return folder / "out", said


@pytest.fixture(scope="module")
def ui(local_run, ui):
    return ui


@pytest.fixture(scope="module")
def scheduled(ui, tmp_path_factory):
    """`nnlm serve`, in a folder with packages named like ours, once its first run has ended."""
    folder = tmp_path_factory.mktemp("serve")
    add_namesakes(folder)
    write_corpus(folder / "corpus/text.txt")
    (folder / "corpus" / f"{MARKUP}.png").touch()
    arguments = ["corpus", "-o", "out", TOKENIZED, *SMALL_MODEL, "--set=train.epochs=2"]
    schedule = ["--cron", EVERY_TEN_SECONDS, "--timezone", "Asia/Shanghai"]
    with Started("nnlm", "serve", *arguments, *schedule, cwd=folder) as serve:

        def begun():
            return [run for run in ui.runs_into(folder / "out") if run["start_time"]]

        serve.run = serve.wait_for(begun)[0]
        serve.deployment = ui.get(f"/deployments/{serve.run['deployment_id']}")
        ui.post(f"/deployments/{serve.deployment['id']}/pause_deployment")
        for run in ui.runs_into(folder / "out"):
            if run["state_type"] == "SCHEDULED":
                ui.cancel(run)
        serve.wait_for(lambda: all(map(ui.final_state, begun())))
        serve.folder = folder
        yield serve
        serve.process.terminate()
        serve.finish()


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        # The graph of tasks would use WebGL, which is slow without a GPU.
        options = {"executable_path": shutil.which("chromium"), "args": ["--disable-3d-apis"]}
        browser = playwright.chromium.launch(**options)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        yield page
        browser.close()


@pytest.fixture(scope="module")
def custom(ui, scheduled, page):
    """A run from the form, which is submitted while another process holds the database."""
    previous = nnlm.load(scheduled.folder / "out").published
    page.goto(f"{ui.url}/deployments/deployment/{scheduled.deployment['id']}/run")
    page.get_by_label("Run Name").fill(TYPED_NAME)
    page.get_by_label("paths").fill(f"{scheduled.folder / 'corpus'}\n")
    page.get_by_label("changes").fill("ngram.smoothing=add-k\nngram.k = 500.0\n")
    database = sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"), timeout=60)
    with page.expect_response("**/create_flow_run") as submitted, closing(database):
        database.execute("BEGIN IMMEDIATE")
        with page.expect_request("**/create_flow_run"):
            page.get_by_role("button", name="Submit").click()
        page.wait_for_timeout(1000)
    assert submitted.value.ok
    run = submitted.value.json()
    assert wait_for(lambda: ui.final_state(run))["type"] == "COMPLETED", scheduled.output
    return run, previous


@pytest.fixture(scope="module")
def notifications(ui):
    with notified_of_failures(ui) as texts:
        yield texts


@pytest.fixture
def training(ui, build, tmp_path_factory):
    """`nnlm run`, which would train for ever, and its flow run."""
    folder = tmp_path_factory.getbasetemp() / "endless"
    corpus, output = folder / "text.txt", folder / "out"
    if not corpus.exists():
        build(write_corpus(corpus), "windows,rare_words", out=output, model__context=4)
    latest = nnlm.load(output).published.id
    with Started("nnlm", "run", corpus, "-o", output, "--only=train", *ENDLESS_TRAINING) as command:
        (run,) = command.wait_for(
            lambda: [run for run in ui.runs_into(output) if run["state_type"] == "RUNNING"]
        )
        yield command, run
    assert nnlm.load(output).published.id == latest


def open_run(page, ui, run, tab):
    page.goto(f"{ui.url}/runs/flow-run/{run['id']}?tab={tab}")


def choose(page, action, confirmation):
    page.get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name=action).click()
    page.get_by_role("alertdialog").get_by_role("button", name=confirmation).click()


def test_a_local_run_is_quiet_and_shows_in_a_later_ui(local_run, ui):
    output, said = local_run
    progress = [line for line in said.partition("Read 3,000 records")[0].splitlines() if line]
    assert all(map(PROGRESS.match, progress)), said
    run = ui.runs_into(output)[0]
    assert run["state_type"] == "COMPLETED" and run["name"] == nnlm.load(output).published.id
    states = {name: task["state_type"] for name, task in ui.tasks(run).items()}
    tasks = ("tokenize", "documents", "vocab", "word_counts", "publish")
    assert states == dict.fromkeys(tasks, "COMPLETED")
    assert any("Built vocab" in line["message"] for line in ui.logs(run))


def test_runs_that_needed_no_server_show_in_a_later_ui(local_run, ui, page):
    output, _ = local_run
    wait_for(lambda: len(runs := ui.runs_into(output)) == 3 and ui.final_state(runs[-1]))
    _, unchanged, mistaken = ui.runs_into(output)
    assert (unchanged["state_type"], mistaken["state_type"]) == ("COMPLETED", "FAILED")
    assert "nothing new" in unchanged["tags"]
    open_run(page, ui, mistaken, "Logs")
    expect(page.get_by_text(f"Did you mean {output.parent / 'text.txt'}?")).to_be_visible()


def test_a_schedule_fires_by_itself(ui, scheduled):
    run = scheduled.run
    assert run["auto_scheduled"] and ui.state(run)["type"] == "COMPLETED", scheduled.output
    assert scheduled.deployment["schedules"][0]["schedule"]["timezone"] == "Asia/Shanghai"
    assert scheduled.deployment["global_concurrency_limit"]["limit"] == 1
    assert "report" in nnlm.load(scheduled.folder / "out").stages
    assert (
        ui.get(f"/flow_runs/{run['id']}")["name"]
        == nnlm.load(scheduled.folder / "out").published.id
    )
    assert "Warning" not in scheduled.output

    wait_for(lambda: ui.tasks(run).get("publish", {}).get("state_type") == "COMPLETED")
    tasks = ui.tasks(run)
    assert tasks.keys() == {"prepare", *STAGES, "publish"}
    waits_for = {edge["id"] for edge in tasks["encode"]["task_inputs"]["wait_for"]}
    assert waits_for == {tasks["tokenize"]["id"], tasks["vocab"]["id"]}
    training = [line for line in ui.logs(run) if line["task_run_id"] == tasks["train"]["id"]]
    assert any("validation perplexity" in line["message"] for line in training)


@pytest.mark.slow
def test_a_browser_finds_tasks_artifacts_and_the_form(ui, scheduled, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    open_run(page, ui, scheduled.run, "TaskRuns")
    expect(page.get_by_role("link", name="publish", exact=True)).to_be_visible()

    keyed = {artifact["key"]: artifact["id"] for artifact in ui.artifacts(scheduled.run)}
    shown = {
        "corpus": f"{MARKUP.replace('www.', 'www' + chr(0x2060) + '.')}.png",
        "perplexity": "Perplexity on test: ngram",
        "neighbours-svd": "nearest",
        "neighbours-nnlm": "nearest",
        "summary": "Results in",
        "loss-curve": "validation perplexity",
    }
    for key, text in shown.items():
        page.goto(f"{ui.url}/artifacts/artifact/{keyed[f'nnlm-{key}']}")
        expect(page.get_by_text(text).first).to_be_visible()
    assert page.get_by_alt_text("Training loss").evaluate(
        "i => i.decode().then(() => i.naturalWidth)"
    )

    page.goto(f"{ui.url}/deployments/deployment/{scheduled.deployment['id']}/run")
    expect(page.get_by_text(str(scheduled.folder / "corpus"))).to_be_visible()
    for field in ("paths", "output", "only", "max_minutes", "changes"):
        expect(page.get_by_label(field)).to_be_in_viewport()
    assert page.locator("form").bounding_box()["height"] < 1600
    assert all(url.startswith((ui.url, "data:", "blob:")) for url in requested)


def test_with_nothing_new_spark_does_not_start_and_a_busy_output_is_tried_again(ui, scheduled):
    output = scheduled.folder / "out"
    logs = set(output.glob("logs/*"))
    with Store(Location.parse(output)).writing():
        run = ui.start_run(scheduled.deployment)
        wait_for(lambda: ui.tasks(run).get("prepare", {}).get("state_name") == "AwaitingRetry")
    while not (state := ui.final_state(run)):
        assert not scheduled.family("java")
    assert state["type"] == "COMPLETED"
    (log,) = set(output.glob("logs/*")) - logs
    assert log.read_text().count("Reusing") == len(STAGES)


def test_a_run_from_the_form_keeps_its_name_and_is_judged_beside_the_last(ui, custom, page):
    run, previous = custom
    published = nnlm.load(previous.folder.parent.parent).published
    page.goto(f"{ui.url}/runs")
    card = page.locator("[data-slot=card]", has=page.get_by_role("link", name=TYPED_NAME))
    for tag in ("ngram worse", "nnlm no different"):
        expect(card.get_by_text(tag)).to_be_visible()
    assert {"ngram.smoothing=add-k", published.id} < set(ui.get(f"/flow_runs/{run['id']}")["tags"])

    card.get_by_role("link", name=TYPED_NAME).click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_role("link", name="nnlm-summary").click()
    summary = page.locator("pre", has_text=f"Beside the previous run, {previous.id}:")
    expect(summary).to_contain_text("The ngram model is worse")
    expect(summary).to_contain_text(f"Results in {published.folder}")
    reports = re.findall(r"[Rr]eport: (.+)", summary.inner_text())
    assert reports == [f"{each.folder}/report/index.html" for each in (previous, published)]
    assert all(map(os.path.isfile, reports))


def test_a_reused_stage_says_so_and_shows_its_artifacts(ui, custom, page):
    run, _ = custom
    open_run(page, ui, run, "TaskRuns")
    expect(page.get_by_text("Reused", exact=True).first).to_be_visible()
    states = {name: task["state_name"] for name, task in ui.tasks(run).items()}
    assert (states["train"], states["ngram_lm"]) == ("Reused", "Completed")
    page.get_by_role("tab", name="Artifacts").click()
    for key in ("corpus", "loss-curve", "neighbours-svd"):
        expect(page.get_by_role("heading", name=f"nnlm-{key}")).to_be_visible()


def test_a_mistake_is_explained_and_reported_and_not_tried_again(
    ui, scheduled, notifications, page
):
    run = ui.start_run(scheduled.deployment, paths=str(scheduled.folder / "copus"))
    assert wait_for(lambda: ui.final_state(run))["type"] == "FAILED"
    open_run(page, ui, run, "Details")
    advice = f"Did you mean {scheduled.folder / 'corpus'}? Mend the cause and choose Retry"
    expect(page.get_by_text(advice)).to_be_visible()
    wait_for(lambda: ui.tasks(run).get("prepare", {}).get("state_type") == "FAILED")
    assert ui.tasks(run)["prepare"]["run_count"] == 1
    assert not any("Traceback" in line["message"] for line in ui.logs(run))
    (text,) = wait_for(lambda: [text for text in notifications if advice in text])
    assert text.endswith(f"{ui.url}/runs/flow-run/{run['id']}")


def test_a_mistake_in_the_terminal_is_reported_too(ui, notifications, tmp_path):
    said = run_nnlm("run", tmp_path / "absent", "-o", tmp_path / "out", status=1)
    (run,) = ui.runs_into(tmp_path / "out")
    message = ui.state(run)["message"]
    assert said == f"Error: {message}\n" and f"exists as far as {tmp_path}:" in message
    wait_for(lambda: any(message in text for text in notifications))


def training_bar(ui, run):
    bars = [artifact for artifact in ui.artifacts(run) if artifact["type"] == "progress"]
    return [bar for bar in bars if bar["description"].startswith("train")]


@pytest.mark.slow
def test_cancelling_a_scheduled_run_stops_spark_and_every_rank(ui, scheduled):
    run = ui.start_run(scheduled.deployment, changes="train.epochs=1000000\ntrain.processes=2")
    wait_for(lambda: training_bar(ui, run))
    assert len(scheduled.family("nnlm.neural.rank")) == 2 and scheduled.family("java")
    ui.cancel(run)
    assert wait_for(lambda: ui.final_state(run))["type"] == "CANCELLED"
    wait_for(lambda: not scheduled.family("nnlm.neural.rank") and not scheduled.family("spark"))


def test_an_open_page_follows_a_run_from_the_terminal_and_cancels_it(ui, training, page):
    command, run = training
    open_run(page, ui, run, "Artifacts")
    bar = page.get_by_text(re.compile(r"^train: .* of "))
    expect(bar).not_to_have_text(bar.inner_text())
    assert not command.family("flows.server")
    choose(page, "Cancel", "Cancel Flow Run")
    assert command.finish(1).count("Error: The run was cancelled") == 1
    expect(page.get_by_text("Cancelled", exact=True)).to_be_visible()


@pytest.mark.slow
def test_deleting_a_run_stops_it(ui, training, page):
    command, run = training
    open_run(page, ui, run, "Details")
    choose(page, "Delete", "Delete")
    said = command.finish(1)
    assert "Error: The run was deleted" in said and "Traceback" not in said


@pytest.mark.slow
def test_prefect_yaml_runs_on_a_work_pool(ui, build, tmp_path):
    from prefect.workers.process import ProcessWorker

    corpus, output = write_corpus(tmp_path / "text.txt"), tmp_path / "out"
    build(corpus, "vocab", out=output)
    declared = yaml.safe_load((ROOT / "prefect.yaml").read_text())
    settings = declared["deployments"][0]["parameters"]["settings"]
    settings |= {"input": {"paths": [str(corpus)]}, "output": str(output), "outputs": ["vocab"]}
    (tmp_path / "prefect.yaml").write_text(yaml.safe_dump(declared))
    template = ProcessWorker.get_default_base_job_template()
    ui.post("/work_pools/", name="nnlm", type="process", base_job_template=template)
    options = {"env": {"PREFECT_API_URL": f"{ui.url}/api"}, "cwd": tmp_path}
    with Started("prefect", "--no-prompt", "deploy", "--all", **options) as deploy:
        deploy.finish()
    run = ui.start_run(ui.get("/deployments/name/nnlm/nightly"))
    add_namesakes(tmp_path)
    with Started("prefect", "worker", "start", "--pool=nnlm", **options) as worker:
        assert worker.wait_for(lambda: ui.final_state(run))["type"] == "COMPLETED", worker.output


def test_other_origins_cannot_use_the_server(ui):
    ui.command.assert_listens_on_loopback_only()
    stranger = "http://127.0.0.1:1"
    with httpx.Client(base_url=f"{ui.url}/api", trust_env=False, timeout=120) as client:
        for headers in ({"Origin": stranger}, {"Origin": "null"}, {"Host": "rebound.invalid"}):
            assert client.post("/flows/", json={"name": "x"}, headers=headers).status_code == 403
        own = client.post("/flows/count", headers={"Origin": ui.url})
        assert own.is_success and "frame-ancestors 'none'" in own.headers["content-security-policy"]
        assert client.get("/admin/settings").json()["server"]["analytics_enabled"] is False
    events = f"{ui.url.replace('http', 'ws')}/api/events/in"
    connect_from = partial(connect, events, proxy=None, open_timeout=120)
    with connect_from(origin=ui.url) as admitted:
        assert admitted.response.status_code == 101
    with pytest.raises(InvalidStatus, match="403"), connect_from(origin=stranger):
        pass


def test_mistakes_in_serving_are_refused_at_once(tmp_path):
    serve = ["serve", write_corpus(tmp_path / "text.txt"), "-o", tmp_path / "out"]
    assert "not a cron schedule" in run_nnlm(*serve, "--cron=nightly", status=1)
    assert "no time zone" in run_nnlm(*serve, "--cron=0 1 * * *", "--timezone=Mars", status=1)
    assert "Set PREFECT_SERVER_API_AUTH_STRING" in run_nnlm("ui", "--host=0.0.0.0", status=1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in run_nnlm("ui", "--port", taken.getsockname()[1], status=1)
