// The producer: one thread, which keeps the ring of stages full.

// One operand's part of a k-block. The PEERS blocks that need the same ROWS each load a box of
// them, and multicast it to all.
//
//     K-major:   a box is BOX rows, of 128 bytes of K each
//     MN-major:  every 64 rows are a panel of their own, and a box is BOX of a panel's 64 values of K
//
// Where boxes do not divide the extent, the last is moved back, and some bytes land twice.
template <int ROWS, bool K_MAJOR, int BOX, int PEERS, int RANK_STRIDE>
struct Operand {
  static constexpr int PANELS = K_MAJOR ? 1 : ROWS / 64;
  static constexpr int EXTENT = K_MAJOR ? ROWS : BLOCK_K;
  static constexpr int BOXES_EACH = ceil_div(EXTENT, BOX * PEERS);  // a box has at most 256 rows
  static constexpr int BYTES_LANDING = PANELS * BOXES_EACH * PEERS * BOX * 128;

  TensorMap const &map;
  int peer, first_row, batch;

  DEVICE void load(u32 to, int k, u32 barrier) const {
    u16 ranks = 0;
#pragma unroll
    for (int i = 0; i < PEERS; ++i) ranks |= 1 << i * RANK_STRIDE;
    ranks <<= cluster_rank() - peer * RANK_STRIDE;
#pragma unroll
    for (int panel = 0; panel < PANELS; ++panel)
#pragma unroll
      for (int box = 0; box < BOXES_EACH; ++box) {
        int const start = min((box * PEERS + peer) * BOX, EXTENT - BOX);
        u32 const into = to + (64 * panel + start) * 128;
        Coord const at = K_MAJOR ? Coord{k, first_row + start, batch}
                                 : Coord{first_row + 64 * panel, k + start, batch};
        if constexpr (PEERS > 1) tma_load_multicast(into, map, at, barrier, ranks);
        else tma_load(into, map, at, barrier);
      }
  }
};

// Blocks side by side along N have the same rows of A, and those along M the same rows of B.
using OperandA = Operand<TILE_M, A_K_MAJOR, A_BOX, CLUSTER_N, CLUSTER_M>;
using OperandB = Operand<B_ROWS, B_K_MAJOR, B_BOX, CLUSTER_M, 1>;

DEVICE OperandA operand_a(Params const &p, Tile tile, int part = 0) {
  return {p.a_map, rank_n(), part * p.m + tile.m, tile.batch * p.a_batched};
}
DEVICE OperandB operand_b(Params const &p, Tile tile) {
  return {p.b_map, rank_m(), tile.n, tile.batch * p.b_batched};
}

DEVICE void produce(Params const &p) {
  Scheduler scheduler(p);
  Tile tile = scheduler.next();
  wait_for_previous_kernel();

  // TMA is slow to fill rows past the edge with zeros, so the host shortens a lone box of B.
  int const landing = A_PARTS * OperandA::BYTES_LANDING + OperandB::BYTES_LANDING - 128 * p.b_rows_cut;
  Stage stage;
  while (tile) {
#pragma unroll 1
    for (int k_tile = 0; k_tile < tile.k_tiles; ++k_tile, stage.advance()) {
      stage.wait_until_empty();
      mbarrier_arrive_and_expect(stage.full(), K_BLOCKS * landing);
#pragma unroll
      for (int block = 0; block < K_BLOCKS; ++block) {
        u32 const to = stage.data() + block * K_BLOCK_BYTES;
        int const k = tile.k + k_tile * TILE_K + block * BLOCK_K;
#pragma unroll
        for (int part = 0; part < A_PARTS; ++part)
          operand_a(p, tile, part).load(to + part * TILE_M * 128, k, stage.full());
        operand_b(p, tile).load(to + A_BYTES, k, stage.full());
      }
    }
    tile = PERSISTENT ? scheduler.next() : Tile{};
  }
  let_next_kernel_start();

  // A block must outlive its neighbours' last arrivals at its barriers.
  if constexpr (TEAM_SIZE > 1) {
#pragma unroll 1
    for (int i = 0; i < STAGES; ++i, stage.advance()) stage.wait_until_empty();
  }
}
