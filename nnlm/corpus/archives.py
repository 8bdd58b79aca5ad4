"""`.zip` and `.tar` read like folders, as streams. A member's name is a label and never a path."""

import io
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from nnlm.corpus.files import TAR, ZIP, printable, reason_to_skip
from nnlm.corpus.limits import MAX_ARCHIVE_DEPTH, Expansion
from nnlm.corpus.records import UnreadableFile
from nnlm.corpus.splits import BLOCK_BYTES, InputSplit, Member, random_access, raw_blocks
from nnlm.errors import NnlmError
from nnlm.store.encodings import UTF8, detect_encoding

ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, NotImplementedError, UnicodeDecodeError)
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1

Members = Iterator[tuple[str, int, IO[bytes] | None]]
"""Each name, size and content. A link has none."""


def files_in(split: InputSplit, skipped: dict[str, str], depth: int = 1) -> Iterator[InputSplit]:
    """The split itself, or its archive's files. Raises `EOFError` where an archive breaks off."""
    archive = split.file
    if archive.extension not in (ZIP, TAR) or not archive.size:
        yield split
        return
    expansion, seen = split.expansion(), set()
    if depth > MAX_ARCHIVE_DEPTH:
        raise NnlmError(
            f"{archive.source} lies in {MAX_ARCHIVE_DEPTH} archives, each in the last, and is one "
            "itself, which is past the limit. Unpack it first."
        )
    members = _zip_members if archive.extension == ZIP else _tar_members
    try:
        for name, size, stream in members(split, expansion):
            parts = [printable(part) for part in re.split(r"[/\\]", name) if part not in ("", ".")]
            file = archive._replace(source="/".join([archive.source, *parts]), size=size)
            reason = "a second file of this name" if file.source in seen else _reason_to_skip(parts)
            seen.add(file.source)
            if stream and not reason:
                member = InputSplit(file, member=Member(stream, expansion))
                yield from files_in(member, skipped, depth + 1)
            else:
                skipped[file.source] = reason or "a link or a special file"
    except (UnreadableFile, tarfile.TarError, *ZIP_FAULTS) as error:
        raise _damaged(archive.source, error) from None


def _reason_to_skip(parts: list[str]) -> str | None:
    *folders, name = parts or ["."]
    reasons = [reason_to_skip(folder, is_folder=True) for folder in folders if folder != ".."]
    return next(filter(None, reasons), None) or reason_to_skip(name, is_folder=False)


def _damaged(source: str, cause: object) -> NnlmError:
    return NnlmError(
        f"Cannot read the archive {source}: {cause}. Fetch it again, unpack it, or leave it out."
    )


def open_zip(stream: IO[bytes], expansion: Expansion) -> zipfile.ZipFile:
    """Refuses a bomb at once, since no member gives more than its listed size."""
    starts_well = stream.read(2) == b"PK"
    if starts_well and not zipfile.is_zipfile(stream):
        raise EOFError  # The list of members stands at the end.
    archive = zipfile.ZipFile(stream)
    if any(info.header_offset < 0 for info in archive.infolist()):
        raise zipfile.BadZipFile("its list of members is damaged")
    if any(info.flag_bits & _ENCRYPTED for info in archive.infolist()):
        raise zipfile.BadZipFile("it needs a password")
    expansion.add(sum(info.file_size for info in archive.infolist()))
    return archive


def _zip_members(split: InputSplit, expansion: Expansion) -> Members:
    with random_access(split) as stream, open_zip(stream, expansion) as archive:
        infos = [info for info in archive.infolist() if not info.filename.endswith(("/", "\\"))]
        # Windows stores names in the system's own encoding, and does not say which.
        raw = {i: i.filename.encode("cp437") for i in infos if not i.flag_bits & _UTF8_NAME}
        encoding = detect_encoding(b"\n".join(raw.values()))[0] or UTF8
        names = {info: name.decode(encoding, "replace") for info, name in raw.items()}
        for info in sorted(infos, key=lambda info: names.get(info, info.filename)):
            is_link = stat.S_ISLNK(info.external_attr >> 16)
            yield (
                names.get(info, info.filename),
                info.file_size,
                None if is_link else archive.open(info),
            )


def _tar_members(split: InputSplit, expansion: Expansion) -> Members:
    stream = _Stream(split)
    try:
        with tarfile.open(fileobj=stream, mode="r|", encoding=UTF8) as archive:
            while info := archive.next():
                expansion.add(info.size)
                if not info.isdir():
                    yield info.name, info.size, archive.extractfile(info) if info.isreg() else None
            # tarfile stops without a word at the end of the data, and at a damaged header.
            if stream.has_ended:
                raise EOFError
            while rest := archive.fileobj.read(BLOCK_BYTES):
                if rest.strip(b"\0"):
                    raise _damaged(split.file.source, "a member's header is damaged")
    except tarfile.ReadError:
        if stream.has_ended:
            raise EOFError from None
        raise


class _Stream(io.RawIOBase):
    """A file's decompressed bytes."""

    def __init__(self, split: InputSplit) -> None:
        self._source, self._blocks = split.file.source, filter(None, raw_blocks(split))
        self._left, self.has_ended = memoryview(b""), False

    def readinto(self, buffer: Any) -> int:
        try:
            self._left = self._left or memoryview(next(self._blocks, b""))
        except UnreadableFile as error:  # Not the fault of the member that is being read.
            raise _damaged(self._source, error) from None
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left, self.has_ended = self._left[:size], self._left[size:], not size
        return size
