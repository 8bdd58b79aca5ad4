"""From bytes in whatever encoding they were saved to UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator

from nnlm.errors import NnlmError
from nnlm.store.location import Location

UTF8 = "utf-8"
CHINESE = ("gb18030", "big5hkscs")
CANDIDATES = ("ascii", UTF8, *CHINESE, "utf-16", "utf-16-le", "utf-16-be", "utf-32")
SAMPLE_BYTES = 2048
# GB18030 decodes nearly anything, so an answer must also read like Chinese. chardet's confidence
# grows with the bytes that are not ASCII: this is what a sample full of them must reach.
LEAST_CONFIDENCE = 0.2
# By chance, about 30% of the bytes of GBK text form characters of UTF-8.
LEAST_UTF8_SHARE = 0.7
_TELLING_BYTE = re.compile(rb"[^\x01-\x7f]")
_MULTIBYTE = re.compile(rb"[\x80-\xff]{2,}")
# A lone surrogate marks damage: it survives as bytes that are not UTF-8, and so spoils its line.
codecs.register_error("nnlm-damage", lambda error: ("\udc00", error.end))  # type: ignore[attr-defined]


def is_plain_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def sample_of(data: bytes) -> bytes:
    """The bytes that tell the encoding, from a boundary of UTF-16 and UTF-32."""
    telling = _TELLING_BYTE.search(data)
    start = max(telling.start() - 64, 0) & ~3 if telling else 0
    return data[start : start + SAMPLE_BYTES]


def detect_encoding(sample: bytes, *, is_text: bool = True) -> str | None:
    """None if it cannot be told. Unless it `is_text` for sure, a NUL may mean binary data."""
    # UTF-8 proves itself, even with some damage, which chardet would take for another encoding.
    runs = b"".join(_MULTIBYTE.findall(sample))
    is_utf8 = len(runs.decode(errors="ignore").encode()) >= LEAST_UTF8_SHARE * len(runs)
    if is_utf8 and b"\0" not in sample:
        return UTF8
    import chardet

    found = chardet.detect(
        sample, include_encodings=CANDIDATES, no_match_encoding=None, compat_names=False
    )
    if found["encoding"] is None or (is_utf8 and found["encoding"] in CHINESE):
        return UTF8 if is_utf8 and is_text else None
    if found["confidence"] < LEAST_CONFIDENCE * len(runs) / SAMPLE_BYTES:
        return None
    return UTF8 if found["encoding"] == "ascii" else found["encoding"]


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
    if not (encoding := detect_encoding(sample_of(data))):
        raise NnlmError(f"{file} is damaged or in an unknown encoding. Save it as UTF-8.")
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
