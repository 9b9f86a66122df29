"""Predict past jobs as of their submission, beside their own requests and the mean of the user's last two jobs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcast.history import past as job
from perfcast.history.forecast import FittedHistory
from perfcast.history.past import places_by
from perfcast.support.arrays import Floats, Indices
from perfcast.support.errors import PerfcastError

MOST_REPLAYED = 10_000  # the share killed is then known to about 0.2%
FEWEST_JOBS = 10
WARM_UP = 0.1  # of the jobs, the first, which are only learnt from
SHORTEST = 60.0  # seconds; no scheduler cares how wrong a shorter time is
LAST_TWO_FACTOR = 2.0  # from that prediction to its limit
EVERYONE = "all users"


@dataclass(frozen=True)
class Replay:
    jobs: pd.DataFrame  # a row per replayed job and method: user, method, submit, time, request, predicted, limit
    known: int  # how many jobs there were to learn from
    probability: float

    def scores(self, by: pd.Series | None = None) -> pd.DataFrame:
        """A row per group and method. A job is killed if it outlasts the limit, but not its own request."""
        time, request, predicted, limit = (self.jobs[name] for name in ("time", "request", "predicted", "limit"))
        each = pd.DataFrame(
            {
                "error": np.abs(np.log(predicted.clip(lower=SHORTEST) / time.clip(lower=SHORTEST))),
                "killed": np.fmin(time, request) > limit,
                "limit_per_request": limit / request,
                "hours_asked": limit / 3600,
                "hours_used": time / 3600,
            }
        )
        groups = pd.Series(EVERYONE, self.jobs.index, name="user") if by is None else by
        means = {name: (name, "mean") for name in each.columns}
        return (
            each.groupby([groups, self.jobs["method"]], observed=True)
            .agg(jobs=("error", "size"), **means)
            .reset_index()
        )

    @property
    def table(self) -> pd.DataFrame:
        """Everyone, then each user from the busiest."""
        parts = [self.scores(), self.scores(self.jobs["user"])] if self.jobs["user"].nunique() > 1 else [self.scores()]
        return pd.concat([part.astype({"user": str, "method": str}) for part in parts], ignore_index=True)


def replay(empty: FittedHistory, rows: Floats, names: dict[float, str] | None, probability: float) -> Replay:
    """Without `names`, the users are numbered."""
    if len(rows) < FEWEST_JOBS:
        raise PerfcastError(f"A replay needs {FEWEST_JOBS} ended jobs, and found {len(rows)}. List a longer period.")
    later = rows[:, job.SUBMIT].argsort(kind="stable")[int(np.ceil(WARM_UP * len(rows))) :]
    chosen = later[np.sort(np.random.default_rng(empty.seed).permutation(len(later))[:MOST_REPLAYED])]
    asked = rows[chosen]
    history = replace(empty, past=empty.past.with_jobs(rows)).scored_on(asked)
    request, last_two = asked[:, job.REQUEST], _last_two(rows, chosen)
    limits, medians = history.limits(asked, probability), history.medians(asked)
    last_two = np.where(np.isnan(last_two), request, last_two)
    answers = {
        "perfcast": (medians, limits),
        "request": (request, request),
        "last two": (last_two, LAST_TWO_FACTOR * last_two),
    }
    busiest = pd.Series(asked[:, job.USER]).value_counts().index
    labels = [names.get(user, "unnamed") if names else f"user {number}" for number, user in enumerate(busiest, start=1)]
    users = pd.Categorical(
        np.array(labels)[busiest.get_indexer(pd.Index(asked[:, job.USER]))], list(dict.fromkeys(labels))
    )
    facts = pd.DataFrame(
        {"user": users, "submit": asked[:, job.SUBMIT], "time": asked[:, job.TIME], "request": request}
    )
    # No limit exceeds the request, since what a job would have done with more time is unknown.
    jobs = pd.concat(
        [
            facts.assign(method=method, predicted=np.fmin(predicted, request), limit=np.fmin(limit, request))
            for method, (predicted, limit) in answers.items()
        ],
        ignore_index=True,
    )
    jobs["method"] = pd.Categorical(jobs["method"], list(answers))
    return Replay(jobs.dropna(subset="limit"), len(rows), probability)


def _last_two(rows: Floats, chosen: Indices) -> Floats:
    """Tsafrir, Etsion and Feitelson's predictor. NaN until two of the user's jobs have ended."""
    means = np.empty(len(rows))
    for places in places_by(rows[:, job.USER]).values():
        own = rows[places[rows[places, job.END].argsort(kind="stable")]]
        pairs = np.r_[np.nan, np.nan, (own[1:, job.TIME] + own[:-1, job.TIME]) / 2]
        means[places] = pairs[own[:, job.END].searchsorted(rows[places, job.SUBMIT], "right")]
    return means[chosen]
