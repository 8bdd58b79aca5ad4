"""From bytes in whatever encoding they were saved to UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator

from nnlm.errors import NnlmError
from nnlm.store.location import Location

UTF8 = "utf-8"
CHINESE = ("gb18030", "big5hkscs")
CANDIDATES = ("ascii", UTF8, *CHINESE, "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A sample ends at either of these. High bytes, those that are not ASCII, are the evidence.
SAMPLE_BYTES, SAMPLE_HIGH_BYTES = 8192, 200
# Of the high bytes of GBK or Big5 text, half or more do not fit UTF-8.
MOST_MISFIT_SHARE = 0.3
# In English, the few high bytes may all be stray ones.
STRAY_BYTES, STRAY_SHARE = 8, 0.04
_ASCII = bytes(range(128))
_TELLING_BYTE = re.compile(rb"[^\x01-\x7f]")
_ENOUGH = re.compile(rb"(?:[\0-\x7f]*+[\x80-\xff]){%d}" % SAMPLE_HIGH_BYTES)
# A high byte that stands alone is damage or a Western letter. In Big5 every second byte may be low.
_MULTIBYTE = re.compile(rb"[\x80-\xff]{2}|(?:[\x80-\xff][@-~]){3}")
# GB18030 decodes nearly anything, but makes private-use characters of much of damaged Big5.
_PRIVATE_USE, MOST_PRIVATE_SHARE = re.compile("[\ue000-\uf8ff]"), 0.02
# A lone surrogate marks damage: it survives as bytes that are not UTF-8, and so spoils its line.
codecs.register_error("nnlm-damage", lambda error: ("\udc00", error.end))


def is_plain_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def sample_of(data: bytes) -> bytes:
    """The bytes that tell the encoding, from a boundary of UTF-16 and UTF-32."""
    telling = _TELLING_BYTE.search(data)
    start = max(telling.start() - 64, 0) & ~3 if telling else 0
    window = data[start : start + SAMPLE_BYTES]
    enough = b"\0" not in window and _ENOUGH.match(window)
    return enough[0] if enough else window


def detect_encoding(sample: bytes) -> str | None:
    """None if it cannot be told."""
    if b"\0" not in sample and is_utf8(sample):
        return UTF8
    import chardet

    encoding = chardet.detect(
        sample, include_encodings=CANDIDATES, no_match_encoding=None, compat_names=False
    )["encoding"]
    if encoding in CHINESE:
        private = _PRIVATE_USE.findall(sample.decode(encoding, "ignore"))
        if is_utf8(sample) or len(private) > MOST_PRIVATE_SHARE * _high_bytes(sample):
            return None
    return UTF8 if encoding == "ascii" else encoding


def is_utf8(sample: bytes) -> bool:
    """UTF-8 proves itself even with some damage, for which chardet would name another encoding."""
    misfits = len(sample) - len(sample.decode(errors="ignore").encode())
    return (
        misfits <= MOST_MISFIT_SHARE * _high_bytes(sample)
        or misfits <= min(STRAY_BYTES, STRAY_SHARE * len(sample))
        or not _MULTIBYTE.search(sample)
    )


def _high_bytes(sample: bytes) -> int:
    return len(sample.translate(None, _ASCII))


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
