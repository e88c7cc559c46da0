// What the host passes at each launch. `launch.py` has the same record, field for field.

// A matrix that threads address themselves, without TMA.
template <class Element>
struct Matrix {
  Element *data;
  i64 stride_m, stride_n, stride_batch;

  DEVICE Element *at(int m, int n, int batch) const {
    return data + (m * stride_m + n * stride_n + batch * stride_batch);
  }
};

struct Params {
  TensorMap a_map, b_map, d_map;
  Matrix<ElementD> d;
  Matrix<ElementResidual const> residual;
  Matrix<ElementBias const> bias;
  Matrix<float const> a_scales, b_scales;  // (row, k-block); of weights, (block of rows, k-block)
  int const *offsets;          // where each group's tokens end
  int *trace;                  // for tests: the tile of each block and turn
  int m, n, k;                 // of D; a gated A has 2 m rows
  int a_batched, b_batched;    // 0 if every batch reads the same matrix, else 1
  int rows, cols;              // the grid of units
  int order_rows, order_cols;  // the same with the order's padding
  int places;                  // order_rows x order_cols x batches
  int whole_places;            // the first so many are not split along K
  int slice_k;                 // the elements of K in a slice of the others
  int b_rows_cut;              // how many rows shorter than B_BOX the box in `b_map` is
  int order_inputs[16];        // what the order asks for beside its grid
};
