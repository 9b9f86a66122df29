"""What perfcast makes of a DataFrame, and how that compares with what its columns mean."""

import re
from itertools import product
from typing import NamedTuple

from perfcast import PerfcastError
from perfcast.api.frames import from_frame
from perfcast.runs import dataset
from perfcast.runs.table import Runs
from perfcast.support.notes import cautions_among


def understand(frame, *options):
    return dataset.understand(from_frame(frame), *options)


class Outcome(NamedTuple):
    fault: str  # empty if the table was read rightly
    warnings: list[str]
    reading: str = ""  # the target, its direction and the parameters

    @property
    def verdict(self):
        return "right" if not self.fault else "asked" if self.warnings else "wrong"


def outcome(runs, meaning):
    """`meaning` lists the headers of the `targets`, those where `higher_is_better`, `settings` and `measured`."""
    try:
        found = dataset.understand(runs)
        found.check_fittable()
    except PerfcastError as error:
        return Outcome("refused", [str(error)])
    schema = found.schema
    reading = f"{schema.target} ({schema.metric.noun}) by {', '.join(schema.names)}"
    return Outcome(_fault(found, meaning), cautions_among(found.notes), reading)


def is_among(name, headers):
    """perfcast may have taken the unit off a header."""
    spellings = [text for header in headers for text in (header, re.sub(r"[(\[].*?[)\]]", "", header))]
    return re.sub(r"[\W_]", "", name.lower()) in [re.sub(r"[\W_]", "", text.lower()) for text in spellings]


def _fault(found, meaning):
    schema, settings, results = found.schema, meaning["settings"], meaning["targets"] + meaning["measured"]
    if any(is_among(name, results) for name in schema.names):
        return "a result is a parameter"
    if meaning["layout"] == "wide":
        return "" if len(schema.names) > len(settings) and not is_among(schema.target, results) else "not stacked"
    if not is_among(schema.target, meaning["targets"]):
        return "the target"
    if schema.metric.higher_is_better != is_among(schema.target, meaning["higher_is_better"]):
        return "the direction"
    try:
        found.completed(found.successes[[name for name in schema.names if is_among(name, settings)]].head(1))
    except PerfcastError:  # an equivalent choice will do, such as ranks for nodes
        return "" if len(schema.names) == len(settings) else "the parameters"
    return "" if len(schema.names) >= len(settings) else "a setting is missing"


def with_nonsense_headers(runs, meaning):
    """The cells alone, under names that say nothing, and with no units."""
    words = ("zq" + "".join(letters) for letters in product("bcdfgjkv", "aeiou", "xzjqw"))
    names = dict(zip(runs.table.columns, words, strict=False))
    lists = ("targets", "higher_is_better", "settings", "measured")
    renamed = {key: [names[name] for name in names if is_among(name, meaning[key])] for key in lists}
    return Runs(runs.table.rename(columns=names)), meaning | renamed
