"""The timer, on a simulated GPU: a clock, streams, graph capture, and an L2 that evicts."""

import warnings
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import cutlass_swizzle as cs
from cutlass_swizzle._profiler import events, timer

pytestmark = pytest.mark.adapters
L2_BYTES = 2**16
HIT, MISS = 4e-6, 10e-6


class Cuda:
    """`torch.cuda`. A launch takes HIT if its operand is in L2, and MISS if not."""

    OutOfMemoryError = MemoryError

    def __init__(self):
        self.now, self.l2, self.ran, self.flushes = 0.0, {}, [], 0
        self.current, self.capture, self.host_is_behind = "default", None, lambda: False
        self.synchronize = self.empty_cache = self.current_device = self.graph_pool_handle = int
        self.Stream = object

    def get_device_properties(self, _):
        return SimpleNamespace(L2_cache_size=L2_BYTES)

    @contextmanager
    def stream(self, stream):
        before, self.current = self.current, stream
        try:
            yield
        finally:
            self.current = before

    def launch(self, x, name=None, slowdown=1):
        if self.capture and self.capture[0] is self.current:
            self.capture[1].append((x, name, slowdown))
            return
        self.now += slowdown * (HIT if self.l2.pop(x.data_ptr(), 0) else MISS)
        self.l2[x.data_ptr()] = x.nbytes
        while sum(self.l2.values()) > L2_BYTES:
            del self.l2[next(iter(self.l2))]
        self.ran.append(name)

    def flush(self):
        self.now, self.l2, self.flushes = self.now + 1e-4, {}, self.flushes + 1

    def Event(self, enable_timing):
        event = SimpleNamespace(synchronize=int, query=lambda: self.host_is_behind())
        event.record = lambda: setattr(event, "at", self.now)
        event.elapsed_time = lambda end: 1e3 * (end.at - event.at) + self.host_is_behind()
        return event

    def CUDAGraph(self):
        nodes = []

        def begin(pool, capture_error_mode):
            assert self.current != "default" and not self.capture
            self.capture = self.current, nodes

        def end():
            self.capture = None
            if not nodes:
                warnings.warn("The CUDA Graph is empty. This usually means", stacklevel=1)

        def replay():
            for node in nodes:
                self.launch(*node)

        return SimpleNamespace(capture_begin=begin, capture_end=end, replay=replay)


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def cuda(torch, monkeypatch):
    cuda = Cuda()
    ballast = SimpleNamespace(sum=cuda.flush)
    real = {name: getattr(torch, name) for name in ("is_tensor", "uint8", "float32")}
    fake = SimpleNamespace(cuda=cuda, ones=lambda *_, **__: ballast, **real)
    monkeypatch.setattr(timer, "cuda_torch", lambda: fake)
    monkeypatch.setattr(timer.time, "sleep", int)
    return cuda


@pytest.mark.parametrize("size", [1, 100, 1535, 1537, 5000, L2_BYTES, 17 * L2_BYTES])
def test_no_launch_finds_its_operand_in_l2(torch, cuda, size):
    found = cs.time_kernels({"x": cuda.launch}, torch.ones(size, dtype=torch.uint8), seconds=None)
    assert found["x"].seconds == pytest.approx([MISS] * 5)


@pytest.mark.parametrize(("mode", "expected"), [("burst", MISS), ("sustained", HIT)])
def test_the_other_modes_keep_their_meaning(torch, cuda, mode, expected):
    found = cs.time_kernels({"x": cuda.launch}, torch.ones(8), mode=mode, seconds=1e-3)
    assert found["x"].median == pytest.approx(expected)


def test_kernels_take_turns_in_changing_orders(torch, cuda):
    kernels = {n: lambda x, n=n: cuda.launch(x, n, slowdown=n) for n in (100, 120, 300)}
    found = cs.time_kernels(kernels, torch.ones(20 * L2_BYTES), seconds=0.05)
    assert {n: round(each.median / MISS) for n, each in found.items()} == {n: n for n in kernels}
    assert {len(each.seconds) for each in found.values()} == {10}
    assert len(set(zip(cuda.ran[6:], cuda.ran[7:], strict=False))) == 9


def test_every_copy_is_launched_before_the_capture(torch, cuda):
    seen = set()

    def compiles_at_first_sight(x):
        assert x.data_ptr() in seen or not cuda.capture
        seen.add(x.data_ptr())
        cuda.launch(x)

    cs.time_kernels({"x": compiles_at_first_sight}, torch.ones(L2_BYTES // 4), seconds=None)
    assert len(seen) == 4


def test_a_copy_keeps_its_values_strides_and_alignment(torch, cuda):
    whole = torch.randn(40, 64)
    views = [whole.T, whole[3:, 1:33], whole[:1].expand(9, 64), whole[2, 2], whole[:0], whole > 0]
    views += [whole.to(torch.float8_e4m3fn), torch.nn.Parameter(whole)]
    _, copies, *_ = events.EventTimer(timer.cuda_torch()).rotating([*views, "text"])
    assert copies.pop() == "text"
    for view, copy in zip(views, copies, strict=True):
        assert (copy.stride(), copy.data_ptr() % 64) == (view.stride(), view.data_ptr() % 64)
        assert copy.dtype == view.dtype and torch.equal(copy.float(), view.float())
        assert copy.data_ptr() != view.data_ptr() or not view.numel()


def test_a_callers_own_sets_are_used_as_they_are(torch, cuda):
    sets = [(torch.ones(L2_BYTES // 4), name) for name in "abcd"]
    assert cs.time_kernels({0: cuda.launch}, operand_sets=sets)[0].median == pytest.approx(MISS)
    assert "".join(cuda.ran[-8:]) == "abcdabcd"


def test_a_launch_on_another_stream_is_refused(torch, cuda):
    def elsewhere(x):
        with cuda.stream("default"):
            cuda.launch(x)

    with pytest.raises(cs.InputError, match="mine launched nothing on PyTorch's current stream"):
        cs.time_kernels({"mine": elsewhere}, torch.ones(8))


def test_a_kernel_that_cannot_be_captured_is_named_and_the_capture_ends(torch, cuda):
    def waits(x):
        if cuda.capture:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")

    with pytest.raises(cs.InputError, match=r"mine cannot be captured.*not permitted.*burst"):
        cs.time_kernels({"mine": waits}, torch.ones(8))
    assert (cuda.capture, cuda.current) == (None, "default")


def test_a_cold_launch_is_timed_again_until_the_host_is_ahead(torch, cuda):
    cuda.host_is_behind = lambda: cuda.flushes < 1 + 2 + 8
    seconds = events.EventTimer(timer.cuda_torch()).time_cold(lambda: cuda.launch(torch.ones(8)))
    assert (seconds, cuda.flushes) == (pytest.approx(MISS), 11)


@pytest.mark.parametrize(
    ("kernels", "options", "cause"),
    [
        ([print], {}, "dict of callables"),
        ({"a": 1}, {}, "dict of callables"),
        ({}, {"mode": "warm"}, "graph"),
        ({}, {"seconds": -1}, "seconds"),
        ({}, {"operand_sets": []}, "at least one set"),
    ],
)
def test_refusals(kernels, options, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.time_kernels(kernels, **options)
