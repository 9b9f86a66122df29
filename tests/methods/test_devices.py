"""The choice of a GPU, and the way back to the CPU. The GPUs are stand-ins."""

import logging
from types import SimpleNamespace

import numpy as np
import pytest

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.estimators import DeepNetworkRegressor, PolynomialRegressor
from perfcast.methods.common import devices
from perfcast.methods.polynomial import normal_equations
from perfcast.studies.execution import as_they_finish

X = np.random.default_rng(0).uniform(1, 9, (30, 2))
Y = X[:, 0] / X[:, 1]
STUDY = {"methods": "sbm,lm", "features": "off", "splits": 1, "jobs": 1}


@pytest.fixture
def gpu(monkeypatch):
    """Solves `works_for` batches, then raises `error`."""
    gpu = SimpleNamespace(works_for=np.inf, error=RuntimeError("CUDA out of memory. Tried to allocate 2 MiB"), calls=0)

    def solve(grams, moments, device):
        gpu.calls += 1
        if gpu.calls > gpu.works_for:
            raise gpu.error
        return normal_equations.solve_with_numpy(grams, moments)

    cuda = SimpleNamespace(is_available=lambda: True, device_count=lambda: 2, get_device_name="GPU {}".format)
    monkeypatch.setattr(devices, "_cuda", lambda: cuda)
    monkeypatch.setattr(normal_equations, "solve_with_torch", solve)
    return gpu


@pytest.mark.parametrize(
    ("message", "works_for"),
    [
        ("CUDA error: no kernel image is available for execution on the device", 0),
        ("CUDA out of memory", 3),
        ("CUDA error: uncorrectable ECC error encountered", 8),
    ],
)
def test_auto_goes_on_with_the_cpu(gpu, scaling_runs, caplog, message, works_for):
    gpu.works_for, gpu.error = works_for, RuntimeError(f"{message}\nFor debugging consider passing")
    with caplog.at_level(logging.INFO, "perfcast.notes"):
        study = perfcast.surrogate(scaling_runs, models=10)
    assert (study.to_dict()["device"], gpu.calls) == ("cpu", works_for + 1)
    assert caplog.messages.count(f"The GPU failed ({message}), so the CPU did the work.") == 1
    assert study.mse == perfcast.surrogate(scaling_runs, models=10, device="cpu").mse


def test_a_gpu_that_was_asked_for_is_not_replaced(gpu):
    gpu.works_for = 0
    with pytest.raises(perfcast.PerfcastError, match=r"cuda:1 failed: CUDA out of memory\. Use device='cpu'"):
        PolynomialRegressor(device="cuda:1").fit(X, Y)


def test_a_result_names_the_device_that_it_used(gpu, scaling_runs):
    study, result = perfcast.surrogate(scaling_runs, models=10), perfcast.compare(scaling_runs, **STUDY)
    cpu = devices.describe_device("cpu")
    assert (study.to_dict()["device"], list(result.fits["device"])) == ("cuda", ["GPU cuda", cpu])
    gpu.works_for = 0
    result = perfcast.compare(scaling_runs, **STUDY)
    assert list(result.fits["device"]) == [cpu, cpu]
    assert "GPU failed" in str(result.notes) and "GPU failed" in str(unwrapped(study.fit()).notes)


def test_the_network_reaches_the_cpu_past_a_failing_gpu(monkeypatch):
    """PyTorch itself is told of this GPU, since its own code may turn to any that it sees."""
    torch = pytest.importorskip("torch")

    def fit(device):
        return DeepNetworkRegressor(width=8, epochs=2, device=device).fit(X, Y)

    def fail(*arguments):
        raise RuntimeError("CUDA error: uncorrectable ECC error encountered")

    expected = fit("cpu").predict(X)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available=False: torch.device("cuda"))
    for module, name in (
        (torch.accelerator, "current_stream"),
        (torch.cuda, "current_stream"),
        (torch.cuda, "get_rng_state"),
    ):
        monkeypatch.setattr(module, name, fail)
    cpu, auto = fit("cpu"), fit("auto")
    assert not cpu.notes_ and auto.device_ == "cpu" and "GPU failed (CUDA error: uncorrectable" in auto.notes_[0]
    np.testing.assert_array_equal([cpu.predict(X), auto.predict(X)], [expected, expected])


def test_a_method_without_a_device_leaves_pytorch_alone(gpu, monkeypatch, scaling_runs):
    monkeypatch.setattr(devices, "_cuda", None)
    assert perfcast.fit(scaling_runs, method="lm").method == "lm"


def test_workers_share_out_the_gpus(tmp_path):
    def choose(place):
        import time

        from perfcast.methods.common import devices

        (tmp_path / str(place)).touch()
        while len(list(tmp_path.iterdir())) < 2:  # so that each worker gets a task
            time.sleep(0.01)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(devices, "_gpu_count", lambda: 2)
            return devices.Device("cuda").name, devices.Device("cuda:1").name

    pytest.importorskip("joblib.externals.loky").get_reusable_executor().shutdown()  # earlier tests replaced some
    assert sorted(found for _, found in as_they_finish(choose, [0, 1], print, jobs=2)) == [
        ("cuda:0", "cuda:1"),
        ("cuda:1", "cuda:1"),
    ]


@pytest.mark.parametrize(
    ("version", "has_magma", "chosen"),
    [("2.9.1+cu128", True, ["magma", "mine"]), ("2.9.1", False, []), ("2.13.0+cu130", True, []), ("3.0", True, [])],
)
def test_magma_is_asked_for_only_before_its_deprecation(version, has_magma, chosen):
    asked = []
    torch = SimpleNamespace(
        __version__=pytest.importorskip("torch.torch_version").TorchVersion(version),
        cuda=SimpleNamespace(has_magma=has_magma),
        backends=SimpleNamespace(
            cuda=SimpleNamespace(preferred_linalg_library=lambda *name: asked.extend(name) or "mine")
        ),
    )
    with normal_equations._preferring_magma(torch, "cuda"):
        assert asked == chosen[:1]
    assert asked == chosen
