"""Score-P's Cube archives, and the names of their folders."""

import gzip
import io
import struct
import tarfile
import zlib
from pathlib import Path

import pytest
from pytest import approx

from perfcast import PerfcastError, read
from perfcast.readers import input_file

SAMPLE = Path(__file__).parents[1] / "samples/cube/heat.n5.ranks2.r1/profile.cubex"
ANCHOR = b"""<?xml version="1.0"?><cube version="4.4"><metrics>
<metric id="0" type="INCLUSIVE"><uniq_name>time</uniq_name><dtype>DOUBLE</dtype><uom>sec</uom></metric>
<metric id="1" type="EXCLUSIVE"><uniq_name>bytes_sent</uniq_name><dtype>UINT64</dtype><uom>bytes</uom></metric>
<metric id="2" type="EXCLUSIVE"><uniq_name>never_measured</uniq_name><dtype>UINT64</dtype></metric>
</metrics><program>
<region id="0" begin="1" end="9"><name>main</name></region><region id="1" begin="3" end="5"><name>solve</name></region>
<cnode id="0" calleeId="0"><cnode id="1" calleeId="1"/></cnode>
</program><system><systemtreenode Id="0">
<locationgroup Id="0"><location Id="0"><type>thread</type></location></locationgroup>
<locationgroup Id="1"><location Id="1"><type>thread</type></location></locationgroup>
</systemtreenode></system></cube>"""
INDEX = b"CUBEX.INDEX" + struct.pack("<ihb3i", 1, 0, 1, 2, 0, 1)
TIMES = struct.pack("<4d", 8, 6, 7, 2)  # main on both ranks, then solve


def archive(anchor=ANCHOR, times=b"CUBEX.DATA" + TIMES):
    sent = b"CUBEX.DATA" + struct.pack("<4Q", 1, 0, 100, 300)
    members = {"0.data": times, "0.index": INDEX, "1.data": sent, "1.index": INDEX, "anchor.xml": anchor}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def compressed(data):
    segment = zlib.compress(data)
    return b"ZCUBEX.DATA" + struct.pack("<4q", 1, 0, 0, len(segment)) + segment


def main_time(path, **options):
    return read(path, **options)["time"][0]


def test_the_sample(cells):
    assert SAMPLE.read_bytes() == archive()
    runs = read(SAMPLE)
    assert cells(runs) == {
        "n": [5, 5],
        "ranks": [2, 2],
        "threads": [1, 1],
        "region": ["main", "main/solve"],
        "time": [8, 7],
        "bytes_sent": [300, 300],
        "run": [1, 1],
    }
    assert runs.attrs["units"] == {"time": "s", "bytes_sent": "B"}
    assert [main_time(SAMPLE, reduce=reduce) for reduce in ("min", "mean", "sum")] == [6, 7, 14]
    assert main_time(SAMPLE, exclusive=True) == 4


@pytest.mark.parametrize(
    ("folder", "parameters"),
    [
        ("app.n5.ranks4.r1", {"n": 5, "ranks": 4}),
        ("mm.a1,1.b1,2.c1,3.r1", {"a": 1.1, "b": 1.2, "c": 1.3}),
        ("x10y1z1", {"x": 10, "y": 1, "z": 1}),
        ("mm.x1.5y2.5", {"x": 1.5, "y": 2.5}),
        ("mm.x21.5,y21,5,z1.15.r12", {"x": 21.5, "y": 21.5, "z": 1.15}),
        ("bt-mz_sum.Grid_size=64_p2", {"Grid_size": 64, "p": 2}),
        ("app.a1.b2.c3.d4.e5.run3", {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}),
        ("scorep-20240101_1200_4711", {}),
    ],
)
def test_parameters_come_from_the_folder(folder, parameters, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / folder)
    Path("profile.cubex").write_bytes(archive())
    runs = read("profile.cubex")
    assert {name: runs[name][0] for name, role in runs.attrs["roles"].items() if role == "parameter"} == parameters


def test_compressed_members_are_read(read_content):
    assert list(read_content(archive(gzip.compress(ANCHOR), compressed(TIMES)))["time"]) == [8, 7]


@pytest.mark.parametrize(
    "members",
    [{"anchor": gzip.compress(ANCHOR + b" " * 30_000)}, {"times": compressed(bytes(32_000))}],
    ids=["xml", "data"],
)
def test_members_obey_the_size_limit(members, read_content, monkeypatch):
    monkeypatch.setattr(input_file, "UNPACKED_LIMIT", 20_000)
    with pytest.raises(PerfcastError, match="unpacks to more than"):
        read_content(archive(**members))


def test_derived_metrics_are_passed_over_and_their_stored_children_kept(read_content):
    derived = b'<metric id="7" type="POSTDERIVED"><uniq_name>comp</uniq_name><dtype>FLOAT</dtype><metric id="1"'
    anchor = ANCHOR.replace(b'<metric id="1" type="EXCLUSIVE"', derived).replace(
        b"bytes</uom>", b"bytes</uom></metric>"
    )
    runs = read_content(archive(anchor.replace(b"UINT64", b"UNSIGNED INTEGER")))
    assert runs[["time", "bytes_sent"]].to_numpy().tolist() == [[8, 300], [7, 300]]


def test_scalascas_summary_is_no_repeat_of_the_profile(tmp_path):
    for name, main in [("profile", 8), ("summary", 9)]:
        (tmp_path / f"{name}.cubex").write_bytes(archive(times=b"CUBEX.DATA" + struct.pack("<4d", main, 6, 7, 2)))
    assert list(read(tmp_path)["time"]) == [8, 7]


def test_several_call_trees_are_refused_with_a_remedy(read_content):
    with pytest.raises(PerfcastError, match=r"2 call trees.*cube_cut"):
        read_content(archive(ANCHOR.replace(b"</program>", b'<cnode id="2" calleeId="1"/></program>')))


@pytest.mark.parametrize("counts", [(1 << 50, 0, 0, 9), (1, 0, 0, 1 << 50), (1, 0, 0, -1)])
def test_a_size_beyond_the_data_is_damage(counts, read_content):
    with pytest.raises(PerfcastError, match="not a whole Cube 4 archive"):
        read_content(archive(times=b"ZCUBEX.DATA" + struct.pack("<4q", *counts) + zlib.compress(TIMES)))


def test_missing_values_are_refused(read_content):
    with pytest.raises(PerfcastError, match="values of time are cut off"):
        read_content(archive(times=b"CUBEX.DATA" + TIMES[:16]))


def test_public_profiles(shared):
    folder = shared / "formats/cube"
    kripke = folder / "apps/kripke.p8.d2.g32.r1"
    assert len(read(kripke)) == 14
    assert read(kripke)["ranks"][0] == 8
    assert [main_time(kripke), main_time(kripke, reduce="mean")] == approx([18.60063626375, 18.578938738906253])
    assert list(read(folder / "apps/bt-mz_sum.p2.r1").loc[0, ["p", "ranks", "threads"]]) == [2, 2, 4]

    threaded = folder / "simple_threaded/example.f1"
    assert [main_time(threaded, exclusive=True, reduce=reduce) for reduce in ("mean", "sum")] == approx([0.7, 2.8])

    single = read(folder / "single_parameter", exclusive=True)
    assert (single["x"].nunique(), single["region"].nunique()) == (9, 4)
    assert single.query("x == 1 and region == 'main'")["time"].item() == approx(3.1883e-05)
    formats = read(folder / "allowed_formats")
    assert (len(formats[["x", "y", "z"]].drop_duplicates()), formats["run"].nunique()) == (7, 10)
