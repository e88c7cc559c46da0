// A grouped GEMM: each group has its own A, and its own range of B's rows and D's columns.
//
// The ranges are known only on the GPU, so each block starts by making a table of them.

struct Group { int first_n, first_col; };  // a col is a unit wide; all groups' are numbered in a row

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
    groups()[group + 1].first_n = min(p.offsets[group], p.n);
  __syncthreads();
  if (int const lane = threadIdx.x; lane < 32) {
    Group before{0, 0};
    if (lane == 0) groups()[0] = before;
    for (int group = lane; group - lane < GROUPS; group += 32) {
      int const given = max(group < GROUPS ? groups()[group + 1].first_n : 0, before.first_n);
      int const end = warp_scan(given, [](int a, int b) { return max(a, b); });
      int const below = __shfl_up_sync(~0u, end, 1), begin = lane == 0 ? before.first_n : below;
      int const own = ceil_div(end - begin, TILE_N * CLUSTER_N);
      int const cols = before.first_col + warp_scan(own, [](int a, int b) { return a + b; });
      if (group < GROUPS) groups()[group + 1] = {end, cols};
      before = {__shfl_sync(~0u, end, 31), __shfl_sync(~0u, cols, 31)};
    }
  }
  __syncthreads();
}

DEVICE int group_with_col(int col) {
  int low = 0;
#pragma unroll
  for (int count = GROUPS; count > 1; count -= count / 2)
    if (groups()[low + count / 2].first_col <= col) low += count / 2;
  return low;
}
