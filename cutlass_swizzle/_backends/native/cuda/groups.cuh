// A grouped GEMM: each group has its own weights, and its own range of the tokens.
//
// The ranges are known only on the GPU, so each block starts by making a table of them.

// A *strip* is a row of units, or with SWAP_AB a column. All groups' strips are numbered in turn.
constexpr int STRIP_TOKENS = SWAP_AB ? TILE_N * CLUSTER_N : TILE_M * CLUSTER_M;
struct Group { int first_token, first_strip; };

DEVICE int last_token(Params const &p) { return (SWAP_AB ? p.n : p.m) - 1; }
DEVICE int units_in_strip(Params const &p) { return SWAP_AB ? p.rows : p.cols; }

// GROUPS + 1 entries.
DEVICE Group *groups() { return shared_pointer<Group>(shared_memory() + GROUPS_OFFSET); }

// For each lane, `combine` over its own value and those of the lanes before.
template <class Combine>
DEVICE int warp_scan(int value, Combine combine) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    int const other = __shfl_up_sync(~0u, value, distance);
    if (threadIdx.x % 32 >= distance) value = combine(value, other);
  }
  return value;
}

// An offset that falls leaves its group empty, and one past the end is cut: no tile leaves D.
DEVICE void make_group_table(Params const &p) {
  for (int group = threadIdx.x; group < GROUPS; group += THREADS)
    groups()[group + 1].first_token = min(p.offsets[group], last_token(p) + 1);
  __syncthreads();
  if (int const lane = threadIdx.x; lane < 32) {
    Group before{0, 0};
    if (lane == 0) groups()[0] = before;
    for (int group = lane; group - lane < GROUPS; group += 32) {
      int const given = max(group < GROUPS ? groups()[group + 1].first_token : 0, before.first_token);
      int const end = warp_scan(given, [](int a, int b) { return max(a, b); });
      int const below = __shfl_up_sync(~0u, end, 1), begin = lane == 0 ? before.first_token : below;
      int const own = ceil_div(end - begin, STRIP_TOKENS);
      int const strips = before.first_strip + warp_scan(own, [](int a, int b) { return a + b; });
      if (group < GROUPS) groups()[group + 1] = {end, strips};
      before = {__shfl_sync(~0u, end, 31), __shfl_sync(~0u, strips, 31)};
    }
  }
  __syncthreads();
}

DEVICE int group_with_strip(int strip) {
  int low = 0;
#pragma unroll
  for (int count = GROUPS; count > 1; count -= count / 2)
    if (groups()[low + count / 2].first_strip <= strip) low += count / 2;
  return low;
}
