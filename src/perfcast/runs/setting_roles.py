"""Which role a setting has: by the file's format, by its name, or by how the time moves along it."""

import re
from collections.abc import Mapping

from perfcast.runs import vocabulary
from perfcast.runs.evidence import Column, columns_of, trend
from perfcast.runs.quantities import bytes_per
from perfcast.runs.roles import MEMORY_ROLES, PROCESS_ROLES, SIZE_ROLES, ColumnRole, Reason, Role
from perfcast.runs.table import Runs

MOST_TO_GUESS_AMONG = 3  # in a larger tuning space, some knob or other will look like a size or a process count
MOST_THREADS = 2048  # of a process; more are a GPU's
MOST_NODES = 200_000  # of a machine; more are a graph's or a mesh's
MOST_ODD_NODES = 10_000  # and so are this many, in counts that nobody would ask a scheduler for

_AMBIGUOUS = {"p", "np", "rank", "node", "instances"}  # a degree, particles, a tensor's, a graph's
_SIDES = [{"p", "q"}, {"p1", "p2", "p3"}, {"pr", "pc"}]  # of a process grid, if they come together
_ITERATIONS = re.compile(r"iter|iteration|epoch|(max|num|n)_(iter|iteration|epoch|step|cycles)")
_EDGE = re.compile(r"(?:(?:local|global|grid|mesh|size|dim|cells)_?)?(?:n_?[xyzijk]|l[xyz])(?:_local|_global)?|n\^[23]")
_EDGE_WORDS = frozenset({"edge", "side", "width", "height", "resolution"})
_SIMULATED = {"sim", "simulated", "simulation", "physical", "forecast", "final", "end"}
_VAGUE_SIZES = {"n", "size", "grid", "mesh", "gridsize", "problemsize"}
_DIMENSIONS = {"m", "n", "k", "l", "dim", "dimension"}


def setting_roles(settings: Runs) -> dict[str, ColumnRole]:
    """Of columns that the user chose, where nothing has run yet."""
    return roles_of([*columns_of(settings).values()], None, stated_roles(settings))


def stated_roles(runs: Runs) -> dict[str, ColumnRole]:
    return {name: ColumnRole(role, Reason.BY_FORMAT) for name, role in runs.roles.items()}


def roles_of(columns: list[Column], target: Column | None, known: Mapping[str, ColumnRole]) -> dict[str, ColumnRole]:
    """Of settings. The `known` roles hold wherever they can apply."""
    names, roles = {column.name.lower() for column in columns}, {}
    for column in columns:
        own = known.get(column.name) or ColumnRole(role_in_company(column, names), Reason.BY_NAME)
        if obstacle := obstacle_to(own.role, column):
            own = ColumnRole(Role.SETTING, obstacle)
        elif own.role is Role.SETTING and column.name not in known:
            own = ColumnRole(Role.SETTING, Reason.VARIED if column.varies else Reason.CONSTANT)
        roles[column.name] = own
    by_role = {roles[column.name].role: column for column in columns}
    gpus, nodes = by_role.get(Role.GPUS), by_role.get(Role.NODES)
    if gpus and nodes and gpus.name not in known and (gpus.numbers < nodes.numbers).any():
        roles[gpus.name] = ColumnRole(Role.GPUS_PER_NODE, Reason.BY_NAME)  # every node has at least one
    varied = [column for column in columns if column.varies]
    if target is not None and (target.is_time or not vocabulary.is_measurement(target.name, target.unit)):
        for column in [column for column in varied if column.name not in known and column.is_positive]:
            roles[column.name] = _by_trend(column, target, varied, roles) or roles[column.name]
    return roles


def obstacle_to(role: Role, column: Column) -> Reason | None:
    """Why the column cannot count processes, a size, steps or memory."""
    counts = role in (*PROCESS_ROLES, *SIZE_ROLES, Role.STEPS)
    if not column.is_number and (counts or (role in MEMORY_ROLES and column.filled)):
        return Reason.TEXT
    return Reason.NOT_POSITIVE if counts and not column.is_positive else None


def role_by_name(column: Column) -> Role:
    name, (head, tail) = column.name.lower(), vocabulary.around_per(column.name)
    if not column.is_number:
        return Role.SETTING
    if column.is_whole and not (column.is_time or column.is_rate) and (role := vocabulary.process_role(column.name)):
        largest = column.levels.max(initial=0)
        if role is Role.NODES and largest > (MOST_NODES if column.is_regular else MOST_ODD_NODES):
            return Role.SIZE
        return Role.SETTING if role is Role.THREADS and largest > MOST_THREADS else role
    is_span = (column.is_time or {"days", "months", "years"} & set(head)) and _SIMULATED & set(head)
    is_end = name in ("tmax", "t_max", "tend", "tfinal") and column.is_regular
    if is_span or is_end or (column.is_whole and _ITERATIONS.fullmatch(name)):
        return Role.STEPS
    is_steps = vocabulary.STEPS.intersection(head) and column.is_whole and not {"warmup", "pre", "post"} & set(head)
    is_result = vocabulary.is_measurement(column.name, column.unit)
    if is_result or is_steps or column.mentions(vocabulary.TUNED):
        return Role.STEPS if is_steps and not (is_result or tail) else Role.SETTING
    is_local = "local" in head or any(map(vocabulary.counted_by, tail))
    if _EDGE.fullmatch(name) or (_EDGE_WORDS.intersection(head) and "count" not in head and column.is_whole):
        return Role.LOCAL_EDGE if is_local else Role.EDGE
    counted = [word for word in head if word not in vocabulary.FILLERS | {"local", "global"}]
    is_count = len(counted) < len(head) and (counted in (["edge"], ["samples"]) or ("n" in head and not counted))
    is_size = is_count or vocabulary.SIZE.intersection(counted) or bytes_per(column.unit or "")  # not `n_smooth`
    return (Role.LOCAL_SIZE if is_local else Role.SIZE) if is_size else Role.SETTING


def role_in_company(column: Column, names: set[str]) -> Role:
    """The role by name, where the other settings' names change what a name means."""
    name, role = column.name.lower(), role_by_name(column)
    if not column.is_whole:
        return role
    if any(name in sides and len(sides & names) > 1 for sides in _SIDES):
        return Role.GRID
    if name in ("m", "n", "k") and {"m", "n"} <= names:
        return Role.EDGE
    if role is Role.NODES and "edges" in names:
        return Role.SIZE
    return Role.SETTING if role is Role.THREADS and names & {"blocks", "num_blocks", "nblocks"} else role


def process_counts(settings: list[Column], times: list[Column]) -> list[Column]:
    """Those named so, or else the unnamed ones that a time falls with as 1/x; those with most values first."""
    named = [setting for setting in settings if setting.is_positive and role_by_name(setting) in PROCESS_ROLES]
    unnamed = [] if named else [setting for setting in settings if is_unnamed_count(setting, settings)]
    found = [c for c in unnamed if any(own and own.halves for own in (trend(time, c, settings) for time in times))]
    return sorted(named or found, key=lambda setting: -setting.count)


def is_unnamed_count(column: Column, varied: list[Column]) -> bool:
    """Whether only its values can show what it counts."""
    is_named = column.mentions(vocabulary.KNOB | vocabulary.COUNTER) or vocabulary.is_measurement(column.name)
    is_plain = role_by_name(column) is Role.SETTING and not (is_named or vocabulary.counts_processes(column.name))
    is_count = column.is_whole and column.is_positive and column.count > 3
    return is_count and is_plain and sum(other.is_number for other in varied) <= MOST_TO_GUESS_AMONG


def _by_trend(column: Column, time: Column, varied: list[Column], roles: Mapping[str, ColumnRole]) -> ColumnRole | None:
    name, role = column.name.lower(), roles[column.name].role
    others = {roles[other.name].role for other in varied if other is not column}
    may_guess = role is Role.SETTING and is_unnamed_count(column, varied)
    # `n` and `grid_size` may be lengths; `atoms` and `bytes` count, however the time grows.
    is_vague = vocabulary.SIZE.intersection(vocabulary.words(name)) <= _VAGUE_SIZES and not column.unit
    may_be_edge = is_vague if role is Role.SIZE else role is Role.SETTING and column.is_whole and name in _DIMENSIONS
    is_ambiguous = name in _AMBIGUOUS and role in PROCESS_ROLES
    if not (may_guess or may_be_edge or is_ambiguous) or not (found := trend(time, column, varied, is_alone=True)):
        return None
    if is_ambiguous:
        grows = min(found.first, found.last) > 0.7 and column.levels[0] > 1 and time.is_time
        return ColumnRole(Role.SETTING, Reason.GROWS, [time.name]) if grows else None
    if not others & set(PROCESS_ROLES) and column in process_counts(varied, [time]):
        return ColumnRole(Role.RANKS, Reason.INVERSE, [time.name, column.name])
    power = round(found.last)
    span = column.span * (power if may_be_edge else 1)  # of the size that it would give
    is_size = (may_be_edge or not others & set(SIZE_ROLES)) and span >= 1.3
    if is_size and power in (2, 3) and abs(found.last - power) <= 0.4:
        return ColumnRole(Role.EDGE, Reason.POWER, [time.name, column.name, str(power)])
    # Under a neutral name, what grows in step with a setting may as well be a rate.
    is_size = is_size and abs(found.last - 1) <= 0.2 and role is Role.SETTING and time.is_time
    return ColumnRole(Role.SIZE, Reason.PROPORTIONAL, [time.name]) if is_size else None
