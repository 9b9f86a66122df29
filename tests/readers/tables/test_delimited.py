import random
from contextlib import suppress

import pytest

from perfcast import PerfcastError

CLEAN = "ranks,time\n1,8.5\n2,4.25\n"
EXPECTED = {"ranks": [1, 2], "time": [8.5, 4.25]}

SAME_TABLE = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "  ranks  Time [s]\n 1   8.5\n 2 4250 ms\n",
    "decimal commas": "ranks;time\n1;8,5\n2;4,25\n",
    "quoted decimal commas": 'ranks,time\n1,"8,5"\n2,"4,25"\n',
    "Excel's hint": "sep=;\nranks;time\n1;8.5\n2;4.25\n",
    "Markdown": "| ranks | time |\n|--:|:--|\n| 1 | 8.5 |\n| 2 | 4.25 |\n",
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "padding": ' Ranks , "TIME" \n\n1 , 8.5\n,\n 2,4.25 ',
    "trailing delimiters": "ranks,time\n1,8.5,\n2,4.25,\n",
    "header in a comment": "# a study\n# ranks time\n1 8.5\n2 4.25\n",
    "unit given twice": "ranks,time [s]\n,s\n1,8.5\n2,4.25\n",
    "row of units": "ranks,time\n-,ms\n1,8500\n2,4250\n",
}
SAME_TABLE_WITH_NOTE = {
    "above the header: lines 1, 2": "Scaling, first try\nnodes,4\n" + CLEAN,
    "comments: lines 1, 5": "# a study\n" + CLEAN + "#4,2.0\n",
    "comments that follow a run: line 2": "ranks,time\n1,8.5 # warm\n2,4.25\n",
    "repeats of the header: line 3": "ranks,time\n1,8.5\nranks,time\n2,4.25\n",
    "below the runs: lines 4, 5": CLEAN + "Total,12.75\nMade by a script\n",
    "cut off: line 4": CLEAN + "4",
    "numbers the rows": ",ranks,time\n0,1,8.5\n1,2,4.25\n",
    "unnamed first column": "   ranks  time\n0      1  8.5\n1      2  4.25\n",
    "cp1252": ("Mesures d'été\n" + CLEAN).encode("cp1252"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_forms_of_one_table(form, read_content, cells):
    assert cells(read_content(SAME_TABLE[form])) == EXPECTED


@pytest.mark.parametrize("note", SAME_TABLE_WITH_NOTE)
def test_what_is_skipped_is_said(note, read_content, cells):
    runs = read_content(SAME_TABLE_WITH_NOTE[note])
    assert cells(runs) == EXPECTED
    assert note in " ".join(runs.attrs["notes"])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1,8.5\n2,4.25\n", {"columns": ["Ranks", "time"]}),
        ("p,t\n1,8.5\n2,4.25\n", {"columns": "ranks,time"}),
        ("7,7\n" + CLEAN, {"header_row": 2}),
        (CLEAN.replace(",", "!"), {"delimiter": "!"}),
        ("ranks;time\n1;8,500\n2;4,250\n", {"decimal": ","}),
        (CLEAN.encode("cp500"), {"encoding": "cp500"}),
    ],
)
def test_options(content, options, read_content, cells):
    assert cells(read_content(content, **options)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "empty"),
        ("# nothing yet\n", "no runs"),
        ("ranks,time\n", "header but no runs"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        ("1,8.5\n2,4.25\n", "line 1: .*columns="),
        ("ranks;time\n1;8,500\n2;4,250\n", "line 2: '8,500' in column 'time'.*decimal="),
        ("ranks,time [s]\n-,ms\n1,2\n", "line 2: the unit of time is ms here but s"),
        (CLEAN + "4,2,5\n8,1.5\n", "line 4: expected 2 cells.*found 3"),
        (CLEAN + '4,"2.5\n8,1.5\n', "line 4: .*quotes"),
        (CLEAN + "time,ranks\n2.5,4\n", "line 4: .*another order"),
    ],
)
def test_errors_name_the_file_and_the_cause(content, message, read_content):
    with pytest.raises(PerfcastError, match=rf"runs\.csv.*{message}"):
        read_content(content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("kernel,time\na,FAILED\nb,2\n", {"kernel": ["a", "b"], "time": [None, 2]}),
        ("kernel,time\na,1\nb,\n", {"kernel": ["a", "b"], "time": [1, None]}),
        ("op,time\ncopy,1\nsum,2\n", {"op": ["copy", "sum"], "time": [1, 2]}),
        ("n time\n1 2\n2\n3 4\n", {"n": [1, 2, 3], "time": [2, None, 4]}),
        ("n,time,time\n1,2,3\n", {"n": [1], "time": [2], "time_3": [3]}),
        ("n,1,2\n10,3,4\n20,5,6\n", {"n": [10, 20], "1": [3, 5], "2": [4, 6]}),
        ("my app  time\nlu b    2\nft c d  3\n", {"my_app": ["lu b", "ft c d"], "time": [2, 3]}),
        ("n,t (min),t (max)\n1,2,3\n", {"n": [1], "t_(min)": [2], "t_(max)": [3]}),
        ("n;time\n1.000;2,5\n2.000;3,125\n", {"n": [1000, 2000], "time": [2.5, 3.125]}),
        ("time\n1.5\n2\n", {"time": [1.5, 2]}),
    ],
)
def test_awkward_tables(content, expected, read_content, cells):
    assert cells(read_content(content)) == expected


def test_random_tables_read_back_exactly(read_content, cells):
    rng = random.Random(0)
    for _ in range(60):
        count = rng.randint(1, 20)
        table = {
            "kernel": [rng.choice(["lu", "ft", "2x2", "v1.2"]) for _ in range(count)],
            "ranks": [rng.randint(1, 10**6) for _ in range(count)],
            "time": [rng.lognormvariate(0, 15) for _ in range(count)],
        }
        delimiter, decimal = rng.choice([",.", ";,", ";.", "\t.", "\t,", "|.", " ."])
        rows = [(k, str(r), repr(t).replace(".", decimal)) for k, r, t in zip(*table.values(), strict=True)]
        text = rng.choice(["\n", "\r\n", "\r"]).join(delimiter.join(row) for row in [table, *rows])
        assert cells(read_content(text.encode(rng.choice(["utf-8", "utf-16", "utf-32"])))) == table


def test_random_text_gives_a_table_or_a_clear_error(read_content):
    rng = random.Random(0)
    pieces = [*',,,;|\t "#\n\n\n\n', "1", "2.5", "a", "time", "[ms]", ">9", "1:30", "4M", "-", "Total", "time_at_least"]
    for _ in range(600):
        with suppress(PerfcastError):
            assert len(read_content("".join(rng.choices(pieces, k=rng.randint(1, 25))))) > 0
