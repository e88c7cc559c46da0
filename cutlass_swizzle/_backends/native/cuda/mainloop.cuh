// A consumer warpgroup's main loop: wgmma on each stage as it fills.

// One wgmma is 64 x WGMMA_N, by 32 bytes of K. A warpgroup's part of the tile is a grid of them.
constexpr int WGMMAS_M = WARPGROUP_M / 64, WGMMAS_N = TILE_N / WGMMA_N;

// A thread's share of the sums. Each warp has 16 of a wgmma's 64 rows, and in every 8 columns of
// them, lane l has four values:
//
//                     column 2 (l % 4)    the next
//     row l / 4              0               1
//     row l / 4 + 8          2               3
struct Accumulators {
  float values[A_PARTS * WGMMAS_M][TILE_N / 2];

  // Where values[i][j] lies in the tile.
  DEVICE static int row(int i, int j) {
    return warpgroup_row() + 64 * i + threadIdx.x / 32 % 4 * 16 + j / 2 % 2 * 8 + threadIdx.x % 32 / 4;
  }
  DEVICE static int column(int j) { return j / 4 * 8 + threadIdx.x % 4 * 2 + j % 2; }

  // In a gated kernel the first half of `values` is the gate.
  DEVICE float up(int i, int j) const { return values[i + GATED * WGMMAS_M][j]; }

  // Of A's rows in a stage, the first that values[i] needs, counted from the warpgroup's first.
  DEVICE static constexpr int row_of_a(int i) { return i / WGMMAS_M * TILE_M + i % WGMMAS_M * 64; }
};

// How wgmma finds an operand in shared memory. All fields count 16 bytes.
template <bool K_MAJOR>
struct Descriptor {
  static constexpr u64 NEXT_PANEL = K_MAJOR ? 1 : 64 * 128 / 16;  // only MN-major has panels
  static constexpr u64 NEXT_8_LINES = 8 * 128 / 16;
  static constexpr u64 SWIZZLE_128B = 1;
  u32 start;

  DEVICE explicit Descriptor(u32 address) : start((address & 0x3ffff) / 16 | NEXT_PANEL << 16) {}

  // `step` counts wgmmas along K: 32 bytes further in each line, or 16 lines further.
  DEVICE u64 at(int k_block, int row, int step) const {
    int const offset = k_block * K_BLOCK_BYTES + row * 128 + step * (K_MAJOR ? 32 : 16 * 128);
    return SWIZZLE_128B << 62 | NEXT_8_LINES << 32 | u64(start + offset / 16);
  }
};

DEVICE void multiply_stage(Accumulators &sums, Stage stage, int first_row, bool is_first) {
  Descriptor<A_K_MAJOR> const a(stage.data() + first_row * 128);
  Descriptor<B_K_MAJOR> const b(stage.data() + A_BYTES);
  wgmma_fence();
#pragma unroll
  for (int block = 0; block < K_BLOCKS; ++block)
#pragma unroll
    for (int step = 0; step < 4; ++step)
#pragma unroll
      for (int i = 0; i < A_PARTS * WGMMAS_M; ++i)
#pragma unroll
        for (int j = 0; j < WGMMAS_N; ++j)
          // The very first overwrites the sums, so nobody has to clear them.
          wgmma(sums.values[i] + j * WGMMA_N / 2, a.at(block, sums.row_of_a(i), step),
                b.at(block, WGMMA_N * j, step), !is_first || block > 0 || step > 0);
  wgmma_commit();
}

// The tensor cores run on their own, so the warpgroup has time to spare. Both loops call
// `meanwhile()` during each k-tile, and `at_last()` once they have no wgmma left to issue.
template <class Meanwhile, class AtLast>
DEVICE void multiply_tile(Accumulators &sums, Stage &stage, int k_tiles, Meanwhile meanwhile,
                          AtLast at_last) {
  int const first_row = warpgroup_row();
  Stage previous;
#pragma unroll 1
  for (int k_tile = 0; k_tile < k_tiles; ++k_tile, stage.advance()) {
    stage.wait_until_full();
    multiply_stage(sums, stage, first_row, k_tile == 0);
    // Waiting only for the k-tile before keeps the tensor cores' queue from running dry.
    wgmma_wait<1>();
    if (k_tile > 0) previous.release();
    previous = stage;
    meanwhile();
  }
  at_last();
  wgmma_wait<0>();
  previous.release();
  pin(sums.values);
}

// With FP8 operands the tensor cores keep only some 14 bits of a sum. So each k-block is summed
// from zero, and then *promoted*: scaled and added in f32, while another warpgroup multiplies.
//
//     warpgroup 0   | wgmma   | promote | wgmma   | promote |
//     warpgroup 1             | wgmma   | promote | wgmma   |
//
// Promotion must fit within the other warpgroup's wgmma, or the tensor cores idle. So all other
// work, even the wait for the next stage, is done while this warpgroup's own wgmma runs.
template <class Meanwhile, class AtLast>
DEVICE void multiply_and_promote_tile(Accumulators &sums, Stage &stage, int k_tiles,
                                      Meanwhile meanwhile, AtLast at_last) {
  constexpr int WGMMAS = A_PARTS * WGMMAS_M * WGMMAS_N, PIECES = K_BLOCKS * WGMMAS;
  int const first_row = warpgroup_row();
  float short_sums[WGMMA_N / 2];  // declared once, or ptxas gives each piece registers of its own
  Scales scales;
  sums = {};
  stage.wait_until_full();
#pragma unroll 1
  for (int left = k_tiles - 1; left >= 0; --left) {
    Stage const current = stage;
    Descriptor<true> const a(current.data() + first_row * 128), b(current.data() + A_BYTES);
#pragma unroll
    for (int piece = 0; piece < PIECES; ++piece) {
      int const block = piece / WGMMAS, i = piece % WGMMAS / WGMMAS_N, column = piece % WGMMAS_N * WGMMA_N;
      // Swapped, a warpgroup's 128 rows are one block of the weights, so its wgmmas share scales.
      bool const needs_new_scales = !SWAP_AB || WGMMAS_N > 1 || i % WGMMAS_M == 0;
      // Before the wgmma, since a load that falls between its steps holds them up.
      if (needs_new_scales) scales.load(current, block, first_row + sums.row_of_a(i), column);
      wgmma_fence();
#pragma unroll
      for (int step = 0; step < 4; ++step)
        wgmma(short_sums, a.at(block, sums.row_of_a(i), step), b.at(block, column, step), step > 0);
      wgmma_commit();
      if (piece == PIECES - 1) {
        stage.advance();
        meanwhile();
        if (left > 0) stage.wait_until_full();
      }
      wgmma_wait<0>();
      pin(short_sums);
      if (piece == PIECES - 1) current.release();
#pragma unroll
      for (int j = 0; j < WGMMA_N / 2; ++j) {
        float &sum = sums.values[i][column / 2 + j];
        sum = fmaf(short_sums[j], scales[j], sum);
        pin(sum);  // done before the next wgmma overwrites `short_sums`
      }
    }
  }
  at_last();
}
