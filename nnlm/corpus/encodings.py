"""From bytes in whatever encoding they were saved to UTF-8."""

import codecs
import re

from nnlm.errors import NnlmError
from nnlm.store.location import Location

CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "gb18030", "big5hkscs")
WIDE_CANDIDATES = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
SAMPLE_BYTES = 4096
_TELLING_BYTE = re.compile(rb"[\x00\x80-\xff]")
# A lone surrogate marks damage: it survives as bytes that are not UTF-8, and so spoils its line.
codecs.register_error("nnlm-damage", lambda error: ("\udc00", error.end))  # type: ignore[attr-defined]


def is_plain_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def detect_encoding(data: bytes) -> str | None:
    import chardet

    telling = _TELLING_BYTE.search(data)
    start = max(telling.start() - 64, 0) & ~3 if telling else 0  # On a UTF-16 or UTF-32 boundary.
    found = chardet.detect(
        data[start : start + SAMPLE_BYTES],
        include_encodings=CANDIDATES + WIDE_CANDIDATES,
        no_match_encoding=None,
        compat_names=False,
    )
    return found["encoding"]


def is_wide(encoding: str | None) -> bool:
    return bool(encoding and encoding.startswith(("utf-16", "utf-32")))


class Transcoder:
    """Turns consecutive blocks into UTF-8 in which damage is still invalid."""

    def __init__(self, encoding: str | None) -> None:
        passes = encoding in (None, "ascii", "utf-8", "utf-8-sig")
        self._decoder = (
            None if passes else codecs.getincrementaldecoder(str(encoding))("nnlm-damage")
        )

    def __call__(self, block: bytes, *, final: bool = False) -> bytes:
        if self._decoder is None:
            return block
        return self._decoder.decode(block, final).encode("utf-8", "surrogatepass")


def read_text(file: Location) -> str:
    """A small file that a user made, such as a dictionary or the settings."""
    try:
        data = file.read_bytes()
        text = data.decode("ascii" if is_plain_ascii(data) else detect_encoding(data) or "utf-8")
    except FileNotFoundError:
        raise NnlmError(f"{file} does not exist.") from None
    except OSError as error:
        raise NnlmError(f"Cannot read {file}: {error}") from None
    except UnicodeDecodeError:
        raise NnlmError(f"{file} is damaged or in an unknown encoding. Save it as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def read_lines(file: Location) -> list[str]:
    return read_text(file).removesuffix("\n").split("\n")
