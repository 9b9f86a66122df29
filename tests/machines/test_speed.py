import numpy as np
import pytest
from scipy import stats

from perfcast import Machine, PerfcastError
from perfcast.machines.speed import CHOICES, SpeedRule, TimeRatio, shipped_priors


def cpu(bandwidth, flops, processors=1, **more):
    figures = {"type": "cpu", "bandwidth_gbs": bandwidth, "fp32_gflops": flops} | more
    return Machine(processor=figures, processors=processors)


def rule(*runs):
    return SpeedRule.of(*({f"m{place}": run[part] for place, run in enumerate(runs)} for part in (0, 1)))


def following(w, v):
    """An application whose speed is exactly bandwidth^w flops^v."""
    return rule(*((cpu(b, f), b**-w * f**-v) for b, f in [(100, 4000), (400, 2000), (200, 16000), (800, 8000)]))


def test_twice_the_machine_takes_about_half_the_time():
    known = rule((cpu(200, 4000), 10))
    ratio = known.ratio(cpu(400, 8000))
    assert np.exp(ratio.log_ratio) == pytest.approx(0.5, rel=0.05)
    assert ratio.notes == ()
    assert known.ratio(cpu(200, 4000, processors=2)) == ratio
    assert known.ratio(cpu(3200, 4000)).scale > ratio.scale


@pytest.mark.parametrize(
    ("w", "v", "words"), [(1, 0, "by memory bandwidth"), (0, 1, "by arithmetic"), (0, 0, "little")]
)
def test_the_users_machines_teach_what_bounds_the_code(w, v, words):
    assert words in following(w, v).bound()
    truth, new = -w * np.log(4), cpu(400, 4000)
    assert abs(following(w, v).ratio(new).log_ratio - truth) < abs(
        rule((cpu(100, 4000), 1)).ratio(new).log_ratio - truth
    )


def test_machines_of_one_balance_do_not_show_the_bound():
    assert "1 machine do not show" in rule((cpu(100, 1000), 4)).bound()
    assert "2 machines do not show" in rule((cpu(100, 1000), 4), (cpu(400, 4000), 1)).bound()


def test_machines_that_contradict_the_rule_widen_the_interval():
    agreeing, odd = (rule((cpu(200, 4000), 1), (cpu(220, 4400), time)) for time in (0.9, 3))
    assert odd.ratio(cpu(400, 8000)).scale > 2 * agreeing.ratio(cpu(400, 8000)).scale


def test_the_same_hardware_takes_the_time_that_was_measured():
    known = rule((cpu(200, 4000), 1), (cpu(400, 8000), 3))
    assert known.ratio(cpu(400, 8000)).log_ratio == pytest.approx(np.log(3))
    assert known.ratio(cpu(400, 8000), to="m1").log_ratio == pytest.approx(0)


def test_the_interval_covers_applications_that_are_drawn_from_the_prior():
    prior, rng, count = shipped_priors()[0], np.random.default_rng(0), 20_000
    peaks = rng.normal(0, 1, (count, 4, 2))
    spread = np.sqrt(prior.degrees / rng.chisquare(prior.degrees, (count, 1)))
    exponents = prior.exponents + spread * rng.multivariate_normal([0, 0], prior.covariance(), count)
    times = spread * rng.normal(0, prior.misfit, (count, 4)) - np.einsum("cmf,cf->cm", peaks, exponents)
    for known in (1, 2, 3):
        centre, scale = prior.forecast(peaks[:, :known], times[:, :known], peaks[:, 3])
        assert stats.kstest((times[:, 3] - centre) / scale, "t", [prior.degrees_after(known)]).pvalue > 0.001


@pytest.mark.parametrize("degrees", [4, 7, 100])
@pytest.mark.parametrize("level", [0.5, 0.9, 0.999])
def test_the_interval_is_scipys(degrees, level):
    assert TimeRatio(1, 2, degrees, ()).interval(level) == pytest.approx(stats.t.interval(level, degrees, 1, 2), 1e-3)


def test_missing_figures_widen_the_interval_and_are_said():
    known = rule((cpu(200, 4000, cores=32), 1))
    whole = known.ratio(cpu(400, 8000))
    assert known.ratio(cpu(400, None, fp64_gflops=4000)) == whole
    for new in (cpu(400, None), cpu(None, 8000), cpu(None, None, cores=64)):
        ratio = known.ratio(new)
        assert ratio.log_ratio < 0 and ratio.scale > whole.scale
        assert "alone" in ratio.notes[0]
    with pytest.raises(PerfcastError, match="no figure in common"):
        known.ratio(Machine())


def test_what_is_left_out_or_assumed_is_said():
    known = rule((Machine(name="bare"), 7), (cpu(200, 4000), 1))
    ratio = known.ratio(Machine(name="far", processor={"bandwidth_gbs": 400, "fp32_gflops": 8000}), to="m1")
    assert ratio.log_ratio == pytest.approx(rule((cpu(200, 4000), 1)).ratio(cpu(400, 8000)).log_ratio)
    left_out, untyped, uncounted = ratio.notes
    assert "left out: m0" in left_out and "no type" in untyped and "m0, far" in uncounted


def test_from_a_cpu_to_a_gpu_only_if_both_ran():
    rome, a100, h100 = map(Machine.load, ["2x EPYC 7742", "4x A100 SXM 40GB", "4x H100 SXM"])
    for known, new, needed in [(rome, h100, "GPU"), (a100, rome, "CPU")]:
        with pytest.raises(PerfcastError, match=f"Add a run on any {needed}"):
            rule((known, 1)).ratio(new)
    both = rule((rome, 10), (a100, 1))
    assert both.ratio(h100).log_ratio == pytest.approx(rule((a100, 1)).ratio(h100).log_ratio - np.log(10))
    with pytest.raises(PerfcastError, match="type: cpu or gpu"):
        both.ratio(Machine(processor={"bandwidth_gbs": 400}))


@pytest.mark.parametrize("time", [0, np.nan, np.inf])
def test_a_time_must_be_positive(time):
    with pytest.raises(PerfcastError, match="above 0"):
        rule((cpu(200, 4000), time))


def test_each_choice_of_figures_has_a_prior():
    assert [tuple(prior.figures) for prior in shipped_priors()] == CHOICES
