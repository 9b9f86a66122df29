"""How well are tables read when their headers mean nothing, and does every clue earn its place?

    python benchmarks/columns.py [FOLDER] [--seeds N] [--clues [NAME ...]]

FOLDER has real tables and their `labels.jsonl`. The synthetic tables are those of the property test.
right: the target, its direction and the parameters are as labelled. asked: they are not, but perfcast warned or
refused. wrong: they are not, and it said nothing. `--clues` switches off each clue in turn, and counts the tables whose
reading or warnings change, up to two. It fails if a clue changes fewer.
"""

import argparse
import json
import sys
import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unittest import mock

import perfcast
from perfcast.api.frames import from_frame
from perfcast.runs import clues, direction, parameters, target, wide_evidence

sys.path.append(str(Path(__file__).parent.parent / "tests/helpers"))
from table_kinds import SEEDS, tables
from understanding import outcome, with_nonsense_headers


def real_tables(folder: Path) -> list:
    found = []
    for meaning in map(json.loads, (folder / "labels.jsonl").read_text().splitlines()):
        try:
            found.append((replace(from_frame(perfcast.read(folder / meaning["file"])), notes=()), meaning))
        except perfcast.PerfcastError:
            print(f"Left out {meaning['file']}, which cannot be read.")
    return found


def count(title: str, labelled: list) -> None:
    outcomes = [outcome(*table) for table in labelled]
    verdicts = Counter(own.verdict for own in outcomes)
    warned = sum(own.verdict == "right" and bool(own.warnings) for own in outcomes)
    right, asked, wrong = verdicts["right"], verdicts["asked"], verdicts["wrong"]
    print(f"{title:34} {len(outcomes):4} tables: {right:4} right ({warned} warned) {asked:3} asked {wrong:3} wrong")


@contextmanager
def watching(seen: set, off: clues.Clue | None = None):
    holding = clues.holding

    def watched(tests):
        seen.update(found := holding(tests))
        return [clue for clue in found if clue is not off]

    with ExitStack() as stack:
        for module in (clues, direction, parameters, target, wide_evidence):
            stack.enter_context(mock.patch.object(module, "holding", watched))
        clues.from_name.cache_clear()
        yield


def idle_clues(labelled: list, names: list[str]) -> list[str]:
    def reading(table, seen, off=None):
        with watching(seen, off):
            found = outcome(*table)
        return found.reading, bool(found.warnings)

    seen = [set() for _ in labelled]
    usual, idle = list(map(reading, labelled, seen)), []
    for clue in [clues.Clue[name] for name in names] or clues.Clue:
        places = [place for place, own in enumerate(seen) if clue in own]
        changed = [*islice((place for place in places if reading(labelled[place], set(), clue) != usual[place]), 2)]
        print(f"{clue.name:12} holds in {len(places):3} tables, and changes {len(changed)}{'+' * (len(changed) == 2)}")
        idle += [clue.name] * (len(changed) < 2)
    return idle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=SEEDS, help="tables of each synthetic kind")
    parser.add_argument("--clues", nargs="*", help="all, if none is named")
    args = parser.parse_args()
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    groups = {"synthetic": [(from_frame(frame), meaning) for _, frame, meaning in tables(args.seeds)]}
    groups |= {"real": real_tables(args.folder)} if args.folder else {}
    if args.clues is not None:
        idle = idle_clues([table for group in groups.values() for table in group], args.clues)
        sys.exit(f"Idle: {', '.join(idle)}" if idle else 0)
    for name, labelled in groups.items():
        count(name, labelled)
        long = [with_nonsense_headers(runs, meaning) for runs, meaning in labelled if meaning["layout"] == "long"]
        count(f"{name}, long, nonsense headers", long)


if __name__ == "__main__":
    main()
