"""`perfcast pilot` from end to end. ./app is synthetic, and LAMMPS, GROMACS and Slurm are real."""

import io
import json
import shutil
import subprocess
import time

import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning

REGEX = r"step (?P<step>\d+) of (?P<steps>\d+) at (?P<elapsed>\S+)"  # so that a busy machine changes no result
LAMMPS = """units lj
lattice fcc 0.8442
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
thermo 20
run 100
run 6000
write_data final.data
"""


def test_a_command_gives_the_table_of_scaling_and_the_choice_of_best(production, cli, monkeypatch):
    monkeypatch.chdir(production.folder)
    command = ["ranks=1,2,8", "--for", "1.2s", "--regex", REGEX, "-j", "3", "--", "./app", "{ranks}", "50000"]

    def asking(*flags):
        return cli("pilot", *flags, *command)

    for reply, message in [("", "Add --yes"), ("n\n", "No trial was started")]:
        monkeypatch.setattr("sys.stdin", io.StringIO(reply))
        assert (done := asking()).code == 2
        assert "3 trials of up to 1.2 s on this machine" in done.err
        assert "at most 0.0037 core-hours" in done.err
        assert message in done.err
        assert not (production.folder / "pilot").exists()
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    answer = json.loads(asking("--format", "json").out)
    assert [row["predicted"] for row in answer["rows"]] == pytest.approx([1000, 600, 300], rel=0.02)
    recommended, row = answer["recommended"], answer["rows"][1]
    assert (recommended["ranks"], recommended["predicted"], recommended["restarts"]) == (2, row["predicted"], 0)
    assert 1.1 * row["high"] <= recommended["time_limit"] < 1.1 * row["high"] + 60
    assert 40 << 20 < row["memory"] < 80 << 20 < recommended["memory"]

    table = perfcast.scaling("pilot")
    for name in ("ranks", "predicted", "low", "high", "efficiency", "cost", "memory", "memory_high"):
        assert table[name].tolist() == pytest.approx([row[name] for row in answer["rows"]])
    with pytest.warns(perfcast.PerfcastWarning, match="every step is taken to cost the same"):
        longer = perfcast.predict("pilot", {"ranks": 2, "steps": 100000})["predicted"][0]
    assert longer == pytest.approx(2 * row["predicted"], rel=0.1)

    assert perfcast.walltime("pilot", {"ranks": 2}).seconds == recommended["time_limit"]
    assert perfcast.walltime("pilot", {"ranks": 2}, memory=True).bytes <= recommended["memory"]
    predicted = perfcast.predict("pilot", {"ranks": [2, 4]})
    assert predicted.loc[0, ["low", "high"]].tolist() == pytest.approx([row["low"], row["high"]])
    assert predicted.loc[1, "high"] / predicted.loc[1, "predicted"] > row["high"] / row["predicted"]

    # Other questions need no new trial, so nobody is asked.
    assert "Recommended  ranks=1," in asking("--goal", "cost").out
    assert "Recommended  ranks=8," in asking("--efficiency", "0.2").out
    assert "Recommended  ranks=8," in asking("--deadline", f"{answer['rows'][2]['high'] + 1}s").out
    assert "00:01:00, with" in (done := asking("--at-most", "1m")).out
    assert "restarts from checkpoints" in done.err
    production.write("site.toml", 'cost = "1000 * hours"')
    assert "Recommended  ranks=8," in asking("--goal", "cost", "--machine", "site.toml").out
    shorter = json.loads(asking("--steps", "5000", "--format", "json").out)["recommended"]
    assert shorter["predicted"] == pytest.approx(row["predicted"] / 10, rel=0.1)
    assert cli("pilot", "--status").out.split()[3:5] == ["ok", "3"]
    assert len(list(production.folder.glob("pilot/runs/*"))) == 3


def test_a_command_without_a_placeholder_runs_once_and_may_end_by_itself(production, monkeypatch):
    monkeypatch.chdir(production.folder)
    found = perfcast.pilot(["./app", "1", "5"])
    assert found.rows["predicted"].tolist() == [found.recommended["predicted"]]
    assert 0.1 < found.recommended["predicted"] == perfcast.read("pilot")["trial_time"][0]
    assert (found.recommended["time_limit"], found.script) == (60, None)
    assert perfcast.walltime("pilot").predicted == found.recommended["predicted"]


def test_longer_trials_replace_short_ones_and_a_changed_input_is_refused(production, fake_mpirun):
    with pytest.raises(PerfcastError, match=r"No trial can be used.*(no|little) progress.*seconds='\ds'"):
        production.pilot("mpirun -np 1 ./app 5000 # in.txt\n", seconds=0.02)  # too short for four looks
    production.write("in.txt", "a")
    assert production.pilot(seconds=1.2).rows["steps"].tolist() == [5000, 5000]
    assert perfcast.scaling(production.output)["ranks"].tolist() == [1, 2]
    production.write("in.txt", "b")
    with pytest.raises(PerfcastError, match=r"in\.txt changed since the trials"):
        production.pilot()


def test_a_failed_size_is_left_out_with_its_cause(production, fake_mpirun):
    production.write("crash", '#!/bin/sh\n[ $1 = 1 ] || echo "ERROR: too many ranks" >&2\nexec test $1 = 1\n').chmod(
        0o755
    )
    with pytest.warns(PerfcastWarning, match="ranks=2 failed: exit code 1. stderr.txt says: ERROR: too many ranks"):
        found = production.pilot("mpirun -np 2 ./crash\n", "ranks=1,2", regex=None, seconds=60)
    assert found.script.read_text() == "mpirun -np 1 ./crash\n"


@pytest.mark.parametrize("run", ["./crash", "time ./crash \\\n  -n 1 > out", "mpirun -np 1 ./crash"])
def test_a_run_that_fails_without_a_word_is_no_whole_run(production, fake_mpirun, run):
    production.write("crash", "#!/bin/sh\nexit 3\n").chmod(0o755)
    with pytest.raises(PerfcastError, match=r"did not finish. Line [34] of the script failed with exit code 3"):
        production.pilot(f"#!/bin/bash\nls missing 2>&-\n{run}\necho done\n", "ranks=1", regex=None, seconds=60)


def test_a_count_that_never_reached_the_program_is_refused(production, monkeypatch):
    monkeypatch.chdir(production.folder)
    log = "LAMMPS (2 Aug 2023)\nLoop time of 0.1 on 1 procs for 10 steps with 4 atoms\nTotal wall time: 0:00:00"
    with pytest.raises(PerfcastError, match="reports ranks=1 in every trial"):
        perfcast.pilot(["sh", "-c", f"echo '{log}' # {{ranks}}"], "ranks=1,2")


def test_a_log_in_the_jobs_own_scratch_folder_is_followed(production, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.warns(PerfcastWarning, match="did not time what follows the run: line 4"):
        text = "W=$(mktemp -d)\ncp app $W; cd $W\nenv ./app 1 5000 > out\ncp out $SLURM_SUBMIT_DIR\n"
        found = production.pilot(text, seconds=1.5, regex=REGEX)
    assert found.recommended["predicted"] == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ranks=1,2"], "Give one job script, or else a command"),
        (["job.sh", "--", "./app"], "Give one job script, or else a command"),
        (["job.sh", "cores=2"], "Unknown size 'cores'"),
        (["job.sh", "nodes=1.5"], "whole numbers"),
        (["job.sh", "ranks=1:500"], "the limit is 100"),
        (["job.sh", "--for", "soon"], "--for must be a duration"),
        (["job.sh", "--efficiency", "70"], "between 0 and 1"),
        (["job.sh", "--regex", "(?P<n>.)"], "must name the step"),
        (["job.sh", "--detach"], "cannot detach"),
        (["missing.sh"], "Cannot read missing.sh"),
        (["ranks=1,2", "--", "./app", "4"], "ranks never reaches the program"),
        (["--", "./app", "{ranks}"], "Give its values"),
        (["time=1,2", "--", "./app", "{time}"], "another name"),
        (["--", "./missing"], "is missing, or not executable"),
    ],
)
def test_mistakes_are_found_before_anything_runs(production, cli, monkeypatch, arguments, message):
    production.write("job.sh", "mpirun -np 2 ./app\n")
    monkeypatch.chdir(production.folder)
    done = cli("pilot", "--yes", *arguments)
    assert (done.code, message in done.err) == (2, True)
    assert not (production.folder / "pilot").exists()


@pytest.mark.parametrize(
    ("head", "folder", "filled"),
    [
        ("#PBS -J 3-9 -l select=1:ncpus=1:mpiprocs=1", "$PBS_O_WORKDIR/$PBS_ARRAY_INDEX", "mpiprocs=2:mem=3"),
        ("#BSUB -J md[3-9] -n 1", "$LS_SUBCWD/$LSB_JOBINDEX", "-n 2\n#BSUB -W 00:01\n#BSUB -R"),
        ("#flux: -N1 -n1", "3", "-n2\n# flux: --time-limit=1m"),
    ],
    ids=["pbs", "lsf", "flux"],
)
def test_other_schedulers_detach_and_resume(production, fake_mpirun, queue, head, folder, filled):
    production.write("3/input", "")
    text = f"#!/bin/bash\n{head}\nset -e\ncd {folder}\nmpirun -np 1 ../app 30 < input\n"
    assert production.pilot(text, "ranks=2", seconds=60, detach=True).recommended == {}
    assert filled in production.pilot(None, "ranks=2", seconds=60).script.read_text()
    assert len(list(queue.glob("*.json"))) == 1


def test_a_trials_job_fits_the_queues_limit(production, queue):
    text, machine = "#PBS -l select=1\n./app 1 1\n", perfcast.Machine(time_limit="1m")
    assert "time_limit is 00:01:00. Give seconds=45 or less" in production.refusal(text, machine=machine, seconds=60)
    production.pilot(text, machine=machine, seconds=30, detach=True)
    assert '"limit": 60,' in (production.output / "runs/00001/run.sh").read_text()


def finishes_on_slurm(production, **options):
    """The new script, for one rank in place of four, after it has run within its limit and its memory."""
    before = production.contents()
    found = perfcast.pilot(production.script, "ranks=1", folder=production.output, **options)
    assert production.contents() == before
    submit = ["sbatch", "--parsable", found.script]
    job = subprocess.run(submit, cwd=production.folder, capture_output=True, text=True, check=True).stdout.strip()
    ask = ["sacct", "-nP", "-j", job, "-o", "State,MaxRSS", "--units=K"]
    while not (rows := subprocess.check_output(ask, text=True).split()) or "ING" in str(rows):
        time.sleep(0.2)
    assert {row.partition("|")[0] for row in rows} == {"COMPLETED"}
    assert sum(1024 * float(row.partition("|")[2].rstrip("K") or 0) for row in rows) < found.recommended["memory"]
    return found


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
def test_lammps_on_slurm(production, fast_slurm, lammps):
    production.write("in.melt", LAMMPS)
    text = "#!/bin/bash\n#SBATCH -J melt -n {0} -t {1}\n{2}cd {3}\n"
    text += "srun --mpi=pmix -n {0} lmp -sc none <in.$SLURM_JOB_NAME\n"
    production.write("job.sh", text.format(4, "24:00:00", "", production.folder))
    found = finishes_on_slurm(production, seconds=2.5)
    limit, memory = found.recommended["time_limit"] // 60, found.recommended["memory"] >> 20
    assert found.script.read_text() == text.format(
        1, f"00:{limit:02}:00", f"#SBATCH --mem={memory}M\n", production.folder
    )
    assert found.rows["steps"].tolist() == [6100]
    assert (production.folder / "final.data").exists()


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
def test_gromacs_on_slurm(production, fast_slurm, missing):
    if not shutil.which("gmx"):
        missing("needs GROMACS")
    production.write("water.top", '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n')
    production.write("water.top", (production.folder / "water.top").read_text() + "[ system ]\nw\n[ molecules ]\n")
    production.write("md.mdp", "nsteps = 6000\nnstlog = 100000\nrcoulomb = 0.6\nrvdw = 0.6\n")
    for command in (
        "solvate -cs spc216 -box 1.86206 -o w.gro -p water.top",
        "grompp -f md -c w -p water -o md -maxwarn 3",
    ):
        subprocess.run(["gmx", *command.split()], cwd=production.folder, capture_output=True, check=True)
    production.write(
        "job.sh",
        "#!/bin/bash\n#SBATCH --nodes=1 --ntasks-per-node=4 --cpus-per-task=1 --mem-per-cpu=2G\ncd $SLURM_SUBMIT_DIR\n"
        "gmx mdrun -deffnm md -cpi -ntmpi 4 -ntomp $SLURM_CPUS_PER_TASK\n",
    )
    assert finishes_on_slurm(production, seconds=2.5).rows["steps"].tolist() == [6000]
    assert perfcast.read(production.folder / "md.log")[["ranks", "steps"]].to_numpy().tolist() == [[1, 6000]]
