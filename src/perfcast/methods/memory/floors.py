"""What jobs that ran out of memory say: they needed at least what they held, and so does any that needs as much."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.forms import Form
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.support.arrays import Floats, Mask

NO_EFFECT = 0.01  # on the log memory, from half a value to twice it


@dataclass(frozen=True)
class Floors:
    lowest: Floats  # (jobs, columns): the ranges in which each job's bound holds
    highest: Floats
    held: Floats
    allowed: Floats  # the least upper end of an interval there

    def __call__(self, x: Floats) -> Floats:
        """(points, 2): the least memory, and the least upper end. Zero where no job ran out."""
        found = np.zeros((len(x), 2))
        for lowest, highest, *least in zip(self.lowest, self.highest, self.held, self.allowed, strict=True):
            inside = _within(x, lowest, highest)
            found[inside] = np.maximum(found[inside], least)
        return found


def _within(x: Floats, lowest: Floats, highest: Floats) -> Mask:
    return np.asarray(((lowest <= x) & (x <= highest)).all(axis=1))


def ranges_of(
    form: Form, roles: Sequence[Role | None], killed: Floats, held: Floats, finished: Floats, used: Floats
) -> tuple[Floats, Floats]:
    """Around each killed job, the values that need as much. A category has no role.

    `finished` has the other configurations, and `used` their memory. A bound they contradict holds for itself only.
    """
    lowest, highest = killed.copy(), killed.copy()
    for column, role in [(column, role) for column, role in enumerate(roles) if role]:
        twice = np.where(np.arange(len(roles)) == column, 2.0, 1.0)
        effect = np.log(form(killed * twice) / form(killed / twice)) * np.sign(killed[:, column])
        is_flat = np.abs(effect) < NO_EFFECT
        highest[np.where(is_flat, role in (*SIZE_ROLES, *PROCESS_ROLES, Role.STEPS), effect > 0), column] = np.inf
        lowest[np.where(is_flat, role in PROCESS_ROLES, effect < 0), column] = -np.inf
    for job, point in enumerate(killed):
        others = _within(finished, lowest[job], highest[job]) & (finished != point).any(axis=1)
        if (used[others] < held[job]).any():
            lowest[job] = highest[job] = point
    return lowest, highest
