"""What the field takes for granted of a size or a count of processes that never varied on its own.

Work is in proportion to the size, and the same work for each process takes the same time. So a point is answered from a
like one that the runs do cover, and a factor. A fit of memory needs none of this, since its parts answer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from perfcast.methods.memory.form import MemoryForecast, columns_of
from perfcast.runs.layout import Layout
from perfcast.runs.relations import Relation
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, TOTAL_ROLES, Role
from perfcast.runs.schema import Parameter, Schema
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats

POWER_ERROR = 0.3  # the deviation of the true power of such a ratio; benchmarks/curves/unvaried.py checks it
SIDES = (1, 2, 3)  # of a problem whose edge grew with the count


@dataclass(frozen=True)
class Assumption:
    x: Floats  # the like points
    factor: Floats  # on their times
    distance: Floats  # the logarithms of the ratios that no run has tried, added up
    names: list[str] = field(default_factory=list)  # the settings that it accounts for
    relation: Relation | None = None
    text: str = ""
    unvaried: list[Floats] = field(default_factory=list)  # further columns, for a form that knows what they do

    @property
    def inputs(self) -> Floats:
        return np.column_stack([self.x, *self.unvaried])

    def factors(self, sign: int, score: float) -> Floats:
        """(points, 3): on the target at the like points, and on the ends of an interval of this normal score."""
        return np.asarray(
            self.factor[:, None] ** sign * np.exp(score * POWER_ERROR * np.outer(self.distance, [0, -1, 1]))
        )


def nothing_assumed(x: Floats) -> Assumption:
    return Assumption(x, np.ones(len(x)), np.zeros(len(x)))


def assumption_for(schema: Schema, x: Floats, fixed: list[tuple[Parameter, Floats]]) -> Assumption:
    """`fixed` has the values given for settings that never varied."""
    ratios = {own.name: values / own.low for own, values in fixed if own.low > 0 and (values != own.low).any()}
    if not (ratios or schema.relations) or not Work(schema).grows_with_size:
        return nothing_assumed(x)
    return _other_size_or_count(schema, x, ratios) or _off_the_line(schema, x) or nothing_assumed(x)


def assumption_of_memory(
    schema: Schema, x: Floats, fixed: list[tuple[Parameter, Floats]], form: MemoryForecast
) -> Assumption:
    columns, settings = columns_of(schema), schema.settings
    ratios = {own.name: values / own.low for own, values in fixed if own.name in columns}
    names = [*ratios, *(columns[column] for column in form.unused)]
    # More nodes are filled as those of the runs were.
    if grown := [name for name in schema.having(*TOTAL_ROLES) if name in ratios]:
        ratios = dict.fromkeys(schema.having(Role.RANKS, Role.CORES), ratios[grown[0]]) | ratios
    unvaried = [settings[name].low * ratios.get(name, np.ones(len(x))) for name in columns[x.shape[1] :]]
    relation = next((relation for relation, *_ in _weak_scaling(schema, x)), None)
    text = "memory is taken to be a fixed part plus data that grow with the size and divide among the processes"
    return replace(nothing_assumed(x), names=names, relation=relation, text=text, unvaried=unvaried)


def _other_size_or_count(schema: Schema, x: Floats, ratios: dict[str, Floats]) -> Assumption | None:
    layout, sizes = Layout(schema), _total_size(schema)
    local = [name for name in schema.having(Role.LOCAL_SIZE) if name in ratios][:1]
    grown, counts = [name for name in sizes if name in ratios], [name for name in layout.charged if name in ratios]
    size, count, share = (
        np.prod([np.ones(len(x)), *(ratios[name] for name in names)], axis=0) for names in (grown, counts, local)
    )
    varied, axis, like = [name for name in sizes if name in schema.names][:1], layout.axis({}), x.copy()
    if counts and axis is None and varied and not grown:
        # Other totals, such as ranks beside nodes, must have grown alike.
        alike = [name for name in ratios if schema.role(name) in TOTAL_ROLES and np.allclose(ratios[name], count)]
        like[:, schema.names.index(varied[0])] /= count
        text = "the same work for each process is taken to take the same time"
        return Assumption(like, share, np.abs(np.log(count)) + np.abs(np.log(share)), counts + alike + local, text=text)
    if not grown + local:
        return None
    factor, text = size * share, "the work is taken as proportional to it"
    if axis and grown:
        moving = [c for c, name in enumerate(schema.names) if name == axis or schema.role(name) in TOTAL_ROLES]
        own = x[:, schema.names.index(axis)]
        fewer = np.maximum(own / size, np.minimum(own, schema.settings[axis].low)) / own
        like[:, moving] = np.maximum(x[:, moving] * fewer[:, None], 1)
        factor, text = factor * fewer, f"{text}, and the same work for each process to take the same time"
    return Assumption(like, factor, np.abs(np.log(size)) + np.abs(np.log(share)), grown + local, text=text)


def _total_size(schema: Schema) -> list[str]:
    """The settings whose product it is. A lone edge may belong to a line, a square or a cube."""
    edges = schema.having(Role.EDGE)
    return schema.having(Role.SIZE)[:1] or (edges if len(edges) > 1 else [])


def _off_the_line(schema: Schema, x: Floats) -> Assumption | None:
    """In weak scaling, a point with more work for each process than the runs had takes so much longer."""
    for relation, sides, beyond in _weak_scaling(schema, x):
        like, column = x.copy(), schema.names.index(relation.follower)
        ratio = x[:, column] / relation.solve(relation.follower, dict(zip(schema.names, x.T, strict=True)))
        ratio = np.where(beyond > 1, ratio, 1)
        like[:, column] /= ratio
        text = "the time is taken to follow the work for each process"
        return Assumption(like, ratio**sides, sides * np.abs(np.log(ratio)), [], relation, text)
    return None


def _weak_scaling(schema: Schema, x: Floats) -> Iterator[tuple[Relation, int, Floats]]:
    """The ties of a size to a count that a point lies off, with the problem's sides, and how far off each point is."""
    for relation in [own for own in schema.relations if not own.is_definition]:
        (count, *_), size, values = relation.leaders, relation.follower, dict(zip(schema.names, x.T, strict=True))
        sides = [n for n in SIDES if abs(n * relation.exponents[0] - 1) < 0.15]
        is_weak = schema.role(count) in PROCESS_ROLES and schema.role(size) in SIZE_ROLES and sides
        if is_weak and (beyond := relation.beyond(values)).max() > 1:
            yield relation, sides[0], beyond
