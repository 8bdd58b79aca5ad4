"""From bytes in whatever encoding they were saved to UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator

from nnlm.errors import NnlmError
from nnlm.store.location import Location

UTF8 = "utf-8"
CANDIDATES = ("ascii", UTF8, "gb18030", "big5hkscs", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# These use the same bytes as GBK, so they are offered in order to be told from it. A short list of
# Chinese names often passes for them, and prose does not.
LOOKALIKES = ("euc_kr", "euc_jis_2004")
# chardet's time grows with the sample, and is most of what a small file costs.
SAMPLE_BYTES, SAMPLED_SPAN = 512, 32 << 10
# The Chinese encodings decode nearly anything, so this much prose must also read as Chinese.
PROSE_CONFIDENCE, PROSE_BYTES = 0.15, 1024
# In a name or two, GBK and Big5 are often taken for each other, with about this little confidence.
FEW_BYTES, GUESS_CONFIDENCE = 12, 0.1
_TELLING_BYTE = re.compile(rb"[^\x01-\x7f]")
# Addresses and numbers between the words of a table would drown them out. The first byte stays, as
# it may end a character, and the rest go in fours, which leaves UTF-16 and UTF-32 in step.
_ASCII_RUN = re.compile(rb"(?s)([\x01-\x7f])(?<=[\x80-\xff].)(?:[\x01-\x7f]{4})+")
# A lone surrogate marks damage: it survives as bytes that are not UTF-8, and so spoils its line.
codecs.register_error("nnlm-damage", lambda error: ("\udc00", error.end))


def is_plain_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def prose_encoding(data: bytes) -> str | None:
    """None if it cannot be told. Where nothing fits it is UTF-8, whose damage always shows."""
    span = _telling_span(data)
    encoding, confidence = _best_fit(_sample(span), CANDIDATES + LOOKALIKES)
    is_weak = confidence < PROSE_CONFIDENCE * min(len(span) / PROSE_BYTES, 1)
    return UTF8 if is_weak or encoding in LOOKALIKES else encoding


def _list_encoding(data: bytes) -> str | None:
    """The same for a list of words, which need not read as any language."""
    sample = _sample(_telling_span(data))
    encoding, confidence = _best_fit(sample, CANDIDATES)
    is_guess = confidence < GUESS_CONFIDENCE and sum(byte > 0x7F for byte in sample) < FEW_BYTES
    return None if is_guess and encoding != UTF8 else encoding


def _telling_span(data: bytes) -> bytes:
    telling = _TELLING_BYTE.search(data)
    start = max(telling.start() - 64, 0) & ~3 if telling else 0  # On a UTF-16 or UTF-32 boundary.
    return data[start : start + SAMPLED_SPAN]


def _sample(span: bytes) -> bytes:
    return b"".join(_ASCII_RUN.split(span))[:SAMPLE_BYTES]


def _best_fit(sample: bytes, offered: tuple[str, ...]) -> tuple[str | None, float]:
    import chardet

    found = chardet.detect(
        sample, include_encodings=offered, no_match_encoding=UTF8, compat_names=False
    )
    return UTF8 if found["encoding"] == "ascii" else found["encoding"], found["confidence"]


def has_ascii_newlines(encoding: str) -> bool:
    """Whether a line's start can be found from the middle of a file. In UTF-16 it cannot."""
    return b"\n".decode(encoding, "replace") == "\n"


def as_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Consecutive blocks as UTF-8, in which damage is still invalid."""
    if encoding == UTF8:
        yield from blocks
        return
    decoder = codecs.getincrementaldecoder(encoding)("nnlm-damage")
    for block in blocks:
        yield decoder.decode(block).encode(errors="surrogatepass")
    yield decoder.decode(b"", final=True).encode(errors="surrogatepass")


def read_text(file: Location) -> str:
    """A small file that a user made, such as a dictionary or the settings."""
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        raise NnlmError(f"{file} does not exist.") from None
    except OSError as error:
        raise NnlmError(f"Cannot read {file}: {error}") from None
    if not (encoding := _list_encoding(data)):
        raise NnlmError(f"The encoding of {file} cannot be told. Save it as UTF-8 text.")
    text = re.sub(r"\r\n?", "\n", data.decode(encoding, "nnlm-damage"))
    if (damage := text.find("\udc00")) >= 0:
        line = text.count("\n", 0, damage) + 1
        raise NnlmError(
            f"{file}, line {line}: bytes that are not {encoding}. Mend the line, or save the file "
            "as UTF-8."
        )
    # Files that were joined have a byte-order mark at each seam, and DOS ended them with Ctrl-Z.
    return re.sub("(?m)^\ufeff+", "", text).removesuffix("\x1a")


def read_lines(file: Location) -> list[str]:
    return read_text(file).removesuffix("\n").split("\n")
