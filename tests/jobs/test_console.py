from jobs import console


def test_a_long_step_shows_its_rate_and_the_time_left(monkeypatch, capsys):
    clock = iter([0.0, 4.0, 20.0])
    monkeypatch.setattr(console, "monotonic", lambda: next(clock))
    watcher = console.ConsoleWatcher()
    for done in (0, 1000, 5000):
        watcher.progress("training", done, 25_000, "tokens")
    assert capsys.readouterr() == (
        "",
        "  training: 5,000 of 25,000 tokens, 250 tokens/s, 1:20 left\n",
    )
