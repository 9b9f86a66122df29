"""Time perfcast.read against caliper-reader alone on the same .cali files, by this process's CPU time.

Usage: python benchmarks/read_profiles.py [--files 2000] [--like FILE.cali]. Without --like the profiles are
synthetic, with as many regions and as much metadata as LULESH's. Exits with 1 if a target is missed.
"""

import argparse
import gc
import random
import sys
import tempfile
import time
from pathlib import Path

from caliperreader import read_caliper_contents

import perfcast

ROUNDS = 3  # the two take turns, and the fastest time of each counts
MOST_RATIO = 1.2
MOST_GROWTH = 1.25  # of the time per file, from a quarter of the files to all of them
REGIONS, SETTINGS, LIBRARIES = 45, 18, 40
STRING, DOUBLE = 3, 5  # Caliper's built-in type nodes
NAME, PROPERTIES = 8, 10  # and its built-in attributes
VALUE, NESTED, GLOBAL = 65, 276, 512


def synthetic_profile(seed):
    """A profile in the layout of Caliper's spot configuration."""
    rng, lines = random.Random(seed), []

    def node(attribute, data, parent=None):
        number = len(lines) + 12
        lines.append(f"__rec=node,id={number},attr={attribute},data={data}" + f",parent={parent}" * bool(parent))
        return number

    def attribute(name, properties, parent):
        return node(NAME, name, node(PROPERTIES, properties, parent))

    seconds = node(attribute("attribute.unit", 64, STRING), "sec", DOUBLE)
    timers = [attribute(f"{kind}#inclusive#sum#time.duration", VALUE, seconds) for kind in ("min", "max", "avg", "sum")]
    function, channel = attribute("function", NESTED, STRING), node(attribute("spot.channel", 12, STRING), "profile")
    ranks, regions = 2 ** rng.randrange(10), []
    for index in range(REGIONS):
        regions.append(node(function, f"CalcQuantityForElems{index}", regions[(index - 1) // 2] if index else None))
        mean = 50 / (index + 1) ** 2 * rng.uniform(0.98, 1.02)
        values = "=".join(f"{mean * factor:.6f}" for factor in (0.9, 1.1, 1, ranks))
        lines.append(f"__rec=ctx,ref={regions[-1]}={channel},attr={'='.join(map(str, timers))},data={values}")
    metadata = {f"setting_{index}": index for index in range(SETTINGS)} | {
        "mpi.world.size": ranks,
        "jobsize": ranks,
        "problem_size": rng.choice([20, 30, 40, 50]),
        "launchdate": 1_700_000_000 + seed,
        "elapsed_time": f"{rng.uniform(40, 60):.6f}",
        "libraries": "\\,".join(f"/opt/software/{'x' * 80}/lib{index}.so" for index in range(LIBRARIES)),
    }
    last = None
    for name, value in metadata.items():
        last = node(attribute(name, GLOBAL, STRING), value, last)
    return "\n".join([*lines, f"__rec=globals,ref={last}", ""])


def cpu_seconds(task):
    gc.collect()
    start = time.process_time()
    task()
    return time.process_time() - start


def measure(count, like):
    """The seconds that perfcast takes, and that caliper-reader takes."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"run{index}.cali") for index in range(count)]
        for index, file in enumerate(files):
            file.write_text(like.read_text() if like else synthetic_profile(index))

        def parse_only():  # it keeps nothing, which spares it the garbage collector's work
            for file in files:
                read_caliper_contents(str(file))

        if perfcast.read(folder)["run"].nunique() != count:
            sys.exit("Some profiles were not read.")
        rounds = [(cpu_seconds(lambda: perfcast.read(folder)), cpu_seconds(parse_only)) for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        print(
            f"{count:,} files of {files[0].stat().st_size / 1000:.0f} kB: "
            f"perfcast {ours:.2f} s, caliper-reader {theirs:.2f} s, ratio {ours / theirs:.2f}"
        )
        return ours, theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--like", type=Path, help="read copies of this profile")
    arguments = parser.parse_args()
    print(f"copies of {arguments.like}" if arguments.like else "synthetic profiles")
    few = max(arguments.files // 4, 1)
    (small, _), (ours, theirs) = measure(few, arguments.like), measure(arguments.files, arguments.like)
    growth = (ours / arguments.files) / (small / few)
    print(f"ratio {ours / theirs:.2f} (at most {MOST_RATIO}); time per file x{growth:.2f} (at most {MOST_GROWTH})")
    sys.exit(ours > MOST_RATIO * theirs or growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
