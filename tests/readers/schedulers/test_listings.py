"""The listings of qstat, bjobs and `flux jobs`. The samples are synthetic: seven jobs, written after each manual."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from perfcast import PerfcastError, read

SAMPLES = Path(__file__).parents[1] / "samples"
WHOLE = [
    "qstat/jobs.txt",
    "qstat/jobs.json",
    "bjobs/jobs.json",
    "bjobs/delimited.txt",
    "bjobs/long.txt",
    "flux/jobs.json",
]
QSTAT, BJOBS, LONG = (
    (SAMPLES / name).read_text() for name in ("qstat/jobs.txt", "bjobs/delimited.txt", "bjobs/long.txt")
)
UNFORMATTED = LONG.replace("\n" + " " * 21, "")  # bjobs -UF
STATES = ["COMPLETED", "COMPLETED", "TIMEOUT", "OUT_OF_MEMORY", "FAILED", "CANCELLED", "RUNNING"]
SUBMITTED, GIB = 1767607200, 1 << 30
FLUX_ID = "ƒ3dJt8Lw"


@pytest.mark.parametrize("name", WHOLE)
def test_every_form_gives_the_same_jobs(name, cells):
    jobs = cells(read(SAMPLES / name, jobs=True))
    assert jobs["state"] == STATES
    assert jobs["time"][:5] == [6000, 3120, 7231, 60, 9] and not jobs["time"][5]
    assert jobs["time"][6] == (None if "long" in name else 600)
    assert jobs["cpus"] == [32, 64, 32, 32, 128, 128, 128] and jobs["nodes"][:5] == [1, 2, 1, 1, 4]
    assert [jobs[moment][0] - SUBMITTED for moment in ("submit", "start", "end")] == [0, 5, 6005]
    assert jobs["end"][6] is None
    constant = {"user": "ann", "account": "chem", "job_name": "md", "partition": "work", "time_limit": 7200}
    assert {column: set(jobs[column]) for column in constant} == {column: {one} for column, one in constant.items()}
    if "flux" not in name:  # which lists neither
        assert jobs["job_id"][:2] == ["71", "72[1]"] and jobs["gpus"] == [0, 8, 0, 0, 0, 0, 0]
        assert set(jobs["resources"]) == {"none"}
        assert jobs["total_memory"] == [8 * GIB, 10 * GIB, *[None] * 5]
        assert jobs["total_memory_at_least"] == [None, None, 9 * GIB, 64 * GIB, None, None, None]


@pytest.mark.parametrize("name", WHOLE)
def test_only_a_job_that_completed_is_a_measurement(name):
    runs = read(SAMPLES / name)
    assert sorted(runs["time"].dropna()) == [3120, 6000] and list(runs["time_at_least"].dropna()) == [7231]
    assert sorted(runs["state"]) == sorted(STATES[:5]) and "ranks" not in runs
    assert "pending or still running" in str(runs.attrs["notes"])


@pytest.mark.parametrize("ending", [str.rstrip, "{} ".format, "{:132}".format, "{}\r".format])
def test_blanks_at_the_ends_of_lsfs_lines_change_nothing(tmp_path, cells, ending):
    (changed := tmp_path / "jobs.txt").write_text("".join(f"{ending(line)}\n" for line in LONG.splitlines()))
    assert cells(read(changed, jobs=True)) == cells(read(SAMPLES / "bjobs/long.txt", jobs=True))


def test_the_default_format_of_flux(cells):
    jobs = cells(read(SAMPLES / "flux/default.txt", jobs=True))
    assert jobs["state"] == ["COMPLETED", "COMPLETED", "TIMEOUT", "FAILED", "CANCELLED", "RUNNING", "PENDING"]
    assert jobs["time"] == pytest.approx([6001.2, 3120, 7232.4, 9.012, None, 600, None])
    assert jobs["job_name"][4] == "my md"
    assert list(read(SAMPLES / "flux/default.txt")["ranks"]) == [128, 32, 64, 32]


def dsv(text):
    return "".join(entry.replace("\n\t", "").replace("\n    ", "|") + "\n" for entry in text.strip().split("\n\n"))


def between_blanks(text):
    return "".join(" ".join(line.split("|")[:-1]) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        dsv(QSTAT),
        "$ qstat -x -f -t\n" + QSTAT,
        QSTAT.replace("job_state = F", "job_state = C").replace("Exit_status", "exit_status"),  # Torque
        QSTAT.replace("job_state = F", "job_state = R") + QSTAT,
        QSTAT + QSTAT.replace("job_state = F", "job_state = R"),
        BJOBS.replace("|", "^"),
        BJOBS.replace("|", "\t"),
        BJOBS + BJOBS,
        "".join('"' + line.replace("|", '","') + '",\n' for line in BJOBS.splitlines()) + ",,,\n",  # a spreadsheet's
        between_blanks(BJOBS),
        re.sub(r"TERM_\w+: ", "", BJOBS),
        BJOBS.replace("|120.0|", "|02:00:00/n0|").replace("6000 second(s)", "01:40:00"),
        UNFORMATTED,
        re.sub(r"Status <\w+>, ", "", UNFORMATTED).replace(": Started", ": Dispatched"),  # bhist -l
    ],
    ids=range(14),
)
def test_other_ways_to_print_them(text, read_content):
    jobs = read_content(text, jobs=True)
    assert list(jobs["state"]) == STATES and list(jobs["time"][:5]) == [6000, 3120, 7231, 60, 9]
    assert set(jobs["time_limit"]) == {7200} and set(jobs["job_name"]) == {"md"} and jobs["gpus"][1] == 8


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME PIDS START_TIME FINISH_TIME SLOTS\n"
            "7  ann DONE work login 2*a:2*b  my 2 runs 12/31-23:00:00 1,2 12/31-23:30:00 01/01-00:30:10 4\n",
            {"job_name": "my 2 runs", "time": 3610, "nodes": 2, "cpus": 4},
        ),
        ("JOBID STAT RUN_TIME SLOTS EXEC_HOST\n7 DONE 5 second(s) 4 a:a:b:b\n", {"nodes": 2}),
        ("JOBID STAT RUN_TIME SLOTS EXEC_HOST\n7 DONE 5 second(s) 4 a:a:\n", {"nodes": None}),
        ("JOBID|JOB_NAME|STAT|RUN_TIME\n7|a | b|DONE|5 second(s)\n", {"job_name": "a|b"}),
        ("JOBID|STAT|RUN_TIME|RUNTIMELIMIT\n7|EXIT|61 second(s)|1.0/n0\n", {"state": "TIMEOUT"}),
        ("JOBID|STAT|RUN_TIME|EXIT_REASON\n7|DONE|61 second(s)|TERM_RUNLIMIT: job killed\n", {"state": "TIMEOUT"}),
        ("JOBID|STAT|RUN_TIME|EXIT_REASON\n7|EXIT|61 second(s)|TERM_PREEMPT: job killed\n", {"state": "PREEMPTED"}),
        ("JOBID|STAT|RUN_TIME|SLOTS|COMBINED_RESREQ\n7|DONE|5|6|rusage[ngpus_physical=1.00/task]\n", {"gpus": 6}),
        (
            "Job <7>, User <ann>, Project <chem>, Command <echo , Queue <x>, Status <RUN>, a>\n"
            "Mon Jan  5 10:00:00: Submitted from host <login1>, to Queue <gpu>, CWD <$HOME>, 2 Processors Requested;\n"
            "Mon Jan  5 10:00:05: Dispatched to <a>;\n"
            "Mon Jan  5 10:01:00: Dispatched 2 Task(s) on Host(s) <a> <b>, Allocated 2 Slot(s) on Host(s) <a> <b>, "
            "Effective RES_REQ <select[(ngpus>0)] rusage[ngpus_physical=2.00] >;\n"
            "Mon Jan  5 10:02:00: Completed <done>.\n",
            {"partition": "gpu", "state": "COMPLETED", "time": 60, "cpus": 2, "nodes": 2, "gpus": 4},
        ),
        ("JOBID|STAT|RUN_TIME|SLOTS\n7|DONE|5|6\n", {"gpus": None, "resources": None}),
        (
            "JOBID^STAT^RUN_TIME^EFFECTIVE_RESREQ\n"
            "7^DONE^5^select[(avx512) && (type == any )] order[r15s:pg] rusage[mem=512.00:scratch=10.00] \n",
            {"resources": "r=select[avx512],scratch=10"},
        ),
        (
            f"JOBID NAME STATUS T_SUBMIT DURATION RUNTIME\n{FLUX_ID} md TIMEOUT Dec31 10:00 0.0 1 day, 0:00:10\n",
            {"time": 86410, "time_limit": None, "state": "TIMEOUT"},
        ),
        (
            "JOBID,RS,T_RUN,RUNTIME,EXCEPTION-TYPE\n78065325572096,F,2026-01-05T10:00:00,90.5,node-failure\n",
            {"time": 90.5, "start": SUBMITTED, "state": "NODE_FAIL"},
        ),
        (json.dumps(json.loads((SAMPLES / "flux/jobs.json").read_text())["jobs"][-1]), {"time": 6000}),
    ],
    ids=range(14),
)
def test_one_job(text, expected, read_content, cells):
    jobs = cells(read_content(text, jobs=True))
    assert {name: jobs.get(name, [None])[0] for name in expected} == expected


def test_a_date_without_a_year_has_passed(read_content):
    now = datetime.now(UTC).timestamp()
    dates = [f"{datetime.fromtimestamp(now + 86400 * days, UTC):%b %d %H:%M}" for days in (-30, 30)]
    lines = "".join(f"{number}|DONE|5|{date}\n" for number, date in enumerate(dates))
    jobs = read_content("JOBID|STAT|RUN_TIME|SUBMIT_TIME\n" + lines, jobs=True)
    assert now - jobs["submit"][0] == pytest.approx(30 * 86400, abs=120) and jobs["submit"][1] < jobs["submit"][0]
    assert "no year" in str(jobs.attrs["notes"])


def test_settings_in_names_and_listings_that_overlap(tmp_path):
    lines = [f"{n}|heat,n={n},time=1|DONE|{n} second(s)\n" for n in (8, 16, 32)]
    for name, own in {"monday": lines[:2], "tuesday": lines[1:]}.items():
        (tmp_path / name).write_text("JOBID|JOB_NAME|STAT|RUN_TIME\n" + "".join(own))
    runs = read(tmp_path)
    assert list(runs["n"]) == list(runs["time"]) == [8, 16, 32] and set(runs["job_name"]) == {"heat"}


@pytest.mark.parametrize("jobs", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Job id  Name  User  Time Use S Queue\n------ ---- ---- -------- - -----\n1.h md ann 01:00:00 F w\n",
            "qstat -x -f",
        ),
        (
            "\nhead:\n   Req'd Req'd Elap\nJob ID  Username Queue  Jobname  S Time\n1.h ann w md F 01:00\n",
            "qstat -x -f",
        ),
        ("Job Id: 1.h\n    Job_Name = md\n    job_state = R\n\n", "have not ended. Run: qselect"),
        ("<Data><Job><Job_Id>1.h</Job_Id></Job></Data>", "Torque's XML"),
        (QSTAT.replace("01:40:00", "soon"), "job 71.head: cannot read 'soon' as resources_used.walltime"),
        (QSTAT.replace("job_state = R", "job_state = ?"), "as job_state"),
        (
            "JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME\n1 a DONE w h n md Jan 5 10:00\n",
            "bjobs -a -json",
        ),
        ('{"COMMAND":"bjobs","RECORDS":[{"JOBID":"1","STAT":"DONE"}]}', r"RECORDS\[0\]: .*RUN_TIME are needed"),
        ("JOBID|STAT|START_TIME|FINISH_TIME\n1|DONE|Jan 5 10:00|Jan 5 10:02\n", "line 2: .*to the second"),
        ("JOBID|STAT|RUN_TIME|MAX_MEM\n1|DONE|5|1200\n", "line 2: cannot read '1200' as MAX_MEM"),
        ("JOBID STAT RUN_TIME JOB_NAME COMMAND\n1 DONE 5 my job ./a.out\n", "line 2: cannot match the cells"),
        (f"JOBID NAME ST TIME\n{FLUX_ID} md XX 5s\n", "line 2: .* Run: flux jobs -a --json"),
    ],
    ids=range(12),
)
def test_what_holds_too_little_is_refused_with_the_command(text, message, jobs, read_content):
    with pytest.raises(PerfcastError, match=message):
        read_content(text, jobs=jobs)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (QSTAT[: QSTAT.index("    Exit_status = -29")], "job 73.head, which may be cut off"),
        (QSTAT.replace("72[1]", "78"), "only qstat -t lists"),
        (QSTAT.replace("job_state = X", "job_state = M"), "moved to another server"),
        (LONG[: LONG.index("Mon Jan  5 12:00:36")], "job 73, since its entry is cut off"),
        (LONG, "includes any suspension"),
        ("JOBID JOB_NAME STAT RUN_TIME\n1 *duction DONE 5\n", "cut short"),
        (f"JOBID NAME ST TIME INFO\n{FLUX_ID} productio+ CD 5s n0\n", "cut short"),
    ],
    ids=range(7),
)
def test_what_is_skipped_or_assumed_is_said(text, note, read_content):
    runs = read_content(text)
    assert note in str(runs.attrs["notes"]) and len(runs["time"].dropna())


@pytest.mark.parametrize(
    "text",
    [
        "JOBID,NAME,STATUS,TIME\n1,md,COMPLETED,5\n2,md,COMPLETED,3\n",
        "JOBID,STAT,size,RUN_TIME\n1,DONE,8,5\n2,DONE,16,9\n",
    ],
)
def test_a_users_own_table_stays_a_table(text, read_content):
    assert read_content(text).attrs["format"] == "csv"


def test_a_log_that_starts_with_its_jobs_entry_stays_a_log(read_content):
    log = next((SAMPLES / "hpl").iterdir()).read_text()
    for entry in (QSTAT, BJOBS):
        assert read_content(entry + log).attrs["format"] == "hpl"


@pytest.mark.parametrize("limit", ["LARGEST_LISTING", "MOST_LISTED_JOBS"])
@pytest.mark.parametrize("name", [*WHOLE, "flux/default.txt"])
def test_a_listing_past_its_limit_is_refused(name, limit, monkeypatch):
    monkeypatch.setattr(f"perfcast.readers.schedulers.listed_jobs.{limit}", 3)
    with pytest.raises(PerfcastError, match="List a shorter period"):
        read(SAMPLES / name)
