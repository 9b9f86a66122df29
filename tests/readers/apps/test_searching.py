import random
import re

import pytest

from perfcast.readers.apps.searching import matches


@pytest.mark.parametrize(
    "pattern",
    [
        "^a",
        "^a\n",
        "^a|b",
        "^a|^b+",
        "^(?:a|b)\n?",
        "^",
        "^a*",
        r"^[|(]a|b",
        r"^\(|a",
        r"^a[\s\S]*?^b",
        r"^(a)\1$",
        "a",
    ],
)
def test_going_by_lines_finds_what_finditer_does(pattern):
    compiled, rng = re.compile(pattern, re.MULTILINE), random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices("aab(|\n\n", k=rng.randrange(20)))
        assert [found.span() for found in matches(compiled, text)] == [m.span() for m in compiled.finditer(text)]
