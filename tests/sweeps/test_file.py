import pytest

from perfcast import PerfcastError, PerfcastWarning, Sweep
from perfcast.sweeps.file import load_sweep
from perfcast.sweeps.keys import fill, names_in

N = "[parameters]\nn = [1, 2]\n"


def test_ranges_derived_values_and_constraints(project):
    project.write(
        """constraints = ["n * tenths <= 1.2", "kind == 'b' or n > 1"]
        [parameters]
        n = { from = 1, to = 8, factor = 2 }
        tenths = { from = 0.1, to = 0.3, step = 0.1 }
        kind = ["a", "b"]
        [derived]
        size = "30 * tenths * n"
        """,
        command='["./app", "{size}", "{kind}"]',
    )
    table = Sweep(project.file).candidates()
    expected = [
        (n, tenths / 10, kind, 3 * tenths * n)
        for n in (1, 2, 4, 8)
        for tenths in (1, 2, 3)
        for kind in "ab"
        if n * tenths <= 12 and (kind == "b" or n > 1)
    ]
    assert list(table.itertuples(index=False, name=None)) == expected
    assert table["size"].dtype.kind == "i"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("repeat = 3\n" + N, "Did you mean 'repeats'"),
        ("design = 3\n" + N, "design: this must be a table, not 3"),
        ("repeats = 0\n" + N, "repeats: Input should be greater"),
        ("launcher = 'mpirun -np 2'\n" + N, "launcher: write a list"),
        ("launcher = ['absent-mpirun']\n" + N, "'absent-mpirun' is missing"),
        ("launcher = ['app']\n" + N, r"Write \./app"),
        ("launcher = ['env', '{m}']\n" + N, "launcher: Unknown placeholder 'm'"),
        ("launcher = ['env', '{n * 2}']\n" + N, r"under \[derived\]"),
        ("timeout = 'soon'\n" + N, "timeout must be a duration"),
        ("target = 'rate'\n" + N, "Unknown target"),
        ("constraints = 'n > 2'\n" + N, "allow no point"),
        ("constraints = 'n + 2'\n" + N, "no condition"),
        ("constraints = 'open(n)'\n" + N, "only arithmetic"),
        ("", "parameters: this key is missing"),
        ("[parameters\n", "not valid TOML.*line 2"),
        ("[parameters]\nn = []", "parameters.n: give a list"),
        ("[parameters]\nn = [1, 'a']", "parameters.n: give a list"),
        ("[parameters]\nn = [1, nan]", "cannot be passed"),
        ("[parameters]\nn = [1, 1.0]", "listed twice"),
        ("[parameters]\nn = { from = 8, to = 1 }", "never reaches its end"),
        ("[parameters]\nn = { from = 1, to = 8, by = 2 }", "parameters.n: Unknown key 'by'"),
        (N + "m = [1, 2]", "parameters.m never reaches the program"),
        (N + "time = 1", "parameters.time: the name is taken"),
        (N + "[derived]\nm = '1 / (n - 1)'", "derived.m has no value at n=1"),
        (N + "[environment]\n'A B' = 1", "environment.A B"),
        (N + "[templates]\nin = 'absent'", "cannot read .*absent"),
        (N + "[templates]\n'../in' = 'app'", "not within a run's folder"),
        (N + "[metrics]\ntime = 'took'", "metrics.time: put one pair"),
        (N + "[metrics]\ntime = '('", "not a regular expression"),
        (N + "[metrics]\ntime = { reader = 'lamps' }", "Did you mean 'lammps'"),
        (N + "[design]\nkind = 'sobol'", "how many"),
        (N + "[design]\nkind = 'adaptive'", "when to stop"),
        (N + "[design]\nbudget = 3", "a grid design has no budget"),
        (N + "[design]\nkind = 'adaptive'\nbudget = 1\ncost = 'm'", "Unknown name 'm'"),
        (N + "[slurm]\ntime = 10", "time needs a unit"),
        (N + "[slurm]\nnodes = 'n'", "slurm: nodes must be a whole number"),
    ],
)
def test_a_mistake_is_reported_before_anything_runs(project, text, message):
    with pytest.raises(PerfcastError, match=rf"sweep\.toml: .*{message}"):
        project.write(text).run()
    assert not project.starts()


def test_an_input_that_a_run_would_not_find_is_pointed_out(project):
    with pytest.warns(PerfcastWarning, match=r"\{sweep_dir\}/sweep.toml"):
        project.write(N, command='["./app", "{n}", "sweep.toml"]').run()


def test_only_names_in_braces_are_placeholders():
    text = """{"a": {"b": {n}}} ${n} {{n}} '{{print $1}}' {} {text} {flag}"""
    assert names_in(text, ["n", "text", "flag"]) == {"n", "text", "flag"}
    filled = fill(text, {"n": 3, "text": "{n}", "flag": True})
    assert filled == """{"a": {"b": 3}} ${n} {n} '{print $1}' {} {n} true"""


@pytest.mark.parametrize("kind", ["random", "sobol"])
def test_a_sample_of_a_vast_space_is_seeded_allowed_and_keeps_earlier_points(project, kind):
    span = "{ from = 1, to = 1024 }"
    text = f"constraints = 'a > 1'\n[parameters]\nn = {span}\na = {span}\nb = {span}\n"
    text += f"[design]\nkind = '{kind}'\npoints = 16"
    sweep = load_sweep(project.write(text, command='["./app", "{n}", "{a}", "{b}"]').file)
    points = sweep.space.choose(sweep.keys.design, 0)
    assert len({tuple(point.values()) for point in points}) == 16
    assert points == sweep.space.choose(sweep.keys.design, 0) != sweep.space.choose(sweep.keys.design, 1)
    assert sweep.space.choose(sweep.keys.design, 1, points[:5])[:5] == points[:5]
    assert (len({(point["n"] - 1) // 64 for point in points}) == 16) == (kind == "sobol")
