"""An HTML page: one record, the text that a browser shows."""

import re
from collections.abc import Iterator

from nnlm.corpus.content import Content
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.markup import PAGE, visible_text
from nnlm.corpus.records import Reading, Records, ambiguous

# Part of a page, whose first element goes on over several lines.
_FRAGMENT = re.compile(
    r"\s*+<(?:div|article|section|main|table|[uo]l|style|script)\b[^<>]*+>\s*\n", re.I
)
_DAMAGE = re.compile("[\ud800-\udfff]")
_MARK = "\U0010fffd"  # For private use. It takes the damage through the parser.


def is_page(content: Content, reading: Reading) -> bool:
    text = content.head.text
    if PAGE.match(text) or (_FRAGMENT.match(text) and "</" in text):
        return True
    if text.startswith("<?xml"):
        readings = {
            "input.format=html": "all the text between the tags",
            "input.format=text": "each line as it stands",
        }
        line = " ".join(content.head.rows[:4]) or text
        raise ambiguous(content.source, "XML in which the text is not known", line, readings)
    return False


def read(content: Content, reading: Reading) -> Iterator[Records]:
    picker, page = FieldPicker(content.source), content.whole_text()
    # Damage in a script or a comment costs nothing.
    picker.add_text(
        1, visible_text(_DAMAGE.sub(_MARK, page), content.source).replace(_MARK, "\udc00")
    )
    yield picker.take(1)
