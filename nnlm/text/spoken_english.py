"""How English reads what is written with digits. num2words says the numbers themselves."""

import re
from functools import lru_cache

from num2words import num2words

_LONGEST_NUMBER = 15
_UNITS = {
    "km/h": "kilometers per hour", "mph": "miles per hour", "km²": "square kilometers",
    "km2": "square kilometers", "km": "kilometers", "cm": "centimeters", "mm": "millimeters",
    "m": "meters", "mi": "miles", "ft": "feet", "kg": "kilograms", "mg": "milligrams", "g": "grams",
    "lb": "pounds", "ml": "milliliters", "kW": "kilowatts", "°C": "degrees Celsius",
    "°F": "degrees Fahrenheit", "°": "degrees", "%": "percent",
}  # fmt: skip
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds", "¥": "yen"}
_MONTHS = (
    "January February March April May June July August September October November December".split()  # noqa: SIM905
)
_MONTH, _DAY = "|".join(_MONTHS), r"0?[1-9]|[12]\d|3[01]"
_UNIT = "|".join(map(re.escape, _UNITS))
_ISO_DATE = re.compile(rf"\b(\d{{4}})-(0[1-9]|1[0-2])-({_DAY})\b", re.ASCII)
_NAMED_DAY = re.compile(rf"\b({_MONTH}) ({_DAY})\b(?![.,:]\d)", re.ASCII)
_TIME = re.compile(r"\b([01]?\d|2[0-4]):([0-5]\d)\b", re.ASCII)
_QUANTITY = re.compile(
    r"((?<![^ (])[-−])?([$€£¥])?(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(\d+))?"
    r"((?:st|nd|rd|th|s)\b)?"
    rf"( (?:thousand|[mb]illion|trillion)\b)?(?: ?({_UNIT})(?![A-Za-z\d]))?",
    re.ASCII,
)


def say_in_english(line: str) -> str:
    line = _ISO_DATE.sub(lambda date: f"{_MONTHS[int(date[2]) - 1]} {date[3]}, {date[1]}", line)
    line = _NAMED_DAY.sub(lambda date: f"{date[1]} {int(date[2])}th", line)
    line = _TIME.sub(lambda time: f"{int(time[1])} {_minutes(int(time[2]))}", line)
    line = re.sub(r"(?<=\d)[–~](?=\d)", " to ", line)
    line = _QUANTITY.sub(lambda found: f" {_quantity(*found.groups(''))} ", line)
    return re.sub(r" (?=[.!?](?: |$))", "", line)


def _minutes(minutes: int) -> str:
    return "o'clock" if not minutes else f"{'oh ' * (minutes < 10)}{minutes}"


@lru_cache(1 << 16)
def _quantity(
    sign: str, currency: str, whole: str, decimals: str, ending: str, scale: str, unit: str
) -> str:
    digits, unit = whole.replace(",", ""), _CURRENCIES.get(currency) or _UNITS.get(unit, "")
    is_year = len(whole) == 4 and "1100" <= whole < "2100" and not (decimals or scale or unit)
    if digits[0] == "0" or len(digits) > _LONGEST_NUMBER:
        said = _one_by_one(digits)
    else:
        form = "ordinal" if len(ending) == 2 else "year" if is_year else "cardinal"
        said = re.sub(r"-|,| and\b", " ", num2words(int(digits), to=form))
    if ending == "s":
        said = re.sub("y$", "ie", said) + "s"
    has_cents = currency in ("$", "€") and len(decimals) == 2 and not scale
    if digits == "1" and (has_cents or not (decimals or scale)):
        unit = re.sub(r"(?<=[^u])s\b", "", unit).replace("feet", "foot")
    if has_cents:
        cents = f"{num2words(int(decimals))} cent{'s' * (decimals != '01')}"
        return f"{'minus ' * bool(sign)}{said} {unit} {cents * (decimals != '00')}"
    said += f" point {_one_by_one(decimals)}" if decimals else ""
    return f"{'minus ' * bool(sign)}{said}{scale} {unit}"


def _one_by_one(digits: str) -> str:
    return " ".join(num2words(int(digit)) for digit in digits)
