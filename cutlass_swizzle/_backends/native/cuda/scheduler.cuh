// Which tiles a block computes.
//
// A *unit* is CLUSTER_M x CLUSTER_N tiles, computed by a *team* of as many blocks, which share
// their loads. `tile_order`, the registered functor, gives the unit at each *place*. A cluster is
// SPLIT_K teams. Teams first stride through the whole places, each by itself. Then each cluster
// takes one of the places that are left, and its teams take a slice of K each:
//
//     5 places, 2 clusters of 2 teams:    team     0    1    2    3
//                                         turn 0   0    1    2    3
//                                         turn 1   4a   4b   -    -
//
// So a ragged last wave takes a fraction of a wave's time. Plain split-K has no whole places.

struct Tile {
  int m, n, batch;   // its first element; a group counts as a batch
  int m_end, n_end;  // where D ends, or the tile's group
  int k, k_tiles;    // where its part of K starts, and how long it is; no tile has 0
  bool is_split;

  DEVICE explicit operator bool() const { return k_tiles > 0; }
};

// The producer and each consumer walk the same tiles by themselves, so they need not tell each other.
class Scheduler {
 public:
  DEVICE explicit Scheduler(Params const &p) : p(p), place(blockIdx.x / TEAM_SIZE) {}

  DEVICE Tile next() {
    if constexpr (HAS_WHOLE_TILES) {
      while (place < (GROUPS ? units_in_strip(p) * groups()[GROUPS].first_strip : p.whole_places)) {
        Tile const tile = at(place, 0, p.k, false);
        place += gridDim.x / TEAM_SIZE;
        if (!ORDER_PADS || tile) return tile;
      }
    }
    if constexpr (SPLIT_K > 1) {
      int const last = p.whole_places + blockIdx.x / CLUSTER_SIZE, k = rank_k() * p.slice_k;
      if (!took_split && last < p.places) {
        took_split = true;
        // A slice past the end of K still takes a turn, and TMA gives it zeros.
        return at(last, k, max(1, min(p.slice_k, p.k - k)), true);
      }
    }
    return {};
  }

 private:
  DEVICE Tile at(u32 place, int k, u32 length, bool is_split) const {
    int batch = 0, rows = p.order_rows, cols = p.order_cols;
    int m = 0, n = 0, m_end = p.m, n_end = p.n;
    if constexpr (GROUPS > 0) {
      batch = group_with_strip(place / units_in_strip(p));
      Group const own = groups()[batch], after = groups()[batch + 1];
      place -= own.first_strip * units_in_strip(p);
      (SWAP_AB ? cols : rows) = after.first_strip - own.first_strip;
      (SWAP_AB ? n : m) = own.first_token;
      (SWAP_AB ? n_end : m_end) = after.first_token;
    } else if (u32 const per_batch = rows * cols; place >= per_batch) {
      batch = place / per_batch, place %= per_batch;
    }
    int row, col;
    tile_order(place, rows, cols, p.order_inputs, row, col);
    if (ORDER_PADS && (row >= p.rows || col >= p.cols)) return {};
    m += (row * CLUSTER_M + rank_m()) * TILE_M, n += (col * CLUSTER_N + rank_n()) * TILE_N;
    return {m, n, batch, m_end, n_end, k, int((length + TILE_K - 1) / TILE_K), is_split};
  }

  Params const &p;
  int place;
  bool took_split = false;
};
