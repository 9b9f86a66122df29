"""Only jobs that are known to be alike shorten a request. The listings are synthetic."""

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.support.schedulers import Scheduler

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
DAY = 24 * 60


@pytest.fixture
def ask(cli, script, listing, stand_in):
    """The minutes for a script with these flags too, and what is said."""

    def run(flags, *groups, values=""):
        job = script(f"-J md -N 2 -t 24:00:00 {flags}")
        done = cli("walltime", job, *values.split(), "--history", listing(*groups))
        assert done.code == 0, done.err
        return Scheduler.SLURM.read_time(done.out) / 60, done.err

    return run


def tres(more=""):
    return {"AllocTRES": f"cpu=2,mem=8G,node=2{more}"}


@pytest.mark.parametrize(
    ("flags", "fields", "said"),
    [
        ("", {"Timelimit": "08:00:00"}, "asked for at most 08:00:00"),
        ("", {"Timelimit": "Partition_Limit"}, "calls Timelimit"),
        ("-p long", {"Partition": "fast"}, "another partition"),
        ("-p long", {}, "calls Partition"),
        ("-p fast,long", {"Partition": "fast"}, "another partition"),
        ("-M far", {"Cluster": "near"}, "another cluster"),
        ("", tres(",gres/gpu=2"), "had GPUs"),
        ("-p main", tres(",gres/gpu:a100=1") | {"Partition": "main"}, "had GPUs"),
        ("-p gpu", tres(",gres/gpu=8") | {"Partition": "gpu"}, "had GPUs"),
        ("-G 2", tres(), "had no GPU"),
        ("-G 2", {}, "calls ReqTRES"),
        ("--gpus=1080ti:2", tres(",gres/gpu:h100=2,gres/gpu=2"), "another type of GPU"),
        ("-C broadwell", tres() | {"Constraints": "genoa"}, "another resource"),
        ("-C broadwell", {}, "calls ReqTRES and Constraints"),
        ("", tres() | {"Constraints": "genoa"}, "another resource"),
        ("", tres(",gres/fpga=2"), "another resource"),
        ("--gres=nvme:10", tres(",gres/nvme=200"), "another resource"),
        ("--gres=shard:1", tres(), "another resource"),
        ("--cpu-freq=low", tres(), "another resource"),
        ("--made-up=1", tres(), "another resource"),
        ("-N 16", {}, "smaller or an unknown size"),
        ("-n 64", {"ReqCPUS": 8}, "smaller or an unknown size"),
        ("", {"NNodes": ""}, "calls NNodes"),
        ("--mem=200G", tres(), "at most 4 GiB a node"),
        ("-J md_2", {}, "other numbers"),
        ("-J dt0.001", {"JobName": "dt0.01"}, "other numbers"),
        ("-J L96_seed3", {"JobName": [f"L48_seed{seed}" for seed in range(8)]}, "other numbers"),
        ("-J run_500", {"JobName": [f"run_{number}" for number in range(8)]}, "other numbers"),
        ("", {"JobName": ""}, "no name"),
    ],
)
def test_a_difference_keeps_the_request_and_is_named(ask, flags, fields, said):
    limit, notes = ask(flags, (8, 10, fields))
    assert limit == DAY and said in notes and "Kept the request" in notes


@pytest.mark.parametrize(
    ("flags", "fields", "values"),
    [
        ("", {"Timelimit": "2-00:00:00"}, ""),
        ("", {"Timelimit": "23:59:00"}, ""),
        ("--time-min=12", {"Timelimit": "00:12:00"}, ""),
        ("-p long", {"Partition": "fast"}, "partition=any"),
        ("-C Genoa", tres() | {"Constraints": "genoa"}, ""),
        ("-C broadwell", {}, "resources=any"),
        ("--gres=nvme:1k -L abaqus:5", tres(",gres/nvme=2048,license/abaqus=5"), ""),
        ("--gres=gpu:A100:1", tres(",gres/gpu:a100=2,gres/gpumem=0,gres/gpuutil=0,billing=9,energy=7"), ""),
        ("--exclusive", tres(",gres/gpu=8") | {"ReqTRES": "cpu=2,node=2"}, ""),
        ("--exclusive -n 4", {"AllocTRES": "cpu=256,node=2", "ReqTRES": "cpu=4,node=2"}, ""),
        ("--mem=6G --mail-type=END -a 1-9", tres(), ""),
        ("-J run_8", {"JobName": [f"run_{number}" for number in range(8)]}, ""),
        ("-J L48_seed9", {"JobName": [f"L48_seed{seed}" for seed in range(8)]}, ""),
    ],
)
def test_similar_jobs_shorten_it(ask, flags, fields, values):
    assert 11 < ask(flags, (8, 10, fields), values=values)[0] <= 20


@pytest.mark.parametrize(
    ("flags", "fields", "factor"),
    [
        ("-N 1", {"NNodes": 4}, 4),
        ("-n 8", {"ReqCPUS": 48}, 6),
        ("-G 2", tres(",gres/gpu=16"), 8),
        ("", {"Timelimit": "12:00:00"}, 2),
        ("", {"Timelimit": "4:00:00", "NNodes": 8}, 6),
    ],
)
def test_fewer_resources_or_a_raised_request_scale_as_the_worst_case(ask, flags, fields, factor):
    limit, notes = ask(flags, (8, 10, fields))
    assert 11 * factor < limit < DAY / 2 and f"up to {factor} times" in notes


@pytest.mark.parametrize(
    ("flags", "slow", "fast"),
    [
        ("-G 2", tres(",gres/gpu:k80=2"), tres(",gres/gpu:h100=2")),
        ("", {"Partition": "old"}, {"Partition": "new"}),
        ("-p old,new", {"Partition": "old"}, {"Partition": "new"}),
        ("", {"ReqCPUS": 2}, {"ReqCPUS": 64}),
        ("", {"Cluster": "old"}, {"Cluster": "new"}),
        ("", {}, {"Timelimit": "00:30:00"}),
        ("-N 4", {}, {"NNodes": 8}),
        ("-J L96_s50", {"JobName": [f"L96_s{n}" for n in (1, 30, 60)]}, {"JobName": [f"L24_s{n}" for n in range(30)]}),
    ],
)
def test_many_later_fast_jobs_do_not_outweigh_the_slow_ones_that_it_may_be_like(ask, flags, slow, fast):
    assert 264 < ask(flags, (3, 240, slow), (30, 10, fast))[0] < DAY


def test_a_number_that_changed_the_time_is_no_counter(ask):
    levels = [(2, 2**level, {"JobName": f"level_{level}"}) for level in range(3, 8)]
    assert ask("-J level_8", *levels)[0] == DAY


def test_the_default_partition_counts_unless_it_lacks_the_gpus(ask, stand_in):
    jobs = (8, 10, tres(",gres/gpu=2") | {"Partition": "fast"})
    for resources, is_kept in {"gpu:k80:4": True, "(null)": False}.items():
        node = f"n1|n1|main*|infinite|1-infinite|1|8|1000|{resources}|"
        stand_in("sinfo", f"case $* in *--Node*) echo '{node}';; *) echo 'main*|infinite'; echo 'fast|infinite'; esac")
        assert (ask("-G 2", jobs)[0] == DAY) == is_kept


@pytest.mark.parametrize(
    ("minutes", "state", "least"), [(60, "COMPLETED", 66), (75, "COMPLETED", 83), (85, "TIMEOUT", 170)]
)
def test_jobs_that_ran_with_an_earlier_limit_may_lengthen_the_next(ask, minutes, state, least):
    limit, _ = ask("", (5, 60, {}), (3, minutes, {"Timelimit": "01:25:00", "State": state}))
    assert least < limit < 1.5 * least


def test_a_request_that_timed_out_is_not_kept(ask):
    limit, notes = ask("", (1, DAY, {"State": "TIMEOUT"}))
    assert limit == 2 * DAY and "Kept" not in notes


def test_without_a_request_unlike_jobs_give_no_limit(script, listing, stand_in):
    with pytest.raises(perfcast.PerfcastError, match=r"had GPUs.*no request to keep"):
        perfcast.walltime(script("-J md -N 2"), history=listing((8, 10, tres(",gres/gpu=2"))))


@pytest.mark.parametrize(
    ("resources", "is_alike"),
    [
        ("ngpus=1:gpu_type=v100", True),
        ("ngpus=1:gpu_type=k80", False),
        ("ngpus=1:gpu_type=v100:model=bro", False),
        ("mem=1gb", False),
    ],
)
def test_a_pbs_script_is_compared_with_the_resources_in_the_log(script, tmp_path, stand_in, resources, is_alike):
    listed = "select=2:ncpus=8:ngpus=1:gpu_type=v100 ncpus=16 ngpus=2 nodect=2 place=scatter walltime=36:00:00"
    attributes = " ".join(f"Resource_List.{item}" for item in listed.split())
    (log := tmp_path / "20260101").write_text(
        "".join(
            f"01/01/2026 10:00:00;E;{day}.srv;jobname=md end={1767225600 + 86400 * day} {attributes} "
            "Exit_status=0 resources_used.walltime=01:00:00\n"
            for day in range(8)
        )
    )
    job = script(f"-N md -l select=2:ncpus=8:{resources},walltime=36:00:00", "#PBS")
    assert str(perfcast.walltime(job, history=log))[:3] == ("01:" if is_alike else "36:")


def test_a_history_keeps_the_request_of_an_unlike_job_as_walltime_does(queue, tmp_path):
    perfcast.fit_history(queue(20, 600, time_limit=7200, gpus=2, gpu_type="h100")).save(tmp_path / "site.perfcast")
    usual = {"user": "annika", "job_name": "md", "nodes": 2, "time_limit": 7200, "gpus": 2, "gpu_type": "H100"}
    changes = [{}, {"nodes": 1}, {"time_limit": 86400}, {"gpus": 0}, {"gpu_type": "k80"}, {"job_name": "md_9"}]
    jobs = pd.DataFrame([usual | change for change in changes])
    same, smaller, *others = perfcast.load(tmp_path / "site.perfcast").limit(jobs)
    assert same < 1000 and 1320 < smaller < 7200 and others == jobs["time_limit"][2:].tolist()


@pytest.mark.parametrize("moments", [["submit", "end"], ["end"], ["start"]])
def test_a_spreadsheets_dates_count_days(queue, moments):
    jobs = pd.concat([queue(12, 3600), queue(8, 7200, day=12)]).assign(start=lambda jobs: jobs["submit"])
    in_seconds = jobs.drop(columns=["submit", "start", "end"]).assign(**(jobs[moments] + 1772352000))
    in_days = in_seconds.assign(**(in_seconds[moments] / 86400 + 25569))
    job = {"user": "annika", "job_name": "md", "nodes": 2}
    assert perfcast.fit_history(in_days).limit(job) == perfcast.fit_history(in_seconds).limit(job)


def test_seconds_that_lie_where_such_dates_do_stay_seconds(queue, caplog):
    submit = 46000.5 + 100 * np.arange(10)
    with caplog.at_level("INFO"):
        perfcast.fit_history(queue(10, 60, noise=0, submit=submit, end=submit + 60))
    assert "spreadsheet" not in caplog.text


def test_a_model_of_accounting_keeps_types_of_gpu_apart(cli, script, listing, stand_in):
    jobs = listing(
        (5, 240, tres(",gres/gpu:k80=2")), (5, 60, tres(",gres/gpu:v100=2")), (20, 10, tres(",gres/gpu:h100=2"))
    )
    done = cli("walltime", jobs, script("-J md -N 2 --gres=gpu:k80:1 -t 24:00:00"))
    assert "gpu_type=k80" in done.err and Scheduler.SLURM.read_time(done.out) > 4 * 3600
