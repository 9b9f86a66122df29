"""Notes and warnings. Those of a question wait until its answer is printed."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer

from perfcast.cli.output import say, say_lines
from perfcast.support import notes
from perfcast.support.errors import PerfcastError

VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Also print the model's summary, and every note.")]


class Message(NamedTuple):
    tell: Callable[[], None]
    is_warning: bool


class Messages(logging.Handler):
    """Prints the library's notes and warnings: at once, or else keeps them in `held`."""

    held: list[Message] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        lines = getattr(record, "lines", None)
        tell = functools.partial(say_lines, lines) if lines else lambda: say(f"note: {record.getMessage()}")
        self._take(Message(tell, is_warning=False))

    def show_warning(self, message: Warning | str, *_: object, **__: object) -> None:
        self._take(Message(lambda: say(f"warning: {message}"), is_warning=True))

    def _take(self, message: Message) -> None:
        if self.held is None:
            message.tell()
        else:
            self.held.append(message)


MESSAGES = Messages()


def answering(command: Callable[..., None]) -> Callable[..., None]:
    """The answer comes first, and then the messages: with the details only after `--verbose`."""

    @functools.wraps(command)
    def answer_first(*, verbose: bool, **flags: Any) -> None:
        notes.log.setLevel(logging.DEBUG if verbose else logging.INFO)
        held = list[Message]()
        MESSAGES.held = None if flags.get("follow") else held  # following a log may go on for days
        try:
            command(**flags)
        except PerfcastError:
            # Notes are about an answer, and there is none. A warning may name the error's cause.
            held = [message for message in held if message.is_warning or verbose]
            raise
        finally:
            MESSAGES.held = None
            for message in held:
                message.tell()

    flag = inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=VerboseOption)
    answer_first.__signature__ = inspect.Signature([*inspect.signature(command).parameters.values(), flag])  # type: ignore[attr-defined]
    answer_first.__annotations__ = command.__annotations__ | {"verbose": VerboseOption}
    return answer_first
