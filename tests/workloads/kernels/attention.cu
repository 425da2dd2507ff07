// softmax(Q K' / 8) V, for heads of n tokens by D.
#define D 64

__global__ void attention_scores(const float* Q, const float* K, float* S, int n) {
  int j = blockIdx.x * 16 + threadIdx.x, i = blockIdx.y * 16 + threadIdx.y, first = blockIdx.z * n;
  float sum = 0;
  for (int d = 0; d < D; d++) sum += Q[(first + i) * D + d] * K[(first + j) * D + d];
  S[(size_t)(first + i) * n + j] = sum / sqrtf(D);
}

__global__ void attention_softmax(float* S, int n) {
  float* row = S + (size_t)(blockIdx.x * 4 + threadIdx.x / 32) * n;
  int lane = threadIdx.x % 32;
  float top = -INFINITY, sum = 0;
  for (int j = lane; j < n; j += 32) top = fmaxf(top, row[j]);
  for (int d = 16; d; d /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
  for (int j = lane; j < n; j += 32) sum += row[j] = expf(row[j] - top);
  for (int d = 16; d; d /= 2) sum += __shfl_xor_sync(~0u, sum, d);
  for (int j = lane; j < n; j += 32) row[j] /= sum;
}

__global__ void attention_values(const float* P, const float* V, float* O, int n) {
  int first = blockIdx.y * n, i = first + blockIdx.x * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int j = 0; j < n; j++) sum += P[(size_t)i * n + j] * V[(first + j) * D + threadIdx.x];
  O[i * D + threadIdx.x] = sum;
}

// A first try: a thread has a row of each tile, so its neighbours share its bank.
__global__ void flash_in_shared(const float* Q, const float* K, const float* V, float* O, int n) {
  __shared__ float q[32][D], k[32][D], v[32][D], s[32][32];
  int t = threadIdx.x, first = blockIdx.y * n, i = first + blockIdx.x * 32 + t;
  for (int d = 0; d < D; d++) q[t][d] = Q[i * D + d];
  float top = -INFINITY, total = 0;
  for (int start = first; start < first + n; start += 32) {
    for (int d = 0; d < D; d++) k[t][d] = K[(start + t) * D + d], v[t][d] = V[(start + t) * D + d];
    __syncthreads();
    float new_top = top;
    for (int j = 0; j < 32; j++) {
      float dot = 0;
      for (int d = 0; d < D; d++) dot += q[t][d] * k[j][d];
      s[t][j] = dot * 0.125f;
      new_top = fmaxf(new_top, s[t][j]);
    }
    float kept = total * __expf(top - new_top);
    total = kept, top = new_top;
    for (int j = 0; j < 32; j++) total += s[t][j] = __expf(s[t][j] - top);
    for (int d = 0; d < D; d++) {
      float sum = start == first ? 0 : kept * O[i * D + d];
      for (int j = 0; j < 32; j++) sum += s[t][j] * v[j][d];
      O[i * D + d] = sum / total;
    }
    __syncthreads();
  }
}

template <bool CAUSAL>
__global__ void flash_in_registers(const float* Q, const float* K, const float* V, float* O, int n) {
  __shared__ float k[32 * D], v[32 * D];
  int first = blockIdx.y * n, i = blockIdx.x * blockDim.x + threadIdx.x;
  float q[D], out[D], top = -INFINITY, total = 0;
#pragma unroll
  for (int d = 0; d < D; d++) q[d] = Q[(first + i) * D + d] * 0.125f, out[d] = 0;
  int end = CAUSAL ? (blockIdx.x + 1) * blockDim.x : n;
  for (int start = 0; start < end; start += 32) {
    for (int e = threadIdx.x; e < 32 * D; e += blockDim.x)
      k[e] = K[(first + start) * D + e], v[e] = V[(first + start) * D + e];
    __syncthreads();
    for (int j = 0; j < 32; j++) {
      if (CAUSAL && start + j > i) break;
      float score = 0;
#pragma unroll
      for (int d = 0; d < D; d++) score += q[d] * k[j * D + d];
      float new_top = fmaxf(top, score), old = __expf(top - new_top), p = __expf(score - new_top);
      total = total * old + p, top = new_top;
#pragma unroll
      for (int d = 0; d < D; d++) out[d] = out[d] * old + p * v[j * D + d];
    }
    __syncthreads();
  }
#pragma unroll
  for (int d = 0; d < D; d++) O[(first + i) * D + d] = out[d] / total;
}

__global__ void causal_warp_per_query(const float2* Q, const float2* K, const float2* V, float2* O,
                                      int n) {
  int lane = threadIdx.x % 32, first = blockIdx.y * n;
  int i = first + (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  float2 q = Q[i * 32 + lane], out = make_float2(0, 0);
  float top = -INFINITY, total = 0;
  for (int j = first; j <= i; j++) {
    float2 k = K[j * 32 + lane], v = V[j * 32 + lane];
    float score = (q.x * k.x + q.y * k.y) * 0.125f;
    for (int d = 16; d; d /= 2) score += __shfl_xor_sync(~0u, score, d);
    float new_top = fmaxf(top, score), old = expf(top - new_top), p = expf(score - new_top);
    total = total * old + p, top = new_top;
    out = make_float2(out.x * old + p * v.x, out.y * old + p * v.y);
  }
  O[i * 32 + lane] = make_float2(out.x / total, out.y / total);
}
