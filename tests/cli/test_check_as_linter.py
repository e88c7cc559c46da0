import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from lint.sound_kernels import changed, faulty, sound
from manual.pages import example
from support import ROOT, TESTS

OVERFLOWING, UNWRITTEN = faulty("gated_act"), faulty("head_scores")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def check(cli):
    def run(*words):
        code, out, _ = cli("check", "--json", *words)
        return code, [each["status"] for each in json.loads(out)["results"]]

    return run


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def settings(text):
    write({"pyproject.toml": f"[tool.cutlass-swizzle]\n{text}"})


def test_a_finding_has_its_place_its_line_a_witness_and_a_fix(cli):
    write({"k.py": OVERFLOWING})
    code, out, _ = cli("check", "k.py")
    line = int(re.search(r"^k\.py:(\d+):\d+: SWZ501 ", out, re.M)[1])
    assert code == 1 and f"{line} | {OVERFLOWING.splitlines()[line - 1]}" in out
    assert "= witness: " in out and "= fix: " in out
    assert out.endswith("Found 1 fault: 1 SWZ501.\n1 refuted\n")
    (result,) = json.loads(cli("check", "k.py", "--json")[1])["results"]
    assert [(x["kind"], x["line"], bool(x["witness"])) for x in result["findings"]] == [
        ("overflow", line, True)
    ]


def test_a_folder_is_the_same_in_parallel_and_lists_what_it_does_not_read(cli):
    helper = "@triton.jit\ndef remap(pid, count):\n    return pid % 8 * (count // 8) + pid // 8\n"
    files = {"a.py": sound("gated_act"), "b/b.py": UNWRITTEN, "c.cu": "__global__ void f() {}"}
    write(files | {"d.py": "@cute.kernel\ndef f(): pass", "e.py": helper, "f.py": "x = 1"})
    code, out, _ = cli("check", ".", "--jobs", 2)
    assert (code, out) == cli("check", ".", "--jobs", 1)[:2]
    assert out.endswith("1 refuted, 1 proved, 3 skipped\n")
    assert all(word in out for word in ("CUDA C++", "CuTe DSL", "e.py:remap: skipped"))


@pytest.mark.parametrize(
    ("comment", "code"),
    [("noqa: SWZ501", 0), ("NOQA:E501,swz501", 0), ("noqa", 1), ("noqa: SWZ101", 1)],
)
def test_a_comment_silences_one_finding_and_proves_nothing(check, comment, code):
    (line,) = (x for x in OVERFLOWING.splitlines() if "program_id" in x)
    write({"k.py": changed(OVERFLOWING, line, f"{line}  # {comment}")})
    assert check("k.py") == (code, ["refuted" if code else "partial"])


def test_a_projects_settings(check):
    write({"src/k.py": OVERFLOWING, "src/old/k.py": UNWRITTEN})
    assert check("src") == (1, ["refuted", "refuted"])
    for text in ('ignore = ["overflow"]', "max-elements = 2147483647"):
        settings(f'exclude = ["src/old/"]\n{text}')
        assert check("src") == (0, ["proved"])
    settings('ignore = ["SWZ5"]')
    assert check("src/k.py", "--select", "SWZ501") == (1, ["refuted"])


def test_a_bound_on_a_variable(check):
    write({"k.py": faulty("lm_head_2")})
    assert check("k.py") == (1, ["refuted"])
    settings("bounds = { n_tokens = 4096, vocab = 262144 }")
    assert check("k.py") == (0, ["proved"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('ignore = ["SWZ9"]', "'SWZ9' is none of the codes"),
        ("ignroe = []", "ignroe"),
        ("max-elements = 0", "max_elements"),
        ("select = [", "pyproject.toml"),
    ],
)
def test_bad_settings_are_refused(cli, text, message):
    write({"k.py": OVERFLOWING})
    settings(text)
    code, _, error = cli("check", "k.py")
    assert code == 2 and message in error


def test_a_baseline_accepts_old_findings_wherever_they_move(check, monkeypatch):
    write({"src/a.py": OVERFLOWING, "src/b.py": UNWRITTEN})
    settings('baseline = "known.json"')
    assert check("src", "--write-baseline") == (0, ["partial", "partial"])
    assert Path("known.json").read_text() == (TESTS / "data/baseline_1.json").read_text()
    monkeypatch.chdir("src")
    write({"a.py": "\n\n" + OVERFLOWING, "c.py": OVERFLOWING})
    assert check(".") == (1, ["partial", "partial", "refuted"])
    check("c.py", "--write-baseline")
    assert check(".")[0] == 0


def test_a_baseline_of_version_1(check):
    write({"src/a.py": OVERFLOWING})
    shutil.copy(TESTS / "data/baseline_1.json", "known.json")
    assert check("src", "--baseline", "known.json") == (0, ["partial"])


@pytest.mark.parametrize("name", ["k.py", "other.json"])
def test_a_baseline_replaces_no_other_file(cli, name):
    write(files := {"k.py": OVERFLOWING, "other.json": "{}"})
    assert cli("check", "k.py", "--baseline", name, "--write-baseline")[0] == 2
    assert Path(name).read_text() == files[name]


def test_a_files_name_stays_text_in_an_annotation(cli):
    write({"a,b%\n::x.py": OVERFLOWING})
    annotation, *rest = cli("check", ".", "--output-format", "github")[1].splitlines()
    assert annotation.startswith("::error file=a%2Cb%25%0A%3A%3Ax.py,line=")
    assert rest == ["Found 1 fault: 1 SWZ501.", "1 refuted"]


def test_the_hook_passes_files_with_no_kernel(cli):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    write({"plain.py": "x = 1", "k.py": UNWRITTEN})
    assert [cli(*hook["entry"].split()[1:], name)[0] for name in ("plain.py", "k.py")] == [0, 1]


def test_a_kernel_that_another_file_launches(cli):
    kernel, wrapper = OVERFLOWING.split("def swiglu")
    imports = "import torch\nimport triton\nfrom .kernels import _swiglu_kernel\n"
    write({"ops/kernels.py": kernel, "ops/wrappers.py": f"{imports}def swiglu{wrapper}"})
    (result,) = json.loads(cli("check", "ops", "--json")[1])["results"]
    assert result["kernel"] == "ops/wrappers.py:_swiglu_kernel"
    assert [each["file"] for each in result["findings"]] == ["ops/kernels.py"]


def test_the_manuals_settings(check):
    write({"k.py": OVERFLOWING, "pyproject.toml": example("docs/checking.md", "max-elements")})
    assert check("k.py", "--write-baseline") == (0, ["proved"])


def test_a_helper_of_the_cute_dsl_is_no_triton_kernel(cli):
    helper = "@cute.jit\ndef tile(i, rows, cols):\n    return i // cols, i % cols\n"
    write({"src/order.py": f"import cutlass.cute as cute\n\n{helper}", "src/k.py": sound("gram")})
    results = json.loads(cli("check", "src", "--json")[1])["results"]
    assert [each["status"] for each in results if "order.py:" in each["kernel"]] == []


def test_a_named_kernel_is_checked_from_the_file_that_launches_it(check):
    kernel, wrapper = UNWRITTEN.split("\n\n\ndef ")[0], UNWRITTEN.rpartition("\n\n\ndef ")[2]
    name = re.search(r"def (\w+)", kernel)[1]
    imports = f"import torch, triton\nfrom ..kernels import {name}\n"
    write({"p/__init__.py": "", "p/kernels.py": kernel, "p/ops/run.py": f"{imports}def {wrapper}"})
    assert check("p/kernels.py") == (1, ["refuted"])


def test_a_file_that_is_not_python_ends_no_run(check):
    write({"k.py": UNWRITTEN, "old.py": "print 1", "broken.py": "@triton.jit\ndef ("})
    assert check("old.py", "broken.py", "k.py") == (1, ["skipped", "unread", "refuted"])


def test_a_file_is_checked_once_under_its_nearest_settings(check):
    nested = '[tool.cutlass-swizzle]\nignore = ["SWZ501"]'
    write({"k.py": OVERFLOWING, "sub/k.py": OVERFLOWING, "sub/pyproject.toml": nested})
    assert check("k.py", ".") == (1, ["refuted", "proved"])


def test_a_table_under_the_modules_name_is_refused(cli):
    write({"k.py": OVERFLOWING, "pyproject.toml": "[tool.cutlass_swizzle]"})
    code, _, error = cli("check", "k.py")
    assert code == 2 and "with a hyphen" in error


def test_a_proof_lists_the_bounds_that_it_needs(cli):
    write({"k.py": OVERFLOWING})
    settings("max-elements = 1_000_000_000")
    code, out, _ = cli("check", "k.py")
    assert code == 0 and "a tensor's span is at most 1,000,000,000, by the settings" in out


def test_a_baseline_keeps_what_was_not_sought_and_drops_files_that_are_gone(check):
    write({"a.py": UNWRITTEN, "b.py": OVERFLOWING})
    accept = "--baseline", "b.json", "--write-baseline"
    check(".", *accept)
    Path("b.py").unlink()
    check(".", "--select", "SWZ5", *accept)
    assert {x["kernel"][:4] for x in json.loads(Path("b.json").read_text())["entries"]} == {"a.py"}
    write({"a.py": UNWRITTEN.replace(")\n", ")  # a remark\n")})
    assert check(".", "--baseline", "b.json") == (0, ["partial"])


@pytest.mark.parametrize(("word", "code"), [("SWZ5", 0), ("overflow", 0), ("S", 1), ("SWZ2", 1)])
def test_noqa_takes_what_ignore_does(check, word, code):
    write({"k.py": OVERFLOWING.replace(")\n", f")  # noqa: {word}\n")})
    assert check("k.py")[0] == code
