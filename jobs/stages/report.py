"""The page that shows what a run read and built."""

from jobs.graph import STAGES
from jobs.stage import Work
from nnlm.report.page import render_report
from nnlm.store.record import Facts


def build(work: Work) -> Facts:
    page = render_report({name: work.inputs[name] for name in STAGES if name in work.inputs})
    # A file's name may hold bytes that are not text.
    (work.folder / "index.html").write_bytes(page.encode(errors="replace"))
    return {}
