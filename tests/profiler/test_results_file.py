"""Results files: resuming loses nothing, and every version opens whole."""

import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TESTS

import cutlass_swizzle as cs

PROBLEMS = [{"m": m, "n": 512, "k": 512} for m in (128, 256, 384)]
PAIR = ["Identity1", "Identity2"]
VERSION_1 = TESTS / "data/format_1/results.jsonl"


@given(st.floats(0, 1))
def test_a_file_cut_anywhere_resumes_whole(card, share):
    (path := Path("cut.jsonl")).unlink(missing_ok=True)
    cs.profile(PROBLEMS, PAIR, output=path, seconds=1e-6, progress=False)
    whole = path.read_bytes()
    path.write_bytes(whole[: round(share * len(whole))])
    cs.profile(PROBLEMS, PAIR, output=path, seconds=1e-6, progress=False)
    assert path.read_bytes() == whole


@pytest.mark.parametrize("content", ["my notes", '{"format_version": 4}\n'])
def test_another_file_is_refused_and_left_alone(card, content):
    Path("other").write_text(content)
    with pytest.raises(cs.SwizzleError, match="line 1"):
        cs.profile(PROBLEMS, PAIR, output="other")
    assert Path("other").read_text() == content


def test_format_1_results_open_whole():
    lines = (TESTS / "data/format_1/results.jsonl").read_text().splitlines()
    records = cs.read_profile(TESTS / "data/format_1/results.jsonl")
    for line, record in zip(lines, records, strict=True):
        opened = record.model_dump(mode="json", exclude_unset=True)
        for result in opened["results"]:
            del result["config"]  # which a test below holds to the record's kernel
        assert opened == json.loads(line) | {"format_version": 3}


def test_format_1_results_name_whole_configurations():
    first = cs.read_profile(VERSION_1)[0]
    timing = first.timings()[0]
    assert timing.config == cs.Config(
        kernel="gemm_universal", tile=(128, 128, 32), functor="Identity1"
    )
    assert (timing.seconds, timing.occupancy) == (first.results[0].median, 2)
    assert first.peer_seconds is None


def test_format_2_results_open_whole():
    path = TESTS / "data/format_2/results.jsonl"
    for line, record in zip(path.read_text().splitlines(), cs.read_profile(path), strict=True):
        opened = record.model_dump(mode="json", exclude_unset=True)
        assert opened == json.loads(line) | {"format_version": 3}
        assert record.peer_seconds and record.timings()


def test_format_2_fp8_results_stay_fast_and_keep_their_result_type(tmp_path):
    record = json.loads((TESTS / "data/format_2/results.jsonl").read_text().splitlines()[0])
    record["problem"] = {"m": 64, "n": 64, "k": 64, "dtype": "e4m3"}
    (file := tmp_path / "results.jsonl").write_text(json.dumps(record))
    (old,) = cs.read_profile(file)
    assert (old.problem.fast_accum, old.problem.dtypes) == (True, ("e4m3",) * 3)
    file.write_text(old.model_dump_json())
    assert cs.read_profile(file) == [old]
    file.write_text(json.dumps(record | {"format_version": 3}))
    (new,) = cs.read_profile(file)
    assert (new.problem.fast_accum, new.problem.dtypes[2]) == (False, "bf16")


def test_a_run_adds_to_a_format_1_file(card):
    Path("old.jsonl").write_bytes(VERSION_1.read_bytes())
    (new,) = cs.profile(PROBLEMS[0], PAIR, output="old.jsonl")
    assert cs.read_profile("old.jsonl") == [*cs.read_profile(VERSION_1), new]


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
@pytest.mark.parametrize("ending", [b"", b"\n", b'\n{"format_version":2,"mo'])
def test_other_line_ends_survive_a_resume(card, line_end, ending):
    path = Path("out.jsonl")
    earlier = cs.profile(PROBLEMS[:2], PAIR, output=path)
    content = path.read_bytes().rstrip().replace(b"\n", line_end)
    path.write_bytes(b"\xef\xbb\xbf" + content + ending.replace(b"\n", line_end))
    records = cs.profile(PROBLEMS, PAIR, output=path)
    assert records[:2] == earlier
    assert cs.read_profile(path) == records
    assert card.benched == [128, 256, 384]


def test_a_failed_run_leaves_the_file_as_it_was(card):
    content = VERSION_1.read_bytes() + b'{"format_version":1,"mo'
    Path("out.jsonl").write_bytes(content)
    with pytest.raises(cs.SwizzleError, match="cannot build"):
        cs.profile(PROBLEMS[0], [cs.Config(tile=(128, 48, 64))], output="out.jsonl")
    assert Path("out.jsonl").read_bytes() == content


@pytest.mark.parametrize("damage", [slice(40, 90), slice(-20, None), slice(0, 2)])
def test_a_damaged_archive_is_named(tmp_path, cli, damage):
    content = bytearray(gzip.compress(VERSION_1.read_bytes()))
    content[damage] = b"\xff" * 9
    (path := tmp_path / "results.jsonl.gz").write_bytes(content)
    code, _, error = cli("profile", "--read", path)
    assert (code, f"Cannot read {path}" in error) == (2, True)


@pytest.mark.parametrize(
    ("field", "value"), [("sm_count", 0), ("check_flops", float("nan")), ("l2_bytes", -1)]
)
def test_an_impossible_card_is_named(tmp_path, field, value):
    record = json.loads(VERSION_1.read_text().splitlines()[0])
    record["card"][field] = value
    (path := tmp_path / "results.jsonl").write_text(json.dumps(record))
    with pytest.raises(cs.SwizzleError, match=f"line 1.*{field}"):
        cs.read_profile(path)


def test_a_functor_that_is_not_installed_is_still_reported(tmp_path, cli):
    (path := tmp_path / "r.jsonl").write_text(VERSION_1.read_text().replace("Identity2", "Gone"))
    code, out, _ = cli("profile", "--read", path)
    assert (code, "Gone" in out) == (0, True)


def test_runs_in_different_kernels_are_reported_apart(cli):
    lines = cli("profile", "--read", VERSION_1)[1].splitlines()
    assert lines[0] == ("512 x 3072 x 8192, f16; gemm_universal 128x128x32, cluster 1x1; burst")
    assert lines[3].split() == ["StreamK", "77.0", "0.8%", "335", "61.9"]
    assert "512 x 3072 x 8192, f16; sm90 128x256x64, cluster 2x1; burst" in lines
