"""Numbers, durations and units as people write them. Standard library only, so that it loads at once."""

import math
import re
import unicodedata
from decimal import Decimal

_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?"
_GROUPED = r"[1-9]\d{0,2}(?:[,_' ]\d{3})+(?:\.\d*)?"
_QUANTITY = re.compile(rf"([+-]?(?:{_GROUPED}|{_UNSIGNED})) ?(\D*)", re.ASCII)
_POWER = re.compile(r"([1-9]\d{0,8})\^(\d\d?)", re.ASCII)
_FORTRAN_EXPONENT = re.compile(r"(?<=\d)[dD](?=[+-]\d+$)")
_CLOCK = re.compile(r"(?:(\d{1,9})(?:-| days?,? ))?(\d{1,9}):([0-5]\d)(?::([0-5]\d))?(\.\d+)?", re.ASCII)
_DURATION_PART = re.compile(rf"({_UNSIGNED}) ?([a-zμ]+)(?:,|:(?!$))? ?", re.ASCII)
_PART = (
    rf"(?P<amount>[1-9]\d{{0,2}}(?:,\d{{3}})+(?:\.\d*)?|{_UNSIGNED})"
    r"(?P<unit>[ \t]*(?:\[[a-zμ]+\]|\([a-zμ]+\)|[a-zμ]+(?![\w/]))|[a-zμ]+(?=\d))"
)
_FIRST_PART, _LATER_PART = re.compile(_PART), re.compile(rf"[,:]?[ \t]*(?:and )?{_PART}(?! per )")
_UNIT_OF_LABEL = re.compile(r"(\[[a-zμ]+\]|\([a-zμ]+\))\s*[:=]?$")
_HEADER_UNIT = re.compile(r"(.+?)(?:\[([^\[\]]*)\]|\(([^()]*)\))")
_OTHER_UNIT = re.compile(r"%|[kmg]?(?:w|wh|j|hz)|[kmgtp]?flops?|cycles|bytes|watts|joules|[a-z]+/[a-z]+", re.IGNORECASE)

CLOCK_FORMAT = re.compile(r"(?:d+-)?h+:m+(?::s+)?|m+:s+|min:sec|h:min", re.IGNORECASE)  # as a header gives it
EARLIEST_DATE = 3e8  # seconds since 1970; fewer count from the start of a log, since none lasts these 9 years

_SECONDS = {
    spelling: Decimal(seconds)
    for seconds, spellings in {
        "1e-9": "ns nsec nanosecond nanoseconds",
        "1e-6": "us μs usec usecs microsecond microseconds",
        "1e-3": "ms msec msecs millisecond milliseconds",
        "1": "s sec secs second seconds",
        "60": "min mins minute minutes",
        "3600": "h hr hrs hour hours",
        "86400": "day days",
    }.items()
    for spelling in spellings.split()
}
# As a column's unit "m" may be metres, so these count only inside a duration such as 1m30s.
_SECONDS_IN_DURATIONS = _SECONDS | {"m": Decimal(60), "d": Decimal(86400)}

_MULTIPLIERS = {"": 1, "b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for ending, base in {"": 1000, "b": 1000, "i": 1024, "ib": 1024}.items()
}


def split_quantity(text: str) -> tuple[Decimal, str] | None:
    """A number and whatever follows it: "1,500 GB/s" gives (1500, "GB/s")."""
    match = _QUANTITY.fullmatch(_FORTRAN_EXPONENT.sub("e", _plain(text)))
    return (Decimal(re.sub("[,_' ]", "", match[1])), match[2]) if match else None


def parse_number(text: str) -> float | None:
    """The value of 1e6, 4M, 1,000,000, 1_000, 64^3 or 2GiB. k, M, G and T step by 1000; Ki, Mi, Gi and Ti by 1024."""
    quantity = split_quantity(text)
    if quantity is None:
        power = _POWER.fullmatch(text.strip())
        return _finite(Decimal(power[1]) ** int(power[2])) if power else None
    number, suffix = quantity
    if suffix == "m" or suffix.lower() not in _MULTIPLIERS:  # 4m may be milli, minutes or mega
        return None
    return _finite(number * _MULTIPLIERS[suffix.lower()])


def is_ambiguous_clock(text: str) -> bool:
    """Such as 1:30, which Slurm reads as minutes and seconds, and people do not."""
    return text.count(":") == 1 and "-" not in text


def parse_duration(text: str, clock: str = "mm:ss") -> float | None:
    """The seconds in 250 ms, 1m30s, 1:02:03 or 1-02:03:04. A bare number is not a duration.

    `clock` says what 12:30 means. After a count of days it is always hh:mm, as in Slurm.
    """
    text = _plain(text).lower()
    if match := _CLOCK.fullmatch(text):
        days, first, second, third, fraction = match.groups()
        if third:
            seconds = int(first) * 3600 + int(second) * 60 + Decimal(third + (fraction or ""))
        else:
            seconds = int(first) * 60 + Decimal(second + (fraction or ""))
            seconds *= 60 if days or clock == "hh:mm" else 1
        return _finite(int(days or 0) * 86400 + seconds)
    seconds, position = Decimal(0), 0
    while (part := _DURATION_PART.match(text, position)) and part[2] in _SECONDS_IN_DURATIONS:
        seconds += Decimal(part[1]) * _SECONDS_IN_DURATIONS[part[2]]
        position = part.end()
    return _finite(seconds) if text and position == len(text) else None


def duration_in_line(before: str, number: str, after: str, *, may_be_bare: bool = False) -> float | None:
    """The seconds of a number that a line goes on to describe: `1` and ` min 50 s`, `250` and ` [ms]`.

    The unit may also stand in brackets just `before`. With `may_be_bare`, the number's unit is known, and only
    several parts overrule it: in `1.2 min 0.9 max 1.5`, min is no unit.
    """
    text, parts = _plain(number + after).lower(), list[tuple[Decimal, Decimal]]()
    end, is_doubtful = 0, False
    while part := (_LATER_PART if parts else _FIRST_PART).match(text, end):
        amount, word = Decimal(part["amount"].replace(",", "")), part["unit"].strip(" [()]")
        unit = _SECONDS_IN_DURATIONS.get(word)
        if not unit or _is_minimum(part["unit"]):
            break
        # Each part is a fraction of the one before, which is whole: "1.5 s, 20 ms" are two times.
        if parts and (amount * unit >= parts[-1][1] or parts[-1][0] != parts[-1][0].to_integral_value()):
            break
        parts.append((amount, unit))
        end, is_doubtful = part.end(), word not in _SECONDS and part["unit"][0].isspace()  # "5 m" may be anything
    if len(parts) == 1 and parts[0][1] == _SECONDS["day"] and (clock := _CLOCK.match(text)):
        return parse_duration(clock[0])
    if parts and end >= len(_plain(number)) and (len(parts) > 1 or not (may_be_bare or is_doubtful)):
        return _finite(sum((amount * unit for amount, unit in parts), Decimal(0)))
    if (seconds := parse_duration(number)) is not None or may_be_bare:
        return seconds
    label, value = _UNIT_OF_LABEL.search(_plain(before).lower()), parse_number(number)
    if label and value is not None and not _is_minimum(label[1]) and (factor := seconds_per(label[1][1:-1])):
        return _finite(Decimal(str(value)) * Decimal(str(factor)))
    return None


def _is_minimum(unit: str) -> bool:
    return unit.strip() == "(min)"


def seconds_per(unit: str) -> float | None:
    """The length of a unit of time, or None for any other unit."""
    seconds = _SECONDS.get(_plain(unit).lower())
    return None if seconds is None else float(seconds)


def bytes_per(unit: str) -> int | None:
    """The size of a unit such as B, MB or GiB, or None for any other unit."""
    if unit.lower() in ("b", "byte", "bytes"):
        return 1
    return _MULTIPLIERS.get(unit.lower()) if unit.endswith("B") else None


def is_unit(text: str) -> bool:
    return bool(seconds_per(text) or bytes_per(text) or _OTHER_UNIT.fullmatch(text) or CLOCK_FORMAT.fullmatch(text))


def split_header(header: str) -> tuple[str, str | None]:
    """A column's name and unit: "Wall Time [s]" gives ("wall_time", "s").

    Square brackets always hold a unit. Round ones do if it is a known one, so "time (max)" keeps them.
    """
    name, unit = _plain(header), None
    match = _HEADER_UNIT.fullmatch(name)
    if match and (match[2] is not None or is_unit(match[3].strip())):
        name, unit = match[1], (match[2] or match[3] or "").strip() or None
    return "_".join(name.lower().split()), unit


def _plain(text: str) -> str:
    """Without the typography of word processors: odd spaces, true minus signs, full-width digits."""
    if not text.isascii():
        # Superscripts stay, or 10⁶ would turn into 106.
        text = "".join(c if c.isdigit() and not c.isdecimal() else unicodedata.normalize("NFKC", c) for c in text)
        text = unicodedata.normalize("NFC", text).replace("−", "-").replace("\u2019", "'")
    return text.strip()


def _finite(number: Decimal) -> float | None:
    return float(number) if math.isfinite(number) else None


def conversion(unit: str, into: str) -> float | None:
    """The factor between two units of time, of bytes, or of bytes per second; None for any other pair."""
    if unit.endswith("/s") and into.endswith("/s"):
        unit, into = unit.removesuffix("/s"), into.removesuffix("/s")
    for measure in (seconds_per, bytes_per):
        if (given := measure(unit)) and (wanted := measure(into)):
            return given / wanted
    return None


def parse_in_unit(text: str, unit: str | None) -> float | None:
    """A number in `unit`, from text that may name another unit: `2GB` is 2000 for MB."""
    parts = re.fullmatch(r"(.*[\d.])\s*([^\W\d]+)", text.strip())
    if unit and parts and (factor := conversion(parts[2], unit)) and (number := parse_number(parts[1])) is not None:
        return number * factor
    return parse_number(text)
