"""Questions about the corpus's terms."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PositiveInt

from nnlm.explore.words import Phrase
from nnlm.queries.run import Run
from nnlm.store.results import Terms


def listed(run: Run, k: PositiveInt, containing: Phrase = "") -> dict[str, Any]:
    rows = run.terms(k + 1, containing)
    found = run.stages.need(Terms).result
    return {"rows": rows[:k], "has_more": len(rows) > k, "all": found.rows, "likely": found.good}


def dictionary(run: Run, terms: list[str]) -> str:
    """These terms in the format of `text.user_dict`, the best first."""
    from nnlm.counts.terms import as_user_dict

    table = run.table("terms").to_table()
    return as_user_dict(table.filter(pc.is_in(table["term"], pa.array(terms, pa.string()))))
