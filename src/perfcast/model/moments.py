"""The order of runs in time, from a column of dates, commits or build numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import EMPTY_LABEL, labels
from perfcast.runs.selection import is_numeric
from perfcast.support.arrays import Floats, Indices

DAY = 86400
FEWEST_DAYS = 4  # that show how much the days differ
_YEAR_LAST = r"^(\d\d?)([-/.])(\d\d?)[-/.]\d{4}"
_WEEKDAY_FIRST = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? "


@dataclass(frozen=True)
class Moments:
    column: str
    places: Indices  # for each run, the rank of its moment; -1 without one
    occasions: Indices  # runs of one commit or day share a build and the machine's state, and so part of their noise


def moments_along(runs: pd.DataFrame, column: str) -> Moments:
    """Dates and numbers in rising order, and anything else in the order in which it first appears."""
    codes, texts = _distinct(runs[column])
    if is_numeric(runs[column]):
        places = _ranks(runs[column].to_numpy(float, na_value=np.nan))
        return Moments(column, places, places)
    if (seconds := _seconds(texts)) is None:
        return Moments(column, codes, codes)
    return moments_at(column, np.append(seconds, np.nan)[codes])


def moments_at(column: str, seconds: Floats) -> Moments:
    places, days = _ranks(seconds), _ranks(seconds // DAY)
    return Moments(column, places, days if days.max() + 1 >= FEWEST_DAYS else places)


def moments_of(dataset: Dataset) -> Moments | None:
    """By the column that tells the most occasions apart. Where there are dates, they give the order of commits."""
    runs = dataset.runs
    varied = [name for name in dataset.moment_columns if runs[name].nunique() > 1]
    if not varied:
        return None
    dated, found = date_columns(dataset), (moments_along(runs, name) for name in varied)
    best = max(found, key=lambda moments: (moments.occasions.max(), moments.column not in dated))
    return best if best.column in dated or not dated else ordered_by(best, moments_along(runs, dated[0]))


def date_columns(dataset: Dataset) -> list[str]:
    runs = dataset.runs
    texts = [name for name in dataset.moment_columns if runs[name].nunique() > 1 and not is_numeric(runs[name])]
    return [name for name in texts if _seconds(_distinct(runs[name])[1]) is not None]


def ordered_by(commits: Moments, dates: Moments) -> Moments:
    """Each commit is placed by its first date."""
    known = pd.Series(dates.places).where(dates.places >= 0)
    first = known.groupby(commits.places).transform("min").to_numpy(float)
    places = _ranks(np.where(commits.places >= 0, first * len(first) + commits.places, np.nan))
    return Moments(commits.column, places, places)


def _distinct(column: pd.Series) -> tuple[Indices, pd.Series]:
    texts = labels(column)
    codes, distinct = pd.factorize(texts.where(column.notna() & (texts != EMPTY_LABEL)))
    return codes, pd.Series(distinct, dtype=str)


def _ranks(values: Floats) -> Indices:
    return np.asarray(pd.factorize(values, sort=True)[0])


def _seconds(texts: pd.Series) -> Floats | None:
    """None unless all are dates, and it is plain which number is the day."""
    if texts.str.match(r"\d{4}[-/.]\d").all():
        dates = pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce")
    elif texts.str.match(_WEEKDAY_FIRST).all():
        without_zone = texts.str.replace(r" [A-Z]{3,5}\b", "", regex=True)
        dates = pd.to_datetime(without_zone, utc=True, format="mixed", errors="coerce")
    elif (parts := texts.str.extract(_YEAR_LAST)).notna().all(axis=None):
        day_first = parts[0].astype(int).max() > 12 or (parts[1] == ".").all()
        if not day_first and parts[2].astype(int).max() <= 12:
            return None
        dates = pd.to_datetime(texts, utc=True, format="mixed", dayfirst=bool(day_first), errors="coerce")
    else:
        return None
    seconds = np.asarray((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), dtype=float)
    return None if np.isnan(seconds).any() else seconds
