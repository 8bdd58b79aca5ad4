"""From bytes in whatever encoding they were saved to UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from nnlm.errors import NnlmError
from nnlm.store.location import Location

UTF8, WESTERN = "utf-8", "cp1252"
DETECTED = ("gb18030", "big5hkscs", WESTERN, "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_MARKS = {
    codecs.BOM_UTF8: UTF8,
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
}
_BEYOND_ASCII, SAMPLED_RUNS = re.compile(rb"[\x80-\xff]+[\n\r -~]{,32}"), 400
# Part of a UTF-8 character, or the byte that fills the gaps in damaged files.
_NOT_WESTERN = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}|\xff")
# One byte outside chardet's Big5, such as Windows's euro sign, leaves it GB18030, in which Big5's
# marks and commonest characters are these private ones.
_BIG5_AS_GBK = re.compile("[\ue4c6-\ue765]")
# A name or two in GBK is other Chinese characters in Big5, and chardet can only guess.
FEW_BYTES, GUESS_CONFIDENCE = 24, 0.05
# A lone surrogate marks damage: it survives as bytes that are not UTF-8, and so spoils its line.
codecs.register_error("nnlm-damage", lambda error: ("\udc00", error.end))


def is_plain_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def marked_encoding(start: bytes) -> str | None:
    """What a byte-order mark says."""
    return next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)


def detect_encoding(data: bytes) -> tuple[str | None, float]:
    """With chardet's confidence. None is binary data, and all that is not `DETECTED` is UTF-8.

    Some code page fits any bytes, a damaged file's too, but as UTF-8 a wrong line always shows.
    """
    import chardet

    # Markup, numbers and addresses would outvote the words among them.
    runs = (run[0] for run in islice(_BEYOND_ASCII.finditer(data), SAMPLED_RUNS))
    sample = data if b"\0" in data else b"".join([b" ", *runs])
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)
    name = found["encoding"]
    if name and (name not in DETECTED or (name == WESTERN and _NOT_WESTERN.search(sample))):
        name = UTF8
    if (
        name == "gb18030"
        and len(_BIG5_AS_GBK.findall(sample.decode(name, "ignore"))) > len(sample) / 40
    ):
        name = "cp950"
    return name, found["confidence"]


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
    encoding, confidence = (mark, 1) if (mark := marked_encoding(data)) else detect_encoding(data)
    is_guess = confidence < GUESS_CONFIDENCE and sum(byte > 0x7F for byte in data) < FEW_BYTES
    if not encoding or (is_guess and encoding != UTF8):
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
