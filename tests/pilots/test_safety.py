"""A trial cannot harm the production run. The jobs are synthetic."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import perfcast
from perfcast.pilots import copying

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def test_no_way_into_the_original_is_left(production, tmp_path, monkeypatch):
    folder, home = production.folder, production.home
    (home / "shortcut").symlink_to(folder)
    production.write("../common/potential", "shared")
    production.write("../../results/old", "kept")
    (folder / "absolute").symlink_to(folder / "result.txt")
    (folder / "roundabout").symlink_to("../../shortcut/result.txt")
    (folder / "outward").symlink_to(home / "results")
    (folder / "dangling").symlink_to(home / "missing")
    (folder / "above").symlink_to(home)
    os.link(folder / "result.txt", folder / "hard")
    production.write("helper.sh", f"rm {home}/results/old\nsh inner.sh\n")
    production.write(
        "inner.sh", f"echo x > {folder}/by-input\nprintenv OWN > own; echo x > $(cat own)/by-variable\nsbatch a\n"
    )
    (tmp_path / "sbatch").write_text(f"#!/bin/sh\ntouch {home}/submitted\n")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("OWN", str(folder))
    text = f"""#!/bin/bash
trap 'cp result.txt {home}/results; {tmp_path}/sbatch job.sh' EXIT
cd {folder}
BASE=$HOME/runs
echo x > "$BASE"/md/1; echo x > ~/runs/md/2; echo x >> "${{HOME}}/shortcut/3"; echo x | tee $OWN/4 {home}/results/old
for link in absolute roundabout hard outward/old dangling; do echo x > $link; done
cat > generated <<END
{folder}/5
END
echo x > "$(cat generated)"; touch $(cat generated) ../md/6
cat ../common/potential > potential; echo x > ../common/potential
sh helper.sh
./app 1 1
cp result.txt $HOME/results/; rm -r {home}/results; tar czf {home}/all.tgz .
NEXT=$({tmp_path}/sbatch --parsable job.sh)
cd {home}/results
rm old
"""
    production.write("job.sh", text)
    before = production.contents()
    production.pilot(seconds=60)
    assert production.contents() == before
    copy = production.output / "runs/00001/work/md"
    assert {"1", "2", "3", "4", "by-input", "by-variable"} <= {path.name for path in copy.iterdir()}
    assert (copy / "potential").read_text() == "shared"
    assert (copy / "result.txt").read_text() == (copy / "absolute").read_text() == "of a trial"
    assert (production.output / "job.sh").read_text() == text


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("cat result.txt\ncd /usr\n./app", "line 3: it moves to /usr"),
        ("cd $HOME/scratch/new\n./app", "line 2: it moves to"),
        ("cd $(cat where)\n./app", "line 2: it moves to a folder that only the running job knows"),
        ("cd ~root/md\n./app", "line 2: it moves to /"),
        ("cd\n./app", "line 2: it moves"),
        ("D=/usr\n[ -d a ] && D=a\ncd $D\n./app", "line 4: it moves"),
        ("lmp -log /usr/log.lammps", "line 2: a trial would write to /usr/log.lammps"),
        ("mpirun -np 2 ./app --results=$HOME/new", "line 2: a trial would write to"),
        ("./app 1 1 $HOME/new.dat", "line 2: a trial would write to"),
        ("python train.py --output_dir $HOME", "line 2: a trial would write to"),
        ("solver --checkpoint-dir=$HOME", "line 2: a trial would write to"),
        ("gmx grompp -o $HOME/md.tpr\ngmx mdrun", "line 2: a trial would write to"),
        (". ./settings\nlmp -log $OUT/log", "line 3: a trial would write to a folder that only"),
        ("W=$HOME/$SLURM_JOB_ID\ncd $W\n./app", "line 3: it moves to"),  # it has no directives, and so no id
        ("#BSUB -n 1\ncd $HOME/$PBS_JOBID\n./app", "line 3: it moves to"),
        ("A=$HOME/runs/m\nA=${A}d\n./app $A", "line 3: it names the original folder in a way"),
        ("sbatch real.sh", "submits a job, and runs none itself"),
        ("#flux: -N1\nflux submit ./app\nflux queue drain", "submits a job, and runs none itself"),
    ],
)
def test_what_cannot_be_made_safe_is_refused_with_its_line(production, lines, message):
    assert message in production.refusal(f"#!/bin/bash\n{lines}\n")


@pytest.mark.parametrize(
    "lines",
    [
        "cd $SLURM_SUBMIT_DIR",
        'cd "${PBS_O_WORKDIR:-.}/sub"',
        'cd "$(dirname "$(readlink -f "$0")")"',
        "#PBS -q a\nW=/scratch/$USER/${PBS_JOBID%%.*}; mkdir -p $W; cp * $W; cd $W",
        "cd $(mktemp -d)",
        "if [ -d a ]; then D=a; else D=b; fi; cd $D",
        "(( 1 > 2 )) || [[ a > $B ]]",
    ],
)
def test_a_move_within_the_copy_or_to_the_jobs_own_scratch_is_left(production, queue, lines):
    assert "No trial was started" in production.refusal(f"#!/bin/bash\n{lines}\n./app\n")


def test_a_scratch_folder_that_is_not_the_jobs_own_is_left_as_it_is(production, monkeypatch):
    scratch = production.write("../../scratch/earlier", "kept").resolve().parent
    monkeypatch.setenv("TMPDIR", str(scratch))
    production.write("job.sh", f"cp app $TMPDIR\n$TMPDIR/app 1 1\nrm $TMPDIR/[ae]*\nrm -r {scratch}/$PBS_JOBID\n")
    before = production.contents()
    production.pilot(seconds=60, regex=None)
    assert production.contents() == before


def test_a_path_that_a_directive_exports_leads_into_the_copy(production, queue):
    production.write(
        "job.sh", f"#PBS -v A=1,OUT={production.folder}\n./app 1 1\necho > $OUT/y; sh -c 'echo > $OUT/z'\n"
    )
    before = production.contents()
    production.pilot(seconds=60, regex=None)
    assert production.contents() == before and (production.output / "runs/00001/work/y").exists()


@pytest.mark.parametrize(
    "line",
    [
        "dump 1 all atom 100 {}/melt.dump",
        "restart 1000 {}/a b",
        "fix 2 all ave/time 1 1 1 c_t file {}/t.txt",
        "  pseudo_dir = '/usr/share/pseudo', outdir = '{}/',",
        "outputName {}/md",
        '"save_dir": "~/scratch",',
    ],
)
def test_an_input_that_writes_elsewhere_is_refused(production, line):
    scratch = production.write("../../scratch/a", "kept").resolve().parent
    production.write("in.txt", f"# log {scratch}\n{line.format(scratch)}\n")
    assert f"in.txt, line 2: a trial would write to {scratch}" in production.refusal("./app < in.txt\n")
    assert "No trial was started" in production.refusal(None, link=str(scratch))


def test_other_paths_elsewhere_are_named_before_the_question(production):
    a, b, c, d = (production.write(f"../../scratch/{name}", "kept").resolve() for name in "abcd")
    production.write("in.txt", f"read_restart {a}\npair_coeff * * /usr/share/Cu.eam\nvariable v equal 1 /2\n")
    with pytest.warns(perfcast.PerfcastWarning, match=f"Trials share {a}, {b}, {c} with"):
        production.refusal(f"export PLACE={b}\nln -s {c} c\ncp {d} .\n./app in.txt\n")


def test_a_script_that_the_job_calls_is_checked_too(production):
    for lines, message in [
        ("cd /usr\nmpirun lmp", "run.sh: line 2: it moves to /usr"),
        ("mpirun -np 4 lmp", "run.sh: line 2: its ranks would not follow"),
        ("lmp -in a\nlmp -in b", "run.sh: line 3: this is a second run"),
    ]:
        production.write("run.sh", f"#!/bin/sh\n{lines}\n")
        assert message in production.refusal("#BSUB -n 4\n./run.sh\n", "ranks=2,4")


def test_a_copy_to_another_machine_is_left_out(production, caplog):
    caplog.set_level("INFO", "perfcast.notes")
    assert "No trial was started" in production.refusal("./app\nscp result.txt archive:results\n")
    assert "Trials leave out what may change files outside the folder: line 2." in caplog.messages
    assert "No trial was started" in production.refusal("\ngmx mdrun\ngmx trjconv -o $HOME/all.xtc\n")
    assert "Trials leave out what may change files outside the folder: line 3." in caplog.messages


def test_the_folder_is_where_the_named_files_are(production, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "in.melt").touch()
    assert production.job("./app").working_folder() == production.folder
    assert production.job(f"cd {elsewhere}\nlmp -in in.melt").working_folder() == elsewhere
    assert production.job(f"#SBATCH --chdir={elsewhere}\n./app").working_folder() == elsewhere
    monkeypatch.chdir(elsewhere)
    assert production.job("cd $SLURM_SUBMIT_DIR\nlmp -in in.melt").working_folder() == elsewhere


def test_large_inputs_are_linked_only_where_named(production, monkeypatch):
    monkeypatch.setattr(copying, "LARGEST_COPY", 5000)
    production.write("mesh.h5", "m" * 4900)
    production.write("old.xtc", "t" * 6000)
    assert "The largest so far: mesh.h5" in production.refusal("echo x > mesh.h5\nrm old.xtc\n./app 1 1\n")
    assert "link='mesh' matches nothing" in production.refusal(None, link="mesh")
    assert "would share all of" in production.refusal(None, link="..")
    before = production.contents()
    production.pilot(link="mesh.h5", skip=["*.xtc"], seconds=60)
    assert (production.output / "runs/00001/work/mesh.h5").readlink() == production.folder / "mesh.h5"
    assert production.contents() == before


def test_the_pilots_folder_is_never_one_with_other_files(production):
    production.write("notes/job.sh", "mine")
    for folder, message in [(".", "the job's own files"), ("..", "the job's own files"), ("notes", "other files")]:
        assert message in production.refusal("./app 1 1", folder=production.folder / folder)


def test_users_text_stays_text(production, monkeypatch):
    odd = production.home / "a b'c\"$(touch injected)`touch injected`{x}"
    production.folder.rename(odd)
    monkeypatch.chdir(odd)
    values = ["$(touch injected); 'a\"", "{n} *\n> injected"]
    command = ["sh", "-c", 'printf %s "$1" > seen', "sh", "{text}"]
    found = perfcast.pilot(command, {"text": values}, seconds=60)
    assert sorted(found.rows["text"]) == values
    assert sorted(path.read_text() for path in odd.glob("pilot/runs/*/work/seen")) == values
    assert not list(production.home.parent.rglob("injected"))
    (odd / "job.sh").write_text(f"cd '{odd.parent}'/a\\ b*\n")
    with pytest.raises(perfcast.PerfcastError, match="line 1"):
        perfcast.pilot("job.sh", folder="other")


def test_after_kill_9_nothing_runs_on_and_the_same_command_resumes(production):
    production.write("job.sh", f"trap 'echo x > {production.folder}/trapped' TERM EXIT\n./app 1 5000\n")
    before, regex = production.contents(), r"step (?P<step>\d+) of (?P<steps>\d+)"
    command = [sys.executable, "-m", "perfcast", "pilot", production.script, "-y", "-o", production.output]
    driver = subprocess.Popen([*command, "--regex", regex], stderr=subprocess.DEVNULL)
    trial, deadline = production.output / "runs/00001", time.monotonic() + 120

    def is_running():
        mark = f"PERFCAST_TRIAL={trial}\0".encode()
        return subprocess.run(["grep", "-qszxF", mark[:-1], *Path("/proc").glob("[0-9]*/environ")]).returncode == 0

    while not ((trial / "stdout.txt").exists() and (trial / "stdout.txt").read_text()):
        assert driver.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert is_running()
    driver.send_signal(signal.SIGKILL)
    driver.wait()
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert production.contents() == before
    assert production.pilot(seconds=1.5).recommended["ranks"] == 1
    events = [json.loads(line).get("event") for line in (production.output / "journal.jsonl").read_text().splitlines()]
    assert (events.count("interrupted"), events.count("finished")) == (1, 1)
    assert production.contents() == before
