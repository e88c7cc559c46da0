"""Learning a `Correction` from timings. It needs PyTorch, and runs on the CPU."""

import numpy as np

from cutlass_swizzle._perf.correction import Correction
from cutlass_swizzle._perf.fit import OUTLIER, SHARED_ERROR_FORGIVEN

NETWORKS = 4  # their mean errs less than any one
WIDTHS = 64, 32, 1
PROBLEMS_A_STEP, RATE, DECAY = 48, 2e-2, 0.05
SPREAD = 0.3  # of the logarithms that are learnt


def learnt(inputs, ratios, case, forgiven=SHARED_ERROR_FORGIVEN, epochs=300):
    """`ratios` are of measured times to predicted ones, and rivals have the same `case`."""
    import torch

    empty = Correction(inputs.min(axis=0), inputs.max(axis=0), *np.empty((3, 0)))
    x, wanted = (torch.tensor(it).float() for it in (empty.scaled(inputs), np.log(ratios)))
    rivals = [torch.tensor(np.flatnonzero(case == it)) for it in np.unique(case)]
    random = torch.Generator().manual_seed(0)
    layers = [
        ((2 * torch.rand(NETWORKS, size + 1, width, generator=random) - 1) / size**0.5)
        for size, width in zip((x.shape[1], *WIDTHS), WIDTHS, strict=False)
    ]
    layers[-1] *= 0.1
    optimizer = torch.optim.AdamW([it.requires_grad_() for it in layers], weight_decay=DECAY)
    steps = len(rivals) // PROBLEMS_A_STEP + 1
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=epochs * steps)
    for _ in range(epochs):
        for problems in torch.randperm(len(rivals), generator=random).tensor_split(steps):
            groups = [rivals[it] for it in problems.tolist()]
            rows, sizes = torch.cat(groups), torch.tensor([*map(len, groups)])
            units = x[rows].expand(NETWORKS, -1, -1)
            for layer in layers:
                sums = torch.baddbmm(layer[:, -1:], units, layer[:, :-1])
                units = torch.nn.functional.softsign(sums)
            errors = SPREAD * sums[..., 0] - wanted[rows]
            owner = torch.repeat_interleave(sizes)
            shared = torch.zeros(NETWORKS, len(groups)).index_add(1, owner, errors) / sizes
            errors = (errors - forgiven * shared[:, owner]) / OUTLIER
            optimizer.zero_grad()
            (1 + errors**2).sqrt().mean().backward()
            optimizer.step()
            rates.step()
    first, second, output = (it.detach().numpy() for it in layers)
    return empty._replace(first=first, second=second, output=SPREAD * output)
