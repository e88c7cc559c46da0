import importlib.util

import pytest

if not importlib.util.find_spec("torch"):
    collect_ignore_glob = ["*.py"]


@pytest.fixture(autouse=True)
def seeded(request):
    import torch

    is_hopper = torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
    if request.node.get_closest_marker("gpu") and not is_hopper:
        pytest.skip("this needs a Hopper GPU")
    torch.manual_seed(0)
