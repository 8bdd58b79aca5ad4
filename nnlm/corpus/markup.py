"""HTML tags, entities and terminal colour codes inside a text, and the text that a page shows."""

import html
import re
from collections import Counter
from html.entities import html5

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.strings import string_buffers
from nnlm.corpus.limits import MAX_HTML_DEPTH
from nnlm.corpus.records import Records
from nnlm.errors import NnlmError

_BLOCKS = (
    "address|article|aside|blockquote|br|button|caption|center|dd|details|div|dl|dt|fieldset"
    "|figcaption|figure|footer|form|h1|h2|h3|h4|h5|h6|header|hr|legend|li|main|nav|ol|p|pre"
    "|section|summary|table|tbody|td|tfoot|th|thead|tr|ul"
)
# With those that wikis leave behind, but not <s>, which opens a sentence in tokenized text.
_INLINE = (
    "a|abbr|audio|b|big|cite|code|del|em|embed|font|i|iframe|img|input|ins|kbd|label|link|mark|meta"
    "|o:p|q|ruby|samp|script|small|source|span|strike|strong|style|sub|sup|time|tt|u|video|wbr"
    "|html|body|col|colgroup|dfn|marquee|nobr|noscript|path|picture|svg|var"
    "|ref|nowiki|poem|templatestyles|onlyinclude|includeonly|noinclude"
)
_NAMES = f"{_BLOCKS}|{_INLINE}"
_UNSEEN = (
    "head, title, script, style, noscript, template, iframe, noframes, svg, select, textarea, rt, "
    "rp, [hidden], [style*='display:none' i], [style*='display: none' i]"
)
_VALUE = r"""\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'<>]++)"""
# Some attribute has a value, so `a<b and c>d` holds no tag.
_ATTRIBUTES = rf"(?:(?=[^<>=]*+=)(?:\s*+[\w:.-]++(?:{_VALUE})?+)++)?"
_QUOTED = r"`[^`\n]*+`"
_IS_MARKUP = re.compile(
    rf"</(?:{_NAMES})\s*>|<(?:br|hr)\s*/?>|<(?:{_NAMES})\s++[\w:-]++{_VALUE}"
    rf"|<(?<![^\n]<)(?:p|li|(?:{_BLOCKS})(?=>\s*$))>",
    re.IGNORECASE,
)
_TAGS = {
    any_tag: re.compile(
        rf"(?P<quoted>{_QUOTED})|<!--(?:(?!<!--).)*?-->"
        r"|<(?P<unseen>script|style|rt|rp)\b(?:(?!<(?P=unseen)).)*?</(?P=unseen)\s*>"
        rf"|</?(?:(?P<block>{_BLOCKS})|{names})(?=[\s/>]){_ATTRIBUTES}\s*+/?>",
        re.IGNORECASE | re.DOTALL,
    )
    for any_tag, names in {False: _INLINE, True: r"(?!unk>)[a-z][a-z0-9:_-]*+"}.items()
}
# A corpus's own tags, such as <seg id="1"> and </review>, stand at the ends of its lines.
_NAME = r"([A-Za-z][\w-]*+)"
_AT_LINE_EDGE = re.compile(
    rf"<(?:(?<![^\n]<){_NAME}\s++[\w:-]++{_VALUE}|/(?!s>){_NAME}>[ \t]*+$)", re.MULTILINE
)
_ANY_TAG = re.compile(rf"</?{_NAME}{_ATTRIBUTES}\s*+/?>")
_ENTITY = re.compile(r"&(?:amp;)?(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|nbsp;?|[A-Za-z]\w{1,31};)")
_COLOUR = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([B0])")
PAGE = re.compile(
    r"\s*+(?:(?:<\?[^>]*+>|<!--.*?-->)\s*+)*+<(?:!doctype\s+html|html|head|body|meta|sami)\b[\s>]",
    re.I | re.S,
)
# Read as HTML, such a tag would swallow the rest of the page.
_EMPTY_IN_XHTML = re.compile(r"<(?:script|style|title|iframe|textarea)\b[^<>]*+(?<=/)>")
_NESTING = re.compile(r"<(/?)(?!(?:path|circle|rect|line|use|stop)\b[^<>]*/>)([a-zA-Z]\w*+)")
# These need no end tag, and nor do the shapes of a drawing above.
_CLOSED_BY_NEXT = re.compile(
    "area|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|param|source|t[dhr]|wbr",
    re.I,
)
# Scripts without spaces between their words.
UNSPACED = "\u2e80-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff"
_BREAK, _SPACES = "\u2029", re.compile(r"\n[ \t\n]*+")
_WRAP_IN_CHINESE = re.compile(rf"\n(?<=[{UNSPACED}]\n)[ \t\n]*+(?=[{UNSPACED}])")


def remove_markup(records: Records, source: str, *, any_tag: bool) -> None:
    """Each text is judged alone. Only those with a `<`, `&` or escape become Python strings."""
    if not (suspects := sorted(_with_signs(records.texts))):
        return
    before = records.texts.take(np.array(suspects)).to_pylist()
    after = [without_markup(text, source, any_tag=any_tag) for text in before]
    records.cleaned = sum(old != new for old, new in zip(before, after, strict=True))
    if records.cleaned:
        is_suspect = np.zeros(len(records.texts), bool)
        is_suspect[suspects] = True
        replacements = pa.array(after, pa.large_string())
        records.texts = pc.replace_with_mask(records.texts, is_suspect, replacements)


def _with_signs(texts: pa.Array) -> set[int]:
    """`find` goes through a megabyte several times faster than numpy compares it."""
    buffer, offsets = string_buffers(texts)
    data, found = buffer.tobytes(), set()
    for sign in b"<&\x1b":
        start = offsets[0]
        while (at := data.find(sign, start, offsets[-1])) >= 0:
            following = int(offsets.searchsorted(at, "right"))
            found.add(following - 1)
            start = offsets[following]
    return found


def without_markup(text: str, source: str, *, any_tag: bool = False) -> str:
    text = without_colours(text)
    if "<" in text:
        if PAGE.match(text) and "</" in text:
            return visible_text(text, source)
        if any_tag or _IS_MARKUP.search(text):
            text = _TAGS[any_tag].sub(lambda tag: tag["quoted"] or "\n" * bool(tag["block"]), text)
        if names := {"".join(found) for found in _AT_LINE_EDGE.findall(text)}:
            text = _ANY_TAG.sub(lambda tag: "" if tag[1] in names else tag[0], text)
    return _ENTITY.sub(_character, text) if "&" in text else text


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name[0] == "#" or name in html5:
        return html.unescape(f"&{name}")
    return entity[0].replace("&amp;", "&")


def visible_text(page: str, source: str) -> str:
    """A line for each block."""
    from selectolax.lexbor import LexborHTMLParser

    _check_depth(page, source)
    tree = LexborHTMLParser(_EMPTY_IN_XHTML.sub("", page))
    for node in reversed(tree.css(_UNSEEN)):
        if node.tag not in ("html", "body"):  # A script shows these once it has run.
            node.decompose()
    for node in reversed(tree.css("pre")):
        node.replace_with(f"\n{node.text()}\n".replace("\n", _BREAK))
    for node in tree.css(_BLOCKS.replace("|", ",")):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    text = _SPACES.sub(" ", _WRAP_IN_CHINESE.sub("", tree.body.text() if tree.body else ""))
    return "\n".join(filter(None, map(str.strip, text.split(_BREAK))))


def _check_depth(page: str, source: str) -> None:
    """The parser's time grows with the square of the depth."""
    if page.count("<") <= MAX_HTML_DEPTH:
        return
    depths = Counter[str]()
    total = 0
    for closes, name in _NESTING.findall(page):
        step = -bool(depths[name]) if closes else not _CLOSED_BY_NEXT.fullmatch(name)
        depths[name] += step
        total += step
        if total > MAX_HTML_DEPTH:
            raise NnlmError(
                f"{source} nests its tags over {MAX_HTML_DEPTH:,} deep, which is the limit. "
                "Leave the file out."
            )
