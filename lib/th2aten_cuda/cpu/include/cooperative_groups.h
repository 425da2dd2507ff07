// Cooperative groups, written on __syncthreads and the warp intrinsics.
#pragma once

namespace cooperative_groups {

// A whole block, or some lanes of one warp.
class thread_group {
 protected:
  unsigned mask;  // the lanes, or 0 for the block
  unsigned rank, count;

 public:
  thread_group(unsigned mask, unsigned rank, unsigned count)
      : mask(mask), rank(rank), count(count) {}
  unsigned thread_rank() const { return rank; }
  unsigned size() const { return count; }
  unsigned num_threads() const { return count; }
  unsigned get_mask() const { return mask; }
  HOST_INLINE void sync() const { mask ? __syncwarp(mask) : __syncthreads(); }
};

struct thread_block : thread_group {
  thread_block() : thread_group(0, thread_rank(), size()) {}
  static unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static unsigned num_threads() { return size(); }
  static dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
  static dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
  HOST_INLINE static void sync() { __syncthreads(); }
};

struct grid_group {
  using Count = unsigned long long;
  static Count block_rank() {
    return (Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  static Count thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static Count size() { return num_blocks() * thread_block::size(); }
  static Count num_threads() { return size(); }
  static dim3 block_index() { return thread_block::group_index(); }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static bool is_valid() { return false; }  // for sync()
  template <bool possible = false> static void sync() {
    static_assert(possible, "needs a GPU: grid_sync");
  }
};

// Any lanes of a warp. A thread's rank is the number of members in the lanes below its own.
class coalesced_group : public thread_group {
  unsigned place, places;  // among the groups that the parent was split into

  unsigned ranks(unsigned lanes) const {  // from a bit for each lane to a bit for each rank
    unsigned bits = 0;
    for (unsigned k = 0, left = mask; left; k++, left &= left - 1)
      bits |= unsigned((lanes & left & -left) != 0) << k;
    return bits;
  }

 public:
  explicit coalesced_group(unsigned lanes, unsigned place = 0, unsigned places = 1)
      : thread_group(lanes, __popc(lanes & ((1u << thread_block::thread_rank() % 32) - 1)),
                     __popc(lanes)),
        place(place), places(places) {}
  unsigned meta_group_rank() const { return place; }
  unsigned meta_group_size() const { return places; }

  template <class T> HOST_INLINE T shfl(T x, unsigned from) const {
    unsigned left = mask;
    for (from %= count; from; from--) left &= left - 1;
    unsigned long long words[(sizeof x + 7) / 8] = {};
    __builtin_memcpy(words, (void*)&x, sizeof x);
    for (auto& word : words) word = __shfl_sync(mask, word, __ffs(left) - 1);
    __builtin_memcpy((void*)&x, words, sizeof x);
    return x;
  }
  template <class T> HOST_INLINE T shfl_up(T x, unsigned by) const {
    return shfl(x, by <= rank ? rank - by : rank);
  }
  template <class T> HOST_INLINE T shfl_down(T x, unsigned by) const {
    return shfl(x, by < count - rank ? rank + by : rank);
  }
  HOST_INLINE int any(int vote) const { return __any_sync(mask, vote); }
  HOST_INLINE int all(int vote) const { return __all_sync(mask, vote); }
  HOST_INLINE unsigned ballot(int vote) const { return ranks(__ballot_sync(mask, vote)); }
  template <class T> unsigned match_any(T x) const { return ranks(__match_any_sync(mask, x)); }
  template <class T> unsigned match_all(T x, int& same) const {
    return ranks(__match_all_sync(mask, x, &same));
  }
};

// The group of `size` neighbours in `parent` that this thread is in. The size is a power of two.
inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  assert(size <= 32 && __popc(size) == 1);
  unsigned place = parent.thread_rank() / size, places = (parent.size() + size - 1) / size;
  unsigned left = parent.get_mask(), lanes = 0, first = place * size % 32;
  if (!left) return coalesced_group(~0u >> (32 - size) << first, place, places);
  for (unsigned k = 0; k < first + size; k++, left &= left - 1)
    if (k >= first) lanes |= left & -left;
  return coalesced_group(lanes, place, places);
}

template <unsigned Size, class Parent = void>
struct thread_block_tile : coalesced_group {
  static_assert(Size <= 32, "needs a GPU: large_tile");
  static_assert(Size && (Size & (Size - 1)) == 0, "a tile's size must be a power of two");
  thread_block_tile(const coalesced_group& lanes) : coalesced_group(lanes) {}
  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  template <class T> HOST_INLINE T shfl_xor(T x, unsigned bits) const {
    return shfl(x, (rank ^ bits) < Size ? rank ^ bits : rank);
  }
};

template <unsigned Size> thread_block_tile<Size> tiled_partition(const thread_group& parent) {
  return tiled_partition(parent, Size);
}
inline coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  unsigned lanes = __match_any_sync(parent.get_mask(), int(side));
  return lanes == parent.get_mask() ? coalesced_group(lanes) : coalesced_group(lanes, side, 2);
}
inline coalesced_group labeled_partition(const coalesced_group& parent, bool label) {
  return binary_partition(parent, label);
}
// The groups are ranked by their first lanes.
template <class T> coalesced_group labeled_partition(const coalesced_group& parent, T label) {
  unsigned lanes = __match_any_sync(parent.get_mask(), label), first = lanes & -lanes;
  unsigned firsts = __ballot_sync(parent.get_mask(), first == 1u << thread_block::thread_rank() % 32);
  return coalesced_group(lanes, __popc(firsts & (first - 1)), __popc(firsts));
}

inline thread_block this_thread_block() { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(thread_block()); }
HOST_INLINE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <class Group> HOST_INLINE void sync(const Group& group) { group.sync(); }
template <class Group> auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> auto group_size(const Group& group) { return group.size(); }

}  // namespace cooperative_groups
