// Cooperative groups: a block and its tiles.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

extern "C" __global__ void sum_groups(float* sums, const float* x, int n) {
  __shared__ float of_tile[8];
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> tile = cg::tiled_partition<32>(block);
  float sum = 0;
  for (int k = 0; k < 4; k++) {
    int i = (block.group_index().x * 4 + k) * block.size() + block.thread_rank();
    if (i < n) sum += x[i];
  }
  for (int offset = tile.size() / 2; offset > 0; offset /= 2) sum += tile.shfl_down(sum, offset);
  if (tile.thread_rank() == 0) of_tile[tile.meta_group_rank()] = sum;
  block.sync();
  if (block.thread_rank() == 0) {
    for (int k = 1; k < 8; k++) sum += of_tile[k];
    sums[blockIdx.x] = sum;
  }
}
