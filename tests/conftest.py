import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cutlass_swizzle._build.tools import find_tool
from cutlass_swizzle._cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

NEWER_CUTLASS = os.environ.get("CUTLASS_PATH")


@pytest.fixture(scope="session", autouse=True)
def _wheel_headers_by_default():
    """Only the tests that ask for 4.7 get it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CUTLASS_PATH", raising=False)
        yield


@pytest.fixture(scope="session")
def nvcc():
    if path := find_tool("nvcc"):
        return path
    if os.environ.get("CI"):
        pytest.fail("nvcc is missing, and CI must run the tests that compile")
    pytest.skip("nvcc is missing: install the CUDA toolkit")


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and gives (exit code, stdout, stderr)."""

    def run(*words):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def cutlass_42():
    """The folder that holds include/cutlass, in the wheel."""
    return Path(pytest.importorskip("cutlass_library").source_path)


@pytest.fixture(scope="session")
def cutlass_47():
    """The same for CUTLASS 4.7, which no wheel holds."""
    if NEWER_CUTLASS:
        return Path(NEWER_CUTLASS)
    if os.environ.get("CI"):
        pytest.fail("CUTLASS_PATH is not set, and CI must run the tests of CUTLASS 4.7")
    pytest.skip("set CUTLASS_PATH to a checkout of CUTLASS 4.7")
