// The Hopper instructions that the kernel uses, one function each.
//
// Shared memory is addressed by 32-bit offsets, as PTX does. Nothing here knows about GEMMs.

using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

#define DEVICE __device__ __forceinline__

DEVICE constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

// ---- Barriers between threads ----

DEVICE void named_barrier_sync(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

DEVICE void named_barrier_arrive(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

// Every thread of the cluster meets here, and then sees what the others wrote.
DEVICE void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// The same meeting without the cost of ordering memory.
DEVICE void cluster_sync_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// True in one lane. Unlike `lane == 0`, it lets the compiler keep using uniform registers.
DEVICE bool elect_one() {
  u32 elected;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(elected));
  return elected;
}

// ---- Shared memory, this block's and its cluster's ----

template <class T>
DEVICE T *shared_pointer(u32 address) { return static_cast<T *>(__cvta_shared_to_generic(address)); }

// The same offset in the shared memory of the cluster's block `rank`.
DEVICE u32 in_block(u32 address, int rank) {
  u32 mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}

DEVICE void load_from_cluster(float (&x)[4], u32 address) {
  asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(x[0]), "=f"(x[1]), "=f"(x[2]), "=f"(x[3]) : "r"(address));
}

DEVICE void copy_async(u32 to, float const *from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from) : "memory");
}

// ---- mbarriers ----
// A phase ends when the expected arrivals, and the expected bytes, have all come.

DEVICE void mbarrier_init(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void fence_mbarrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Returns once the phase of this parity is over.
DEVICE void mbarrier_wait(u32 barrier, u32 parity) {
  asm volatile(
      "{.reg .pred over;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1;\n"
      "@!over bra again;}" ::"r"(barrier), "r"(parity) : "memory");
}

DEVICE void mbarrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

DEVICE void mbarrier_arrive_in_block(u32 barrier, int rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];"
               ::"r"(in_block(barrier, rank)) : "memory");
}

DEVICE void mbarrier_arrive_and_expect(u32 barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               ::"r"(barrier), "r"(bytes) : "memory");
}

DEVICE void mbarrier_arrive_after_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// ---- TMA ----
// One thread asks for a whole box of a tensor. Past the tensor's edge, loads give zeros and stores
// are dropped, so no loop in this kernel has a remainder.

struct alignas(64) TensorMap { u64 opaque[16]; };  // made by cuTensorMapEncodeTiled
struct Coord { int inner, outer, batch; };         // of a box's first element

DEVICE void prefetch_tensor_map(TensorMap const &map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Counts the box's bytes on `barrier` as they land.
DEVICE void tma_load(u32 to, TensorMap const &map, Coord at, u32 barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];"
      ::"r"(to), "l"(&map), "r"(at.inner), "r"(at.outer), "r"(at.batch), "r"(barrier) : "memory");
}

// One read of L2 lands in every block of the mask `ranks`, and counts on each one's own barrier.
DEVICE void tma_load_multicast(u32 to, TensorMap const &map, Coord at, u32 barrier, u16 ranks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;"
      ::"r"(to), "l"(&map), "r"(at.inner), "r"(at.outer), "r"(at.batch), "r"(barrier), "h"(ranks)
      : "memory");
}

DEVICE void tma_store(TensorMap const &map, Coord at, u32 from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;"
      ::"l"(&map), "r"(at.inner), "r"(at.outer), "r"(at.batch), "r"(from) : "memory");
}

// Returns once this thread's stores have read their shared memory.
DEVICE void tma_store_wait() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

// Lets TMA see what this thread wrote to shared memory.
DEVICE void fence_for_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// A warp stores two 8 x 8 matrices of 16-bit values. Lane i < 16 gives the address of row i.
template <bool TRANSPOSE>
DEVICE void store_matrices(u32 row, u32 first, u32 second) {
  if constexpr (TRANSPOSE)
    asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};"
                 ::"r"(row), "r"(first), "r"(second) : "memory");
  else
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
                 ::"r"(row), "r"(first), "r"(second) : "memory");
}

// ---- wgmma ----
// The instruction itself names every accumulator register, so it is generated: see `wgmma` below.

DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Returns once at most PENDING committed groups are still running.
template <int PENDING>
DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// The compiler thinks that wgmma is done when it is issued. This keeps reads of x after the wait.
DEVICE void pin(float &x) { asm volatile("" : "+f"(x)); }

template <class T, int COUNT>
DEVICE void pin(T (&array)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; ++i) pin(array[i]);
}

// ---- Registers, which warpgroups can hand to each other ----

template <int COUNT>
DEVICE void shrink_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT)); }

template <int COUNT>
DEVICE void grow_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT)); }

// ---- Programmatic dependent launch (PDL) ----

// Returns once the kernel before has ended and its writes are visible.
DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

// When every block has said so, the next kernel may start, and run as far as its own wait.
DEVICE void let_next_kernel_start() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

// ---- Special functions, good to a few units in the last place ----

DEVICE float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// ---- Element types ----

struct bf16 { u16 bits; };
struct f16 { u16 bits; };
using f32 = float;

// These are volatile so that no load moves above `wait_for_previous_kernel`.
DEVICE float load(f32 const *from) {
  float x;
  asm volatile("ld.global.f32 %0, [%1];" : "=f"(x) : "l"(from));
  return x;
}
DEVICE float load(bf16 const *from) {
  float x;
  asm volatile("{.reg .b16 h; ld.global.b16 h, [%1]; cvt.f32.bf16 %0, h;}" : "=f"(x) : "l"(from));
  return x;
}
DEVICE float load(f16 const *from) {
  float x;
  asm volatile("{.reg .b16 h; ld.global.b16 h, [%1]; cvt.f32.f16 %0, h;}" : "=f"(x) : "l"(from));
  return x;
}

// Two values, rounded to the type of the first argument, in one register.
DEVICE u32 pack(bf16, float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
DEVICE u32 pack(f16, float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

DEVICE void store_if(bool wanted, f32 *to, float x) {
  asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.f32 [%1], %2;}"
               ::"r"(int(wanted)), "l"(to), "f"(x));
}
template <class Half>
DEVICE void store_if(bool wanted, Half *to, float x) {
  asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.b16 [%1], %2;}"
               ::"r"(int(wanted)), "l"(to), "h"(u16(pack(Half{}, x, 0))));
}

// The first `count` of two values. Rounding them one by one would make ptxas serialise the wgmmas.
template <class Half>
DEVICE void store_pair(int count, Half *to, i64 stride, float const *x) {
  u32 const both = pack(Half{}, x[0], x[1]);
  if (count > 0) to[0].bits = both;
  if (count > 1) to[stride].bits = both >> 16;
}
DEVICE void store_pair(int count, f32 *to, i64 stride, float const *x) {
  store_if(count > 0, to, x[0]);
  store_if(count > 1, to + stride, x[1]);
}

// `to` is aligned to four elements.
DEVICE void store(f32 *to, float const (&x)[4]) {
  *reinterpret_cast<float4 *>(to) = {x[0], x[1], x[2], x[3]};
}
template <class Half>
DEVICE void store(Half *to, float const (&x)[4]) {
  *reinterpret_cast<uint2 *>(to) = {pack(Half{}, x[0], x[1]), pack(Half{}, x[2], x[3])};
}
