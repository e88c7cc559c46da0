// One block: its place in the cluster, its warps, and the map of its shared memory.

// A *team* of blocks shares its loads, and a cluster is one team for each slice of K.
constexpr int TEAM_SIZE = CLUSTER_M * CLUSTER_N;
constexpr int CLUSTER_SIZE = TEAM_SIZE * SPLIT_K;

// This block's position in its cluster. Ranks run along M, then N, then K.
DEVICE int cluster_rank() { return blockIdx.x % CLUSTER_SIZE; }
DEVICE int rank_m() { return blockIdx.x % CLUSTER_M; }
DEVICE int rank_n() { return blockIdx.x / CLUSTER_M % CLUSTER_N; }
DEVICE int rank_k() { return blockIdx.x / TEAM_SIZE % SPLIT_K; }

// The consumer warpgroups come first, then the producer's warp, then the one that loads scales.
constexpr int PRODUCER_WARP = 4 * CONSUMERS, SCALES_WARP = PRODUCER_WARP + 1;
// The warpgroups that work on one tile. In ping-pong each has a tile of its own.
constexpr int TILE_WARPGROUPS = PINGPONG ? 1 : CONSUMERS;
constexpr int WARPGROUP_M = TILE_M / TILE_WARPGROUPS;

DEVICE int warpgroup() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }  // known to be uniform
DEVICE int warpgroup_row() { return TILE_WARPGROUPS == 1 ? 0 : warpgroup() * WARPGROUP_M; }

// Named barriers. Number 0 is __syncthreads().
constexpr int ALL_CONSUMERS = 1, ONE_WARPGROUP = 2, MMA_TURN = ONE_WARPGROUP + CONSUMERS;

//     | stage 0 | stage 1 | ... | the epilogue's buffers | scales | barriers | groups |
//
// A stage is one or two *k-blocks*. A k-block is 128 bytes of K, the width of TMA's swizzle, for
// each of A's rows and then for each of B's. A gated kernel has two parts of A, gate and up.
constexpr int BLOCK_K = 128 / OPERAND_BYTES;
constexpr int K_BLOCKS = TILE_K / BLOCK_K;
constexpr int A_PARTS = GATED ? 2 : 1;
constexpr int A_BYTES = A_PARTS * TILE_M * 128;
constexpr int K_BLOCK_BYTES = A_BYTES + B_ROWS * 128;
constexpr int STAGE_BYTES = K_BLOCKS * K_BLOCK_BYTES;
constexpr int BUFFERS_OFFSET = STAGES * STAGE_BYTES;
constexpr int SCALES_OFFSET = BUFFERS_OFFSET + BUFFERS_BYTES;
constexpr int BARRIERS_OFFSET = SCALES_OFFSET + STAGES * K_BLOCKS * K_BLOCK_SCALES * 4;
constexpr int GROUPS_OFFSET = BARRIERS_OFFSET + STAGES * 2 * 8;
static_assert(GROUPS_OFFSET + (GROUPS ? 8 * (GROUPS + 1) : 0) == SHARED_BYTES);

DEVICE u32 shared_memory() {
  extern __shared__ __align__(1024) char memory[];  // the swizzle repeats every 1,024 bytes
  return u32(__cvta_generic_to_shared(memory));
}
