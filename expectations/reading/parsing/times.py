"""Dates and times in their common spellings. Day and month are never guessed."""

import re
from datetime import datetime
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expectations.errors import InputError
from expectations.reading.parsing.cells import Cells, Parsed, normalized
from expectations.reading.table import ColumnRule, Remark

CLOCK = r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AP]M\b)?"
OFFSET = r"(?P<utc>Z|UTC|GMT)? ?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
ZONE_NAME = r"[(\[]?(?:[A-Z]+(?:/[-+\w]+)+|(?-i:[A-Z]{3,5})|[A-Z ]+ Time)[)\]]?"
DAY_AND_CLOCK = rf"(?i)^(?P<day>.{{4,40}}?)(?:[T ,:]+{CLOCK} ?{OFFSET} ?(?P<zone>{ZONE_NAME})?)?$"
NEEDS_ORDER = r"\d\d?([-/.]) ?\d\d?\1 ?(\d\d|\d{4})"
ORDERS = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"], "year-first": ["%y %m %d"]}
FORMATS = {
    r"\d{4}([-/.])\d\d?\1\d\d?|\d{8}": ["%Y %m %d"],
    r"\d{4}[-/m]\d\d?": ["%Y %m"],
    r"\d\d?[-/]\d{4}": ["%m %Y"],
    r"[a-z]{3}-\d\d": ["%b %y"],
    r".*[a-z]{3}.*": [
        spelling.replace("%b", month)
        for spelling in ("%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b %d", "%b %Y", "%Y %b")
        for month in ("%b", "%B")
    ],
}
NUMBERED = {
    "years": (1800, 2200),
    "spreadsheet dates": (20_000, 70_000),
    "years and months": (180_001, 220_012),
    "dates": (18_000_101, 22_001_231),
    "seconds since 1970": (3e8, 5e9),
    "milliseconds since 1970": (3e11, 5e12),
    "period numbers": (-20_000, 20_000),
}
PERIOD_NUMBERS = "period numbers"
DURATION = r"-?\d+ days?|(-?\d+ days?,? )?[-+]?\d+(:[0-5]\d){1,2}(\.\d+)?( ?[AP]M)?|P(\d+D|(\d+D)?T[\d.HMS]+)"
POSIX_LAST_YEAR = 2068
YEARS_AHEAD = 10
"""Up to here a date is taken for a plan or a deadline. Further ahead, it is as likely a birth a century earlier."""
NO_TIME = np.datetime64("NaT", "us")
GLANCE = 50


def look_like_dates(cells: Cells) -> bool:
    """A quick look, which spares names and free text a try of every format."""
    if pa.types.is_timestamp(cells.array.type):
        return True
    days = _split(cells.text[cells.filled].head(GLANCE))["day"]
    dates = sum(any(_day(day, order) for order in ORDERS) for day in days)
    # Sections such as 1.2.10 and spans such as 2010-12 also parse, but rarely do all of a column's.
    return dates > 0.8 * len(days)


def parse_times(cells: Cells, order: str | None, last_year: int | None, *, insist: bool, firm: bool = False) -> Parsed:
    """`order` settles dates that read both ways. With `insist` none may go against it; with `firm` none replaces it."""
    if pa.types.is_timestamp(cells.array.type) and not cells.missing:
        return Parsed(cells.array.to_numpy().astype(NO_TIME.dtype), ColumnRule("time"))
    parts = _split(cells.text)
    which, days = pd.factorize(parts["day"])
    readings = {name: np.array([_day(day, name) for day in days], dtype=NO_TIME.dtype)[which] for name in ORDERS}
    if not ((firm and order == "year-first") or _year_comes_first(cells, readings, order)):
        order = _settle(cells, readings["day-first"], readings["month-first"], order, insist, firm)
    dates = pd.Series(readings[order or "day-first"])
    if (short := dates.notna() & ~parts["day"].str.contains(r"\d{4}")).any():
        years, century = dates.dt.year.where(short), pd.DateOffset(years=100)
        last_year = last_year or _last_year(cells, years)
        dates = dates.mask(years > last_year, dates - century).mask(years <= last_year - 100, dates + century)
    times, remarks = _from_named_zones(cells, np.where(cells.filled, dates.to_numpy() + _clock(parts), NO_TIME), parts)
    if (stray := cells.filled & np.isnat(times)).any():
        remarks.insert(0, cells.stray_remark(stray, "dates", "Correct them in the file."))
    return Parsed(
        times[cells.index],
        ColumnRule("time", dates=order, last_year=last_year if short.any() else None),
        remarks,
        cells.rows(stray),
    )


def parse_numbered_times(cells: Cells, numbers: np.ndarray, before: str | None) -> Parsed | None:
    """Years, 20240131, a spreadsheet's serial dates, Unix times, or periods counted 1, 2, 3."""
    seen = numbers[~np.isnan(numbers)]
    low, high = (seen.min(), seen.max()) if len(seen) else NUMBERED["years"]
    kinds = [kind for kind, (first, last) in NUMBERED.items() if first <= low and high <= last]
    if not kinds or (kinds == [PERIOD_NUMBERS] and before != PERIOD_NUMBERS and _mostly_years(seen)):
        return None
    times = counted_as(kind := before if before in kinds else kinds[0], numbers)
    if (np.isnat(times) & ~np.isnan(numbers)).any():
        return None
    note = "holds plain numbers, which give the order of the rows. Period 1 is shown as 2 January 1970, and so on."
    remark = cells.remark("period_numbers", "info", note, "Give dates to see dates.")
    return Parsed(times, ColumnRule("time", counts=kind), [remark] if kind == PERIOD_NUMBERS else [])


def counted_as(kind: str, numbers: np.ndarray) -> np.ndarray:
    """The times that these numbers stand for, where they can."""
    first, last = NUMBERED[kind]
    distinct, which = np.unique(np.where((first <= numbers) & (numbers <= last), numbers, np.nan), return_inverse=True)
    if spelling := {"years": "%Y", "years and months": "%Y%m", "dates": "%Y%m%d"}.get(kind):
        times = pd.to_datetime([f"{number:.15g}" for number in distinct], format=spelling, errors="coerce")
    else:
        seconds = {"seconds since 1970": 1, "milliseconds since 1970": 1e-3}.get(kind, 86_400)
        origin = pd.Timestamp("1899-12-30" if kind == "spreadsheet dates" else "1970-01-01")
        times = origin + pd.to_timedelta(np.round(distinct * seconds * 1000), unit="ms")
    return times.to_numpy(NO_TIME.dtype)[which]


def read_durations(cells: Cells, unit: str) -> np.ndarray:
    """Each distinct text as a duration or a time of day, in days or hours; NaN where it is neither."""
    text = cells.text.str.replace(r"(?i)([ap])\.m\.?$", r"\1m", regex=True)
    text = text.str.replace(r"(Z|\+00:00)$", "", regex=True)
    text = text.where(text.str.fullmatch(DURATION, case=False), "")
    spans = pd.to_timedelta(
        text.str.replace(r"^(-?\d+:\d\d)$", r"\1:00", regex=True).mask(text.str.contains("[AaPp][Mm]$")),
        errors="coerce",
    )
    if (on_dial := spans.isna() & (text != "")).any():
        parts = _split("2000 " + text[on_dial])
        spans[on_dial] = np.where(parts["half"] != "", _clock(parts), np.timedelta64("NaT", "us"))
    return (spans / pd.Timedelta(1, unit)).to_numpy(float)


def _last_year(cells: Cells, years: pd.Series) -> int:
    """Two-digit years come read as 1969 to 2068. They are past if that brings them together, as with 58 beside 91."""
    today = datetime.now().year
    past = years.mask(years > today, years - 100)
    if past.std() + 1 < years.std():
        years = past
    elif (far := (years > today + YEARS_AHEAD).to_numpy()).any():
        raise InputError(
            f"{cells.example(far)}, whose century is not clear.\nGive the latest year that two digits can stand for, "
            f"as in `read: {{last_year: {today}}}` for dates of birth, or 2068 for dates to come."
        )
    return int(np.clip(years.median() + 50, years.max(), years.min() + 99))


def _mostly_years(numbers: np.ndarray) -> bool:
    """Then the rest are typing errors or codes, and no reason to count periods."""
    first, last = NUMBERED["years"]
    return bool(((first <= numbers) & (numbers <= last)).mean() > 0.5)


def _split(text: pd.Series) -> pd.DataFrame:
    parts = pc.extract_regex(pa.array(normalized(text, "NFKC")), DAY_AND_CLOCK)
    columns = zip(parts.type.names, parts.flatten(), strict=True)
    return pd.DataFrame({name: pd.Series(part.fill_null(""), dtype="str") for name, part in columns})


def _clock(parts: pd.DataFrame) -> np.ndarray:
    """The time since midnight in UTC, or as written where no zone is given."""
    hour, minute, second, zone_hour, zone_minute = (
        pa.array("0" + parts[name]).cast(pa.float64()).to_numpy()
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = parts["half"].str.upper()
    valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "PM").to_numpy())
    zone = np.where(parts["sign"] == "-", -1, 1) * (zone_hour * 60 + zone_minute)
    microseconds = np.round(((hour * 60 + minute - zone) * 60 + second) * 1e6).astype("timedelta64[us]")
    return np.where(valid, microseconds, np.timedelta64("NaT", "us"))


def _from_named_zones(cells: Cells, times: np.ndarray, parts: pd.DataFrame) -> tuple[np.ndarray, list[Remark]]:
    """In UTC where a place such as Europe/Paris gives the zone. An abbreviation gives none: CST is also China's."""
    zones = parts["zone"].str.strip("()[]").where(parts["utc"] + parts["sign"] == "", "")
    if not (named := set(zones) - {""}):
        return times, []
    times, places = times.copy(), {zone for zone in named & available_timezones() if "/" in zone}
    for place in places:
        there = (zones == place).to_numpy()
        local = pd.DatetimeIndex(times[there]).tz_localize(place, ambiguous=True, nonexistent="shift_forward")
        times[there] = local.tz_convert(None)
    if named == places:
        return times, []
    text = "names time zones without their offsets, and such names are not unique. Those times were read as written."
    return times, [cells.remark("zone_names", "info", text, "If the hours matter, write offsets, as in +01:00.")]


def _day(text: str, order: str) -> datetime | None:
    text = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", text.lower())
    if quarter := re.fullmatch(r"([12]\d{3})[- ]?q([1-4])|q([1-4])[-/ ]?([12]\d{3})", text):
        return datetime(int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1)
    if week := re.fullmatch(r"(\d{4})-?w(\d\d)", text):
        return _first_fit(f"{week[1]} {week[2]} 1", ["%G %V %u"])
    words = " ".join(re.findall(r"[^\W\d]+|\d+", re.sub(r"^(\d{4})(?:m|(\d\d)(?=\d\d$))", r"\1 \2 ", text)))
    for shape, formats in {NEEDS_ORDER: ORDERS[order], **FORMATS}.items():
        if re.fullmatch(shape, text):
            return _first_fit(words, formats)
    return None


def _first_fit(words: str, formats: list[str]) -> datetime | None:
    for spelling in formats:
        try:
            return datetime.strptime(words, spelling)
        except ValueError:
            continue
    return None


def _year_comes_first(cells: Cells, readings: dict[str, np.ndarray], order: str | None) -> bool:
    """24/01/31 reads as a day in 2031 too. It is in doubt if the dates lie much closer together with the year first."""
    by_year, by_day = (readings[name][cells.filled] for name in ("year-first", "day-first"))
    dated = ~np.isnat(by_day)
    if np.isnat(by_year[dated]).any() or (by_year[dated] == by_day[dated]).all():
        return False
    if order is None and 2 * np.ptp(by_year[dated]) < np.ptp(by_day[dated]):
        raise InputError(
            f"{cells.example(cells.filled)}, which may have its year first or last.\n"
            "Say which in the spec: `read: {dates: year-first}`, or day-first, or month-first."
        )
    return order == "year-first"


def _settle(
    cells: Cells, by_day: np.ndarray, by_month: np.ndarray, order: str | None, insist: bool, firm: bool
) -> str | None:
    order, insist = (None, False) if order == "year-first" else (order, insist)
    only_day, only_month = np.isnat(by_month) & ~np.isnat(by_day), np.isnat(by_day) & ~np.isnat(by_month)
    doubtful = ~np.isnat(by_day) & ~np.isnat(by_month) & (by_day != by_month)
    if insist and (against := only_month if order == "day-first" else only_day).any():
        raise InputError(f"{cells.example(against)}, which is not {order} as `read.dates` says. Correct one of them.")
    if only_day.any() and only_month.any():
        raise InputError(
            f"{cells.example(only_day)}, with the day first, but {cells.example(only_month)}, with the month first.\n"
            "Write all dates one way, best as 2024-01-31."
        )
    evident = "day-first" if only_day.any() else "month-first" if only_month.any() else None
    if not doubtful.any() or (evident and not firm):
        return evident
    # No country writes month.day.year.
    order = order or ("day-first" if cells.text[doubtful].str.match(r"\d+\.").all() else None)
    if order and evident in (None, order):
        return order
    cause = "the model's training rows do not settle" if firm else "no date in it shows"
    raise InputError(
        f"{cells.example(doubtful)}, and {cause} whether the day or the month comes first.\n"
        "Say which in the spec: `read: {dates: day-first}` or `read: {dates: month-first}`."
    )
