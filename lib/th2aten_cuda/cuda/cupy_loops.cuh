// The loops that CuPy puts around an ElementwiseKernel's and a ReductionKernel's strings.
// With ONE_THREAD, a single thread does all the work, which is quicker on a CPU.
#pragma once

#ifdef ONE_THREAD
#define EACH_ELEMENT(i, n) for (ptrdiff_t i = 0, _n = n; host::now_at(i), i < _n; i++)
#else
#define EACH_ELEMENT(i, n) \
  for (ptrdiff_t i = ptrdiff_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; \
       i += ptrdiff_t(gridDim.x) * blockDim.x)
#endif

#if !defined(ONE_THREAD) && (!defined(__CUDACC__) || defined(AS_CUB))
// For the simulator: the shape of what CuPy builds from CUB, for dense rows of a single input.
template <class Partial, class Fold>
__device__ Partial _block_total(Partial mine, Fold fold) {
  __shared__ __align__(16) char room[16 * sizeof(Partial)];
  for (int by = 1; by < 32; by *= 2) {
    union { Partial value; int word[(sizeof(Partial) + 3) / 4]; } next{mine};
    for (int& word : next.word) word = __shfl_down_sync(0xffffffff, word, by);
    mine = fold(mine, next.value);
  }
  if (threadIdx.x % 32 == 0) ((Partial*)room)[threadIdx.x / 32] = mine;
  __syncthreads();
  for (int warp = 1; !threadIdx.x && warp < blockDim.x / 32; warp++) mine = fold(mine, ((Partial*)room)[warp]);
  __syncthreads();
  return mine;
}

// A block has a row, or a tile of the only row, and a thread four neighbours of each tile.
// CuPy joins the tiles of an only row in a second launch. Here each adds to the last.
template <class Partial, class Identity, class Term, class Fold, class Finish>
__device__ void _reduce_as_cub(ptrdiff_t results, ptrdiff_t length, Identity identity, Term term,
                               Fold fold, Finish finish) {
  bool split = gridDim.x > results;
  ptrdiff_t tile = 4 * blockDim.x, row = split ? 0 : blockIdx.x;
  Partial total = identity();
  for (ptrdiff_t start = split ? blockIdx.x * tile : 0; start < length; start += split ? length : tile) {
    Partial mine = identity();
    for (int k = 0; k < 4; k++)
      if (ptrdiff_t j = start + 4 * threadIdx.x + k; j < length) mine = fold(mine, term(row, j));
    total = fold(total, _block_total(mine, fold));
  }
  if (threadIdx.x) return;
#ifdef __CUDACC__
  __align__(16) static char so_far[sizeof(Partial)];
#else
  __constant__ static char so_far[sizeof(Partial)];  // unwatched, as blocks come in order here
#endif
  if (split && blockIdx.x) total = fold(*(Partial*)so_far, total);
  *(Partial*)so_far = total;
  if (!split || blockIdx.x == gridDim.x - 1) finish(row, total);
}
#endif

// One thread deals the terms out to `count` partial totals, a power of two up to 64, and joins those.
template <class Partial, class Identity, class Term, class Fold, class Finish>
__device__ __forceinline__ void _reduce_in_partials(ptrdiff_t results, ptrdiff_t length, int count,
                                                    Identity identity, Term term, Fold fold, Finish finish) {
  for (ptrdiff_t result = 0; result < results; result++) {
    alignas(Partial) char room[64 * sizeof(Partial)];  // a Partial may have no default constructor
    Partial* partial = (Partial*)room;
    for (int k = 0; k < count; k++) partial[k] = identity();
    for (ptrdiff_t j = 0; j < length; j++)
      partial[j & (count - 1)] = fold(partial[j & (count - 1)], term(result, j));
    for (int half = count / 2; half > 0; half /= 2)
      for (int k = 0; k < half; k++) partial[k] = fold(partial[k], partial[k + half]);
    finish(result, partial[0]);
  }
}

// There are `results` results, each of `length` terms. Many partial results start at the identity
// and meet in a tree.
template <class Partial, class Identity, class Term, class Fold, class Finish>
__device__ __forceinline__ void _reduce_as_cupy(ptrdiff_t results, ptrdiff_t length, int per_block,
                                                Identity identity, Term term, Fold fold, Finish finish) {
#ifdef ONE_THREAD
  _reduce_in_partials<Partial>(results, length, 64, identity, term, fold, finish);
#else
#if !defined(__CUDACC__) || defined(AS_CUB)
  if (!per_block) return _reduce_as_cub<Partial>(results, length, identity, term, fold, finish);
#endif
  // A block of 512 threads works on `per_block` results at once. Neighbours take different ones.
  __shared__ __align__(16) char room[512 * sizeof(Partial)];
  Partial* partial = (Partial*)room;
  int me = threadIdx.x;
  ptrdiff_t result = ptrdiff_t(blockIdx.x) * per_block + me % per_block;
  Partial mine = identity();
  if (result < results)
    for (ptrdiff_t j = me / per_block; j < length; j += 512 / per_block)
      mine = fold(mine, term(result, j));
  partial[me] = mine;
  __syncthreads();
  for (int half = 256; half >= per_block; half /= 2) {
    if (me < half) partial[me] = fold(partial[me], partial[me + half]);
    __syncthreads();
  }
  if (me < per_block && result < results) finish(result, partial[me]);
#endif
}
