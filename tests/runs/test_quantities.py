import random

import pytest

from perfcast.runs.quantities import parse_duration, parse_number, seconds_per, split_header


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "1e6": 1e6,
        "4M": 4e6,
        "16k": 16000,
        "1.1k": 1100,
        "2GiB": 2**31,
        "512 KB": 512000,
        "1,000,000": 1e6,
        "1_000": 1000,
        "1\u202f000": 1000,
        " −2.5 ": -2.5,
        "1.5D+03": 1500,
    }.items(),
)
def test_numbers(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1,5", "12_3", "1.2.3", "12O", "2x2", "4m", "10⁶", "5 s"])
def test_what_is_not_a_number(text):
    assert parse_number(text) is None


def test_floats_read_back_exactly():
    rng = random.Random(0)
    for _ in range(2000):
        value = rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300)
        assert parse_number(repr(value)) == value


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "1:02:03": 3723,
        "1-02:03:04": 93784,
        "1-02:03": 93780,
        "1 day, 2:03:04": 93784,
        "02:03.5": 123.5,
        "9 ms": 0.009,
        "3µs": 3e-6,
        "1m30.5s": 90.5,
        "1h 2min": 3720,
        "12": None,
        "1:75": None,
        "5 parsecs": None,
        "": None,
    }.items(),
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


def test_the_clock_settles_two_parts_only():
    assert [parse_duration(text, "hh:mm") for text in ("1:30", "0:01:30")] == [5400, 90]


def test_units_of_time():
    assert [seconds_per(unit) for unit in ("ms", "Hours", "µs", "m", "GB")] == [1e-3, 3600, 1e-6, None, None]


@pytest.mark.parametrize(
    ("header", "parts"),
    {
        " Wall  Time [s] ": ("wall_time", "s"),
        "time(ms)": ("time", "ms"),
        "Rate (GB/s)": ("rate", "GB/s"),
        "time (max)": ("time_(max)", None),
        "Ranks": ("ranks", None),
    }.items(),
)
def test_headers(header, parts):
    assert split_header(header) == parts
