"""Notes and warnings. Those of a question wait until its answer is printed."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any

import typer

from perfcast.cli.output import say, say_lines
from perfcast.support import notes

VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Also print the model's summary, and every note.")]


class Messages(logging.Handler):
    """Prints the library's notes and warnings: at once, or else keeps them in `held`."""

    held: list[Callable[[], None]] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        lines = getattr(record, "lines", None)
        self._tell(functools.partial(say_lines, lines) if lines else lambda: say(f"note: {record.getMessage()}"))

    def show_warning(self, message: Warning | str, *_: object, **__: object) -> None:
        self._tell(lambda: say(f"warning: {message}"))

    def _tell(self, tell: Callable[[], None]) -> None:
        if self.held is None:
            tell()
        else:
            self.held.append(tell)


MESSAGES = Messages()


def answering(command: Callable[..., None]) -> Callable[..., None]:
    """The answer comes first, and then the messages: with the details only after `--verbose`."""

    @functools.wraps(command)
    def answer_first(*, verbose: bool, **flags: Any) -> None:
        notes.log.setLevel(logging.DEBUG if verbose else logging.INFO)
        held = MESSAGES.held = list[Callable[[], None]]()
        try:
            command(**flags)
        finally:
            MESSAGES.held = None
            for tell in held:
                tell()

    flag = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=VerboseOption)
    answer_first.__signature__ = inspect.Signature([*inspect.signature(command).parameters.values(), flag])  # type: ignore[attr-defined]
    answer_first.__annotations__ = command.__annotations__ | {"verbose": VerboseOption}
    return answer_first
