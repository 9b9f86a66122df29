"""The TOML description of a scheduler: its keys, and what each may hold. docs/schedulers.md explains them."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from perfcast.readers.apps.description import Pattern
from perfcast.support.descriptions import description_in, site_descriptions
from perfcast.support.errors import PerfcastError
from perfcast.support.keys import KeyTable, at
from perfcast.support.schedulers import Scheduler
from perfcast.support.text import listing
from perfcast.sweeps.keys import NAME, Text, fill, names_in
from perfcast.sweeps.launchers.jobs import COUNTS, RESOURCES

SITE_SCHEDULERS = "PERFCAST_SCHEDULERS"  # the environment variable that lists descriptions, or folders of them
# Each placeholder of a request, and the keys of the sweep file that it passes on.
PASSES_ON = {name: {name} for name in RESOURCES} | {
    "cpus": {"tasks", "cpus_per_task"},
    "tasks_per_node": {"nodes", "tasks"},
    "cpus_per_node": set(COUNTS),
}

Waiting = Literal["pending", "held", "running", "suspended", "moved"]
Ended = Literal["completed", "failed", "cancelled", "timeout", "out_of_memory", "node_fail", "preempted"]


def _words(text: object) -> object:
    if not isinstance(text, str):
        raise ValueError(f'write the arguments as one text, such as "-q {{partition}}", not {text!r:.60}')
    return shlex.split(text)  # before values go in, so that each stays one argument


Variable = Annotated[str, Field(pattern=f"(?-u)^{NAME.pattern}$")]
Words = Annotated[list[Text], BeforeValidator(_words)]
Forms = Annotated[list[Words], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class SchedulerDescription(KeyTable):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    title: Text
    submit: Annotated[Words, Field(min_length=1)]
    accepted: Pattern
    full: Pattern | None = None
    silence: Pattern | None = None
    time_format: Annotated[Scheduler, Field(strict=False)] = Scheduler.PBS
    folder_variable: Variable | None = None
    environment: dict[Variable, Text] = {}  # noqa: RUF012 (pydantic copies a default)
    listing: Text = Field(alias="list")
    job: Pattern
    cancel: Text
    harmless: Pattern | None = None
    request: dict[str, Forms] = {}  # noqa: RUF012
    states: dict[Waiting | Ended, Pattern]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.accepted.groups:
            raise ValueError(r"accepted: put brackets round the job's id, as in 'Job <(\d+)>'")
        if lacking := [name for name in ("id", "name", "state") if name not in self.job.groupindex]:
            raise ValueError(rf"job: add the group (?P<{lacking[0]}>\S+)")
        with at("submit"):
            if not _names_in(self.submit, ["name"]):
                raise PerfcastError("give the job its {name}, by which it is found again")
        for part, forms in self.request.items():
            with at(f"request.{part}"):
                _names_in([word for form in forms for word in form], PASSES_ON)
        return self

    def flags(self, resources: Mapping[str, str]) -> list[str]:
        """Of each part of the request, the first form whose placeholders all have values."""
        values, flags, passed_on = self._values(resources), [], set[str]()
        for forms in self.request.values():
            form = next((form for form in forms if _names_in(form, PASSES_ON) <= values.keys()), [])
            flags += [fill(word, values) for word in form]
            passed_on = passed_on.union(*(PASSES_ON[name] for name in _names_in(form, PASSES_ON)))
        if lost := [f"{name} = {text}" for name, text in resources.items() if name not in passed_on]:
            is_uneven = {"nodes", "tasks"} <= values.keys() and "tasks_per_node" not in values
            remedy = "Make tasks a multiple of nodes" if is_uneven else "Leave that out"
            raise PerfcastError(f"{self.title} cannot be asked for {listing(lost)}. {remedy}, or ask with options.")
        return flags

    def jobs_in(self, text: str) -> Iterator[tuple[str, str | None, str | None]]:
        """The name, id and state of each job in what `list` printed."""
        return ((job["name"], job["id"], self.state_in(job["state"] or "")) for job in self.job.finditer(text))

    def state_in(self, text: str) -> str | None:
        return next((state for state, pattern in self.states.items() if pattern.match(text)), None)

    def _values(self, resources: Mapping[str, str]) -> dict[str, object]:
        values: dict[str, object] = dict(resources)
        if "time" in resources:
            values["time"] = self.time_format.time_text(60 * int(resources["time"]))
        if resources.keys() & {"tasks", "cpus_per_task"}:
            nodes, width = int(resources.get("nodes", 1)), int(resources.get("cpus_per_task", 1))
            tasks = int(resources.get("tasks", nodes))
            values |= {"tasks": tasks, "cpus_per_task": width, "cpus": tasks * width}
            if "nodes" in resources and tasks % nodes == 0:
                values |= {"tasks_per_node": tasks // nodes, "cpus_per_node": tasks // nodes * width}
        return values


def _names_in(words: list[str], known: Collection[str]) -> set[str]:
    return {name for word in words for name in names_in(word, known)}


def description_files() -> dict[str, Path]:
    """By the name of the table that chooses each. A site's replaces a shipped one of the same name."""
    files: dict[str, Path] = {}
    for path in [*site_descriptions(SITE_SCHEDULERS), *sorted(Path(__file__).with_name("schedulers").glob("*.toml"))]:
        files.setdefault(path.stem.lower(), path)
    return files


def load_description(path: Path) -> SchedulerDescription:
    keys = description_in(path)
    with at(path):
        return SchedulerDescription.model_validate(keys)
