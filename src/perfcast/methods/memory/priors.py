"""What is believed of memory before it is fitted. The numbers are judgements; benchmarks/memory.py checks them.

One process holds some of these parts, where W is the data of the whole problem and p the number of processes:

    fixed: 1    divided: W / p    replicated: W    buffers: p^0.7    pairs: W² / p
    stacks: threads    a leak: steps    a record of the data: steps · W / p

Their sum may level off at a ceiling, as a cache or a collected heap does. A figure adds up the memory of one
process, of a node's, or of all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import numpy as np
from scipy.linalg import block_diag

from perfcast.methods.memory.form import MemorySpace, columns_of
from perfcast.runs.layout import Layout
from perfcast.runs.roles import LOCAL_ROLES, PROCESS_ROLES, SIZE_ROLES, MemoryScope, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats, Mask


class Part(IntEnum):
    FIXED, DIVIDED, REPLICATED, BUFFERS, PAIRS, STACKS, LEAK, RECORD, CEILING = range(9)


# By part: the power of W; the power of p and its deviation; the log share where it is largest and its deviation.
WORK, PROCESSES, PROCESS_DOUBT, SHARE, SHARE_DOUBT = np.array([
    (0, 0, 0.0, -1.0, 1.5),  # fixed
    (1, -1, 0.05, -0.3, 1.0),  # divided
    (1, 0, 0.0, -2.0, 1.5),  # replicated
    (0, 0.7, 0.25, -2.5, 1.2),  # buffers
    (2, -1, 0.05, -2.0, 1.5),  # pairs
    (0, 0, 0.0, -2.5, 1.5),  # stacks
    (0, 0, 0.0, -1.5, 1.5),  # leak
    (1, -1, 0.05, -1.5, 1.5),  # record
    (0, 0, 0.0, 0.0, 0.5),  # ceiling
]).T  # fmt: skip
SHAPES = {  # and their log odds
    (Part.FIXED,): -2.0,
    (Part.FIXED, Part.DIVIDED): 0.0,
    (Part.FIXED, Part.REPLICATED): -2.0,
    (Part.FIXED, Part.DIVIDED, Part.REPLICATED): -0.5,
    (Part.FIXED, Part.DIVIDED, Part.BUFFERS): -0.5,
    (Part.FIXED, Part.DIVIDED, Part.PAIRS): -4.0,
    (Part.FIXED, Part.DIVIDED, Part.CEILING): 0.0,  # among rough runs
}
LEAKS = [(), (Part.LEAK,), (Part.RECORD,)]
# The power of the sizes in W, its deviation, and its log odds; then those for a lone edge of a square or a cube.
POWERS = [(1, 0.02, 0.0, -2.0), (1, 0.25, -1.5, -2.0), (2, 0.1, -5.0, 0.0), (3, 0.1, -6.0, 0.0)]
SETTING_DOUBT, COUNT_DOUBT = 0.5, 0.15  # of the power in W of any other setting, and of any other count
CLEAR_SLOPE = 0.1  # a setting with more is expected to multiply the data, as a batch does
DOUBLINGS, DOUBLINGS_DOUBT = 2.0, 1.0  # of W, for each level of refinement
CATEGORY_DOUBT, SCALE_DOUBT = 0.5, 10.0  # of a category's log factor on W and on the whole, and of the whole
MACHINE_DOUBT, LIBRARY_DOUBT = 0.15, 0.7  # of a machine's log factor on the whole, and on the fixed part
OTHER_SCOPE, UNKNOWN_SCOPE = -5.0, -1.0  # log odds, beside the stated scope or else a process's
ABSENT = -1e4  # the log size of a part that a law lacks


@dataclass(frozen=True)
class Laws:
    """coefficients[law] = centres[law] + loadings · unknowns, whose prior is normal about zero."""

    loadings: Floats  # (parts, inputs, unknowns)
    centres: Floats  # (laws, parts, inputs)
    deviations: Floats  # (laws, unknowns)
    log_odds: Floats

    @property
    def have_ceilings(self) -> Mask:
        return self.centres[:, -1, 0] < -ABSENT


def laws_of(space: MemorySpace, schema: Schema, inputs: Floats, y: Floats) -> Laws:
    """`y` is the log memory."""
    of = _Inputs(space, schema)
    first, processes, threads, steps = of.first, of.processes, of.having(Role.THREADS), of.having(Role.STEPS)
    sizes, settings, levels = of.named(of.sizes), of.settings, of.columns(space.levels)
    centred = inputs - inputs.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + 0.01 * np.eye(len(first)), centred.T @ y)
    in_work = settings * (slopes > CLEAR_SLOPE) + DOUBLINGS * levels + processes * of.has_local_size
    doubts = SETTING_DOUBT * settings + DOUBLINGS_DOUBT * levels + CATEGORY_DOUBT * of.categories
    doubts += COUNT_DOUBT * of.having(*PROCESS_ROLES) * (processes == 0)
    own = np.outer(PROCESSES, processes) + of.columns([c for c in space.used if len(space.effects[c])])
    own[Part.STACKS] += threads
    own[[Part.LEAK, Part.RECORD]] += steps

    shapes = {
        (*shape, *leak, *[Part.STACKS] * int(threads.any())): odds
        for shape, odds in SHAPES.items()
        for leak in (LEAKS if steps.any() else LEAKS[:1])
        if processes.any() or not {Part.REPLICATED, Part.BUFFERS} & set(shape)
    }
    present = np.array([[part in shape for part in Part] for shape in shapes])
    absent = np.outer([-ABSENT if part is Part.CEILING else ABSENT for part in Part], first)

    # The unknowns: each part's size and its power of p, then the powers in W or a machine's factor on the fixed part,
    # then the factors on the whole.
    identity = np.eye(len(first))
    by_part = block_diag(*[np.column_stack([first, processes])] * len(Part)).reshape(len(Part), len(first), -1)
    of_work = np.where(of.machines, np.eye(len(Part))[Part.FIXED, :, None], WORK[:, None])[..., None] * identity
    loadings = np.concatenate([by_part, of_work, [identity] * len(Part)], axis=-1)
    of_parts = (np.c_[SHARE_DOUBT, PROCESS_DOUBT * processes.any()] * present[..., None]).reshape(len(shapes), -1)
    of_whole = [SCALE_DOUBT * first + CATEGORY_DOUBT * of.categories + MACHINE_DOUBT * of.machines] * len(shapes)

    found = []
    for (power, doubt, *odds), (summed, scope_odds) in product(POWERS if of.sizes else POWERS[:1], of.scopes.items()):
        centres = np.outer(WORK, power * sizes + in_work) + own + summed
        centres[:, 0] = SHARE - (centres @ inputs.T - y).max(axis=1)
        centres[Part.CEILING, 0] = SHARE[Part.CEILING] + (y - inputs[:, 1:] @ centres[Part.CEILING, 1:]).max()
        of_powers = np.outer(present @ WORK > 0, doubts + doubt * sizes) + LIBRARY_DOUBT * of.machines
        deviations = np.hstack([of_parts, of_powers, of_whole])
        log_odds = np.array([*shapes.values()]) + odds[of.has_lone_edge] + scope_odds
        found.append((np.where(present[..., None], centres, absent), deviations, log_odds))
    centres, deviations, log_odds = map(np.concatenate, zip(*found, strict=True))
    return _distinct(loadings[present.any(axis=0)], centres[:, present.any(axis=0)], deviations, log_odds)


def _distinct(loadings: Floats, centres: Floats, deviations: Floats, log_odds: Floats) -> Laws:
    """Laws that differ only in a part that they lack are one, and what no law doubts is no unknown."""
    keys = np.array([row.tobytes() for row in np.c_[centres.reshape(len(centres), -1), deviations]])
    _, kept, same = np.unique(keys, return_index=True, return_inverse=True)
    odds, free = np.bincount(same, np.exp(log_odds)), deviations.any(axis=0)
    return Laws(loadings[..., free], centres[kept], deviations[kept][:, free], np.log(odds / odds.sum()))


class _Inputs:
    """What the inputs stand for. Each array has a number for each input, mostly 1 where it belongs and 0 elsewhere."""

    def __init__(self, space: MemorySpace, schema: Schema) -> None:
        self.schema, self.layout, self.owners = schema, Layout(schema), space.owners
        self.names = [name if column in space.used else "" for column, name in enumerate(columns_of(schema))]
        self.first, self.categories = self.columns([-1]), self.columns(schema.category_columns)
        self.machines = self.columns(range(len(self.names), len(space.axes)))
        # A size that only follows another is the same thing counted again.
        sizes = [name for name in schema.having(*SIZE_ROLES) if name in self.names]
        again = [relation.follower for relation in schema.relations if set(relation.leaders) & set(sizes)]
        self.sizes = [name for name in sizes if name not in again]
        roles = [schema.role(name) for name in self.sizes]
        self.has_local_size = not set(roles).isdisjoint(LOCAL_ROLES)
        self.has_lone_edge = roles in ([Role.EDGE], [Role.LOCAL_EDGE])
        # Threads share their process's memory.
        threads, counts_cores = self.having(Role.THREADS), Role.CORES in map(schema.role, self.layout.processes)
        self.processes = self.named(self.layout.processes) * (1 - threads) - threads * counts_cores
        known = self.named([*schema.followers, *self.sizes]) + self.having(*PROCESS_ROLES, Role.STEPS)
        known += self.first + self.categories + self.machines + self.columns(space.levels)
        self.settings = (known == 0).astype(float)

    def columns(self, chosen: Sequence[int]) -> Floats:
        return np.isin(self.owners, chosen).astype(float)

    def named(self, chosen: list[str]) -> Floats:
        return self.columns([column for column, name in enumerate(self.names) if name in chosen])

    def having(self, *roles: Role) -> Floats:
        return self.named(self.schema.having(*roles))

    @property
    def scopes(self) -> dict[tuple[float, ...], float]:
        """How many processes a figure may add up, as powers of the inputs, and the log odds of that."""
        stated, processes = self.schema.memory_scope(self.schema.target), self.processes
        nodes, gpus = self.named(self.layout.nodes), self.named(self.layout.gpus)
        holders = [
            (MemoryScope.RANK, processes),
            (MemoryScope.GPU, gpus if gpus.any() else processes),
            # Without a count of nodes, the runs may have filled each node, or shared one.
            *[(MemoryScope.NODE, own) for own in ([nodes] if nodes.any() else [processes, nodes])],
            (MemoryScope.TOTAL, 0 * processes),
        ]
        others = {tuple(processes - own): OTHER_SCOPE if stated else UNKNOWN_SCOPE for _, own in holders}
        return others | {tuple(processes - own): 0.0 for scope, own in holders if scope is (stated or MemoryScope.RANK)}
