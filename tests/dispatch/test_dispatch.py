import itertools
import json
import math
import runpy
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TESTS, paste_config

import cutlass_swizzle as cs
from cutlass_swizzle._dispatch.samples import ladder
from cutlass_swizzle._dispatch.selection import best_sets, serving
from cutlass_swizzle._search.picks import described

STORED = TESTS / "data/dispatch/format_1.json"
ODD_NAME = 'up "*/\n#error é\u2028 ${x} """ ??/\\'
RCR, CCR = "bf16_bf16_bf16_rcr", "bf16_bf16_bf16_ccr"
LAYERS = [(1024, 4096, 1, RCR), (1024, 4096, 1, CCR), (1024, 4096, 3, RCR), (8192, 512, 1, RCR)]


def gemms(ms, n=4096, k=4096, **fields):
    return [cs.GemmProblem(m=m, n=n, k=k, **{"dtype": "bf16"} | fields) for m in ms]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    rows = [
        {"name": ODD_NAME, "m": m, "n": n, "k": k, "batch": batch, "layout": operands[-3:]}
        for n, k, batch, operands in LAYERS
        for m in (8, 304)
    ]
    file = tmp_path_factory.mktemp("mixed") / "shapes.json"
    file.write_text(json.dumps(rows))
    return cs.dispatch_table(cs.read_shapes(file, dtype="bf16"), budget=5)


def header_answers(table, folder, questions):
    """From the part of the header that needs no CUTLASS."""
    table.write(folder / "2 odd-name.h")
    lookup, _ = (folder / "2 odd-name.h").read_text("ascii").split("// From here on")
    (folder / "lookup.h").write_text(lookup)
    calls = "".join(
        f"ask({{{m}, {n}, {k}, {batch}, Operands::{operands}}});\n"
        for m, n, k, batch, operands in questions
    )
    (folder / "ask.cpp").write_text(
        '#include <cstdio>\n#include "lookup.h"\nusing namespace dispatch_2_odd_name;\n'
        "void ask(Problem p) { auto *it = lookup(p);\n"
        '  printf("%d %s\\n", it ? it->kernel : -1, it ? it->name : ""); }\n'
        f"int main() {{\n{calls}}}\n"
    )
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["g++", *flags, "ask.cpp", "-o", "ask"], cwd=folder, check=True)
    return subprocess.check_output([folder / "ask"], text=True).splitlines()


def test_the_three_forms_agree_on_every_m(mixed, tmp_path):
    absent = [(1024, 4096, 2, RCR), (8192, 512, 1, CCR), (8, 8, 1, RCR), (9000, 512, 1, RCR)]
    questions = [(m, *layer) for layer in LAYERS for m in range(-1, 310)]
    questions += [(64, *layer) for layer in absent]
    mixed.write(tmp_path / "table.json")
    mixed.write(tmp_path / "table.py")
    reopened = cs.DispatchTable.read(tmp_path / "table.json")
    assert reopened == mixed and reopened.layers[0].names == (ODD_NAME,)
    lookup = runpy.run_path(str(tmp_path / "table.py"))["lookup"]
    for question, line in zip(questions, header_answers(mixed, tmp_path, questions), strict=True):
        m, *layer = question
        config, choice = reopened.lookup(*question), lookup(*question[:4], operands=question[4])
        if tuple(layer) in LAYERS and 8 <= m <= 304 and (layer[3] == RCR or m % 8 == 0):
            assert cs.Config(**choice.config) == config
            assert line == f"{choice.kernel} {described(config)}"
            assert mixed.kernels[choice.kernel].tile == config.tile
        else:
            assert (config, choice, line) == (None, None, "-1 ")
    with pytest.raises(cs.InputError, match="Say which operands"):
        mixed.lookup(64, 1024, 4096)


@pytest.mark.parametrize("device, last", [("H100", 2048), ("A100", 64), ("H200", 64)])
def test_the_losses_are_what_choose_predicts(device, last):
    shapes = gemms([1, 16, last])
    table = cs.dispatch_table(shapes, budget=3, device=device)
    served = [table.lookup(*each.gemm_size) for each in shapes]
    total = sum(
        cs.choose(shape, device=device, among=[config])[0].seconds
        for shape, config in zip(shapes, served, strict=True)
    )
    free = sum(cs.choose(shape, device=device)[0].seconds for shape in shapes)
    # The table's yardstick also counts what choose passes over, as extended_mma's small gains.
    assert -0.0001 <= table.losses[-1].total - (total / free - 1) <= 0.025
    means = [each.mean for each in table.losses]
    assert means == sorted(means, reverse=True) and 0 <= means[-1] <= table.losses[-1].worst

    def compiled(served):
        config = table.lookup(served.last_m, 4096, 4096)
        return paste_config(config, shapes[0]).split("make_arguments")[0]

    builds = set(map(compiled, table.layers[0].ranges))
    assert len(builds) == len(table.kernels) == table.losses[-1].kernels <= 3


def test_weights_decide_which_end_one_kernel_serves(tmp_path):
    def tile_area(decode, prefill):
        file = tmp_path / "shapes.csv"
        file.write_text(f"m,n,k,weight\n1,4096,4096,{decode}\n8192,8192,4096,{prefill}\n")
        (kernel,) = cs.dispatch_table(cs.read_shapes(file), budget=1).kernels
        return kernel.tile[0] * kernel.tile[1]

    assert tile_area(1000, 1) < tile_area(1, 1000)


def test_an_unaligned_layer_gets_an_older_kernel_and_a_note_of_its_own():
    table = cs.dispatch_table(gemms([8]) + gemms([8], n=50257))
    assert [config.kernel for config in table.kernels] == ["sm90", "gemm_universal"]
    assert any(note.startswith("For N 50257, K 4096: ") for note in table.caveats)


def test_what_no_table_holds_is_left_out_aloud():
    others = [cs.GroupedProblem(m=[8, 16], n=512, k=512), *gemms([8], k=4097)]
    others += gemms([8], dtype="s8") + gemms([7], layout_a="column")
    with pytest.warns(cs.InputWarning) as caught:
        table = cs.dispatch_table(gemms([8]) + others)
    assert len(caught) == len(table.left_out) == 4 and len(table.layers) == 1
    assert [each.split(":")[0] for each in table.left_out] == [f"shape {i}" for i in range(2, 6)]
    with pytest.raises(cs.InputError, match=r"No shape .* dense and batched"):
        cs.dispatch_table(others)


@pytest.mark.parametrize(
    "shapes, options, message",
    [
        ("shapes.csv", {}, "read_shapes"),
        ([], {}, "No shape"),
        (gemms([8]), {"budget": 0}, "budget"),
        (gemms([8]), {"kernel": "triton"}, "CUTLASS's kernels"),
        (gemms([8]) + gemms([8], dtype="f16"), {"budget": 1}, "too small"),
        ([it for n in range(1, 99) for it in gemms([1, 9999], n=8 * n)], {}, "over 10,000"),
    ],
)
def test_refusals(shapes, options, message):
    with pytest.raises(cs.SwizzleError, match=message):
        cs.dispatch_table(shapes, **options)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"format_version": 1', '"format_version": 3', "has format 3"),
        ('"first_m": 9', '"first_m": 8', "overlap"),
        ('"last_m": 8, "kernel": 0', '"last_m": 8, "kernel": 2', "each kernel"),
        (', "decomposition": "stream_k"}', "}", "one build"),
        ('"Sm90AlongM4"', '"Sm90AlongM4\\"; int x;"', "Unknown"),
        ("bf16_rcr", "bf16_rcr }; int x;", "operands"),
        ("bf16_rcr", "bf16_ccr", "m_multiple of 8"),
        ('"layers"', '"layers', "not a dispatch table"),
    ],
)
def test_a_damaged_table_is_refused(old, new, message, tmp_path):
    (file := tmp_path / "table.json").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(cs.InputError, match=message):
        cs.DispatchTable.read(file)


def test_the_command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = {"model_type": "llama", "hidden_size": 512, "intermediate_size": 1024}
    model |= {"vocab_size": 2048, "num_hidden_layers": 2, "num_attention_heads": 8}
    config = tmp_path / "config.json"
    config.write_text(before := json.dumps(model | {"dtype": "bfloat16"}))
    making = ("dispatch", "--shapes", ".", "--tp", 2, "--tokens", "1,32", "--budget", 2)
    code, text, _ = cli(*making, "-o", "t.json", "-o", "t.h")
    assert code == 0 and "gate_up_proj" in text and "N 1024, K 512" in text and "predicted" in text
    header = (tmp_path / "t.h").read_text()
    assert cli("dispatch", "--read", "t.json", "-o", "t.cuh")[1] == text
    assert (tmp_path / "t.cuh").read_text() == header
    stored = json.loads((tmp_path / "t.json").read_text())
    assert json.loads(cli(*making, "--json")[1]) == stored

    for words, message in [
        ((*making, "-o", "config.json"), "overwrite an input"),
        (("dispatch", "--read", "t.json", "-o", "./t.json"), "overwrite an input"),
        (("dispatch", "--read", "t.json", "--budget", 1), "--budget has no effect"),
        (("dispatch", "--read", "config.json"), "not a dispatch table"),
        ((*making, "-o", "new.h", "-o", "t.txt"), "End it in .json"),
    ]:
        code, _, error = cli(*words)
        assert code == 2 and message in error
    assert config.read_text() == before and not (tmp_path / "new.h").exists()


@given(st.sets(st.integers(1, 5000), min_size=1, max_size=4), st.sampled_from([1, 8, 16]))
def test_the_ladder_spans_the_listed_m_in_small_steps(counts, multiple):
    listed = {count * multiple for count in counts}
    rungs = ladder(listed, multiple)
    assert listed <= set(rungs) and (rungs[0], rungs[-1]) == (min(listed), max(listed))
    assert all(m % multiple == 0 for m in rungs)
    assert all(high - low <= max(16, low / 16) for low, high in itertools.pairwise(rungs))


@given(st.integers(0, 10**6))
def test_no_exchange_betters_a_set_and_every_m_is_served_near_its_best(seed):
    random = np.random.default_rng(seed)
    ratios, weights = 1 + random.random((9, 20)) ** 2, random.random(20)

    def cost(rows):
        return np.log(ratios[rows].min(axis=0)) @ weights

    sets = list(best_sets(ratios, weights, 3))
    assert [len(set(rows)) for rows in sets] == [1, 2, 3]
    for rows, other in itertools.product(sets, range(9)):
        for kept in itertools.combinations(rows, len(rows) - 1):
            assert cost(rows) <= cost([*kept, other]) + 1e-9
    ratios[0, 3] = math.inf
    assert (ratios[serving(ratios), range(20)] <= 1.005 * ratios.min(axis=0)).all()


def test_a_stored_fp8_table_keeps_its_fast_sums_and_its_names(tmp_path):
    table = cs.DispatchTable.read(TESTS / "data/dispatch/format_1_fp8.json")
    stored = json.loads((TESTS / "data/dispatch/format_1_fp8.json").read_text())
    assert [it.operands for it in table.layers] == [it["operands"] for it in stored["layers"]]
    table.write(tmp_path / "again.json")
    cs.DispatchTable.read(tmp_path / "again.json").write(tmp_path / "table.h")
    assert (tmp_path / "table.h").read_text().count("FP8FastAccum") == len(table.kernels)


def test_a_stored_split_that_rounds_partial_sums_opens_but_is_not_written_out(tmp_path):
    table = cs.DispatchTable.read(TESTS / "data/dispatch/format_1_split_k.json")
    assert max(each.split_k for layer in table.layers for each in layer.ranges) > 1
    with pytest.raises(cs.InputError, match="partial sums through C"):
        table.write(tmp_path / "table.h")


def test_scales_reach_the_header_and_a_layer_with_no_kernel_is_left_out(tmp_path):
    scaled = dict(m=64, n=1024, k=1024, dtype="e4m3", scaling="block")
    with pytest.warns(cs.InputWarning, match="shape 2: .* not for bf16 x u4"):
        table = cs.dispatch_table([scaled, dict(m=64, n=64, k=64, dtype="bf16", dtype_b="u4")])
    table.write(tmp_path / "table.h")
    assert [layer.operands for layer in table.layers] == ["e4m3_e4m3_bf16_rcr_block"]
    assert "FP8Blockwise" in (tmp_path / "table.h").read_text()


def test_a_parallel_split_cuts_no_tile_at_a_large_m():
    shapes = [dict(m=m, n=1536, k=17920) for m in (*range(128, 257, 8), 16384)]
    table = cs.dispatch_table(shapes, budget=1)
    few, many = (table.lookup(m, 1536, 17920) for m in (200, 16384))
    assert (few.parallel_split_k, few.split_k > 1, many.split_k) == (True, True, 1)
