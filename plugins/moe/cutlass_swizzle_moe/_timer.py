"""`--time`: what it needs, and the kernels that win. Only this imports the heavy libraries."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping, Sequence

import cutlass_swizzle as cs

from ._experts import Experts
from ._kernel import Kernel

_KNOWN = "it is written for vLLM 0.35 and 0.36, and SGLang 1.0.1"


class Timer:
    """Making one refuses a machine that has no GPU, or not that server."""

    def __init__(self, server: str, count: int, triton_version: str | None) -> None:
        try:
            import torch
            import triton

            from ._gpu.launchers import LAUNCHERS

            if not torch.cuda.is_available():
                raise cs.MissingToolError(
                    "--time needs a GPU, and PyTorch finds none. Without --time, the table is "
                    "predicted."
                )
            # A server logs to standard output, which a shell may be about to evaluate.
            with contextlib.redirect_stdout(sys.stderr):
                self._launch = LAUNCHERS[server]()
        except ImportError as error:
            raise cs.MissingToolError(
                f"--time needs {server}'s kernel, and cannot import it: {error}. Run it where the "
                f"server is installed ({_KNOWN}). Without --time, the table is predicted."
            ) from None
        if triton_version not in (None, triton.__version__):
            raise cs.InputError("--time uses the installed Triton, so leave --triton-version out.")
        self._server, self.count = server, count
        self.card: str = torch.cuda.get_device_name()

    def winners(self, experts: Experts, lists: Mapping[int, Sequence[Kernel]]) -> dict[int, Kernel]:
        import torch

        from ._gpu.race import race

        print(f"Timing {sum(map(len, lists.values()))} entries on {self.card}", file=sys.stderr)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                times = race(self._launch, experts, lists)
        except torch.cuda.OutOfMemoryError:
            raise cs.LimitError(
                "One layer's experts do not fit the GPU's free memory. Stop the server first."
            ) from None
        except TypeError as error:  # neither server promises to keep its launcher's arguments
            raise cs.MissingToolError(
                f"--time cannot launch this {self._server}'s kernel ({_KNOWN}): {error}"
            ) from None
        winners = {}
        for tokens, seconds in times.items():
            if not seconds:
                raise cs.SwizzleError(
                    f"For a batch of {tokens}, no kernel of {self._server}'s both fitted the card "
                    "and gave the right product. Try a longer list, such as --time 16."
                )
            winners[tokens] = min(seconds, key=seconds.__getitem__)
        return winners
