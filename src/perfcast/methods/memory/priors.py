"""What is believed of memory before it is fitted.

One process holds some of these parts, where W is the data of the whole problem and p the number of processes:

    fixed: 1    divided: W / p    replicated: W    buffers: √p    pairs: W² / p
    threads    a leak: steps, or steps · W / p

A figure adds up those of one process, of a node's, or of all.
"""

from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import numpy as np
from scipy.linalg import block_diag

from perfcast.methods.memory.form import MemorySpace
from perfcast.runs.layout import Layout
from perfcast.runs.roles import LOCAL_ROLES, PROCESS_ROLES, SIZE_ROLES, MemoryScope, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats


class Part(IntEnum):
    FIXED, DIVIDED, REPLICATED, BUFFERS, PAIRS, THREADS, LEAK, RECORD, HALO, CEILING = range(10)


# By part: the power of W, the power of p and its deviation, and the log share where it is largest and its deviation.
WORK, PROCESSES, PROCESS_DOUBT, SHARE, SHARE_DOUBT = np.array([
    (0, 0, 0.0, -1.0, 1.5),
    (1, -1, 0.05, -0.3, 1.0),
    (1, 0, 0.0, -2.0, 1.5),
    (0, 0.7, 0.25, -2.5, 1.2),
    (2, -1, 0.05, -2.0, 1.5),
    (0, 0, 0.0, -2.5, 1.5),
    (0, 0, 0.0, -1.5, 1.5),
    (1, -1, 0.05, -1.5, 1.5),
    (2/3, -2/3, 0.05, -1.0, 1.2),
    (0, 0, 0.0, 0.0, 0.5),
]).T  # fmt: skip
SHAPES = {  # and their log odds
    (Part.FIXED,): -2.0,
    (Part.DIVIDED,): -1.0,
    (Part.FIXED, Part.DIVIDED): 0.0,
    (Part.FIXED, Part.REPLICATED): -2.0,
    (Part.FIXED, Part.DIVIDED, Part.REPLICATED): -0.5,
    (Part.FIXED, Part.DIVIDED, Part.BUFFERS): -0.5,
    (Part.FIXED, Part.DIVIDED, Part.PAIRS): -4.0,
    (Part.FIXED, Part.DIVIDED, Part.HALO): -0.5,
    (Part.FIXED, Part.DIVIDED, Part.CEILING): -2.0,
}
LEAKS = {(): 0.0, (Part.LEAK,): 0.0, (Part.RECORD,): 0.0}
# The power of the sizes in W, its deviation, and its log odds; then those for a lone edge of a square or a cube.
POWERS = [(1, 0.02, 0.0, -2.0), (1, 0.25, -1.5, -2.0), (2, 0.1, -5.0, 0.0), (3, 0.1, -6.0, 0.0)]
SETTING_DOUBT, COUNT_DOUBT = 0.5, 0.15  # of the power in W of any other setting, and of any other count
LEVEL_POWER = 2.0, 1.0  # doublings for each level of refinement, and their deviation
CLEAR_SLOPE = 0.1  # a setting with more is expected to multiply the data, as a batch does
CATEGORY_DOUBT, LEVEL_DOUBT = 0.5, 10.0
OTHER_SCOPE, UNKNOWN_SCOPE = -5.0, -1.0  # log odds, beside the stated scope or else a process's
ABSENT = -1e4  # the log size of a part that a candidate lacks


@dataclass(frozen=True)
class Laws:
    """coefficients[law] = centres[law] + loadings · unknowns, whose prior is normal about zero."""

    loadings: Floats  # (parts, inputs, unknowns)
    centres: Floats  # (laws, parts, inputs)
    deviations: Floats  # (laws, unknowns)
    log_odds: Floats


def laws_of(space: MemorySpace, schema: Schema, names: list[str], x: Floats, y: Floats) -> Laws:
    """`names` are those of the columns of `x`, and `y` is the log memory."""
    inputs = space.inputs(x)
    owners = ["", *(names[c] for c, block in zip(space.used, space.blocks(x), strict=True) for _ in block.T)]

    def marked(chosen: list[str]) -> Floats:
        return np.isin(owners, chosen).astype(float)

    layout, counted = Layout(schema), _sizes(schema)
    threads, steps = marked(schema.having(Role.THREADS)), marked(schema.having(Role.STEPS))
    processes = marked(layout.processes) * (1 - threads) - threads * any(
        schema.role(name) is Role.CORES for name in layout.processes
    )
    sizes, levels = marked(counted), marked([names[column] for column in space.levels])
    categories = marked([name for name in names if schema.settings[name].is_category])
    counts = marked(schema.having(*PROCESS_ROLES, Role.STEPS))
    settings = marked([name for name in names if name not in schema.followers and name not in counted])
    settings *= (1 - counts) * (1 - categories) * (1 - levels)
    centred = inputs - inputs.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + 0.01 * np.eye(len(owners)), centred.T @ y)
    others = settings * (slopes > CLEAR_SLOPE) + LEVEL_POWER[0] * levels
    others += processes * any(schema.role(name) in LOCAL_ROLES for name in counted)
    doubts = SETTING_DOUBT * settings + LEVEL_POWER[1] * levels + CATEGORY_DOUBT * categories
    doubts += COUNT_DOUBT * counts * (processes == 0) * (1 - steps)
    own = np.outer(PROCESSES, processes)
    own[Part.THREADS] += threads
    own[[Part.LEAK, Part.RECORD]] += steps

    # The unknowns: each part's size and its power of p, then the powers in W, then the levels of the whole.
    identity, first = np.eye(len(owners)), marked([""])
    overall = LEVEL_DOUBT * first + CATEGORY_DOUBT * categories
    of_parts = block_diag(*[np.column_stack([first, processes])] * len(Part)).reshape(len(Part), len(owners), -1)
    loadings = np.concatenate([of_parts, np.multiply.outer(WORK, identity), [identity] * len(Part)], axis=-1)

    is_lone_edge = len(counted) == 1 and schema.role(counted[0]) in (Role.EDGE, Role.LOCAL_EDGE)
    found: dict[bytes, tuple[Floats, Floats, float]] = {}
    for (shape, odds), (leak, leak_odds), (power, doubt, *power_odds), (summed, scope_odds) in product(
        SHAPES.items(),
        LEAKS.items() if steps.any() else [((), 0.0)],
        POWERS if sizes.any() else POWERS[:1],
        _scopes(schema, processes, marked(layout.nodes), marked(layout.gpus)),
    ):
        if not processes.any() and {Part.REPLICATED, Part.BUFFERS} & set(shape):
            continue
        present = np.isin(list(Part), [*shape, *leak, *[Part.THREADS] * int(threads.any())])
        centres = np.outer(WORK, power * sizes + others) + own + summed
        centres[:, 0] = SHARE - (centres @ inputs.T - y).max(axis=1)
        centres[-1, 0] = (y - summed @ inputs.T).max()
        centres[~present] = np.outer(np.where(np.arange(len(Part)) == Part.CEILING, -ABSENT, ABSENT), first)[~present]
        of_work = (doubts + doubt * sizes) * (WORK @ present > 0)
        deviations = np.r_[(np.c_[SHARE_DOUBT, PROCESS_DOUBT] * present[:, None]).ravel(), of_work, overall]
        key, total = np.r_[centres.ravel(), deviations].tobytes(), odds + leak_odds + power_odds[is_lone_edge]
        found[key] = centres, deviations, np.logaddexp(total + scope_odds, found[key][2] if key in found else -np.inf)
    centres, deviations, log_odds = map(np.array, zip(*found.values(), strict=True))
    parts = (centres[..., 0] > ABSENT).any(axis=0)
    free = deviations.any(axis=0) & loadings[parts].any(axis=(0, 1))
    return Laws(
        loadings[parts][..., free], centres[:, parts], deviations[:, free], log_odds - np.logaddexp.reduce(log_odds)
    )


def _sizes(schema: Schema) -> list[str]:
    """Those whose product is the data. One that only follows another is the same thing counted again."""
    sizes = schema.having(*SIZE_ROLES)
    again = [relation.follower for relation in schema.relations if set(relation.leaders) & set(sizes)]
    return [name for name in sizes if name not in again]


def _scopes(schema: Schema, processes: Floats, nodes: Floats, gpus: Floats) -> list[tuple[Floats, float]]:
    """How many processes a figure may add up, as powers of the inputs, and the log odds of that."""
    stated = schema.memory_scope(schema.target)
    holders = [
        (MemoryScope.RANK, processes),
        (MemoryScope.GPU, gpus if gpus.any() else processes),
        # Without a count of nodes, the runs may have filled each node, or shared one.
        *[(MemoryScope.NODE, own) for own in ([nodes] if nodes.any() else [processes, nodes])],
        (MemoryScope.TOTAL, 0 * processes),
    ]
    other = OTHER_SCOPE if stated else UNKNOWN_SCOPE
    return [(processes - own, 0.0 if scope is (stated or MemoryScope.RANK) else other) for scope, own in holders]
