"""How Mandarin reads what is written with digits."""

import re
from functools import lru_cache

_DIGITS = str.maketrans("0123456789", "零一二三四五六七八九")
_PLACES = ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十"))
_LONGEST_NUMBER = 12
_UNITS = {
    "km/h": "公里每小时", "m/s": "米每秒", "km²": "平方公里", "km2": "平方公里", "m²": "平方米",
    "m2": "平方米", "㎡": "平方米", "m³": "立方米", "m3": "立方米", "km": "公里", "cm": "厘米",
    "mm": "毫米", "μm": "微米", "nm": "纳米", "m": "米", "kg": "千克", "mg": "毫克", "g": "克",
    "t": "吨", "ml": "毫升", "mL": "毫升", "L": "升", "kWh": "千瓦时", "kW": "千瓦", "MW": "兆瓦",
    "W": "瓦", "kV": "千伏", "V": "伏", "mAh": "毫安时", "GHz": "吉赫", "MHz": "兆赫", "Hz": "赫兹",
    "dB": "分贝", "h": "小时", "min": "分钟", "ms": "毫秒", "s": "秒", "℃": "摄氏度",
    "°C": "摄氏度", "℉": "华氏度", "°F": "华氏度", "°": "度",
}  # fmt: skip
_CURRENCIES = {"¥": "元", "$": "美元", "€": "欧元", "£": "英镑"}
_SHARES = {"%": "百分之", "‰": "千分之"}
# Before these, 2 is 两: it counts them. Before 月, 日, 号 or 楼 it names one, and is 二.
_COUNTED = re.compile(
    "[个位名人次件只条张本家种台辆架艘项起例天周岁倍场份块米吨斤克升元点秒支部座所批轮届套款枚颗粒户"
    "篇处间步口头片双对瓶杯股笔万亿千百]|年(?!级)|小时|分|公[里斤顷]|[厘毫]米|平方|立方|[美欧]元"
)
_TELEPHONE = re.compile("(?:电话|热线|拨打|致电|手机|传真)(?:号码?)?[是为：: ]*$")
_AMOUNT = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?"
_UNIT = "|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))
_TO = "[-~—–]"
# A run of digits with all that may belong to it. Its first character makes the search quick.
_WRITTEN = re.compile(
    rf"[-−¥$€£\d](?:(?<=\d)|(?=\d))(?:\d|(?:[.,:：/]|[%‰℃°]?{_TO}-?)(?=\d))*"
    rf"(?:[%‰]|[万亿]+| ?(?:{_UNIT})(?![A-Za-z\d]))?",
    re.ASCII,
)
_YEAR = r"(?:1\d|20)\d\d"
_DATE = re.compile(rf"({_YEAR})([-/.])(0?[1-9]|1[0-2])\2(0?[1-9]|[12]\d|3[01])")
_TIME = re.compile(r"([01]?\d|2[0-4])[:：]([0-5]\d)(?:[:：]([0-5]\d))?")
_PHONE_NUMBER = re.compile(r"1[3-9]\d{9}|(?:0\d{2,3}|[48]00)(?:-\d{3,8}){1,2}")
_RANGE = re.compile(rf"(-?[^-~—–]+){_TO}(-?[^-~—–]+)")
_QUANTITY = re.compile(rf"([-−]?)([¥$€£]?)({_AMOUNT})([万亿]*) ?([%‰]?)({_UNIT})?")


def say_in_chinese(line: str) -> str:
    def say(found: re.Match[str]) -> str:
        written, (start, end) = found[0], found.span()
        before, after = line[start - 1 : start], line[end : end + 3].lstrip(" ")[:2]
        if len(written) > 2 and _TELEPHONE.search(line, max(start - 8, 0), start):
            return _as_code(written)
        if before.isascii() and before.isalpha():  # A name, as GPT-4 and A320 are.
            return _as_name(written.lstrip("-"))
        if written[0] == "-" and before and before in "年月日时点分号":
            return "到" + _say(written[1:], after)
        return _say(written, "" if before == "第" else after)

    return _WRITTEN.sub(say, line)


@lru_cache(1 << 16)
def _say(written: str, after: str) -> str:
    """`after` is the text that follows, which tells a year from a count."""
    if after[:1] == "年" and re.fullmatch(_YEAR, written):
        return written.translate(_DIGITS)
    if _PHONE_NUMBER.fullmatch(written) and not _COUNTED.match(after):
        return _as_code(written)
    if found := _QUANTITY.fullmatch(written):
        return _quantity(*found.groups(""), after=after)
    if found := _DATE.fullmatch(written):
        month, day = (_cardinal(int(number)) for number in found.groups()[2:])
        return f"{found[1].translate(_DIGITS)}年{month}月{day}{'日' * (after[:1] != '日')}"
    if found := _TIME.fullmatch(written):
        return _time(*(int(number) for number in found.groups("0")), after=after)
    if found := _RANGE.fullmatch(written):
        return _range(*found.groups(), after=after)
    if found := re.fullmatch(r"(\d{1,3})/(\d{1,4})", written):
        return f"{_whole(found[2])}分之{_whole(found[1])}"
    if re.fullmatch(f"{_AMOUNT}(?:[:：]{_AMOUNT})+", written):
        return "比".join(_say(number, "") for number in re.split("[:：]", written))
    if len(parts := re.split(r"[-−~—–,/:：]+", written)) > 1:
        return " ".join(_say(part, "") for part in parts if part)
    return re.sub(r"\d+", lambda digits: _whole(digits[0]), written.replace(".", "点"))


def _quantity(
    sign: str, currency: str, amount: str, scale: str, share: str, unit: str, *, after: str
) -> str:
    whole, _, decimals = amount.replace(",", "").partition(".")
    unit = _UNITS.get(unit) or _CURRENCIES.get(currency, "") * (after[:1] != "元")
    if len(whole) == 2 and after[:1] in ("月", "日", "时", "点"):
        whole = whole.removeprefix("0")
    is_counting = not (share or sign) and (scale or unit or _COUNTED.match(after))
    said = "两" if amount == "2" and is_counting else _whole(whole)
    said += f"点{decimals.translate(_DIGITS)}" if decimals else ""
    minus = "" if not sign else "零下" if unit.endswith("氏度") else "负"
    return f"{minus}{_SHARES.get(share, '')}{said}{scale}{unit}"


def _range(first: str, last: str, *, after: str) -> str:
    if (
        re.fullmatch(_YEAR, first)
        and re.fullmatch(_YEAR, last)
        and not _COUNTED.match(after[:1] * (after[:1] != "年"))
    ):
        return f"{first}到{last}".translate(_DIGITS)
    if first.isdigit() and last.isdigit() and float(first) >= float(last):  # A score.
        return f"{_whole(first)}比{_whole(last)}"
    if last[-1] in _SHARES and first[-1].isdigit():
        first, last = first + last[-1], last[:-1]
        return f"{_say(first, '')}到{_say(last, '')}"
    return f"{_say(first, after)}到{_say(last, after)}"


def _time(hours: int, minutes: int, seconds: int, *, after: str) -> str:
    said = "两点" if hours == 2 else f"{_cardinal(hours)}点"
    if minutes or seconds:
        said += f"{'零' * (0 < minutes < 10)}{_cardinal(minutes)}{'分' * (after[:1] != '分')}"
    return said + f"{_cardinal(seconds)}秒" * (seconds > 0)


def _as_code(written: str) -> str:
    return written.translate(_DIGITS).replace("一", "幺").replace("-", " ")


def _as_name(written: str) -> str:
    def say(digits: re.Match[str]) -> str:
        return _whole(digits[0]) if len(digits[0]) < 3 else digits[0].translate(_DIGITS)

    return re.sub(r"\d+", say, written.replace(".", "点"))


def _whole(digits: str) -> str:
    """Digit by digit if it is too long for a number, or starts with 0."""
    if digits[0] == "0" or len(digits) > _LONGEST_NUMBER:
        return digits.translate(_DIGITS)
    return _cardinal(int(digits))


def _cardinal(number: int, *, leads: bool = True) -> str:
    for size, name in _PLACES:
        if number >= size:
            count, rest = divmod(number, size)
            said = "两" if count == 2 and size >= 1000 and leads else _cardinal(count, leads=leads)
            said = "" if leads and size == 10 and count == 1 else said
            gap = "零" * (rest < size // 10)
            return said + name + (gap + _cardinal(rest, leads=False) if rest else "")
    return str(number).translate(_DIGITS)
