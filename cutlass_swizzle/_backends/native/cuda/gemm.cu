// D[m, n] = A[m, k] B[n, k]^T on Hopper. Start reading here.
//
// A block's warps have two roles, which meet only at the barriers of a ring of stages:
//
//     global --TMA--> | stage | stage | stage | --wgmma--> registers --stmatrix, TMA--> global
//            producer                          consumers: 1 to 3 warpgroups
//
// wgmma's M is fixed at 64, but its N is any multiple of 8. So with SWAP_AB the host passes a
// layer's weights as A and its tokens as B, and D is the transpose: 20 tokens cost 24, not 64.
//
// The constants in capitals come from `spec.py`, and `tile_order` from the registered functor.

DEVICE void trace(Params const &p, Tile tile, int turn) {
  if (TRACED && threadIdx.x % 128 == 0) {
    int *const row = p.trace + 5 * (turn * gridDim.x + blockIdx.x);
    row[0] = tile.m, row[1] = tile.n, row[2] = tile.batch, row[3] = tile.k, row[4] = tile.k_tiles;
  }
}

DEVICE void consume(Params const &p) {
  Scheduler scheduler(p);
  Tile tile = scheduler.next();
  auto epilogue = make_epilogue(p);
  Accumulators sums;
  Stage stage;
  int const group = warpgroup();
  wait_for_previous_kernel();  // it may still be reading what D overwrites

  for (int turn = 0; tile; ++turn) {
    // In ping-pong two warpgroups take tiles in turn, and one stores while the other multiplies.
    if (PINGPONG && turn % 2 != group) {
      stage.skip(tile.k_tiles);
      tile = scheduler.next();
      continue;
    }
    if (PINGPONG && turn > 0) named_barrier_sync(MMA_TURN + group, 256);
    trace(p, tile, turn);

    Tile next{};
    auto const meanwhile = [&] { epilogue.resume(); };
    auto const at_last = [&] {
      if (PERSISTENT) next = scheduler.next();
      if (PINGPONG && next) named_barrier_arrive(MMA_TURN + (group ^ 1), 256);
    };
    if constexpr (PROMOTES) multiply_and_promote_tile(sums, stage, tile.k_tiles, meanwhile, at_last);
    else multiply_tile(sums, stage, tile.k_tiles, meanwhile, at_last);

    if constexpr (SPLIT_K > 1) {
      if (!HAS_WHOLE_TILES || tile.is_split) {
        share_partial_sums(sums);
        break;
      }
    }
    if constexpr (FUSES) fuse_tile(p, sums, tile);
    epilogue.start(sums, tile, !next);
    tile = next;
  }
  epilogue.finish();

  if constexpr (SPLIT_K > 1) {
    cluster_sync();
    if (tile) reduce_partial_sums(p, tile);
    cluster_sync_relaxed();  // a block's shared memory must outlive the others' reads
  }
}

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
gemm(__grid_constant__ Params const p) {
  int const warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == PRODUCER_WARP && elect_one()) {
    prefetch_tensor_map(p.a_map);
    prefetch_tensor_map(p.b_map);
    if (TMA_STORE) prefetch_tensor_map(p.d_map);
    init_barriers();
  }
  if constexpr (TEAM_SIZE > 1) cluster_sync_relaxed();
  else __syncthreads();
  if constexpr (GROUPS > 0) {
    wait_for_previous_kernel();  // it may have written the offsets
    make_group_table(p);
  }

  if (warp < PRODUCER_WARP) {
    if constexpr (CONSUMER_REGISTERS > 0) grow_registers<CONSUMER_REGISTERS>();
    consume(p);
  } else {
    // Only a whole warpgroup can give up registers, so the producer may have idle warps beside it.
    if constexpr (CONSUMER_REGISTERS > 0) shrink_registers<PRODUCER_REGISTERS>();
    if (warp == PRODUCER_WARP && elect_one()) produce(p);
    if constexpr (BLOCK_SCALED)
      if (warp == SCALES_WARP) produce_scales(p);
    if constexpr (SPLIT_K > 1) {  // a cluster's barrier counts every thread
      __syncwarp();
      cluster_sync();
      cluster_sync_relaxed();
    }
  }
}
