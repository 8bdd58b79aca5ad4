"""Which files a list of files, folders and patterns stands for."""

import errno
import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

import pyarrow.fs as pafs

from nnlm.corpus.format_table import FORMATS
from nnlm.errors import MissingPath, NnlmError
from nnlm.store.layout import MARKER_NAME
from nnlm.store.location import Location

COMPRESSIONS = {
    **dict.fromkeys((".gz", ".gzip", ".tgz"), "gzip"),
    **dict.fromkeys((".bz2", ".bzip2", ".tbz2", ".tbz"), "bzip2"),
    **dict.fromkeys((".xz", ".lzma", ".txz"), "xz"),
    **dict.fromkeys((".zst", ".zstd", ".tzst"), "zstd"),
}
ZIP, TAR = ".zip", ".tar"
TYPICAL_EXPANSION = 3
_FORMAT_BY_EXTENSION = {ext: name for name, kind in FORMATS.items() for ext in kind.extensions}
_HOUSEKEEPING = re.compile(
    r"_SUCCESS|_metadata|_common_metadata|_temporary|__MACOSX|cache-[0-9a-f]{16}.*\.arrow"
    r"|_record\.json|(?i:thumbs\.db|desktop\.ini)"
)
_ABOUT_THE_DATA = re.compile(
    r"((?i:read_?me([-_.](zh|cn|en|zh[-_]cn))?|licen[cs]e)|LICEN[CS]E[-_.][\w.-]+|COPYING|COPYRIGHT"
    r"|NOTICE|AUTHORS|CHANGELOG|CITATION|(使用|数据|数据集)?说明|(?i:(md5|sha\d+|check)sums?))"
    r"(?i:\.(txt|md|markdown|rst|html?|cff|bib))?"
    r"|(dataset_infos?|dataset_dict|dataset-metadata|datapackage|metadata|croissant|state)\.json"
    r"|.*\.(md5|sha1|sha256)"
)
_UNFINISHED = (".part", ".partial", ".crdownload", ".filepart", "._copying_")
_BACKUPS = ("~", ".bak")
_OTHER_ARCHIVES = (".7z", ".rar")
# Content decides for any other name. These are so sure that a folder of them need not be opened.
_NOT_TEXT = re.compile(
    r"\.(pdf|docx?|xls|pptx?|epub|mobi|rtf|jpe?g|png|gif|webp|bmp|tiff?|svg|url"
    r"|wav|mp[34]|flac|ogg|opus|m4a|avi|mkv|mov|webm)"
)


class SourceFile(NamedTuple):
    location: Location
    source: str
    """The file's name in tables and messages."""
    size: int
    stamp: str
    """Changes whenever the content may have."""
    identity: object
    """Equal for two links to one file."""

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(os.path.splitext(self.source.lower())[1])

    @property
    def extension(self) -> str:
        return _extension(self.source)

    @property
    def is_packed(self) -> bool:
        return bool(self.compression) or self.extension in (ZIP, TAR)

    @property
    def text_bytes(self) -> int:
        """About how much text it holds."""
        return self.size * (TYPICAL_EXPANSION if self.compression or self.extension == ZIP else 1)

    @property
    def named_format(self) -> str | None:
        return _FORMAT_BY_EXTENSION.get(self.extension)


def _extension(name: str) -> str:
    stem, last = os.path.splitext(name.lower())
    if last not in COMPRESSIONS:
        return last
    return TAR if last.startswith(".t") else os.path.splitext(stem)[1]


def printable(name: Location | str) -> str:
    """File names need not be UTF-8, but tables must."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


@dataclass
class Listing:
    files: list[SourceFile] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for each file or folder that is not read."""


def list_files(places: Sequence[str]) -> Listing:
    """Every file once, sorted by name. A place that names no file is an error."""
    listing = Listing()
    seen: dict[object, str] = {}
    for place in places:
        location = Location.parse(place)
        try:
            literal = _entry(location)
            for entry in [literal] if literal else _matches(location):
                _visit(entry, listing, seen, named=bool(literal))
        except PermissionError as error:
            raise NnlmError(f"Cannot read {error.filename or place}: permission denied.") from None
    listing.files.sort(key=lambda file: file.source)
    return listing


class _Entry(NamedTuple):
    file: SourceFile
    is_folder: bool


def _visit(entry: _Entry, listing: Listing, seen: dict[object, str], *, named: bool) -> None:
    source, first_name = entry.file.source, seen.get(entry.file.identity)
    if first_name == source:
        return
    reason = reason_to_skip(entry.file.location.name, is_folder=entry.is_folder, named=named)
    if reason := f"the same as {first_name}" if first_name else reason:
        listing.skipped[source] = reason
        return
    seen[entry.file.identity] = source
    listing.skipped.pop(source, None)  # Passed over in its folder, but named as well.
    if not entry.is_folder:
        listing.files.append(entry.file)
        return
    children = dict(_children(entry.file.location))
    if entry.file.location / MARKER_NAME in children:
        listing.skipped[source] = "an output folder"
        return
    for location, child in sorted(children.items(), key=lambda child: child[0].key):
        if child:
            _visit(child, listing, seen, named=False)
        else:
            listing.skipped[printable(location)] = "a broken link or a special file"


def reason_to_skip(name: str, *, is_folder: bool, named: bool = False) -> str | None:
    if not is_folder and _extension(name) in _OTHER_ARCHIVES:
        return "an archive: unpack it first"
    if named:
        return None
    if name.startswith((".", "~$")):
        return "hidden"
    if _HOUSEKEEPING.fullmatch(name):
        return "another program's housekeeping"
    if name.lower().endswith(_UNFINISHED):
        return "an unfinished download"
    if name.lower().endswith(_BACKUPS):
        return "a backup copy"
    if is_folder:
        return None
    if _ABOUT_THE_DATA.fullmatch(name):
        return "about the data: name it to read it"
    return "not text" if _NOT_TEXT.fullmatch(_extension(name)) else None


def _entry(location: Location) -> _Entry | None:
    if not location.is_local:
        return _remote_entry(location, location.info())
    try:
        found = os.stat(location.path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
            return None
        raise
    if not (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
        return None
    # Tools that copy a file set its modification time back, but none can set the change time.
    stamp = f"{found.st_size}-{found.st_mtime_ns}-{found.st_ctime_ns}"
    # Some mounts number no file.
    identity = (found.st_dev, found.st_ino) if found.st_ino else os.path.realpath(location.path)
    file = SourceFile(location, printable(location), found.st_size, stamp, identity)
    return _Entry(file, stat.S_ISDIR(found.st_mode))


def _remote_entry(location: Location, info: pafs.FileInfo) -> _Entry | None:
    if info.type == pafs.FileType.NotFound:
        return None
    stamp = f"{info.size}-{info.mtime_ns}"
    file = SourceFile(location, str(location), info.size or 0, stamp, location)
    return _Entry(file, not info.is_file)


def _children(folder: Location) -> Iterator[tuple[Location, _Entry | None]]:
    if folder.is_local:
        for name in os.listdir(folder.path):
            yield folder / name, _entry(folder / name)
    else:
        for info in folder.entries():
            yield folder / info.base_name, _remote_entry(folder / info.base_name, info)


def _similar_name(missing: Location) -> str:
    beside = glob.glob("*", root_dir=missing.parent.path) if missing.is_local else []
    near = get_close_matches(missing.name, set(beside) - {missing.name}, n=1, cutoff=0.75)
    return f" Did you mean {missing.parent / near[0]}?" if near else ""


def _matches(pattern: Location) -> list[_Entry]:
    base, parts = pattern, list[str]()
    while base != base.parent and base.key and not _entry(base):
        base, parts = base.parent, [base.name, *parts]
    if not glob.has_magic("".join(parts)):
        advice = _similar_name(pattern) or f" The path exists as far as {base}: check the rest."
        raise MissingPath(f"{pattern} does not exist, or is not a file or a folder.{advice}")
    found = list(_expand(base, parts))
    if not found:
        raise NnlmError(f"No file matches {pattern}.")
    return found


def _expand(folder: Location, parts: list[str]) -> Iterator[_Entry]:
    children = dict(_children(folder))
    if folder / MARKER_NAME in children:
        return
    part, *rest = parts
    if part == "**" and rest:
        yield from _expand(folder, rest)
    for location, child in sorted(children.items(), key=lambda child: child[0].key):
        if not child or not fnmatchcase(location.name, part):
            continue
        if not rest:
            yield child
        elif child.is_folder and not reason_to_skip(location.name, is_folder=True):
            if part != "**":
                yield from _expand(location, rest)
            elif not os.path.islink(str(location)):  # A link to a parent would never end.
                yield from _expand(location, parts)
