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
  static constexpr bool IS_WEIGHTS = IS_ROW == SWAP_AB;
  float scale[A_PARTS], bias[A_PARTS];
  i64 residual_offset;

  Terms() = default;
  DEVICE Terms(Params const &p, int index, int batch) {
    // What lies past the edge is never stored. Clamping keeps its reads inside, without a branch.
    index = min(index, (IS_ROW ? p.m : p.n) - 1);
#pragma unroll
    for (int part = 0; part < (IS_WEIGHTS ? A_PARTS : 1); ++part) {
      if constexpr (ROW_SCALED)  // a whole tensor's scale has strides of 0
        scale[part] = load((IS_ROW ? p.a_scales : p.b_scales).at(part * p.m + index, 0, batch));
      if constexpr (HAS_BIAS && IS_WEIGHTS) bias[part] = load(p.bias.at(part * p.m + index, 0, batch));
    }
    residual_offset = IS_ROW ? p.residual.at(index, 0, batch) - p.residual.data : index * p.residual.stride_n;
  }
};

DEVICE float fuse(Params const &p, float sum, float up, Terms<true> const &row, Terms<false> const &column) {
  float parts[2] = {sum, up};
#pragma unroll
  for (int part = 0; part < A_PARTS; ++part) {
    if constexpr (ROW_SCALED) parts[part] = __fmul_rn(parts[part], row.scale[part] * column.scale[0]);
    if constexpr (HAS_BIAS) parts[part] = __fadd_rn(parts[part], SWAP_AB ? row.bias[part] : column.bias[0]);
  }
  sum = activate(parts[0]);
  if constexpr (GATED) sum = __fmul_rn(sum, parts[1]);
  if constexpr (HAS_RESIDUAL)
    sum = __fadd_rn(sum, load(p.residual.data + row.residual_offset + column.residual_offset));
  return sum;
}

DEVICE void fuse_tile(Params const &p, Accumulators &sums, Tile tile) {
  constexpr int AT_ONCE = HAS_RESIDUAL ? 4 : 16 / WGMMAS_M / 2 * 2;  // of a thread's columns
  Terms<true> rows[2 * WGMMAS_M];
#pragma unroll
  for (int i = 0; i < 2 * WGMMAS_M; ++i) rows[i] = {p, tile.m + sums.row(i / 2, 2 * i), tile.batch};
#pragma unroll
  for (int j = 0; j < TILE_N / 4; ++j) {
    // Besides saving work, the branch keeps the compiler from starting so many loads that it spills.
    if (j % AT_ONCE == 0 && j > 0 && tile.n + 4 * j >= tile.n_end) break;
    int const first = j / 2 * 4 + j % 2;
    Terms<false> const column(p, tile.n + sums.column(first), tile.batch);
#pragma unroll
    for (int i = 0; i < 2 * WGMMAS_M; ++i) {
      int const value = first + i % 2 * 2;
      float &sum = sums.values[i / 2][value];
      sum = fuse(p, sum, sums.up(i / 2, value), rows[i], column);
    }
  }
}
