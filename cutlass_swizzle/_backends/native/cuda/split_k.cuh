// Adding up a tile whose K was split among the teams of a cluster.
//
// Each block leaves its f32 sums in its own stages, laid out as D is. Then each reads one share of
// the tile from all of them, through distributed shared memory. There is no workspace and no atomic,
// and the slices are added in the order of K, so the result is the same on every run.

constexpr int PARTIAL_LINES = D_M_MAJOR ? TILE_N : TILE_M;
constexpr int PARTIAL_WIDTH = D_M_MAJOR ? TILE_M : TILE_N;

DEVICE constexpr int partial_index(int part, int line, int position) {
  return (part * PARTIAL_LINES + line) * (PARTIAL_WIDTH + 4) + position;  // + 4 spreads the banks
}

DEVICE u32 partial_sum(int part, int line, int position) {
  return shared_memory() + 4 * partial_index(part, line, position);
}

DEVICE void share_partial_sums(Accumulators &sums) {
  if (CONSUMERS > 1) named_barrier_sync(ALL_CONSUMERS, 128 * CONSUMERS);  // the stages are free
  int const row = sums.row(0, 0), column = sums.column(0);
  float *const first = shared_pointer<float>(D_M_MAJOR ? partial_sum(0, column, row) : partial_sum(0, row, column));
#pragma unroll
  for (int i = 0; i < A_PARTS * WGMMAS_M; ++i)
#pragma unroll
    for (int j = 0; j < TILE_N / 2; ++j) {
      int const down = i % WGMMAS_M * 64 + j / 2 % 2 * 8, across = j / 4 * 8 + j % 2;
      first[D_M_MAJOR ? partial_index(i / WGMMAS_M, across, down) : partial_index(i / WGMMAS_M, down, across)] = sums.values[i][j];
    }
}

// Four neighbours in a line of D: finishes them, and stores those that are inside.
DEVICE void store_four(Params const &p, Tile tile, int line, int position, float (&parts)[A_PARTS][4]) {
  int const m = tile.m + (D_M_MAJOR ? position : line), n = tile.n + (D_M_MAJOR ? line : position);
  int const inside = D_M_MAJOR ? p.m - m : p.n - n;
  float sums[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    int const row = m + D_M_MAJOR * i, column = n + !D_M_MAJOR * i;
    sums[i] = fuse(parts[0][i], parts[A_PARTS - 1][i], {p, row, tile.batch}, {p, column, tile.batch});
    if constexpr (HAS_RESIDUAL) sums[i] = __fadd_rn(sums[i], load(residual_at(p, row, column, tile.batch)));
  }
  if constexpr (D_ALIGNED) {
    if (inside > 0) store(p.d.at(m, n, tile.batch), sums);
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      store_if(i < inside, p.d.at(m, n, tile.batch) + i, sums[i]);
  }
}

DEVICE void reduce_partial_sums(Params const &p, Tile tile) {
  constexpr int FOURS = PARTIAL_WIDTH / 4, THREADS = SPLIT_K * CONSUMERS * 128;
  // A read from another block is slow, so several are asked for before the first is used.
  constexpr int ROUNDS = ceil_div(PARTIAL_LINES * FOURS, THREADS);
  constexpr int MOST = ceil_div(8 / SPLIT_K, A_PARTS), AT_ONCE = ROUNDS < MOST ? ROUNDS : MOST;
  int const count = FOURS * min(PARTIAL_LINES, D_M_MAJOR ? p.n - tile.n : p.m - tile.m);
#pragma unroll 1
  for (int first = rank_k() * CONSUMERS * 128 + threadIdx.x; first < count;
       first += AT_ONCE * THREADS) {
    float slices[AT_ONCE][SPLIT_K][A_PARTS][4];
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) {
      u32 const four = min(first + i * THREADS, count - 1);
#pragma unroll
      for (int slice = 0; slice < SPLIT_K; ++slice)
#pragma unroll
        for (int part = 0; part < A_PARTS; ++part)
          load_from_cluster(slices[i][slice][part],
                            in_block(partial_sum(part, four / FOURS, four % FOURS * 4),
                                     slice * TEAM_SIZE + blockIdx.x % TEAM_SIZE));
    }
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i) {
#pragma unroll
      for (int slice = 1; slice < SPLIT_K; ++slice)
#pragma unroll
        for (int j = 0; j < A_PARTS * 4; ++j) slices[i][0][j / 4][j % 4] += slices[i][slice][j / 4][j % 4];
      u32 const four = first + i * THREADS;
      if (four < count) store_four(p, tile, four / FOURS, four % FOURS * 4, slices[i][0]);
    }
  }
}
