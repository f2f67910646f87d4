// From a row-major stack to a row-major stack by one function of cuSolverDx. The section
// gpu_specialist defines the names in capitals.
extern "C" __device__ void SOLVE(PARAMETERS);

extern "C" __global__ void __launch_bounds__(THREADS)
    factor(const REAL* stack, REAL* factors, REAL* values, int* pivots, int* info) {
  __shared__ __align__(16) REAL a[BATCH * ORDER * PITCH], w[BATCH * ORDER], workspace[WORKSPACE];
  __shared__ int rows[BATCH * ORDER];
  const long long first = (long long)blockIdx.x * BATCH;
  const auto entry = [&](int e) -> REAL& {
    const int k = e / (ORDER * ORDER), i = e / ORDER % ORDER, j = e % ORDER;
    return a[k * ORDER * PITCH + (BY_ROWS ? i * PITCH + j : j * PITCH + i)];
  };
  stack += first * ORDER * ORDER, factors += first * ORDER * ORDER, info += first;
#pragma unroll 16
  for (int e = threadIdx.x; e < BATCH * ORDER * ORDER; e += THREADS) entry(e) = stack[e];
  __syncthreads();
  SOLVE(ARGUMENTS);
  __syncthreads();
#pragma unroll 16
  for (int e = threadIdx.x; e < BATCH * ORDER * ORDER; e += THREADS) {
    factors[e] = IS_LOWER && e % ORDER > e / ORDER % ORDER ? 0 : entry(e);
  }
  for (int e = threadIdx.x; e < BATCH * ORDER; e += THREADS) {
    if (HAS_VALUES) values[first * ORDER + e] = w[e];
    if (HAS_PIVOTS) pivots[first * ORDER + e] = rows[e] - 1;
  }
}
