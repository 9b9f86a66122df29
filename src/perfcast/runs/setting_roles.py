"""Which role a setting has: by the file's format, by its name, or by how the time moves along it."""

import re
from collections.abc import Iterable, Mapping

from perfcast.runs import vocabulary
from perfcast.runs.evidence import Column, Trend, columns_of, determine, trend
from perfcast.runs.quantities import bytes_per
from perfcast.runs.roles import MEMORY_ROLES, PROCESS_ROLES, SIZE_ROLES, ColumnRole, Reason, Role
from perfcast.runs.table import Runs

MOST_TO_GUESS_AMONG = 3  # in a larger tuning space, some knob or other will look like a size or a process count
MOST_THREADS = 2048  # of a process; more are a GPU's
MOST_NODES = 200_000  # of a machine; more are a graph's or a mesh's
MOST_ODD_NODES = 10_000  # and so are this many, in counts that nobody would ask a scheduler for

_COUNTS = {  # the first that matches applies
    Role.THREADS: "thread|thrd|thr|nth|omp|openmp",
    Role.NODES: "node|host|machine|instance",
    Role.GPUS: "gpu|gcd|device|tpu",
    Role.CORES: "core|cpu|vcpu",
    Role.RANKS: "rank|proc|process|processor|task|pe|worker|executor|locale|mpi|mpirank|mpiproc|mpitask|np|p|jobsize",
}
_COUNT_WORDS = {role: re.compile(rf"(?:n|num|nb|nr)?(?:{stems})(e?s)?") for role, stems in _COUNTS.items()}
_FILLERS = vocabulary.NUMBERING | {"n", "nb", "of", "count", "total", "used", "parameter", "param", "slurm", "size"}
_LIBRARIES = {"mpi", "omp", "openmp"}
_AMBIGUOUS = {"p", "np", "rank", "node", "nodes", "tasks", "instances"}  # a degree, particles, a tensor's, a graph's
_GRID = re.compile(
    r"(?:n?p|n?procs?|ranks|mpi)_?[xyz]|p_?(?:row|col)s?|[xyz]_?(?:procs|ranks)|np_?(?:row|col)s?|n_?[xyz]_(?:cpu|proc)s?"
)
_SIDES = [{"p", "q"}, {"p1", "p2", "p3"}, {"pr", "pc"}]  # of a process grid, if they come together
_ITERATIONS = re.compile(r"iter|iteration|epoch|(max|num|n)_(iter|iteration|epoch|step|cycles)")
_EDGE = re.compile(r"(?:(?:local|global|grid|mesh|size|dim|cells)_?)?(?:n_?[xyzijk]|l[xyz])(?:_local|_global)?|n\^[23]")
_EDGE_WORDS = frozenset({"edge", "side", "width", "height", "resolution"})
_DIMENSIONS = {"m", "n", "k", "l", "dim", "dimension"}


def setting_roles(settings: Runs) -> dict[str, ColumnRole]:
    """Of columns that the user chose, where nothing has run yet."""
    return roles_of(columns_of(settings).values(), None, stated_roles(settings))


def stated_roles(runs: Runs) -> dict[str, ColumnRole]:
    return {name: ColumnRole(role, Reason.BY_FORMAT) for name, role in runs.roles.items()}


def roles_of(
    settings: Iterable[Column], target: Column | None, known: Mapping[str, ColumnRole]
) -> dict[str, ColumnRole]:
    """The `known` roles hold wherever they can apply."""
    columns = list(settings)
    names = {column.name.lower() for column in columns}
    roles = {}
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
    if role in MEMORY_ROLES and column.filled and not column.is_number:
        return Reason.TEXT
    if role not in (*PROCESS_ROLES, *SIZE_ROLES, Role.STEPS):
        return None
    if not column.is_number:
        return Reason.TEXT
    return None if column.is_positive else Reason.NOT_POSITIVE


def role_by_name(column: Column) -> Role:
    name, (head, tail) = column.name.lower(), vocabulary.around_per(column.name)
    if not column.is_number:
        return Role.SETTING
    if column.is_whole and (role := _process_role(column, head, tail)):
        return role
    is_span = vocabulary.is_duration(name) or {"days", "months", "years"} & set(head)
    if is_span and {"sim", "simulated", "simulation", "physical", "forecast", "final", "end"} & set(head):
        return Role.STEPS
    is_end = name in ("tmax", "t_max", "tend", "tfinal") and column.is_regular
    if is_end or (column.is_whole and _ITERATIONS.fullmatch(name)):
        return Role.STEPS
    if vocabulary.is_measurement(column.name, column.unit):
        return Role.SETTING
    if vocabulary.STEPS.intersection(head) and column.is_whole and not {"warmup", "pre", "post"} & set(head):
        return Role.SETTING if tail else Role.STEPS
    if vocabulary.TUNED.intersection(head + tail):
        return Role.SETTING
    is_local = "local" in head or any(map(_counted, tail))
    if _EDGE.fullmatch(name) or (_EDGE_WORDS.intersection(head) and "count" not in head and column.is_whole):
        return Role.LOCAL_EDGE if is_local else Role.EDGE
    if _is_size(head) or bytes_per(column.unit or ""):
        return Role.LOCAL_SIZE if is_local else Role.SIZE
    return Role.SETTING


def _is_size(head: list[str]) -> bool:
    """`n` and `n_local` are, but not `n_smooth`."""
    counted = [word for word in head if word not in _FILLERS - {"size"} | {"local", "global"}]
    is_count = len(counted) < len(head) and counted in (["edge"], ["samples"])
    return bool(vocabulary.SIZE.intersection(counted)) or is_count or ("n" in head and not counted)


def _counted(word: str) -> Role | None:
    return next((role for role, pattern in _COUNT_WORDS.items() if pattern.fullmatch(word)), None)


def _process_role(column: Column, head: list[str], tail: list[str]) -> Role | None:
    if _GRID.fullmatch(column.name.lower()):
        return Role.GRID
    if head == ["ppn"] or head == ["tpn"]:
        return Role.RANKS_PER_NODE
    if head in (["world", "size"], ["comm", "size"], ["mpi", "world", "size"]):
        return Role.RANKS
    nouns = [word for word in head if _counted(word)]
    if not nouns or vocabulary.is_measurement(column.name, column.unit):
        return None
    noun = [word for word in nouns if word not in _LIBRARIES][-1:] or nouns
    # `io_threads` counts threads, but `thread_stack` and `node_size` do not.
    is_plural = noun[0].endswith("s") or noun[0].startswith("n") != noun[0].startswith("node")
    fillers = _FILLERS if noun[0] in _LIBRARIES else _FILLERS - {"size"}
    if not (is_plural or set(head) <= fillers | set(nouns)):
        return None
    role, largest = _counted(noun[0]), column.levels.max(initial=0)
    if (vocabulary.TUNED - {"max"}).intersection(head + tail) or (role is Role.THREADS and largest > MOST_THREADS):
        return Role.SETTING
    if role is Role.NODES and largest > (MOST_NODES if column.is_regular else MOST_ODD_NODES):
        return Role.SIZE
    if not tail:
        return role
    per = _counted(tail[-1])
    if per is Role.NODES:
        return role if role is Role.THREADS else Role.GPUS_PER_NODE if role is Role.GPUS else Role.RANKS_PER_NODE
    return Role.THREADS if per is Role.RANKS and role in (Role.THREADS, Role.CORES) else Role.SETTING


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


def trend_along(target: Column, column: Column, settings: list[Column]) -> Trend | None:
    """The settings that follow from this one may move with it."""
    return trend(target, column, [other for other in settings if not determine([column], other)])


def is_inverse(found: Trend | None) -> bool:
    """Whether it starts as 1/x, as a time does along the processes."""
    return found is not None and -1.15 < found.first < -0.75 and found.overall < -0.5


def _by_trend(column: Column, time: Column, varied: list[Column], roles: Mapping[str, ColumnRole]) -> ColumnRole | None:
    name, role = column.name.lower(), roles[column.name].role
    others = {roles[other.name].role for other in varied if other is not column}
    is_neutral = role is Role.SETTING and column.is_whole and not _is_named(column)
    may_guess = (
        is_neutral
        and column.count > (2 if name == "nt" else 3)
        and sum(c.is_number for c in varied) <= MOST_TO_GUESS_AMONG
    )
    may_be_edge = (is_neutral and name in _DIMENSIONS) or (role is Role.SIZE and _may_be_edge(column))
    if not (may_guess or may_be_edge or (name in _AMBIGUOUS and role in PROCESS_ROLES)):
        return None
    if (found := trend(time, column, varied)) is None:
        return None
    if role in PROCESS_ROLES:
        grows = min(found.first, found.last) > 0.7 and column.levels[0] > 1 and name not in ("nodes", "tasks")
        return ColumnRole(Role.SETTING, Reason.GROWS, [time.name]) if grows and time.is_time else None
    if may_guess and is_inverse(found) and not others & set(PROCESS_ROLES):
        return ColumnRole(Role.RANKS, Reason.INVERSE, [time.name, column.name])
    power = round(found.last)
    if power == 1 and name == "nt" and time.is_time:
        return ColumnRole(Role.STEPS, Reason.PROPORTIONAL, [time.name])
    is_size = may_be_edge or not others & set(SIZE_ROLES)
    span = column.span * (power if may_be_edge else 1)  # of the size that it would give
    if not is_size or span < 1.3 or abs(found.last - power) > (0.2 if power == 1 else 0.4):
        return None
    if power in (2, 3):
        return ColumnRole(Role.EDGE, Reason.POWER, [time.name, column.name, str(power)])
    # Under a neutral name, what grows in step with a setting may as well be a rate.
    is_size = power == 1 and role is Role.SETTING and time.is_time
    return ColumnRole(Role.SIZE, Reason.PROPORTIONAL, [time.name]) if is_size else None


def _is_named(column: Column) -> bool:
    """As a choice of how to do the work."""
    known = vocabulary.TUNED | vocabulary.CHOICE | vocabulary.SETTING | vocabulary.COUNTER | vocabulary.PROCESSES
    return vocabulary.mentions(column.name, known | vocabulary.STEPS | vocabulary.KNOB) or vocabulary.is_measurement(
        column.name
    )


def _may_be_edge(column: Column) -> bool:
    """`n` and `grid_size` may be; `atoms` and `bytes` count, however the time grows."""
    named = vocabulary.SIZE.intersection(vocabulary.words(column.name))
    return not column.unit and named <= {"n", "size", "grid", "mesh", "gridsize", "problemsize"}
