"""Which of a user's past jobs are known to be like a new one. Only those may shorten its request."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from perfcast.history import past as job
from perfcast.history.rows import NO_RESOURCES
from perfcast.support.arrays import Floats, Mask

FEWEST_ALIKE = 3  # with fewer, a job keeps its request
MOST_RAISED = 2.0  # times the past request; whoever asks for more than that has another job in mind
AGREEMENT = 1.25  # times within this factor count as the same
FEWEST_VALUES = 3  # of a number in the name, to show that it has no effect
LATEST = 20  # jobs; older ones say little about the next

_SIZES = [job.NODES, job.CPUS, job.GPUS]
KINDS = [job.NAME, job.CLUSTER, job.PARTITION, job.GPU_TYPE, job.RESOURCES, job.REQUEST, *_SIZES]


class Difference(Enum):
    NAME = auto()
    CLUSTER = auto()
    PARTITION = auto()
    GPUS = auto()
    GPU_TYPE = auto()
    RESOURCES = auto()
    SIZE = auto()
    REQUEST = auto()
    MEMORY = auto()
    NUMBERS = auto()


_OF_AMOUNT = (Difference.SIZE, Difference.REQUEST, Difference.MEMORY)


@dataclass(frozen=True, eq=False)
class SimilarJobs:
    rows: Floats  # by end
    amounts: Floats  # what each would have needed as the new job, at worst
    are_repeats: bool  # enough of them have its very name and size
    least: float  # to allow for: what the latest need, or the most that any does where they are no repeats


@dataclass(frozen=True, eq=False)
class TooFewAlike:
    count: int
    difference: Difference  # the one that left too few
    others: Floats  # the jobs that have it, and no earlier difference


def similar_jobs(
    asked: Floats, own: Floats, column: int = job.TIME, fewest: int = FEWEST_ALIKE
) -> SimilarJobs | TooFewAlike:
    """`own` are the user's earlier jobs, by end. `column` has what they needed: their time, or their memory."""
    shrinkage = _shrinkage(asked, own)
    raised = np.ones(len(own)) if np.isnan(asked[job.REQUEST]) else asked[job.REQUEST] / own[:, job.REQUEST]
    alike = _same_kind(asked, own) | {
        Difference.SIZE: ~np.isnan(shrinkage),
        Difference.REQUEST: raised <= MOST_RAISED * shrinkage,
        Difference.MEMORY: ~(asked[job.ALLOCATED] > MOST_RAISED * shrinkage * own[:, job.ALLOCATED]),
    }
    otherwise_alike = np.logical_and.reduce(list(alike.values()))
    alike[Difference.NUMBERS] = _same_numbers(asked, own, otherwise_alike, own[:, column] * shrinkage, fewest)
    kept = np.ones(len(own), bool)
    for difference, is_alike in alike.items():
        if (count := int((kept & is_alike).sum())) < fewest:
            return TooFewAlike(count, difference, own[kept & ~is_alike])
        kept &= is_alike

    factors = np.fmax(shrinkage, raised)
    kept &= factors <= np.sort(factors[kept])[fewest - 1]
    is_repeat = kept & (factors == 1) & ~(np.abs(own[:, job.NAME] - asked[job.NAME]) > 0)
    amounts = own[:, column].copy()
    amounts[kept] = _at_worst(asked, own[kept], amounts[kept] * factors[kept])
    # Jobs that asked for less, as with an earlier limit of ours, may lengthen a limit. So may smaller ones, where
    # it rests on larger ones.
    related = np.logical_and.reduce([is_alike for name, is_alike in alike.items() if name not in _OF_AMOUNT])
    related &= (shrinkage == 1) | (np.isnan(shrinkage) & (shrinkage[kept].max() > 1))
    related &= ~kept & (AGREEMENT * amounts >= np.median(amounts[kept][-LATEST:]))
    most = max(amounts[chosen][-LATEST:].max(initial=0) for chosen in (kept, related, is_repeat))
    kept |= related
    if is_repeat.sum() >= fewest:
        return SimilarJobs(own[kept], amounts[kept], True, float(np.median(amounts[kept][-fewest:])))
    return SimilarJobs(own[kept], amounts[kept], False, float(most))


def _same_kind(asked: Floats, own: Floats) -> dict[Difference, Mask]:
    """What the new job states, a past one must be known to share."""

    def shared(column: int, or_unknown: bool | np.bool_ = False) -> Mask:
        is_shared: Mask = (own[:, column] == asked[column]) | np.isnan(asked[column])
        return is_shared | (np.isnan(own[:, column]) & or_unknown)

    def is_never_recorded(column: int) -> np.bool_:
        return np.isnan(own[:, column]).all()

    return {
        Difference.NAME: shared(job.STEM),
        Difference.CLUSTER: shared(job.CLUSTER, is_never_recorded(job.CLUSTER)),
        Difference.PARTITION: shared(job.PARTITION),
        Difference.GPUS: own[:, job.GPUS] > 0 if asked[job.GPUS] > 0 else shared(job.GPUS, or_unknown=True),
        Difference.GPU_TYPE: shared(job.GPU_TYPE, is_never_recorded(job.GPU_TYPE)),  # as at many sites
        Difference.RESOURCES: shared(job.RESOURCES, asked[job.RESOURCES] == NO_RESOURCES),
    }


def _shrinkage(asked: Floats, own: Floats) -> Floats:
    """How many times as long each job would take on the new one's resources, if it scaled perfectly.

    NaN if its size is unknown, or smaller: a job that is given more may have more to do, without any bound.
    """
    ratios = own[:, _SIZES] / np.where(asked[_SIZES] > 0, asked[_SIZES], np.nan)
    is_comparable = ~np.isnan(ratios[:, :2]).all(axis=1) | (ratios[:, 2] > 0) & np.isnan(asked[_SIZES[:2]]).all()
    is_comparable |= not (asked[_SIZES] > 0).any()
    return np.where(is_comparable & ~(ratios < 1).any(axis=1), np.fmax.reduce(ratios, axis=1, initial=1.0), np.nan)


def _same_numbers(asked: Floats, own: Floats, kept: Mask, amounts: Floats, fewest: int) -> Mask:
    """box_256 is not like box_128. But run_21 is like run_20, if the kept jobs show that their number has no effect."""
    named: Mask = (own[:, job.NAME] == asked[job.NAME]) | np.isnan(asked[job.NAME])
    wanted, numbers = asked[job.NUMBERS], own[:, job.NUMBERS]
    if (kept & named).sum() >= fewest or np.isnan(wanted).all():
        return named
    alike: Mask = (np.isnan(numbers) == np.isnan(wanted)).all(axis=1)
    matches = (numbers == wanted) | np.isnan(wanted)
    for place in np.argsort(-matches[kept].sum(axis=0), kind="stable"):
        if (kept & alike & matches[:, place]).sum() >= fewest:
            alike &= matches[:, place]
        elif not _has_no_effect(wanted[place], numbers[kept & alike, place], amounts[kept & alike]):
            return named
    return alike


def _has_no_effect(wanted: float, numbers: Floats, amounts: Floats) -> bool:
    """Over the values that ran, and half of their span to each side."""
    if len(values := np.unique(numbers)) < FEWEST_VALUES or abs(wanted - values[[0, -1]].mean()) > np.ptp(values):
        return False
    third = len(values) // 3
    low, high = np.median(amounts[numbers <= values[third - 1]]), np.median(amounts[numbers >= values[-third]])
    return bool(max(low, high) <= AGREEMENT * min(low, high))


def _at_worst(asked: Floats, similar: Floats, amounts: Floats) -> Floats:
    """Where the new job leaves something open, such as the type of GPU, it may get the slowest that the jobs had."""
    kinds = np.nan_to_num(similar[:, [column for column in KINDS if np.isnan(asked[column])]], nan=-1)
    if (kinds == kinds[0]).all():
        return amounts
    kind = np.unique(kinds, axis=0, return_inverse=True)[1].ravel()
    usual = np.array([np.median(amounts[kind == own][-LATEST:]) for own in range(kind.max() + 1)])
    return np.asarray(amounts * usual.max() / usual[kind], float)
