"""A run as the terminal shows it: a line for each stage, and a bar for the step at hand."""

from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING

from rich.console import Console

from nnlm.store.record import Record

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# Where no bar can be drawn, as in a scheduler's log, a line stands for it this often.
PLAIN_LINE_SECONDS = 10


class ConsoleWatcher:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar: TaskID | None = None
        self._step = ""
        self._began = self._first_done = self._last_line = 0.0

    @cached_property
    def _bars(self) -> "Progress":
        from rich.progress import BarColumn, Progress, TextColumn

        columns = TextColumn("  {task.description}"), BarColumn(), TextColumn("{task.fields[pace]}")
        return Progress(*columns, console=self._console, transient=True, refresh_per_second=4)

    def reused(self, record: Record) -> None:
        self._console.print(f"{record.stage}: reused", style="dim")

    def started(self, stage: str, reason: str) -> None:
        self._console.print(f"{stage}: building ({reason})")

    def progress(self, step: str, done: float, total: float, unit: str) -> None:
        now = monotonic()
        if step != self._step or done < self._first_done:
            self.close()
            self._step, self._began, self._first_done, self._last_line = step, now, done, now
        pace = _pace(done, total, unit, (done - self._first_done) / max(now - self._began, 1e-9))
        if self._console.is_terminal:
            if self._bar is None:
                self._bars.start()
                self._bar = self._bars.add_task(step, pace=pace)
            self._bars.update(self._bar, completed=done, total=total, pace=pace)
        elif now - self._last_line >= PLAIN_LINE_SECONDS:
            self._console.print(f"  {step}: {pace}")
            self._last_line = now

    def finished(self, record: Record) -> None:
        self.close()
        self._console.print(f"{record.stage}: done in {record.seconds:.1f} s", style="green")

    def close(self) -> None:
        if self._bar is not None:
            self._bars.remove_task(self._bar)
            self._bars.stop()
        self._bar, self._step = None, ""


def _pace(done: float, total: float, unit: str, rate: float) -> str:
    if rate <= 0:
        return f"{done:,.0f} of {total:,.0f} {unit}"
    minutes, seconds = divmod(round((total - done) / rate), 60)
    speed = f"{rate:,.0f}" if rate >= 100 else f"{rate:.2g}" if rate < 10 else f"{rate:.0f}"
    return f"{done:,.0f} of {total:,.0f} {unit}, {speed} {unit}/s, {minutes}:{seconds:02d} left"
