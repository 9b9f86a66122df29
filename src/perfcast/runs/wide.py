"""From a table with several runs in a row to one with a row per run."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.clues import CLOSE, Clue, score
from perfcast.runs.direction import trend_clues
from perfcast.runs.evidence import ENOUGH_ROWS, Column, columns_of, trend
from perfcast.runs.failures import outcome_of
from perfcast.runs.options import ColumnOptions
from perfcast.runs.parameters import bookkeeping
from perfcast.runs.quantities import parse_number, seconds_per
from perfcast.runs.roles import ColumnKind
from perfcast.runs.selection import as_list, find_columns, is_numeric, match_name
from perfcast.runs.setting_roles import process_counts
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.runs.target import likely_settings
from perfcast.runs.unit_columns import with_counts, with_units_applied
from perfcast.runs.wide_evidence import are_repeats, family_clues, likeliest_family
from perfcast.runs.wide_headers import STATISTICS, Family, Header, kind_of_variant, numbering
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

CLEAR_SLOPE = 0.25  # on log scales
_UNNAMED = "setting"
_REPEAT = r"runs?|reps?|repeats?|repetition|replica|trial|try|attempt|sample|measurement|seed"
_NUMBERED = re.compile(rf"(.*?)_?(?:(?<![a-z])({_REPEAT})_?)?(?:no\.?_?|#_?)?(?<![\d.])(\d\d?)((?:_\D+)?)")
_MAYBE_REPEAT = vocabulary.COUNTER | {"", "r", "t", "test", "exp", "experiment", "exec", "result"}
_CORNER = re.compile(r"(.*[a-z].*?)_?(?:\\+|/|_vs\.?_)_?(.*[a-z].*)", re.IGNORECASE)  # size/threads


def laid_out(runs: Runs, options: ColumnOptions, by: str | None = None) -> Runs:
    """The table with a row per run, and each column in one unit. One that is so already stays as it is."""
    runs = with_units_applied(runs)
    if options.wide or not (options.long or options.target in runs.table.columns):
        runs = _stack_variants(runs if options.wide else _stack_repeats(runs, options), options)
    return with_counts(runs, ",".join(as_list(options.categorical) + as_list(by)).split(","))


def _names_any(options: ColumnOptions, columns: Sequence[str]) -> bool:
    """A user who names one of the columns means them to stay."""
    texts = [*as_list(options.params), *as_list(options.categorical), *options.given_roles]
    named = [name.strip() for text in texts for name in text.split(",")] + as_list(options.target)
    named += re.findall(r"[^\W\d]\w*", " ".join(as_list(options.where)))
    return any(match_name(name, columns) for name in named)


def _stack_repeats(runs: Runs, options: ColumnOptions) -> Runs:
    groups = _repeats(runs)
    if not groups or _names_any(options, [name for group in groups.values() for name in group]):
        return runs
    places = {name: dict(enumerate(group)) for name, group in groups.items()}
    keys = [key.name for key in likely_settings(columns_of(runs, ENOUGH_ROWS), runs.kinds)]
    read = "; ".join(f"{listing(group)} as repeats of {name}" for name, group in groups.items())
    return _stacked(runs, places, None, keys)[0].noting(f"Read {read}; {option('target')} picks one.")


def _repeats(runs: Runs) -> dict[str, list[str]]:
    """Columns such as `Run 1`, `Run 2`, or `time1`, `time2` with like values, by the name of what they repeat."""
    table, groups, found = runs.table, defaultdict(list), {}
    for name in table.columns:
        if is_numeric(table[name]) and (match := _NUMBERED.fullmatch("_".join(Header.of(name).tokens))):
            groups[f"{match[1]}{match[4]}".strip("_"), runs.units.get(name), bool(match[2])].append(name)
    for (stem, unit, is_named), group in groups.items():
        numbers = numbering([Header.of(name).label for name in group])
        name = _quantity_name("" if stem in _MAYBE_REPEAT else stem, unit) or "time"
        if numbers and numbers.counts_up and name not in table:
            is_plausible = numbers.stem in _MAYBE_REPEAT and (stem or len(group) > 2)
            if is_named or (is_plausible and are_repeats([Column(table[own]) for own in group])):
                found[name] = group
    return found


def _stack_variants(runs: Runs, options: ColumnOptions) -> Runs:
    given, _, listed = (part.strip() for part in (options.wide or "").partition("="))
    settings = runs.having(ColumnKind.PARAMETER, ColumnKind.CATEGORY)
    if given in settings or (not options.wide and (runs.target or settings or runs.having(ColumnKind.REGION))):
        return runs  # the format has settled what its columns are
    table = columns_of(runs, ENOUGH_ROWS)
    family = likeliest_family(table, keys := likely_settings(table, runs.kinds))
    if options.wide:
        return _stack_family(runs, _asked_family(runs, given, listed, family), keys, options, doubtful=False)
    if family is None or _names_any(options, family.columns):
        return runs
    if (wide := score(family_clues(table, family, keys)).wide) <= 0:
        said = f"Took {listing(family.columns)} as different measurements. If they are one measurement of several"
        remedy = f"pass {option('wide', 'variant')}; if not, {option('long', True)} silences this"
        is_close = wide > -CLOSE and options.target is None and options.params is None
        return runs.noting(Caution(f"{said} variants, {remedy}.")) if is_close else runs
    stacked = _stack_family(runs, family, keys, options, doubtful=wide < CLOSE)
    added = stacked.having(ColumnKind.PARAMETER, ColumnKind.CATEGORY)
    return stacked if options.params is None or _names_any(ColumnOptions(params=options.params), added) else runs


def _asked_family(runs: Runs, name: str, listed: str, likeliest: Family | None) -> Family:
    example = option("wide", f"{name or 'NAME'}=A,B")
    if not name or name in runs.table.columns[1:]:
        raise PerfcastError(f"{option('wide')} takes a new name for what the columns differ in, as in {example}.")
    if likeliest and not listed:
        return likeliest
    columns = find_columns(listed, runs.table)
    if len(columns) < 2 or not all(is_numeric(runs.table[column]) for column in columns):
        raise PerfcastError(f"{option('wide')} needs two or more columns of numbers. List them, as in {example}.")
    if len(units := {runs.units.get(column) for column in columns}) > 1:
        raise PerfcastError(f"{listing(columns)} differ in their units, so they cannot be stacked. Use one unit.")
    headers = [Header.of(column) for column in columns]
    if len({header.quantity for header in headers}) > 1 or not all(header.label for header in headers):
        headers = [header._replace(quantity=(), label=header.tokens or (header.name,)) for header in headers]
    return Family(headers, units.pop())


def _stack_family(runs: Runs, family: Family, keys: list[Column], options: ColumnOptions, *, doubtful: bool) -> Runs:
    given = (options.wide or "").partition("=")[0].strip()
    _check_numbers(runs.table, family)
    numbers, known = family.numbering, kind_of_variant(family.labels)
    labels = ["_".join(label) for label in family.labels]
    # `k=4` and `batch 32` give a value, where `gtx980` is a name. fp32 stays one, whatever its parameter is called.
    is_assigned = numbers and not numbers.counts_up and all(re.search(r"(?:^|[=_])\d", label) for label in labels)
    amounts = numbers if numbers and (numbers.is_amount or ((is_assigned or given) and not known)) else None
    levels = pd.Series(amounts.numbers if amounts else labels)
    levels = levels.astype("int64") if amounts and ((levels % 1 == 0) & (levels < 2**63)).all() else levels
    name = amounts.stem if amounts else family.shared_words or known or "variant"
    name += "s" * bool(amounts and len(name) > 2 and not name.endswith("s") and vocabulary.counts_processes(f"{name}s"))
    runs, from_corner = _split_corner(runs, given) if given or not (numbers and numbers.stem) else (runs, None)
    table, levels = runs.table, levels.rename(_unused(given or from_corner or name or _UNNAMED, runs.table))
    stem = "_".join(family.headers[0].without(family.labels[0]) or ()) if family.quantity else ""
    chosen = [table.columns[key.place] for key in keys if key.name not in family.columns]
    parameter, by_trend = _named_by_trend(runs, family, chosen, levels)
    target = _quantity_name(stem, family.unit) or by_trend
    if options.target and not (stem or match_name(options.target, table.columns)):
        target = options.target
    # The other columns are copied into each of a run's rows, so none of them may pass for the target.
    others = table.drop(columns=family.columns)
    is_plain = vocabulary.is_measurement(target, family.unit) and target not in others
    target = _unused(f"{parameter}_{target}" if target in others else target, others)
    groups = {target: dict(enumerate(family.columns))}
    headers = [Header.of(name) for name in table.columns if is_numeric(table[name])]
    for rest, columns in family.siblings(headers).items():
        name = "_".join(rest)
        name = f"{target}_{name}" if name in vocabulary.DISPERSION else name
        name = lower_bound_column(target) if name.endswith("at_least") else _unused(name, table, *groups, parameter)
        groups[name] = columns
    stacked, blanks = _stacked(runs, groups, levels.rename(parameter), chosen)
    stacked = stacked.with_kinds({parameter: ColumnKind.PARAMETER if amounts else ColumnKind.CATEGORY})
    stacked = stacked if is_plain and not given else replace(stacked, target=target)
    note = f"Read {listing(family.columns)} as {target} by {parameter}"
    note += f", leaving out {pluralise(blanks, 'empty cell')}." if blanks else "."
    if doubtful:
        remedy = f"pass {option('long', True)} or {option('target')}"
        return stacked.noting(Caution(f"{note} If they are different measurements, {remedy}."))
    names = f"{option('wide')} names the parameter" + ("" if stem else f", {option('target')} the measurement")
    return stacked.noting(note if given else f"{note} {names}, and {option('long', True)} keeps the columns.")


def _check_numbers(runs: pd.DataFrame, family: Family) -> None:
    """One stray word makes a column text, which would then pass for a parameter."""
    labels = [header.label for header in family.headers]
    for name in runs.columns:
        if not is_numeric(runs[name]) and numbering([*labels, Header.of(name).label]):
            text = next((cell for cell in runs[name].dropna() if parse_number(str(cell)) is None), "")
            raise PerfcastError(f"{text!r} in column {name!r} is not a number. Correct it, or empty the cell.")


def _split_corner(runs: Runs, given: str) -> tuple[Runs, str | None]:
    """The first header may name the columns too (`size/threads`), or only them (`threads` above labels)."""
    table, first = runs.table, str(runs.table.columns[0])
    if corner := _CORNER.fullmatch(first):
        rows, columns = corner.groups()
    elif not is_numeric(table[first]) and (vocabulary.counts_processes(first) or first == given):
        rows, columns = "series", first
    else:
        return runs, None if table.columns.name is None else str(table.columns.name)
    rows = _unused(rows, table)
    units = {rows if name == first else name: unit for name, unit in runs.units.items()}
    return replace(runs, table=table.rename(columns={first: rows}), units=units), columns


def _quantity_name(stem: str, unit: str | None) -> str | None:
    """The words that the headers share, or else what the unit says."""
    if stem == "t" or seconds_per(stem):
        return f"time_{stem}".removesuffix("_t")
    if not set(stem.split("_")) <= STATISTICS | {""}:
        return stem
    return unit and ("time" if seconds_per(unit) else "rate" if vocabulary.is_rate("", unit) else "value")


def _named_by_trend(runs: Runs, family: Family, keys: list[str], levels: pd.Series) -> tuple[str, str]:
    """Names for the parameter and the quantity, for where the headers give none."""
    name, sample = str(levels.name), runs.with_table(runs.table.head(ENOUGH_ROWS))
    columns = columns_of(_stacked(sample, {"": dict(enumerate(family.columns))}, levels, keys)[0])
    values, settings = columns[""], [columns[key] for key in [*keys, name]]
    processes = process_counts(settings, [])
    if name == _UNNAMED:
        along = trend(values, columns[name], settings)
        gains = along and along.overall * (1 if family.is_rate else -1) > CLEAR_SLOPE
        name = _unused("size" if processes else "processes" if gains else name, runs.table)
        processes = processes or settings[-1:] * bool(gains)
    clues = trend_clues(values, settings, processes)
    return name, "rate" if Clue.DOUBLES in clues else "time" if score(clues).rate < 0 else "value"


def _unused(name: str, runs: pd.DataFrame, *taken: str) -> str:
    while name in runs or name in taken:
        name += "_"
    return name


def _stacked(
    runs: Runs, groups: Mapping[str, Mapping[int, str]], levels: pd.Series | None, keys: list[str]
) -> tuple[Runs, int]:
    """A row for each row and place, and how many were empty. Without `levels`, the places are repeats."""
    columns = [name for group in groups.values() for name in group.values()]
    count, rest = max(max(group) for group in groups.values()) + 1, runs.table.drop(columns=columns)
    rows, places = np.divmod(np.arange(len(rest) * count), count)
    table = rest.take(rows).reset_index(drop=True)
    if levels is not None:
        table[levels.name] = levels.take(places).to_numpy()
    for name, group in groups.items():
        cells = runs.table.reindex(columns=[group.get(place) for place in range(count)])
        table[name] = cells.to_numpy(float, na_value=np.nan).ravel()
    first = next(iter(groups))
    measured = table[[name for name in groups if levels is None or name in (first, lower_bound_column(first))]]
    kept = np.asarray(measured.notna().any(axis=1))
    kept = kept | ((levels is None) & (places == 0) & ~np.isin(rows, rows[kept]))  # with no repeat, the run failed

    units = {name: runs.units.get(next(iter(group.values()))) for name, group in groups.items()}
    # Copied into several rows, a mean or a speed-up would look like a setting.
    later = runs.table.columns[runs.table.columns.isin(columns).argmax() :]
    after = columns_of(Runs(rest[rest.columns.intersection(later)]), ENOUGH_ROWS).values()
    varying = [c.name for c in after if c.count > 1 and not (bookkeeping(c) or outcome_of(c.series))]
    kinds = {name: ColumnKind.METRIC for name in [*varying, *groups] if name not in keys}
    table = table[kept].reset_index(drop=True).rename_axis(columns=None)
    kinds |= {name: kind for name, kind in runs.kinds.items() if name in rest}
    stated = {**runs.units, **{name: unit for name, unit in units.items() if unit}}
    return replace(runs, units=stated, kinds=kinds).narrowed_to(table), int((~kept).sum())
