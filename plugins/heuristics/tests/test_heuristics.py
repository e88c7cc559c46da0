import csv
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import cutlass_library
import pytest
from cutlass_library import heuristics, sm90_utils
from cutlass_library.heuristics_provider import MatmulHeuristics
from cutlass_library.library import MathInstruction, OpcodeClass, TileDescription
from cutlass_swizzle_heuristics import Provider

import cutlass_swizzle as cs


def problem(m=4096, n=4096, k=4096, dtype="bf16", **fields):
    types = {"dtype_a": dtype, "dtype_b": dtype, "dtype_d": "f32" if dtype == "f32" else "bf16"}
    return {"m": m, "n": n, "k": k, **types, "layout": "tnn", **fields}


def configs(provider, count=4, **fields):
    return heuristics.get_gemm_configs([problem(**fields)], provider, count)[0]["configs"]


def shape(config, name):
    return tuple(int(config[f"{name}_{axis}"]) for axis in "mnk")


def generate(folder, problems, *flags):
    (folder / "problems.json").write_text(json.dumps(problems))
    command = [
        Path(sys.executable).with_name("cutlass-swizzle-generator"),
        *("--heuristics-problems-file", "problems.json", "--heuristics-testlist-file", "tests.csv"),
        *("--heuristics-configs-per-problem", "2", "--cuda-version", "12.9", *flags),
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader((folder / "tests.csv").read_text().splitlines())), done.stderr


@pytest.mark.filterwarnings("ignore::cutlass_swizzle.InputWarning")
@pytest.mark.parametrize("dtype", ["bf16", "e4m3"])
@pytest.mark.parametrize("sizes", [(16, 4096, 14336), (208, 1024, 8192), (8192, 8192, 8192)])
def test_the_generator_drops_none_of_our_tiles(sizes, dtype):
    found = configs(Provider("H100_SXM"), 40, dtype=dtype, **dict(zip("mnk", sizes, strict=True)))
    assert len({(shape(c, "cta_tile"), shape(c, "cluster")) for c in found}) == 40
    seconds = [config["estimated_runtime"] for config in found]
    assert seconds == sorted(seconds)
    for config in found:
        types = (config[f"dtype_{name}"] for name in ("a", "b", "acc"))
        instruction = MathInstruction([0, 0, 0], *types, OpcodeClass.TensorOp)
        tile, cluster = shape(config, "cta_tile"), shape(config, "cluster")
        described = TileDescription(tile, 0, [0, 0, 0], instruction, 90, 90, cluster)
        assert sm90_utils.is_tile_desc_valid(described), config
        assert tile[1] in (16, 32, 64, 96, 128, 192, 256)  # the others need a macro


@pytest.mark.parametrize("sizes", [(16384, 2048, 4096), (2048, 16384, 4096), (128, 128, 65536)])
def test_the_time_is_that_of_what_the_dict_says(sizes):
    sides = dict(zip("mnk", sizes, strict=True))
    for config in configs(Provider("H100"), **sides):
        along = {"along_m": "M", "along_n": "N"}[config["raster_order"]]
        kernel = {
            "tile": shape(config, "cta_tile"),
            "cluster": shape(config, "cluster")[:2],
            "functor": f"Sm90Along{along}{config['swizzle_size']}",
            "split_k": config["split_k_slices"],
        }
        built = [kernel | {"decomposition": "heuristic"}]
        if config["split_k_slices"] == 1:
            built += [kernel | {"mainloop": loop} for loop in ("cooperative", "pingpong")]
        picks = cs.choose(sides | {"dtype": "bf16", "layout_c": "column"}, among=built)
        assert config["estimated_runtime"] in [pick.seconds for pick in picks]


@pytest.mark.filterwarnings("ignore::cutlass_swizzle.InputWarning")
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (False, False, "bf16", 8)),
        ({"beta": 0.5, "dtype_d": "f32"}, (False, True, "f32", 8)),
        ({"dtype": "e4m3"}, (True, False, "bf16", 16)),
        ({"dtype": "e4m3", "use_fast_acc": False, "dtype_d": "e4m3"}, (False, False, "e4m3", 16)),
    ],
)
def test_the_model_is_asked_about_the_callers_gemm(given, expected):
    with mock.patch.object(cs, "choose", wraps=cs.choose) as choose:
        assert configs(Provider("H100"), 1, **given)
    asked = [call.args[0] for call in choose.call_args_list]
    assert {(p.fast_accum, p.residual, p.dtypes[2], p.alignment_a) for p in asked} == {expected}


@pytest.mark.filterwarnings("ignore::cutlass_swizzle.InputWarning")
def test_accurate_sums_get_tiles_with_room_for_a_second_accumulator():
    def largest(use_fast_acc):
        found = configs(Provider("H100"), 8, dtype="e4m3", use_fast_acc=use_fast_acc)
        assert {config["use_fast_acc"] for config in found} == {use_fast_acc}
        return max(config["cta_tile_m"] * config["cta_tile_n"] for config in found)

    assert largest(False) < 128 * 256 == largest(True)


def test_the_keys_are_nvidias():
    ours, theirs = (configs(each("H100_SXM"))[0] for each in (Provider, MatmulHeuristics))
    assert ours.keys() == theirs.keys()


@pytest.mark.parametrize(
    ("gpu", "fields", "reason"),
    [
        ("H100_SXM", {"dtype": "f32"}, "not f32 by f32"),
        ("H100_SXM", {"dtype": "f16", "dtype_acc": "f16", "dtype_d": "f16"}, "in f16"),
        ("H100_SXM", {"alignment_a": 2}, "16 bytes"),
        ("H100_SXM", {"beta": 1, "dtype_c": "f32"}, "not f32 added to bf16"),
        ("RTX_5090", {}, "sm90 and sm100"),
        ("GB200_NVL", {}, "Unknown device"),
    ],
)
def test_what_is_not_modelled_is_left_to_nvidia_with_one_warning(gpu, fields, reason):
    provider = Provider(gpu)
    with pytest.warns(cs.InputWarning, match=reason) as said:
        answers = [configs(provider, **fields) for _ in range(2)]
    assert len(said) == 1
    for ours, theirs in zip(answers[1], configs(MatmulHeuristics(gpu), **fields), strict=True):
        assert shape(ours, "cta_tile") == shape(theirs, "cta_tile")
        assert ours["estimated_runtime"] == theirs["estimated_runtime"]
    assert answers[0]


def test_without_nvidias_provider_such_a_problem_gets_no_kernel(monkeypatch):
    monkeypatch.setitem(sys.modules, "nvMatmulHeuristics", None)
    with pytest.warns(cs.InputWarning, match="get no kernel"):
        assert configs(Provider("H100"), dtype="f32") == []


def test_a_card_that_nvidia_lacks_is_not_mistaken_for_another():
    with pytest.warns(cs.InputWarning, match="does not know H800"):
        assert configs(Provider("H800"), dtype="f32") == []


def test_the_command_writes_our_picks_and_nothing_else(tmp_path):
    flags = ("--architectures", "90a", "--heuristics-gpu", "H100_SXM")
    rows, said = generate(tmp_path, [problem(), problem(dtype="f32")], *flags)
    assert said.count("left to nvMatmulHeuristics") == 1
    ours = {shape(row, "cta_tile") for row in rows if row["dtype_a"] == "bf16"}
    assert ours == {shape(config, "cta_tile") for config in configs(Provider("H100"), 2)}
    written = {file.stem for file in tmp_path.rglob("cutlass3x*.cu")}
    assert written == {row["operation_name"] for row in rows}


@pytest.mark.parametrize(
    ("architecture", "device", "ending"),
    [("90a", "H200", "align8_warpspecialized_cooperative_epi_tma"), ("100a", "B200", "")],
)
def test_a_kernel_that_the_generator_writes_compiles(tmp_path, architecture, device, ending):
    rows, _ = generate(tmp_path, [problem()], "--architectures", architecture, "--device", device)
    name = next(row["operation_name"] for row in rows if row["operation_name"].endswith(ending))
    (source,) = tmp_path.rglob(f"{name}.cu")
    folders = ("include", "tools/util/include", "tools/library/include", "tools/library/src")
    nvcc = shutil.which("nvcc") or Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
    curand = importlib.metadata.distribution("nvidia-curand").locate_file("nvidia/cu13/include")
    command = [
        *(nvcc, "-std=c++17", "--expt-relaxed-constexpr", "-DNDEBUG", "-c", source),
        f"-gencode=arch=compute_{architecture},code=sm_{architecture}",
        *(f"-I{cutlass_library.source_path}/{folder}" for folder in folders),
        # Searched last, since PyTorch puts the headers of its own CUDA version there too.
        *(f"-Xcompiler=-idirafter,{curand}", "--resource-usage"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert " 0 bytes spill stores" in done.stderr
