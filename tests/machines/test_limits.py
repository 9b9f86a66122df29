import pytest

from perfcast import PerfcastError
from perfcast.machines.limits import LimitPolicy
from perfcast.support.schedulers import Scheduler

HOUR, GIB = 3600, 2**30


@pytest.mark.parametrize(("hours", "signal", "restarts"), [(10, 0, 0), (23, 0, 0), (25, 0, 1), (66, 0, 3), (23, 2, 1)])
def test_restarts_cover_the_margin_and_the_time_after_the_signal(hours, signal, restarts):
    policy = LimitPolicy(maxima={"the queue's": 24 * HOUR}, signal_time=signal * HOUR)
    limit, _ = policy.in_queue(policy.time_limit(hours * HOUR, hours * HOUR))
    assert limit.restarts == restarts and limit.seconds <= 24 * HOUR
    assert (restarts + 1) * (limit.seconds - signal * HOUR) >= hours * HOUR


@pytest.mark.parametrize("keys", [{"signal_time": HOUR}, {"time_min": 2 * HOUR}])
def test_a_script_that_the_queue_can_never_run_is_refused(keys):
    policy = LimitPolicy(maxima={"the queue's": HOUR}, **keys)
    with pytest.raises(PerfcastError, match="cannot run where the queue's is 01:00:00"):
        policy.in_queue(policy.time_limit(60, 60))


@pytest.mark.parametrize("size", [2**20, 300e6, 7.3e9, 1.9e12])
@pytest.mark.parametrize("scheduler", [Scheduler.SLURM, Scheduler.PBS, Scheduler.LSF])
def test_a_request_for_memory_reads_back_as_the_need_with_its_margin(size, scheduler):
    limit, _ = LimitPolicy("10%+1GiB", scheduler).memory_limit(size, size)
    assert scheduler.read_memory(str(limit)) == limit.bytes
    assert 1 <= limit.bytes / (1.1 * size + GIB) <= 1.0625


def test_memory_stays_within_the_node():
    policy = LimitPolicy(memory_per_node=100 * GIB)
    limit, notes = policy.memory_limit(90 * GIB, 95 * GIB)
    assert str(limit) == "100G" and "less margin" in notes[0]
    assert "may not fit" in policy.memory_limit(90 * GIB, 105 * GIB)[1][0]
    with pytest.raises(PerfcastError, match=r"needs about 120 GiB on a node, and a node has 100 GiB"):
        policy.memory_limit(120 * GIB, 130 * GIB)
