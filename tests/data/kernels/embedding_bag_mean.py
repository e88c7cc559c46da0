import torch
import triton
import triton.language as tl


@triton.jit
def embedding_bag_kernel(table, ids, pooled, num_embeddings, bag_size, dim, BLOCK_D: tl.constexpr):
    bag = tl.program_id(0).to(tl.int64)
    d = tl.program_id(1) * BLOCK_D + tl.arange(0, BLOCK_D)

    total = tl.zeros([BLOCK_D], dtype=tl.float32)
    for j in range(bag_size):
        row = tl.load(ids + bag * bag_size + j)
        row = tl.minimum(tl.maximum(row, 0), num_embeddings - 1)
        total += tl.load(table + row * dim + d, mask=d < dim, other=0.0)
    tl.store(pooled + bag * dim + d, total / bag_size, mask=d < dim)


class MeanEmbeddingBag(torch.nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight = weight

    def forward(self, ids):
        table = self.weight.contiguous()
        ids = ids.to(torch.int64).contiguous()
        num_embeddings, dim = table.shape
        num_bags, bag_size = ids.shape
        assert dim <= 65536
        pooled = torch.empty(num_bags, dim, dtype=table.dtype, device=table.device)
        block_d = min(256, max(32, triton.next_power_of_2(dim)))
        embedding_bag_kernel[(num_bags, triton.cdiv(dim, block_d))](
            table, ids, pooled, num_embeddings, bag_size, dim, BLOCK_D=block_d
        )
        return pooled
