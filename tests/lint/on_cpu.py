"""Runs a kernel's file in Triton's interpreter, with every access checked.

The interpreter must be chosen before Triton is imported, so this is for a process of its own.
"""

import functools
import os
import runpy
import signal
import types
from unittest import mock

import numpy as np

SECONDS = 20


class Fault(Exception):
    pass


def result_of(file, call, sizes):
    """What `call` gives, where `R(*shape)` is a seeded tensor; or the fault that stopped it."""
    torch = _patched()
    torch.manual_seed(0)
    names = {"R": lambda *shape: torch.randint(-2, 3, shape).half(), **sizes}
    signal.signal(signal.SIGALRM, mock.Mock(side_effect=TimeoutError))
    signal.alarm(SECONDS)
    try:
        return eval(call, runpy.run_path(str(file)) | names).float().numpy()
    except Exception as error:
        causes = [error, error.__cause__]
        return next((f"fault: {x}" for x in causes if isinstance(x, Fault)), f"error: {error!r}")
    finally:
        signal.alarm(0)


@functools.cache
def _patched():
    os.environ["TRITON_INTERPRET"] = "1"
    import torch
    from triton.runtime import autotuner, interpreter

    spans = []

    def wrap(owner, name, before):
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: before(original, *args, **kwargs))

    def note_spans(original, *args):
        given, named = original(*args)
        storages = [getattr(x, "base", x) for x in (*given, *named.values())]
        tensors = [x.untyped_storage() for x in storages if isinstance(x, torch.Tensor)]
        spans[:] = [(x.data_ptr(), x.data_ptr() + x.nbytes()) for x in tensors]
        return given, named

    def checked(pointer_at, mask_at, original, *args, **kwargs):
        pointers = args[pointer_at].data
        used = pointers[np.broadcast_to(args[mask_at].data, pointers.shape).astype(bool)]
        if not np.any([(low <= used) & (used < high) for low, high in spans], axis=0).all():
            raise Fault("out of bounds")
        return original(*args, **kwargs)

    def with_index(original, tensor, scope):  # Triton's own fails under NumPy 2.4
        original(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    def poisoned(original, *args, **kwargs):
        made = original(*args, **kwargs)
        return made.fill_(torch.nan) if made.is_floating_point() else made

    builder = interpreter.InterpreterBuilder
    wrap(interpreter.GridExecutor, "_init_args_hst", note_spans)
    wrap(builder, "create_masked_load", functools.partial(checked, 1, 2))
    wrap(builder, "create_masked_store", functools.partial(checked, 1, 3))
    wrap(builder, "create_atomic_rmw", functools.partial(checked, 2, 4))
    wrap(interpreter, "_patch_lang_tensor", with_index)
    for owner, name in ((torch, "empty"), (torch, "empty_like"), (torch.Tensor, "new_empty")):
        wrap(owner, name, poisoned)
    autotuner.Autotuner.run = lambda self, *args, **kwargs: self.fn.run(
        *args, **kwargs, **self.configs[0].all_kwargs()
    )
    torch.cuda.get_device_properties = lambda _: types.SimpleNamespace(multi_processor_count=3)
    return torch
