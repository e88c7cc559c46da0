// Block-scaled FP8: in each k-block, a token has one scale, and so have 128 rows of weights.
//
// Scales travel through the ring with their operands. TMA would need them in one layout, aligned,
// so a warp of their own copies them one by one, from any strides.
//
//     a k-block's scales:  | one for each token | one for every 32 rows of weights |

constexpr int TILE_TOKENS = SWAP_AB ? TILE_N : TILE_M;
constexpr int PART_SCALES = (SWAP_AB ? TILE_M : TILE_N) / 32;  // of the weights, or their gate or up

DEVICE u32 scales_of(Stage stage, int block) {
  return shared_memory() + SCALES_OFFSET + (stage.index * K_BLOCKS + block) * K_BLOCK_SCALES * 4;
}

DEVICE void produce_scales(Params const &p) {
  auto const &tokens = SWAP_AB ? p.b_scales : p.a_scales, &weights = SWAP_AB ? p.a_scales : p.b_scales;
  int const lane = threadIdx.x % 32, last_block = (p.k - 1) / BLOCK_K;
  Scheduler scheduler(p);
  Stage stage;
  wait_for_previous_kernel();
  while (Tile const tile = scheduler.next()) {
    // Past an edge any finite scale will do, so indices are clamped.
    int const first_token = min((SWAP_AB ? tile.n : tile.m) + lane, last_token(p));
    int const row = 32 * (lane % PART_SCALES), part = lane / PART_SCALES;
    int const weight_row = SWAP_AB ? part * p.m + min(tile.m + row, p.m - 1) : min(tile.n + row, p.n - 1);
    // The consumers keep the multipliers busy, so the loop finds its addresses by adding alone.
    int k = min(tile.k / BLOCK_K, last_block);
    float const *token = tokens.at(first_token, k, tile.batch);
    float const *weight = weights.at(weight_row / 128, k, tile.batch);
#pragma unroll 1
    for (int k_tile = 0; k_tile < tile.k_tiles; ++k_tile, stage.advance()) {
      stage.wait_until_empty();
#pragma unroll
      for (int block = 0; block < K_BLOCKS; ++block) {
        u32 const to = scales_of(stage, block) + 4 * lane;
        float const *from = token;
#pragma unroll
        for (int i = 0; i < TILE_TOKENS; i += 32) {
          if (i + 32 <= TILE_TOKENS || i + lane < TILE_TOKENS) copy_async(to + 4 * i, from);
          if (i + 32 <= last_token(p) - first_token) from += 32 * tokens.stride_m;
        }
        if (part < A_PARTS) copy_async(to + 4 * TILE_TOKENS, weight);
        if (k++ < last_block) token += tokens.stride_n, weight += weights.stride_n;
      }
      mbarrier_arrive_after_copies(stage.full());
    }
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
}

// What one thread's values of one wgmma are multiplied by, in one k-block. The wgmma starts at
// `row` of A, counted through gate and up, and at `column`.
struct Scales {
  // Swapped, a thread's two rows share their scales. If not, so many columns are sure to.
  static constexpr int SPAN = WGMMA_N % 128 == 0 ? 128 : WGMMA_N % 64 == 0 ? 64 : 32;
  float products[SWAP_AB ? WGMMA_N / 4 : 2 * ceil_div(WGMMA_N, SPAN)];

  DEVICE void load(Stage stage, int block, int row, int column) {
    if constexpr (BLOCK_SCALED) {
      float const *tokens = shared_pointer<float>(scales_of(stage, block)), *weights = tokens + TILE_TOKENS;
      int const lane = threadIdx.x % 32, warp = threadIdx.x / 32 % 4;
#pragma unroll
      for (int i = 0; i < sizeof(products) / 8; ++i) {
        float const *own = tokens + row + 16 * warp + lane / 4;
        float2 const pair = SWAP_AB ? reinterpret_cast<float2 const *>(tokens + column)[4 * i + lane % 4]
                                    : float2{own[0], own[8]};
        float const weight = weights[SWAP_AB ? row / 32 : (column + SPAN * i) / 32];
        products[2 * i] = pair.x * weight, products[2 * i + 1] = pair.y * weight;
      }
    }
  }

  DEVICE float operator[](int value) const {
    if constexpr (!BLOCK_SCALED) return 1;
    return products[SWAP_AB ? value / 4 * 2 + value % 2 : value / (SPAN / 2) * 2 + value / 2 % 2];
  }
};
