"""The target's unit, and whether higher is better."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from perfcast.runs import vocabulary
from perfcast.runs.clues import CLOSE, Clue, Clues, from_name, holding, score
from perfcast.runs.evidence import Column, determine, trend
from perfcast.runs.metric import Metric, MetricKind
from perfcast.runs.quantities import seconds_per
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.runs.schema import Parameter
from perfcast.runs.setting_roles import is_unnamed_count, process_counts, role_by_name
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing


def target_unit(target: Column, siblings: Iterable[str], given: str | None) -> str | None:
    """What the file states, else what the user gives, else what the name says."""
    stated = target.unit
    if given and stated and given != stated and not (seconds_per(given) and seconds_per(given) == seconds_per(stated)):
        remedy = f"Drop {option('unit')}: it only supplies a missing unit."
        raise PerfcastError(f"{target.name} was read in {stated}, not {given}. {remedy}")
    return stated or given or vocabulary.unit_in(target.name, siblings)


def checked_metric(
    target: Column, roles: Mapping[Column, Role], results: list[Column], *, is_guess: bool
) -> tuple[Metric, list[Note]]:
    """A unit settles its kind. A name is only a guess, which a clear trend along named processes overrules."""
    name, named, settings = target.name, Metric.of(target.name, target.unit), [c for c in roles if c.varies]
    unworded = " ".join(word for word in vocabulary.words(name.replace("/", " per ")) if word not in vocabulary.RATE)
    # With more processes an efficiency or each one's bandwidth may well fall, and a latency rise.
    goes_either_way = vocabulary.mentions(name, vocabulary.RELATIVE | {"bandwidth", "latency"})
    is_confirmed = named.measures_speed and any(c.is_rate if named.is_time else c.is_time for c in results)
    if target.unit or vocabulary.is_rate(unworded) or goes_either_way or is_confirmed or not target.is_positive:
        return named, []
    processes = [setting for setting in settings if roles[setting] in PROCESS_ROLES]
    by_trend = trend_clues(target, settings, processes) if processes or not named.measures_speed else []
    rate = score([*from_name(name, None), *by_trend]).rate
    metric = replace(named, kind=MetricKind.RATE) if rate > 0 else named
    if rate <= 0 and (named.higher_is_better or (Clue.FALLS in by_trend and not vocabulary.is_measurement(name))):
        metric = Metric.of_time(name, vocabulary.unit_in(" ".join(["time", *vocabulary.words(name)[1:]])))
    is_doubtful = abs(rate) < CLOSE and (is_guess or by_trend)
    seen = " and ".join(clue.text for clue in by_trend) or "shows no clear trend"
    taken, other, unit = ("higher", "time", "s") if rate > 0 else ("lower", "rate", "1/s")
    said = f"{name} {seen}, so {taken} is taken as better. If it is a {other}, give its unit: {option('unit', unit)}."
    is_overruled = metric != named and named.measures_speed
    return metric, [Caution(said)] if is_doubtful or is_overruled else [said] if metric != named else []


def trend_clues(column: Column, settings: list[Column], processes: list[Column]) -> Clues:
    """A rate gains at most in proportion, and then levels off. A time that grows does so ever faster."""
    unnamed = [setting for setting in settings if is_unnamed_count(setting, settings)]
    counts = processes or process_counts(settings, [column]) or [c for c in unnamed if c.levels[0] <= 2 and c.span < 6]
    sizes = [setting for setting in settings if role_by_name(setting) in SIZE_ROLES] or unnamed
    axes = (max(own, key=lambda c: c.count, default=None) for own in (counts, [c for c in sizes if c not in counts]))
    p, n = (trend(column, axis, settings) if axis and axis.count > 1 + bool(column.name) else None for axis in axes)
    # A time rises with the processes where the work does, so that overrules no name.
    work = [own for own in settings if role_by_name(own) in (*SIZE_ROLES, Role.STEPS)]
    if p and p.first > 0 and column.is_time and any(determine(counts, own) for own in work):
        p = None
    doubles = p and 0.7 < p.first < 1.2 and -0.2 < p.last < p.first - 0.05
    # So does a collective's, by their logarithm or by jumps. It takes the very shape of a speed-up to overrule a name.
    doubles = doubles and p and (not column.is_time or (p.first > 0.85 and p.steepest < 1.3))
    levels_off = n and ((n.first > 0.5 and n.last < 0.3 * n.first) or (max(n.first, n.last) < -0.7 and not unnamed))
    tests = {
        Clue.FALLS: p and p.first < -0.4 and p.overall < -0.2,
        Clue.HALVES: p and p.halves,
        Clue.DOUBLES: doubles,
        Clue.RISES: p and not doubles and 0.4 < p.first < 1.2 and p.last < p.first + 0.1,
        Clue.LEVELS_OFF: levels_off and not (column.is_time or column.is_rate),
        Clue.GROWS: n and n.last > max(0.6, 0.7 * n.first) and not column.is_rate,
    }
    return holding(tests)


def mixed_measurements(target: str, parameters: Iterable[Parameter]) -> list[Note]:
    """A table may have a row for each measurement of a run, with a column that says which it is."""
    for parameter in parameters:
        named = [level for level in parameter.levels if vocabulary.is_measurement(level)]
        if 2 * len(named) > len(parameter.levels) and len({Metric.of(level).noun for level in named}) > 1:
            said = f"{target} mixes different measurements: {listing(parameter.levels)}."
            return [Caution(f"{said} Pick one, as with {option('where', f'{parameter.name}={named[0]}')}.")]
    return []
