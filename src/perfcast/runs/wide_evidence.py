"""Which columns hold one measurement at several values of a parameter."""

import re
from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd

from perfcast.runs import evidence, vocabulary
from perfcast.runs.clues import Clue, Clues, from_name, holding, score
from perfcast.runs.evidence import EXACT, Column, Table, is_computed, is_ideal_line, is_power_law, ratio, trend
from perfcast.runs.failures import outcome_of
from perfcast.runs.parameters import bookkeeping
from perfcast.runs.setting_roles import process_counts
from perfcast.runs.wide_headers import BASELINE, STAGES, TOTALS, Family, Header, kind_of_variant, numbering

TOGETHER = 0.6  # the correlation of two columns' logarithms
CLOSE, ALIKE, UNLIKE = 2, 20, 200  # ratios between the typical values of two columns; phases are seldom close
REPEAT_SCATTER = 1.25  # repeats of a run typically differ by less than this factor
MOST_NAMED_COLUMNS = 60  # more columns with unrelated names are counters or features
MOST_COMPARED = 6  # of a family's columns, in pairs


def likeliest_family(table: Table, keys: list[Column]) -> Family | None:
    """Of the candidates for stacking, the one that could hold the target. The `keys` are the table's settings."""
    groups = defaultdict(list)
    for header in _headers(table):
        if header.label and header.tokens[-2:] != ("at", "least"):
            groups[header.quantity, table[header.name].unit].append(header)
    minor = vocabulary.RELATIVE | vocabulary.PHASES | vocabulary.DISPERSION | {"min", "max", "user", "sys"}
    found = [Family(headers, unit) for (_, unit), headers in groups.items() if len(headers) > 1]
    found.sort(key=lambda f: (vocabulary.mentions(f.quantity, minor), not f.is_time, not f.is_rate, not f.quantity))
    for family in [f for f in found if f.is_time or f.is_rate or set(f.headers[0].quantity) <= vocabulary.TYPICAL]:
        digits = [header for header in family.headers if any(map(str.isdigit, "".join(header.label)))]
        numbers = numbering([header.label for header in digits]) if digits else None
        is_numbered = numbers and (numbers.is_amount or digits == family.headers)  # and no other label varies beside
        if len(headers := digits if is_numbered else _measured(table, family, keys)) > 1:
            return Family(headers, family.unit)
    return None


def _headers(table: Table) -> list[Header]:
    """`std` names the standard implementation if its values are too large for a deviation."""
    headers = [Header.of(name) for name, column in table.items() if column.is_number]
    for place, header in enumerate(headers):
        rest = tuple(token for token in header.quantity if token != "std")
        peers = [table[own.name] for own in headers if own.label and own.quantity == rest != header.quantity]
        if rest and peers and not header.label and all((ratio(table[header.name], c) > -0.7).all() for c in peers):
            headers[place] = header._replace(quantity=rest, label=("std",))
    return headers


def _measured(table: Table, family: Family, keys: list[Column]) -> list[Header]:
    """Without the settings, the lines drawn for comparison, and a baseline that the processes leave as it is."""
    processes = process_counts(keys, [])[:1]
    modelled = vocabulary.REFERENCE.union(["peak"]).difference([] if processes else BASELINE)
    columns = {h: table[h.name] for h in family.headers if not modelled & set(h.label) and table[h.name] not in keys}
    columns = {h: c for h, c in columns.items() if c.count > 1 and not (bookkeeping(c) or outcome_of(c.series))}
    if not family.quantity:  # a `result` or a count of `cells` is no variant
        columns = {h: c for h, c in columns.items() if Clue.STATISTIC not in from_name(c.name, None)}
        columns = {h: c for h, c in columns.items() if not (vocabulary.is_input(c.name) and c.is_whole)}
    columns = columns if len(columns) <= MOST_NAMED_COLUMNS else {}
    slopes = {h: abs(own.overall) for h, c in columns.items() if processes and (own := trend(c, processes[0], keys))}
    still = [h for h in slopes if slopes[h] < 0.03 and max(slopes.values()) > 0.4 and "weak" not in h.label]
    firsts = list(columns.values())[:MOST_COMPARED]
    return [h for h, c in columns.items() if h not in still and not any(is_ideal_line(c, o, keys) for o in firsts)]


def are_repeats(columns: list[Column]) -> bool:
    apart = [np.abs(ratio(column, columns[0])) for column in columns]
    return all(len(own) and np.median(own) < np.log(REPEAT_SCATTER) for own in apart)


def family_clues(table: Table, family: Family, keys: list[Column]) -> Clues:
    """Labels that are not amounts may as well name phases, or different quantities."""
    numbers, labels, is_named = family.numbering, family.labels, family.is_time or family.is_rate
    columns, siblings = [table[name] for name in family.columns], family.siblings(_headers(table))
    related = {*family.columns, *(name for own in siblings.values() for name in own.values())}
    others = [column for column in table.values() if column.name not in related]
    words = [vocabulary.words(" ".join(label)) for label in labels]
    are_stages = 2 * sum(bool(STAGES.intersection(own)) for own in words) >= len(words)
    is_numbered = numbers and numbers.counts_up and (are_stages or len(numbers.stem) == (0 if family.quantity else 1))
    is_outranked = any(_outranks(other, columns, is_named) for other in others if other.is_number)
    if numbers and numbers.is_amount and not is_numbered:
        return holding({Clue.AMOUNTS: True, Clue.OUTRANKED: is_outranked})
    pairs = list(combinations(columns[:MOST_COMPARED], 2))
    total, parts = evidence.total_and_parts(columns[:MOST_COMPARED])
    spread = np.exp(max((abs(np.median(own)) for pair in pairs if len(own := ratio(*pair))), default=0))
    # The phases of a run would be missing together, and have no model numbers as A100 and MI250 do.
    run_apart = np.ptp([column.codes.clip(max=1) for column in columns], axis=0).any()
    are_products = not numbers and all(re.search(r"[a-z].*\d|\d.*[a-z]", "".join(label)) for label in labels)
    has_ratio = len(labels) == 2 and any(Clue.RELATIVE in from_name(other.name, other.unit) for other in others)
    is_known, has_baseline = kind_of_variant(labels), has_ratio and any(map(BASELINE.intersection, words))
    is_copied = len(labels) == 2 and columns[0].is_reused != columns[1].is_reused  # as a baseline is into each row
    computed = any(is_computed(*pair, keys) for pair in pairs) or any(is_power_law(c, keys) for c in columns[:2])
    is_mixed = np.ptp([np.mean(column.levels % 1 > 0) for column in columns]) > 0.8  # counts and fractions
    is_alike = spread < (ALIKE if family.quantity or len(labels) > 2 else CLOSE)
    is_alike = is_alike and (family.quantity or not are_repeats(columns))  # as a mean and a minimum would be
    tests = {
        Clue.OUTRANKED: is_outranked or not others or (not is_named and set(keys) & set(columns)),
        Clue.VARIANTS: is_known and not has_baseline,
        Clue.TOTAL: parts and not is_known,
        Clue.COMPUTED: computed and not (is_named or is_known),
        Clue.STAGES: are_stages or has_baseline,
        Clue.MAYBE_PARTS: (is_numbered and process_counts(keys, [])) or (total and not is_known),
        Clue.RATES: family.is_rate,
        Clue.APART: run_apart or are_products or family.shared_words or siblings or (has_ratio and is_named),
        Clue.TOGETHER: np.median([evidence.correlation(*pair) for pair in pairs]) > TOGETHER,
        Clue.ALIKE: (spread < CLOSE and len(labels) > 2) if family.is_time else is_alike,
        Clue.UNLIKE: is_copied or (not is_named and (spread > UNLIKE or is_mixed)),
    }
    return holding(tests)


def _outranks(column: Column, family: list[Column], is_named: bool) -> bool:
    """Whether the column is the main result, as a total is beside its parts."""
    header, named = Header.of(column.name), from_name(column.name, column.unit)
    is_aside = {Clue.RELATIVE, Clue.REFERENCE, Clue.NOT_THE_RUN} & set(named) or "least" in header.tokens
    is_whole = column.is_time or column.mentions(TOTALS) or (column.mentions(vocabulary.PHASES) and not header.label)
    if is_aside or column.count < 2 or not (is_whole or (score(named).target > 1 and not is_named)):
        return False
    rows = pd.DataFrame([member.values for member in family])
    summaries = [getattr(rows, name)() for name in ("mean", "median", "min", "max")]
    return not np.isclose(summaries, column.values, rtol=EXACT, atol=0, equal_nan=True).all(axis=1).any()
