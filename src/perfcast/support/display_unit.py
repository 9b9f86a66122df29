"""Amounts as people read them: a time in days or hours, a memory in GiB, and anything else in its own unit."""

from dataclasses import dataclass

from perfcast.support.text import format_bytes, format_duration, format_measure


@dataclass(frozen=True)
class DisplayUnit:
    unit: str
    seconds: float | None = None  # in that unit, if it is a time
    bytes: float | None = None

    def __call__(self, value: float, digits: int = 3) -> str:
        """For a sentence."""
        return self.cell(value, digits) + (f" {self.unit}" if self.unit and not (self.seconds or self.bytes) else "")

    def cell(self, value: float, digits: int = 3) -> str:
        """For a table, whose heading has any unit that does not change with the size."""
        if self.seconds:
            return format_duration(value * self.seconds, digits)
        return format_bytes(value * self.bytes) if self.bytes else format_measure(value, digits)


BYTES = DisplayUnit("B", bytes=1)
