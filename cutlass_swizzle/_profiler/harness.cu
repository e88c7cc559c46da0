// The C interface around the pasted `chosen::Gemm`. What can fail returns the reason, or null.
// Defined before this: IS_3X, IS_GROUPED, ENTRY and `apply`, which sets the run-time settings.

#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

using chosen::Gemm;
using GemmKernel = Gemm::GemmKernel;

// launchers.py fills this in. `sizes` holds m, n and k for each group.
struct Request {
  void *a, *b, *c;
  int const *sizes;
  int64_t const *settings;
  int groups, batch, sm_count;
};

struct Prepared {
  Gemm gemm;
  Gemm::Arguments arguments;
  void *workspace = nullptr;
  std::vector<void *> tables;
#if IS_GROUPED
  std::vector<chosen::GroupShape> host_shapes;
#endif
};

static char const *reason(cutlass::Status status) {
  if (cudaError_t error = cudaGetLastError()) {
    return cudaGetErrorString(error);
  }
  return status == cutlass::Status::kSuccess ? nullptr : cutlassGetStatusString(status);
}

#if IS_GROUPED
// A failure here is left for `reason` to find.
template <class Entry>
static Entry *on_device(std::vector<Entry> const &entries, Prepared &prepared) {
  void *table = nullptr;
  cudaMalloc(&table, entries.size() * sizeof(Entry));
  cudaMemcpy(table, entries.data(), entries.size() * sizeof(Entry), cudaMemcpyHostToDevice);
  prepared.tables.push_back(table);
  return static_cast<Entry *>(table);
}

static Gemm::Arguments arguments_for(Request const &request, Prepared &prepared) {
  auto *next_a = static_cast<chosen::ElementA const *>(request.a);
  auto *next_b = static_cast<chosen::ElementB const *>(request.b);
  auto *next_c = static_cast<chosen::ElementC *>(request.c);
  std::vector<chosen::ElementA const *> a;
  std::vector<chosen::ElementB const *> b;
  std::vector<chosen::ElementC *> c;
  std::vector<chosen::StrideA> strides_a;
  std::vector<chosen::StrideB> strides_b;
  std::vector<chosen::StrideC> strides_c;
  for (int const *size = request.sizes; size < request.sizes + 3 * request.groups; size += 3) {
    int const m = size[0], n = size[1], k = size[2];
    chosen::Group const group = chosen::describe_group(m, n, k);
    prepared.host_shapes.push_back(group.shape);
    strides_a.push_back(group.stride_a);
    strides_b.push_back(group.stride_b);
    strides_c.push_back(group.stride_c);
    a.push_back(next_a);
    b.push_back(next_b);
    c.push_back(next_c);
    next_a += int64_t(m) * k;
    next_b += int64_t(n) * k;
    next_c += int64_t(m) * n;
  }
  chosen::Groups const groups{
      request.groups,                 on_device(prepared.host_shapes, prepared),
      on_device(a, prepared),         on_device(b, prepared),
      on_device(c, prepared),         on_device(strides_a, prepared),
      on_device(strides_b, prepared), on_device(strides_c, prepared)};
  return chosen::make_arguments(groups, prepared.host_shapes.data(), request.sm_count);
}
#else
static Gemm::Arguments arguments_for(Request const &request, Prepared &) {
  return chosen::make_arguments(
      static_cast<chosen::ElementA const *>(request.a),
      static_cast<chosen::ElementB const *>(request.b), static_cast<chosen::ElementC *>(request.c),
      request.sizes[0], request.sizes[1], request.sizes[2], request.batch, request.sm_count);
}
#endif

EXPORT char const *create(Request const *request, Prepared **out, size_t *workspace_bytes) {
  Prepared *prepared = *out = new Prepared{};
  prepared->arguments = arguments_for(*request, *prepared);
  apply(prepared->arguments, request->settings);
  if (char const *failure = reason(Gemm::can_implement(prepared->arguments))) {
    return failure;
  }
  *workspace_bytes = Gemm::get_workspace_size(prepared->arguments);
  return nullptr;
}

EXPORT char const *initialize(Prepared *prepared, void *workspace) {
  prepared->workspace = workspace;
  return reason(prepared->gemm.initialize(prepared->arguments, workspace));
}

EXPORT char const *launch(Prepared *prepared, cudaStream_t stream) {
#if IS_3X
  // Stream-K and split-K leave their barriers set. Other schedulers have nothing to clear.
  if (char const *failure = reason(
          GemmKernel::initialize_workspace(prepared->arguments, prepared->workspace, stream))) {
    return failure;
  }
#endif
  return reason(prepared->gemm.run(stream));
}

EXPORT void release(Prepared *prepared) {
  for (void *table : prepared->tables) {
    cudaFree(table);
  }
  delete prepared;
}

// Stages, shared memory, registers, spilled bytes and blocks on one SM. The first two need no GPU.
EXPORT void describe(int *facts) {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, ENTRY);
  facts[1] = int(sizeof(GemmKernel::SharedStorage));
  facts[2] = attributes.numRegs;
  facts[3] = int(attributes.localSizeBytes);
#if IS_3X
  facts[0] = GemmKernel::CollectiveMainloop::DispatchPolicy::Stages;
  facts[4] = 1;
#else
  facts[0] = GemmKernel::Mma::kStages;
  cudaFuncSetAttribute(ENTRY, cudaFuncAttributeMaxDynamicSharedMemorySize, facts[1]);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&facts[4], ENTRY, GemmKernel::kThreadCount,
                                                facts[1]);
#endif
  cudaGetLastError();
}
