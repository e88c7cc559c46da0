// The ring of stages through which operands pass from the producer to the consumers.

// The blocks whose loads land in this one: those in its row and in its column of the team.
constexpr int NEIGHBOURS = CLUSTER_M + CLUSTER_N - 1;
// A warpgroup's wgmma reads a stage as one, but each of its warps reads scales by itself.
constexpr int READER_THREADS = BLOCK_SCALED ? 32 : 128;

// A position in the ring. Each stage has two barriers: `full` ends a phase when its operands have
// landed, and `empty` when everyone has read them. The parity flips on each lap.
struct Stage {
  u32 index = 0, parity = 0;

  DEVICE u32 data() const { return shared_memory() + index * STAGE_BYTES; }
  DEVICE u32 full() const { return shared_memory() + BARRIERS_OFFSET + 8 * index; }
  DEVICE u32 empty() const { return full() + 8 * STAGES; }

  DEVICE void wait_until_full() const { mbarrier_wait(full(), parity); }
  // On the first lap this asks for the phase before the first, which counts as over.
  DEVICE void wait_until_empty() const { mbarrier_wait(empty(), parity ^ 1); }

  // A reader is done with it. One of its threads tells each producer that writes here.
  DEVICE void release() const {
    constexpr int SPACING = READER_THREADS / 8;
    int const thread = threadIdx.x % READER_THREADS;
    if (BLOCK_SCALED) __syncwarp();
    if constexpr (TEAM_SIZE == 1) {
      if (thread == 0) mbarrier_arrive(empty());
    } else {
      int const neighbour = thread / SPACING;
      if (thread % SPACING == 0 && neighbour < NEIGHBOURS)
        mbarrier_arrive_in_block(empty(), rank_of(neighbour));
    }
  }

  DEVICE void advance() {
    if (++index == STAGES) index = 0, parity ^= 1;
  }

  DEVICE void skip(int count) {
    parity ^= (index + count) / STAGES % 2;
    index = (index + count) % STAGES;
  }

 private:
  // First the team's column, with this block in it, and then the rest of its row.
  DEVICE static int rank_of(int neighbour) {
    bool const in_column = neighbour < CLUSTER_M;
    int const m = in_column ? neighbour : rank_m();
    int const n = in_column ? rank_n() : (rank_n() + 1 + neighbour - CLUSTER_M) % CLUSTER_N;
    return rank_k() * TEAM_SIZE + n * CLUSTER_M + m;
  }
};

DEVICE void init_barriers() {
#pragma unroll
  for (u32 index = 0; index < STAGES; ++index) {
    mbarrier_init(Stage{index}.full(), BLOCK_SCALED ? 1 + 32 : 1);
    mbarrier_init(Stage{index}.empty(), TILE_WARPGROUPS * 128 / READER_THREADS * NEIGHBOURS);
  }
  fence_mbarrier_init();
}
