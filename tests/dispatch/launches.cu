// Prints how table.h would launch each M, on a pretended device of 132 SMs. Needs no GPU.
#include <cstdio>

#include "table.h"

extern "C" cudaError_t __wrap_cudaGetDevice(int *device) {
  *device = 0;
  return cudaSuccess;
}

extern "C" cudaError_t __wrap_cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int) {
  *value = 132;
  return cudaSuccess;
}

namespace table = dispatch_table;

int main(int, char **) {
  for (int m = 0; m <= 300; ++m) {
    table::Problem const problem{m, 512, 4096};
    table::detail::dispatch(problem, nullptr, nullptr, nullptr, 132, {}, [&](auto op, auto const &given, bool, auto pdl) {
#ifdef CUTLASS_ENABLE_GDC_FOR_SM90
      static_assert(decltype(pdl)::value);
#else
      static_assert(!decltype(pdl)::value);
#endif
      constexpr bool is_second = std::is_same_v<decltype(op), table::kernel_1::Gemm>;
      auto const &scheduler = given.scheduler;
      printf("%d %d %zu %d %d", m, is_second, table::workspace_size(problem),
             int(scheduler.raster_order), scheduler.max_swizzle_size);
      if constexpr (is_second) {
        printf(" %d %d", int(scheduler.decomposition_mode), scheduler.splits);
      }
      puts("");
      return cutlass::Status::kSuccess;
    });
  }
  printf("%zu\n", table::largest_workspace_size());

  alignas(16) static char memory[32];
  auto const refusal = [](int m, char *c) {
    puts(cutlassGetStatusString(table::gemm({m, 512, 4096}, memory, memory, c, memory, 16)));
  };
  refusal(300, memory);
  refusal(1, memory + 2);
  refusal(64, memory);
}
