"""How much memory to ask for, from a user's past jobs."""

from dataclasses import replace

import numpy as np

from perfcast.advice.evidence import described, ids_of, why_too_few
from perfcast.advice.job_values import jobs_as_asked
from perfcast.history import past as job
from perfcast.history.forecast import FittedHistory
from perfcast.history.likeness import LATEST, SimilarJobs, similar_jobs
from perfcast.machines.limits import AFTER_KILL, LimitPolicy, MemoryLimit, check_probability
from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.schedulers.script import Script
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.text import format_bytes

SHORTEST_SAMPLED = 60  # seconds; by default Slurm looks at a job's memory every 30


def memory_from_history(
    history: FittedHistory, asked: Floats, probability: float, policy: LimitPolicy
) -> tuple[MemoryLimit, list[Note]]:
    """For one job's row. A job that was cut short shows only that this one needs at least as much."""
    check_probability(probability)
    every = jobs_as_asked(history, asked, policy.time_min)
    own, request = every[every[:, job.MEMORY] > 0], asked[job.ALLOCATED]
    if len(every) and not len(own):
        raise PerfcastError(
            "The jobs have no figure of a node's memory. List them with their steps (without -X), NTasks and MaxRSS."
        )
    similar = similar_jobs(asked, own[own[:, job.OUTCOME] == job.COMPLETED], job.MEMORY)
    if isinstance(similar, SimilarJobs):
        predicted, quantile = _bounds(similar, probability)
        notes, since = described(similar, asked, job.MEMORY, len(history.past)), similar.rows[-LATEST:, job.END]
        if similar.rows[-LATEST:, job.TIME].max() < SHORTEST_SAMPLED:
            notes.append(Caution("None of them ran for a minute, so the accounting may have missed their peak."))
    else:
        predicted, quantile, since = 0.0, 0.0, np.array([-np.inf])
        notes = [Caution(why_too_few(similar, "completed with a figure of memory"))]
    held, needed, found = _cut_short(asked, own[own[:, job.END] > since[0]], since[-1])
    if not isinstance(similar, SimilarJobs) and not (found and not needed <= request):
        if np.isnan(request):
            raise PerfcastError(f"{notes[0]} There is no request to keep. Run it with generous memory first.")
        kept = policy.kept_memory(request)
        return kept, [Caution(f"{notes[0]} Kept the request of {kept}.")]
    limit, capped = policy.memory_limit(max(predicted, held), max(quantile, needed))
    return limit, notes + found + capped


def _bounds(similar: SimilarJobs, probability: float) -> tuple[float, float]:
    """The usual peak, and the most that one more job reaches if the peaks are log-normal, or that any has."""
    from scipy.special import stdtrit

    logs = np.log(peaks := similar.amounts[-LATEST:])
    reach = stdtrit(len(logs) - 1, probability) * logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
    return float(np.median(peaks)), float(max(np.exp(logs.mean() + reach), peaks.max(), similar.least))


def _cut_short(asked: Floats, own: Floats, latest_success: float) -> tuple[float, float, list[Note]]:
    """The most that such a job held, and what to allow for: twice that if it ran out, and none has completed since."""
    asked = asked.copy()
    asked[[job.REQUEST, job.ALLOCATED]] = np.nan  # whatever they asked for, they may raise the limit
    cut = similar_jobs(asked, own[own[:, job.OUTCOME] != job.COMPLETED], job.MEMORY, fewest=1)
    if not isinstance(cut, SimilarJobs):
        return 0.0, 0.0, []
    ran_out = (cut.rows[:, job.OUTCOME] == job.OUT_OF_MEMORY) & (cut.rows[:, job.END] > latest_success)
    if not ran_out.any():
        return 0.0, float(cut.amounts.max()), []
    held = float(cut.rows[ran_out, job.MEMORY].max())
    note = Caution(
        f"A similar job{ids_of(cut.rows[ran_out])} ran out of memory at {format_bytes(held)}, so this allows for at "
        f"least {AFTER_KILL:g} times that."
    )
    return held, float((cut.amounts * np.where(ran_out, AFTER_KILL, 1)).max()), [note]


def for_script(limit: MemoryLimit, script: Script | None) -> tuple[MemoryLimit, list[Note]]:
    """Torque's `-l mem` is for all of a job's nodes together."""
    if script is None:
        return limit, []
    notes: list[Note] = [f"The script asks for {format_bytes(script.memory)} a node."] if script.memory else []
    if (nodes := script.sizes.get("nodes", 1)) > 1 and any(one.meaning is Meaning.MEMORY for one in script.directives):
        return replace(limit, bytes=limit.bytes * nodes), [*notes, f"Like its mem, this is for all {nodes} nodes."]
    return limit, notes
