"""What a script's queue allows: Slurm is asked, and of other schedulers the machine's description tells."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from perfcast.machines.limits import LimitPolicy
from perfcast.machines.machine import Machine
from perfcast.readers.schedulers.script import Script, read_script
from perfcast.support import slurm
from perfcast.support.files import PathLike
from perfcast.support.notes import Note
from perfcast.support.options import option
from perfcast.support.schedulers import Scheduler


@dataclass(frozen=True)
class Queue:
    script: Script | None
    machine: Machine | None = None
    scheduler: Scheduler | None = None  # where there is no script; by default the machine's
    is_remote: bool = False  # on another machine than this, whose Slurm cannot be asked
    notes: list[Note] = field(default_factory=list)  # on what could not be found out

    @classmethod
    def of(cls, script: PathLike | None, scheduler: Scheduler | None = None, machine: Machine | None = None) -> Self:
        """The scheduler is the one named, or else the script's, or else the machine's."""
        return cls(
            None if script is None else read_script(script, scheduler, _scheduler_of(machine)), machine, scheduler
        )

    def policy(self, partition: str | None = None) -> LimitPolicy:
        """With the usual margins. `partition` replaces the script's."""
        script, machine = self.script, self.machine or Machine()
        maxima = self._slurm_maxima(partition or script.partition, script.qos) if script and self._is_slurm else None
        if maxima is None:
            maxima = {"the machine's time_limit": machine.time_limit} if machine.time_limit else {}
        return LimitPolicy(
            scheduler=script.scheduler if script else self.scheduler or _scheduler_of(machine),
            maxima=maxima,
            request=script.time_limit if script else None,
            time_min=script.time_min if script else 0.0,
            signal_time=script.signal_time if script else 0.0,
            memory_per_node=machine.memory_per_node or math.inf,
        )

    @property
    def partitions(self) -> dict[str, float]:
        """The longest time of each."""
        return {name.rstrip("*"): _seconds(text) for name, text in self._listed.items()}

    @property
    def default_partition(self) -> str | None:
        return next((name.rstrip("*") for name in self._listed if name.endswith("*")), None)

    @property
    def likely_partition(self) -> str | None:
        """The default one, unless it lacks the GPUs that the script asks for: the site then picks another."""
        if self.script and "gpus" in self.script.sizes and not self.script.clusters:
            with suppress(slurm.SlurmError):
                resources = [node.resources for node in slurm.nodes() if node.is_default]
                if resources and not any("gpu" in own for own in resources):
                    return None
        return self.default_partition

    @property
    def _is_slurm(self) -> bool:
        return self.script is not None and self.script.scheduler is Scheduler.SLURM and not self.is_remote

    @cached_property
    def _listed(self) -> dict[str, str]:
        try:
            return slurm.time_maxima(self.script.clusters) if self.script and self._is_slurm else {}
        except slurm.SlurmError as error:
            self.notes.append(f"The partition's maximum is unknown ({error}); {option('at_most')} sets one.")
            return {}

    def _slurm_maxima(self, partition: str | None, qos: str | None) -> dict[str, float] | None:
        """Of several partitions or QOS, the job runs in one that allows its limit. None where Slurm does not say."""
        of_partition = self._partition_maximum(partition or self.default_partition)
        try:
            listed = slurm.qos_maxima(qos) if qos else []
        except slurm.SlurmError as error:
            self.notes.append(f"The maximum of QOS {qos} is unknown ({error}); {option('at_most')} sets one.")
            listed = []
        choices = [
            {f"the maximum of QOS {qos}": _seconds(text)} | ({} if is_free else of_partition or {})
            for text, is_free in listed
        ]
        return max(choices, key=lambda maxima: min(maxima.values()), default=of_partition)

    def _partition_maximum(self, partition: str | None) -> dict[str, float] | None:
        if not (partition and self.partitions):
            return None
        if missing := [name for name in partition.split(",") if name not in self.partitions]:
            self.notes.append(f"This cluster has no partition {missing[0]}, so its maximum is unknown.")
            return None
        widest = max(partition.split(","), key=self.partitions.__getitem__)
        return {f"the maximum of partition {widest}": self.partitions[widest]}


def _scheduler_of(machine: Machine | None) -> Scheduler:
    return Scheduler((machine and machine.scheduler) or Scheduler.SLURM)


def _seconds(maximum: str) -> float:
    return Scheduler.SLURM.read_time(maximum) or math.inf
