"""The page that shows what a run read and built."""

from jobs.stage import Work
from nnlm.report.page import render_report
from nnlm.store.record import Facts


def build(work: Work) -> Facts:
    # A file's name may hold bytes that are not text.
    (work.folder / "index.html").write_bytes(render_report(work.inputs).encode(errors="replace"))
    return {}
