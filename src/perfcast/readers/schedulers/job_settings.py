"""The name=value pieces that people put in a job's name, its comment or its submit line."""

import re

_END = r"(?=[\s,;\"']|$)"
_NAME = r"[A-Za-z]\w{0,63}"  # the lengths are bounded, or a long line would take quadratic time
_PIECE = re.compile(
    rf"(?<![A-Za-z0-9])({_NAME})="
    rf"(-?[\d.]+(?:[eE][+-]?\d+)?[kKMG]?(?=[_-][A-Za-z])|[^\s,;\"'=]{{1,4096}}?(?=[_-]{_NAME}=|{_END}))"
)
_CARRIES_SETTINGS = re.compile(r"--(?:export|wrap)=")
_SCRIPT = re.compile(r"\./.*|.*\.(?:sh|slurm|sbatch|job|py)")


def split_job_name(name: str) -> tuple[str, dict[str, str]]:
    """`heat,n=64,solver=cg` is the program heat and two settings."""
    if not (settings := settings_in(name)):
        return name, {}
    return re.sub(r"([\s,;_-])[\s,;_-]+", r"\1", _PIECE.sub("", name)).strip(" ,;_-"), settings


def settings_in(text: str) -> dict[str, str]:
    return dict(_PIECE.findall(text))


def submitted_settings(line: str) -> dict[str, str]:
    """Those that reach the program. Slurm's own options, which come before the script, are left out."""
    words = line.split()
    settings: dict[str, str] = {}
    for position, word in enumerate(words[1:], start=1):
        before = words[position - 1]
        is_value = before == "--wrap" or bool(re.fullmatch(r"-\w|--[\w-]+", before))
        if not word.startswith("-") and (not is_value or _SCRIPT.fullmatch(word)):
            # --block-size=4 is block_size
            arguments = re.sub(
                r"(?<!\S)--?([\w-]+)=", lambda m: m[1].replace("-", "_") + "=", " ".join(words[position:])
            )
            return settings | settings_in(arguments)
        if before == "--export" or _CARRIES_SETTINGS.match(word):
            settings |= settings_in(_CARRIES_SETTINGS.sub("", word))
    return settings
