// What happens to each finished sum before it is rounded:
//
//     activation(scales x sum + bias) + residual
//
// and if gated, the activation of the gate is multiplied by up, which has its own scale and bias.
// The _rn functions are never merged into an FMA, so every kernel rounds alike.

constexpr bool FUSES = ROW_SCALED || HAS_BIAS || HAS_RESIDUAL || ACTIVATION != Activation::none;

DEVICE float sigmoid(float x) { return reciprocal(__fadd_rn(1, power_of_two(-1.44269504f * x))); }

// Abramowitz and Stegun's 26.2.17, within 1e-7. Unlike erff it has no branch, and compiles quickly.
DEVICE float normal_cdf(float x) {
  float const t = reciprocal(fmaf(0.2316419f, fabsf(x), 1));
  float const series = t * fmaf(t, fmaf(t, fmaf(t, fmaf(t, 1.330274429f, -1.821255978f), 1.781477937f),
                                        -0.356563782f), 0.319381530f);
  float const tail = __fmul_rn(0.39894228f * series, power_of_two(-0.72134752f * x * x));
  return x < 0 ? tail : 1 - tail;
}

DEVICE float activate(float x) {
  if constexpr (ACTIVATION == Activation::relu) return x < 0 ? 0 : x;  // keeps a NaN
  else if constexpr (ACTIVATION == Activation::silu) return __fmul_rn(x, sigmoid(x));
  else if constexpr (ACTIVATION == Activation::gelu) return __fmul_rn(x, normal_cdf(x));
  else if constexpr (ACTIVATION == Activation::gelu_tanh)  // (1 + tanh u) / 2 is sigmoid(2 u)
    return __fmul_rn(x, sigmoid(x * fmaf(0.07135482f * x, x, 1.59576912f)));
  else return x;
}

// What one row of D, or one column, brings to each of its values. The weights' side has the bias.
template <bool IS_ROW>
struct Terms {
  static constexpr bool IS_BIASED = HAS_BIAS && IS_ROW == SWAP_AB;
  static constexpr int PARTS = IS_ROW ? A_PARTS : 1;
  float scale[PARTS], bias[PARTS];

  Terms() = default;
  DEVICE Terms(Params const &p, int index, int batch) {
    auto const &scales = IS_ROW ? p.a_scales : p.b_scales;  // a whole tensor's has strides of 0
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      if constexpr (ROW_SCALED) scale[part] = load(scales.at(inside(p, index, part), 0, batch));
      if constexpr (IS_BIASED) bias[part] = load(p.bias.at(inside(p, index, part), 0, batch));
    }
  }

  DEVICE Terms of_lane(int lane) const {
    Terms other{};
    if constexpr (ROW_SCALED) other.scale[0] = __shfl_sync(~0u, scale[0], lane);
    if constexpr (IS_BIASED) other.bias[0] = __shfl_sync(~0u, bias[0], lane);
    return other;
  }

  // What lies past the edge is never stored. Clamping keeps its reads inside, without a branch.
  DEVICE static int inside(Params const &p, int index, int part = 0) {
    return part * p.m + min(index, (IS_ROW ? p.m : p.n) - 1);
  }
};

DEVICE auto residual_at(Params const &p, int m, int n, int batch) {
  return p.residual.at(Terms<true>::inside(p, m), Terms<false>::inside(p, n), batch);
}

// All but the residual.
DEVICE float fuse(float sum, float up, Terms<true> const &row, Terms<false> const &column) {
  float parts[2] = {sum, up};
#pragma unroll
  for (int part = 0; part < A_PARTS; ++part) {
    if constexpr (ROW_SCALED) parts[part] = __fmul_rn(parts[part], row.scale[part] * column.scale[0]);
    if constexpr (HAS_BIAS) parts[part] = __fadd_rn(parts[part], SWAP_AB ? row.bias[part] : column.bias[0]);
  }
  return GATED ? __fmul_rn(activate(parts[0]), parts[1]) : activate(parts[0]);
}

// Tested once for every few of a thread's columns. Besides saving work, the branch keeps the compiler
// from starting on so many values at once that it spills.
DEVICE bool is_past_edge(Tile tile, int j) {
  constexpr bool IS_TIGHT = HAS_RESIDUAL && (CONSUMERS == 3 || WGMMAS_M > 1 || ACTIVATION != Activation::none);
  constexpr int AT_ONCE = (IS_TIGHT ? 8 : 16) / WGMMAS_M / 2 * 2;
  return j % AT_ONCE == 0 && j > 0 && tile.n + 4 * j >= tile.n_end;
}

DEVICE void add_residual(Params const &p, Accumulators &sums, Tile tile) {
  ElementResidual const *rows[2 * WGMMAS_M];
#pragma unroll
  for (int i = 0; i < 2 * WGMMAS_M; ++i) rows[i] = residual_at(p, tile.m + sums.row(i / 2, 2 * i), 0, tile.batch);
#pragma unroll
  for (int j = 0; j < TILE_N / 4; ++j) {
    if (is_past_edge(tile, j)) break;
    int const first = j / 2 * 4 + j % 2;
    i64 const offset = Terms<false>::inside(p, tile.n + sums.column(first)) * p.residual.stride_n;
#pragma unroll
    for (int i = 0; i < 2 * WGMMAS_M; ++i) {
      float &sum = sums.values[i / 2][first + i % 2 * 2];
      sum = __fadd_rn(sum, load(rows[i] + offset));
    }
  }
}

// A warp loads each column's terms once, all in one round trip, and its lanes pass them round.
DEVICE void fuse_tile(Params const &p, Accumulators &sums, Tile tile) {
  Terms<true> rows[2 * WGMMAS_M];
  Terms<false> columns[ceil_div(TILE_N, 32)];
#pragma unroll
  for (int i = 0; i < 2 * WGMMAS_M; ++i) rows[i] = {p, tile.m + sums.row(i / 2, 2 * i), tile.batch};
#pragma unroll
  for (int i = 0; i < TILE_N; i += 32) columns[i / 32] = {p, tile.n + i + int(threadIdx.x % 32), tile.batch};
#pragma unroll
  for (int j = 0; j < TILE_N / 4; ++j) {
    if (is_past_edge(tile, j)) break;
    int const first = j / 2 * 4 + j % 2;
    Terms<false> const column = columns[j / 8].of_lane(sums.column(first % 16));
#pragma unroll
    for (int i = 0; i < 2 * WGMMAS_M; ++i) {
      int const value = first + i % 2 * 2;
      sums.values[i / 2][value] = fuse(sums.values[i / 2][value], sums.up(i / 2, value), rows[i], column);
    }
  }
  if constexpr (HAS_RESIDUAL) add_residual(p, sums, tile);
}
