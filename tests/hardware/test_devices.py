import json

import pytest
from support import ROOT

import cutlass_swizzle as cs
from cutlass_swizzle._hardware.card_names import OTHER_NAMES
from cutlass_swizzle._hardware.devices import preset_for_card, presets

pytestmark = pytest.mark.filterwarnings("error")
H100 = {"sm_count": 132, "l2_bytes": 50 * 2**20, "dram_bytes_per_second": 3.35e12}


@pytest.mark.parametrize(
    ("card", "preset", "sms", "gigabytes_per_second"),
    [
        ("NVIDIA A100-SXM4-80GB", "A100", 108, 2039),
        ("NVIDIA A100-SXM4-40GB", "A100 40GB", 108, 1555),
        ("A100-PCIE-40GB", "A100 40GB", 108, 1555),
        ("A100 40 GB", "A100 40GB", 108, 1555),
        ("a100_40gb", "A100 40GB", 108, 1555),
        ("NVIDIA A100 80GB PCIe", "A100 80GB PCIe", 108, 1935),
        ("NVIDIA A10", "A10", 72, 600),
        ("NVIDIA L20", "L20", 92, 864),
        ("NVIDIA L40S", "L40S", 142, 864),
        ("NVIDIA H20", "H20", 78, 4000),
        ("NVIDIA H800", "H800", 132, 3350),
        ("NVIDIA H100 80GB HBM3\n", "H100", 132, 3350),
        ("GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0a1b-80gb)", "H100", 132, 3350),
        ("NVIDIA H100 PCIe", "H100 PCIe", 114, 2000),
        ("NVIDIA H100 NVL", "H100 NVL", 132, 3900),
        ("NVIDIA H200 NVL", "H200 NVL", 132, 4800),
        ("NVIDIA GH200 480GB", "GH200", 132, 4000),
        ("NVIDIA B200", "B200", 148, 7672),
        ("NVIDIA B300 SXM6 AC", "B300", 148, 7672),
        ("NVIDIA GeForce RTX 4090", "RTX 4090", 128, 1008),
        ("NVIDIA GeForce RTX 5090", "RTX 5090", 170, 1792),
        ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", "RTX PRO 6000", 188, 1792),
        ("NVIDIA GB10", "GB10", 48, 273),
    ],
)
def test_cards_as_the_driver_names_them(card, preset, sms, gigabytes_per_second):
    device = cs.get_device(card)
    assert device is preset_for_card(card) is cs.get_device(preset)
    assert (device.name, device.sm_count) == (preset, sms)
    assert device.dram_bytes_per_second == gigabytes_per_second * 1e9


@pytest.mark.parametrize(
    ("card", "advice"),
    [
        ("NVIDIA A10G", "A10"),
        ("NVIDIA A10-24Q", "A10"),
        ("NVIDIA H800 PCIe", "H800"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "RTX PRO 6000"),
        ("NVIDIA GH200 144G HBM3e", "GH200"),
        ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", "H100 PCIe"),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", "RTX 4090"),
        ("NVIDIA VR200", "device file"),
    ],
)
def test_a_different_card_is_not_taken_for_its_relative(card, advice):
    assert preset_for_card(card) is None
    with pytest.raises(cs.InputError, match=f"Unknown device.*\\. .*{advice}"):
        cs.get_device(card)


@pytest.mark.parametrize("name", presets())
def test_a_preset_cites_each_figure_and_keeps_its_names(name):
    device = presets()[name]
    uncited = {"format_version", "name", "compute_capability", "sources"}
    assert device.model_fields_set - uncited <= device.sources.keys()
    assert all(
        cs.get_device(other.lower()) is device for other in [name, *OTHER_NAMES.get(name, [])]
    )
    assert cs.Device(**device.model_dump()) == device


@pytest.mark.parametrize(
    ("name", "shared_bytes", "fp8_teraflops"),
    [
        ("A100 40GB", 166_912, 0),
        ("A10", 101_376, 0),
        ("L20", 101_376, 239),
        ("H20", 232_448, 296),
        ("B300", 232_448, 4500),
        ("RTX 5090", 101_376, 419),
        ("GB10", 101_376, 250),
    ],
)
def test_shared_memory_and_fp8(name, shared_bytes, fp8_teraflops):
    device = cs.get_device(name)
    assert (device.block_shared_limit, (device.fp8_peak or 0) / 1e12) == (
        shared_bytes,
        fp8_teraflops,
    )


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("f16_flops", 989.4),
        ("f16_flops", True),
        ("f16_flops", 1e-300),
        ("f16_flops", 989.4e15),
        ("fp8_flops", 1979),
        ("dram_bytes_per_second", 3350),
        ("l2_bytes", 50),
        ("l2_bytes", 51_200),
        ("compute_capability", 900),
        ("shared_bytes_per_block", 227),
    ],
)
def test_a_figure_in_the_wrong_unit_is_named(tmp_path, field, value):
    (path := tmp_path / "card.json").write_text(json.dumps(H100 | {field: value}))
    with pytest.warns(cs.InputWarning, match=f"{field} = .* fits no real GPU") as caught:
        assert getattr(cs.get_device(path), field) == value
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("given", [90, 9, 9.0, 90.0, "9.0", "90", [9, 0], "sm_90a"])
def test_compute_capability_as_people_write_it(given):
    assert cs.Device(sm_count=1, compute_capability=given).compute_capability == 90


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"sm_count": 8,}', "not valid JSON: .* line 1"),
        (b"\x1f\x8b\x08\xff", "not valid JSON"),
        (b'{"sm_count": 8, "f16_flop": 1e15}', "Did you mean f16_flops"),
        (b"[8]", "Expected a Device"),
    ],
)
def test_a_bad_device_file_is_named_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "card.json").write_bytes(content)
    with pytest.raises(cs.InputError, match=f"card.json.*{cause}"):
        cs.get_device(path)


def test_the_manual_lists_every_preset_with_its_figures():
    page = (ROOT / "docs/devices.md").read_text(encoding="utf-8")
    for name, device in presets().items():
        figures = (
            device.compute_capability / 10,
            device.sm_count,
            device.l2_bytes / 2**20,
            device.dram_bytes_per_second / 1e9,
            device.f16_flops / 1e12,
        )
        assert f"| `{name}` | " + " | ".join(f"{figure:g}" for figure in figures) in page


@pytest.mark.parametrize(
    ("card", "preset"),
    [
        ("NVIDIA GB200", "GB200"),
        ("NVIDIA GB300", "GB300"),
        ("NVIDIA H20-3e", "H20-3e"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "RTX PRO 6000 Server"),
    ],
)
def test_a_variant_with_figures_of_its_own_has_its_own_preset(card, preset):
    assert cs.get_device(card).name == preset
