"""Accounting in every form, read as jobs."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from mutation import with_wrong_bytes

import perfcast
from perfcast import PerfcastError, read
from perfcast.readers.schedulers import sacct_json
from perfcast.readers.schedulers.script import read_script

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize("options", [{}, {"delimiter": "^|^"}])
def test_a_delimiter_of_several_characters(options):
    assert read(SAMPLES / "sacct/delimiter.txt", **options)["time"].tolist() == [7200, 3600, 1800]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "@@"])
def test_steps_are_no_jobs_with_any_delimiter(read_content, delimiter):
    text = "JobID|State|Elapsed|User\n1|COMPLETED|00:02:00|ann\n1.batch|COMPLETED|00:02:00|\n"
    assert read_content(text.replace("|", delimiter))["time"].tolist() == [120]


def test_a_listing_with_commas_and_no_steps_keeps_its_columns(read_content):
    text = "JobID,State,Elapsed,NNodes,Timelimit\n1,COMPLETED,00:02:00,4,1-00:00:00\n"
    assert "nnodes" in read_content(text)
    assert read_content(text, jobs=True).loc[0, ["nodes", "time", "time_limit"]].tolist() == [4, 120, 86400]


def test_fixed_widths():
    for name in ("fixed-width", "blank-partition"):
        assert read(SAMPLES / f"sacct/{name}.txt")["time"].tolist() == [7200, 3600, 1800, 900]
    predicted = perfcast.predict(SAMPLES / "sacct/fixed-width.txt", "nnodes=1")["predicted"]
    assert predicted.tolist() == pytest.approx([7200], rel=0.02)


def test_values_that_fixed_widths_cut_off(read_content):
    head = "JobID         State    Elapsed \n-------- ---------- ---------- \n"
    jobs = read_content(head + "7        CANCELLED+ 12-03:04:+ \n7.batch  OUT_OF_ME+ 12-03:04:+ \n", jobs=True)
    assert jobs[["state", "time"]].to_numpy().tolist() == [["CANCELLED", 12 * 86400 + 3 * 3600 + 240]]
    with pytest.raises(PerfcastError, match=r"line 3: sacct cut off '1234567\+'"):
        read_content(head + "1234567+  COMPLETED   00:01:00 \n")


def test_a_heterogeneous_job_is_one_job(read_content, cells):
    text = (
        "JobID|State|Elapsed|NNodes|NCPUS\n20+0|COMPLETED|00:09:00|1|8\n20+0.batch|COMPLETED|00:09:00|1|8\n"
        "20+1|COMPLETED|00:10:00|4|128\n21+0|COMPLETED|00:01:00|1|8\n21+1|FAILED|00:01:00|1|8\n"
    )
    expected = {"job_id": ["20", "21"], "nodes": [5, 2], "cpus": [136, 16], "state": ["COMPLETED", "FAILED"]}
    assert cells(read_content(text, jobs=True)) == expected | {"time": [600, 60]}
    assert len(read_content(text * 2)) == 2


def test_a_submit_line_of_several_lines(read_content):
    text = "JobID|State|SubmitLine|Elapsed\n1|COMPLETED|sbatch --wrap a\nb | c\nd|00:02:00\n2|FAILED|x|00:00:01\n"
    assert read_content(text.replace(" | c", ""), jobs=True)["time"].tolist() == [120, 1]
    assert read_content(text, jobs=True)["time"].tolist() == [120, 1]


def test_json_of_old_and_new_versions(cells, monkeypatch):
    jobs = read(SAMPLES / "sacct/jobs.json", jobs=True)
    assert cells(jobs[["job_id", "user", "nodes", "gpus", "time_limit", "time", "state", "end"]]) == {
        "job_id": ["11", "12_2"],
        "user": ["ann", "bo"],
        "nodes": [1, 2],
        "gpus": [0, 4],
        "time_limit": [3600, 1800],
        "time": [600, 1810],
        "state": ["COMPLETED", "TIMEOUT"],
        "end": [1767607860, 1767609070],
    }
    monkeypatch.setattr(sacct_json, "LARGEST_DOCUMENT", 100)
    with pytest.raises(PerfcastError, match="Use sacct -P"):
        read(SAMPLES / "sacct/jobs.json")


def test_json_as_slurm_25_specifies_it(read_content, cells):
    """The names and types are those of version 0.0.44 of its OpenAPI specification. The values are synthetic."""

    def number(value=0, **more):
        return {"set": True, "infinite": False, "number": value} | more

    def job(job_id, states, elapsed, limit, het=0, offset=0):
        step = {"step": {"id": f"{job_id}.0"}, "state": states, "time": {"elapsed": elapsed, "start": number(9)}}
        return {
            "job_id": job_id,
            "array": {"job_id": 0, "task_id": number(set=False), "task": ""},
            "het": {"job_id": het, "job_offset": number(offset, set=bool(het))},
            "state": {"current": states, "reason": "None"},
            "time": {"elapsed": elapsed, "start": 0, "end": 0, "submission": 1767607200, "limit": limit},
            "required": {"CPUs": 4, "memory_per_cpu": number(set=False)},
            "allocation_nodes": 1,
            "steps": [step] if elapsed else [],
        }

    jobs = [
        job(1, ["COMPLETED"], 60, number(set=False, infinite=True)),
        job(2, ["PENDING", "REQUEUED"], 0, number(5)),
        *(job(3 + offset, ["COMPLETED"], 70 + offset, number(5), 3, offset) for offset in (0, 1)),
    ]
    document = {"jobs": jobs, "meta": {"slurm": {"release": "25.11.4"}}, "errors": [], "warnings": []}
    assert cells(read_content(json.dumps(document), jobs=True)[["job_id", "state", "nodes", "time", "time_limit"]]) == {
        "job_id": ["1", "2", "3"],
        "state": ["COMPLETED", "PENDING", "COMPLETED"],
        "nodes": [1, 1, 2],
        "time": [60, 0, 71],
        "time_limit": [None, 300, 300],
    }
    with pytest.raises(PerfcastError, match="sacct failed: Unable to connect"):
        read_content(json.dumps(document | {"jobs": [], "errors": [{"description": "Unable to connect"}]}), jobs=True)


def test_pbs(cells):
    assert cells(read(SAMPLES / "pbs", jobs=True)[["account", "cpus", "time", "time_limit", "state"]]) == {
        "account": ["P 1", "chem", "chem"],
        "cpus": [64, 32, 8],
        "time": [1200, 1831, 0],
        "time_limit": [7200, 1800, 360000],
        "state": ["COMPLETED", "TIMEOUT", "NODE_FAIL"],
    }


def test_swf(cells):
    assert cells(read(SAMPLES / "swf/site.swf", jobs=True)[["cpus", "time", "time_limit", "end", "state"]]) == {
        "cpus": [8, 16, 4, 4],
        "time": [600, 3605, None, 1250],
        "time_limit": [3600, 3600, 3600, None],
        "end": [1700000610, 1700003655, None, 1700001350],
        "state": ["COMPLETED", "TIMEOUT", "CANCELLED", "COMPLETED"],
    }


@pytest.mark.parametrize("jobs", [False, True])
def test_swf_with_only_parts_of_jobs(tmp_path, jobs):
    (path := tmp_path / "parts.swf").write_text("; Version: 2.2\n1 0 5 60 8 -1 -1 8 600 -1 2 1 1 1 1 -1 -1 -1\n")
    with pytest.raises(PerfcastError, match="only parts of jobs"):
        read(path, jobs=jobs)


def test_real_accounting(shared):
    jobs = read(shared / "logs/pbs/pbspro-accounting.log", jobs=True)
    expected = [[0, 21600, 1], [216, 21600, 1], [19, 1500, 5], [2007, 21600, 1]]
    assert jobs[["time", "time_limit", "cpus"]].to_numpy().tolist() == expected
    mira = read(shared / "histories/alcf-mira.csv.gz", jobs=True)
    assert mira.loc[0, ["time", "time_limit", "cpus", "wait"]].tolist() == [17348, 18000, 8192, 102306]


def test_a_table_with_units_and_dates():
    table = pd.DataFrame(
        {
            "Run Time [min]": [2, 3],
            "Timelimit": ["1:00:00", "UNLIMITED"],
            "End": ["1970-01-02T01:00:00+01:00", "Unknown"],
        }
    )
    jobs = read(table, jobs=True).fillna(-1)
    assert jobs.to_dict("list") == {"time_limit": [3600, -1], "time": [120, 180], "end": [86400, -1]}
    with pytest.raises(PerfcastError, match="End is 'soon' in row 2"):
        read(table.assign(End=["2026-01-01", "soon"]), jobs=True)


def test_a_preview_names_no_user(cli):
    assert "ann" not in cli("show", SAMPLES / "pbs/20260105").out
    assert "ann" in cli("show", SAMPLES / "pbs/20260105", "--format", "csv").out


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
@pytest.mark.parametrize("name", ["pbs/20260105", "swf/site.swf", "sacct/jobs.json", "sacct/fixed-width.txt"])
def test_a_mutated_file_gives_limits_or_a_clear_error(name, tmp_path):
    rng, content, path = random.Random(0), (SAMPLES / name).read_bytes(), tmp_path / "jobs"
    for _ in range(40):
        path.write_bytes(with_wrong_bytes(content, rng))
        with suppress(PerfcastError):
            assert (perfcast.fit_history(path).limit(path) > 0).all()


@pytest.mark.parametrize(
    ("lines", "sizes"),
    [
        ("-N2 --ntasks-per-node 4 -c 8", {"nodes": 2, "ranks": 8, "ranks_per_node": 4, "threads": 8, "cpus": 64}),
        ("--nodes=2-4 --gres=gpu:a100:4  # -n 5", {"nodes": 2, "gpus": 8}),
        ("-N 1 -n 2\n#SBATCH hetjob\n#SBATCH -N 4 -n 64", {"nodes": 5, "ranks": 66, "cpus": 66}),
        (
            "--ntasks-per-n=4 --cpus-per-t 2 -HN2",
            {"nodes": 2, "ranks": 8, "ranks_per_node": 4, "threads": 2, "cpus": 16},
        ),
        ("-N 2,4 --comment '-n 5' --nodelist=a", {"nodes": 2}),
        ("-N 1-16:4 --gpus=a100:2", {"nodes": 1, "gpus": 2}),
        ("-N 1\n#PBS -l nodes=3", {"nodes": 3}),
        ("-N 1 --ignore-pbs\n#PBS -l nodes=3", {"nodes": 1}),
        ("-n 4\n##SBATCH -n 5\necho\n#SBATCH -n 6", {"ranks": 4, "cpus": 4}),
    ],
)
def test_the_sizes_of_a_script(tmp_path, lines, sizes):
    (path := tmp_path / "job.sh").write_text(f"#!/bin/sh\n#SBATCH {lines}\n")
    assert (read_script(path).sizes, read_script(path).job_name) == (sizes, "job.sh")


@pytest.mark.parametrize(("line", "message"), [("-N $N", "no variable"), ("-t 2h", "the time"), ("-J 'a", "line 2")])
def test_a_script_that_sbatch_would_refuse(tmp_path, line, message):
    (path := tmp_path / "job.sh").write_text(f"#!/bin/sh\n#SBATCH {line}\n")
    with pytest.raises(PerfcastError, match=message):
        read_script(path)


@pytest.mark.parametrize(
    ("resources", "seconds", "sizes"),
    [
        (
            "select=2:ncpus=32:mpiprocs=4:ompthreads=8:mem=9gb,walltime=36:00:00",
            129600,
            {"nodes": 2, "ranks": 8, "ranks_per_node": 4, "threads": 8, "cpus": 64},
        ),
        ("select=ncpus=4+2:ncpus=8:ngpus=1 -lwalltime=90", 90, {"nodes": 3, "cpus": 20, "gpus": 2}),
        (
            "nodes=2:ppn=16:fat\n#PBS -l walltime=30:00",
            1800,
            {"nodes": 2, "ranks": 32, "ranks_per_node": 16, "cpus": 32},
        ),
        ("ncpus=48,mem=190GB", None, {"cpus": 48}),
    ],
)
def test_a_script_for_pbs(tmp_path, resources, seconds, sizes):
    (path := tmp_path / "job").write_text(f"#PBS -N md -q work@server -A chem -j oe\n#PBS -l {resources}\n")
    found = read_script(path)
    assert (found.job_name, found.partition, found.account) == ("md", "work", "chem")
    assert (found.time_limit, found.sizes) == (seconds, sizes)


def test_cpus_do_not_follow_from_no_gpus(read_content):
    lines = (f"{cpus}|COMPLETED|{600 // cpus}|1|{cpus}|cpu={cpus},gres/gpu=0\n" for cpus in (1, 2, 4))
    runs = read_content("JobID|State|ElapsedRaw|NNodes|NCPUS|AllocTRES\n" + "".join(lines))
    assert perfcast.describe(runs).params == ["cpus"]
