"""Junk of many kinds, most of it made from a real text and about as long."""

import base64
import random
import string
from collections.abc import Callable
from functools import cache

import nnlm

Maker = Callable[[str, random.Random], str]
COMMON_HAN = bytes(
    byte for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF) for byte in (row, cell)
).decode("gb2312")
_MENU = "首页 新闻 体育 财经 娱乐 登录 注册 关于我们 联系我们 下一页 更多 视频 论坛 下载 帮助"
MENU = _MENU.split()


@cache
def _tokenizer() -> nnlm.Tokenizer:
    return nnlm.Tokenizer()


def _words(text: str) -> list[str]:
    return _tokenizer().cut([text])[0].as_py() or [text]


def _joined(words: list[str]) -> str:
    return "".join(word + " " * word.isascii() for word in words)


def _misread(saved: str, read: str) -> Maker:
    def make(text: str, draw: random.Random) -> str:
        if sum(map(str.isascii, text)) > len(text) / 2:  # It would come through whole.
            text = "".join(draw.choices(COMMON_HAN, k=len(text) // 2))
        return text.encode(saved, "ignore").decode(read, "replace")

    return make


def _drawn(choices: str | list[str], gap: str = "", width: int = 1) -> Maker:
    return lambda text, draw: gap.join(draw.choices(choices, k=max(len(text) // width, 6)))


def _repeated(text: str, draw: random.Random) -> str:
    start = draw.randrange(len(text))
    phrase = text[start : start + draw.randint(2, 20)]
    return phrase * max(len(text) // len(phrase), 4)


def _mash(text: str, draw: random.Random) -> str:
    keys = draw.choice(["asdfghjkl", "qwertyuiop", string.ascii_lowercase])
    return " ".join("".join(draw.choices(keys, k=draw.randint(3, 12))) for _ in text[::6] + "..")


def _links(text: str, draw: random.Random) -> str:
    page = "https://www.example.com/{}/{}.html"
    return " ".join(page.format(draw.randbytes(3).hex(), draw.randrange(9999)) for _ in text[::40])


KINDS: dict[str, Maker] = {
    "UTF-8 as GBK": _misread("utf-8", "gb18030"),
    "UTF-8 as Latin-1": _misread("utf-8", "latin-1"),
    "GBK as Latin-1": _misread("gb18030", "cp1252"),
    "GBK as UTF-8": _misread("gb18030", "utf-8"),
    "GBK as Big5": _misread("gb18030", "cp950"),
    "UTF-8 as UTF-16": _misread("utf-8", "utf-16-le"),
    "random Han": _drawn(list(map(chr, range(0x4E00, 0x9FA6)))),
    "random common Han": _drawn(COMMON_HAN),
    "keyboard mash": _mash,
    "base64": lambda text, draw: base64.b64encode(draw.randbytes(len(text) + 9)).decode(),
    "hex": lambda text, draw: draw.randbytes(len(text) // 2 + 8).hex(),
    "numbers": _drawn([str(number) for number in range(2000)], " ", 4),
    "signs": _drawn("-=*#_~.!?★。，"),
    "a rule": lambda text, draw: draw.choice("-=*。哈的") * (len(text) + 5),
    "a repeated phrase": _repeated,
    "a repeated text": lambda text, draw: text * draw.randint(3, 6),
    "empty": lambda text, draw: draw.choice(["", " ", "\u3000\t"]),
    "shuffled characters": lambda text, draw: "".join(draw.sample(text, len(text))),
    "shuffled words": lambda text, draw: _joined(draw.sample(w := _words(text), len(w))),
    "keywords": lambda text, draw: _drawn(draw.choices(_words(text), k=8), " ", 3)(text, draw),
    "a menu": lambda text, draw: " | ".join(draw.sample(MENU, draw.randint(5, len(MENU)))),
    "links": _links,
}


def with_junk(real: list[str], share: float = 0.6, seed: int = 0) -> list[tuple[str, str]]:
    """Each text with its kind, which is `real` or one of `KINDS`, in a random order."""
    draw, kinds, sound = random.Random(seed), list(KINDS), set(real)
    rows = [("real", text) for text in real]
    for number in range(round(len(real) * share / (1 - share))):
        kind = kinds[number % len(kinds)]
        while (text := KINDS[kind](draw.choice(real), draw)).strip() in sound:
            pass  # A shuffle may leave a text of a word or two as it was.
        rows.append((kind, text))
    return draw.sample(rows, len(rows))
