"""A script for other sizes, a limit and memory. The scripts are synthetic."""

import pytest

from perfcast import PerfcastError
from perfcast.pilots import rewriting
from perfcast.pilots.launches import why_several
from perfcast.pilots.trials import _DROPPED

HEAD = "#!/bin/bash\n#SBATCH --nodes=2\n#SBATCH --ntasks-per-node=64\n"


@pytest.mark.parametrize(
    ("before", "point", "after"),
    [
        ("#SBATCH -N 2 -n128  # full\nsrun lmp", {"nodes": 4}, "#SBATCH -N 4 -n256  # full\nsrun lmp"),
        ("#SBATCH -N2 --ntasks-per-node=8\nsrun a", {"ranks": 32}, "#SBATCH -N4 --ntasks-per-node=8\nsrun a"),
        ("#SBATCH -N2 --ntasks-per-node=8\nsrun a", {"ranks": 4}, "#SBATCH -N1 --ntasks-per-node=4\nsrun a"),
        ("#SBATCH -N1 --ntasks-per-node=2\nsrun a", {"ranks": 4}, "#SBATCH -N1 --ntasks-per-node=4\nsrun a"),
        ("#SBATCH -N2 -n16\nsrun a", {"nodes": 3, "ranks_per_node": 4}, "#SBATCH -N3 -n12\nsrun a"),
        ("#SBATCH -N 2\nmpirun -np 256 lmp", {"nodes": 1}, "#SBATCH -N 1\nmpirun -np 128 lmp"),
        ("#SBATCH -J a\r\nsrun a\r\n", {"ranks": 4}, "#SBATCH -J a\r\n#SBATCH --ntasks=4\r\nsrun a\r\n"),
        ("#SBATCH -J a\nsrun a", {"nodes": 2}, "#SBATCH -J a\n#SBATCH --nodes=2\nsrun a"),
        ("#SBATCH -N2 -n8 --gpus=8\nsrun a", {"nodes": 1}, "#SBATCH -N1 -n4 --gpus=4\nsrun a"),
        ("#SBATCH -n1 --gres=gpu:a100\nsrun a", {"gpus": 1}, "#SBATCH -n1 --gres=gpu:a100\nsrun a"),
        ("#SBATCH -N1 -n4 --gres=gpu:a100:4\nsrun a", {"gpus": 2}, "#SBATCH -N1 -n2 --gres=gpu:a100:2\nsrun a"),
        ("#SBATCH -N1 -n4 --gres=gpu:4\nsrun a", {"gpus": 8}, "#SBATCH -N2 -n8 --gres=gpu:4\nsrun a"),
        (
            "#SBATCH -c 8\nexport OMP_NUM_THREADS=8\ngmx mdrun -ntomp 8 -nsteps 8",
            {"threads": 4},
            "#SBATCH -c 4\nexport OMP_NUM_THREADS=4\ngmx mdrun -ntomp 4 -nsteps 8",
        ),
        (
            "#PBS -l select=2:ncpus=64:mpiprocs=32:ompthreads=2\nmpiexec -n 64 --ppn 32 pw.x",
            {"nodes": 8},
            "#PBS -l select=8:ncpus=64:mpiprocs=32:ompthreads=2\nmpiexec -n 256 --ppn 32 pw.x",
        ),
        (
            "#PBS -l select=ncpus=8:mpiprocs=8\nmpirun pw.x",
            {"nodes": 2},
            "#PBS -l select=2:ncpus=8:mpiprocs=8\nmpirun pw.x",
        ),
        (
            "#PBS -l select=1:ncpus=8:mpiprocs=8\nmpirun pw.x",
            {"ranks": 4},
            "#PBS -l select=1:ncpus=4:mpiprocs=4\nmpirun pw.x",
        ),
        ("#PBS -l ncpus=96\nmpirun -np $PBS_NCPUS a", {"ranks": 48}, "#PBS -l ncpus=48\nmpirun -np $PBS_NCPUS a"),
        ("#PBS -l select=1\nmpiexec -n 4 a", {"ranks": 2}, "#PBS -l select=1\nmpiexec -n 2 a"),
        ("#PBS -l nodes=2:ppn=4,mem=8gb\nmpirun a", {"nodes": 1}, "#PBS -l nodes=1:ppn=4,mem=4gb\nmpirun a"),
        ('#BSUB -n 32 -R "span[ptile=16]"\nmpirun a', {"nodes": 4}, '#BSUB -n 64 -R "span[ptile=16]"\nmpirun a'),
        ("#BSUB -nnodes 2\njsrun -n 12 -g 1 a", {"nodes": 4}, "#BSUB -nnodes 4\njsrun -n 24 -g 1 a"),
        ("#flux: -N 2\nflux run -N2 -n 64 a", {"nodes": 3}, "#flux: -N 3\nflux run -N3 -n 96 a"),
        ("mpirun -np 2 lmp", {"ranks": 1}, "mpirun -np 1 lmp"),
    ],
)
def test_only_the_sizes_change(production, before, point, after):
    assert production.job(f"#!/bin/bash\n{before}").at(point).shell.text == f"#!/bin/bash\n{after}"


@pytest.mark.parametrize(
    "line",
    [
        "srun -n @ lmp",
        "srun --mpi=pmix --cpu-bind cores --ntasks=@ ./app -n 128",
        "time mpirun --bind-to core -x A --mca btl self,vader \\\n  -np @ lmp",
        "NP=@\nmpiexec.hydra -genv A B -n ${NP} lmp",
        'RUN="mpirun -np @"\n$RUN lmp',
        'RUN=(srun -n "@")\n"${RUN[@]}" lmp',
        "mpirun -np ${1:-@} lmp",
        "srun -n 1 gmx_mpi grompp -n 128\nsrun -n@ gmx_mpi mdrun",
        "mpirun -np $SLURM_NTASKS lmp # -np 128",
        "N=`wc -l < $PBS_NODEFILE`\nmpirun -np $((N * 64)) lmp",
        "cat <<END\nmpirun -np 128 it's\nEND\nmpirun --map-by ppr:64:node -np @ lmp",
        "case $A in\n a|b) srun -n @ lmp;;\n *) srun -n @ lmp -sf omp;;\nesac",
    ],
)
def test_a_count_in_a_command_follows(production, line):
    def with_count(count):
        return line.replace("[@]", "[*]").replace("@", count).replace("[*]", "[@]")

    job = production.job(HEAD + with_count("128"))
    assert job.at({"nodes": 4}).shell.text == HEAD.replace("=2", "=4") + with_count("256")
    assert why_several(job.own.shell, job.own.runs) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "mpirun -np $((2 * 64)) lmp", "line 4: its ranks would not follow"),
        (HEAD + "source sizes.sh\nsrun -n $NP lmp", "line 5: its ranks would not follow"),
        (HEAD + "lmp -in in.melt", "its nodes would never reach the program"),
        ("#SBATCH -N1 -n8\ngmx mdrun -ntmpi 8", "its nodes would never reach the program"),
        (HEAD + "#SBATCH hetjob\n#SBATCH -N1\nsrun lmp", "unlike parts"),
        ("#BSUB -n 64\nmpirun lmp", "how many ranks a node takes"),
        (
            HEAD + "srun gmx_mpi mdrun -deffnm nvt\nsrun gmx_mpi mdrun",
            "line 5: this is a second run, after that of line 4",
        ),
        (HEAD + "for t in 1 2; do\n srun ./app $t\ndone", "line 5: this run is repeated"),
        (HEAD + "md() {\n srun lmp -in $1\n}\nmd a\nmd b", "line 5: this run is repeated"),
        (HEAD + "srun lmp 'a\n", "line 4: a quote is not closed"),
        (HEAD + "#SBATCH --input=in.melt\nsrun lmp", "line 4: a trial would lack this input"),
        ("#!/bin/csh\n#PBS -l select=1\nmpirun a", "only a script for sh or bash"),
        (HEAD + "echo " + "$(" * 50, "nests over 40"),
        (HEAD + "a\n" * 3000, "over 2,000 commands"),
        (HEAD + "#" * 300_000, "larger than 256 KiB"),
    ],
    ids=lambda text: text[-30:],
)
def test_what_a_trial_cannot_stand_for_is_refused(production, text, message):
    assert message in production.refusal(text, {"nodes": [1, 2]}, machine="EPYC 7742" * ("BSUB" not in text) or None)


def test_more_nodes_than_the_machine_has_are_left_out(production):
    job = production.job(HEAD + "srun a", max_nodes=4)
    assert job.values({"nodes": [2, 8]}) == (
        {"nodes": [2]},
        ["Left out nodes=8, since a job can have 4 nodes at most."],
    )
    with pytest.raises(PerfcastError, match="No trial could start"):
        job.values({"nodes": [8]})


def test_a_size_that_the_environment_overrides_is_refused(production, monkeypatch):
    monkeypatch.setenv("SBATCH_GPUS", "4")
    with pytest.raises(PerfcastError, match="cannot be made to ask for"):
        production.job("#SBATCH -N1 -n4\nsrun a").at({"nodes": 2})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("#SBATCH -N2 -n8 -t 2-0 --mem 90G", "#SBATCH -N2 -n8 -t 1-01:00:00 --mem 4G"),
        ("#SBATCH -N2 -n8 -c2 --mem-per-cpu=4G", "#SBATCH -N2 -n8 -c2 --mem-per-cpu=512M\n#SBATCH --time=1-01:00:00"),
        ("#SBATCH -N2 -G4 --mem-per-gpu=9G -t5", "#SBATCH -N2 -G4 --mem-per-gpu=2G -t1-01:00:00"),
        ("#PBS -l select=2:ncpus=8,walltime=1:00:00", "#PBS -l select=2:ncpus=8:mem=4gb,walltime=25:00:00"),
        ("#PBS -l nodes=2:ppn=8", "#PBS -l nodes=2:ppn=8\n#PBS -l walltime=25:00:00\n#PBS -l mem=8gb"),
        ("#BSUB -nnodes 2 -W 30", '#BSUB -nnodes 2 -W 25:00\n#BSUB -R "rusage[mem=4GB]"'),
        ("# flux: -N2 -t 1h", "# flux: -N2 -t 1500m"),
    ],
)
def test_the_limit_and_memory_are_in_the_scripts_own_terms(production, before, after):
    own = production.job(f"{before}\nsrun a\n").own
    script = rewriting.with_memory(rewriting.with_time(own.script, 25 * 3600), own.sizes, 4 << 30)
    assert script.text == f"{after}\nsrun a\n"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("#SBATCH -a 1-9 -N2\n#SBATCH -d afterok:1 # x\n#SBATCH --mail-type END -D /tmp -o o -H", ["#SBATCH -N2"]),
        (
            "#PBS -J 1-9\n#PBS -l walltime=1:00:00\n#PBS -W depend=afterok:1,umask=22 -m ae\n"
            "#PBS -l select=2:ncpus=4,\\\nwalltime=2:00:00 -q a",
            ["#PBS -W umask=22", "#PBS -l select=2:ncpus=4 -q a"],
        ),
        ('#BSUB -J "md[1-9]"\n#BSUB -w "done(1)" -N -n 4\n#BSUB -u a -W 1:00', ["#BSUB -n 4"]),
        ("#flux: --dependency=afterok:1 -N2\n#flux: --output=o", ["#flux: -N2"]),
    ],
)
def test_a_trial_has_no_array_dependency_or_mail(production, text, kept):
    lines = rewriting.directives_without(production.job(f"{text}\nsrun a\n").batch, _DROPPED)
    assert [" ".join(line.split()) for line in lines] == kept


@pytest.mark.parametrize(
    ("text", "machine", "values"),
    [
        (HEAD, {}, {"nodes": [1, 2, 4]}),
        (HEAD, {"max_nodes": 3}, {"nodes": [1, 2]}),
        ("#SBATCH -N1 -n128\n", {"cores_per_node": 128}, {"nodes": [1, 2]}),
        ("#SBATCH -n16\n", {"cores_per_node": 128}, {"ranks": [8, 16, 32]}),
        ("#SBATCH -n16\n", {"cores_per_node": 16, "max_nodes": 1}, {"ranks": [8, 16]}),
        ("#SBATCH -c4\n", {}, {"threads": [2, 4, 8]}),
        ("#SBATCH -c8\ngmx mdrun -ntmpi 2 -ntomp 4 #", {}, {"threads": [4, 8, 16]}),
        ("#SBATCH -J a\n", {}, {"ranks": [1, 2]}),
    ],
)
def test_by_default_the_scripts_own_size_and_its_neighbours(production, text, machine, values):
    assert production.job(f"{text}srun a\n", **machine).values({}) == (values, [])
