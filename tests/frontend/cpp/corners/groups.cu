#include "corner.h"
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;

CORNER(blocks_and_grids) {
    EACH_THREAD;
    __shared__ int cells[64];
    cg::thread_block block = cg::this_thread_block();
    cg::grid_group grid = cg::this_grid();
    cells[block.thread_rank()] = t * t;
    cg::sync(block);
    PUT(cells[block.size() - 1 - t]); PUT(block.group_index().x); PUT(block.thread_index().y); PUT(block.dim_threads().x);
    PUT(grid.thread_rank()); PUT(grid.size()); PUT(grid.block_rank()); PUT(grid.num_blocks());
    *ints = grid.thread_rank() * 3;
    grid.sync();
    ints[1] = ints[(blockIdx.x ? -64 : 64) * ROW];
}

struct Best { float value; int index; };
CORNER(tiles) {
    EACH_THREAD;
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    cg::thread_block_tile<8> tile = cg::tiled_partition<8>(warp);
    int same;
    PUT(warp.meta_group_rank()); PUT(warp.meta_group_size()); PUT(tile.meta_group_rank()); PUT(tile.meta_group_size()); PUT(tile.thread_rank());
    PUT(tile.shfl(t, 3)); PUT(tile.shfl_up(t, 2)); PUT(tile.shfl_down(t, 3)); PUT(tile.shfl_xor(t, 5)); PUT(tile.shfl((short)-t, 1));
    PUT(tile.ballot(t % 3)); PUT(tile.any(t == 9)); PUT(tile.all(t < 12)); PUT(tile.match_any(t / 2)); PUT(tile.match_all(t / 12, same)); PUT(same);
    Best other = warp.shfl_xor(Best{t * 0.5f, t}, 1);
    tile.sync(); REAL(other.value); PUT(other.index);
}

CORNER(reductions_and_scans) {
    EACH_THREAD;
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    auto tile = cg::tiled_partition<4>(cg::this_thread_block());
    PUT(cg::reduce(warp, t, cg::plus<int>())); REAL(cg::reduce(warp, t * 0.25f, cg::greater<float>{})); PUT(cg::reduce(tile, 7 - t, cg::less<int>()));
    PUT(cg::reduce(tile, t, cg::bit_xor<int>())); PUT(cg::inclusive_scan(warp, t)); PUT(cg::exclusive_scan(warp, t));
    PUT(cg::inclusive_scan(tile, t * 5 % 7, cg::greater<int>()));
    Best best = cg::reduce(warp, Best{float(t * 7 % 32), t}, [](Best a, Best b) { return a.value > b.value ? a : b; });
    PUT(best.index); PUT(cg::invoke_one_broadcast(tile, [&] { return t / 4; }));
}

__device__ int sum_over(cg::thread_group group, int* cells, int value) {
    int rank = group.thread_rank();
    for (int half = group.size() / 2; half > 0; half /= 2) {
        cells[rank] = value;
        group.sync();
        if (rank < half) value += cells[rank + half];
        group.sync();
    }
    return rank == 0 ? value : 0;
}
CORNER(groups_of_any_kind) {
    EACH_THREAD;
    __shared__ int cells[64], copied[50];
    auto block = cg::this_thread_block();
    PUT(sum_over(block, cells, t));
    PUT(sum_over(cg::tiled_partition(block, 16), cells + t / 16 * 16, t));
    block.sync();
    PUT(sum_over(cg::tiled_partition<32>(block), cells + t / 32 * 32, t));
    cg::memcpy_async(block, copied, in + 3, sizeof copied);
    cg::wait(block);
    PUT(copied[t % 50]);
}

CORNER(partitions) {
    EACH_THREAD;
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    cg::coalesced_group part = cg::labeled_partition(warp, t % 3), side = cg::binary_partition(warp, t % 5 == 0);
    PUT(part.size()); PUT(part.thread_rank()); PUT(part.shfl(t, 2)); PUT(part.ballot(t & 1)); PUT(part.any(t == 4));
    int below = part.shfl_up(t, 1), above = part.shfl_down(t, 2);
    PUT(part.thread_rank() >= 1 ? below : 0); PUT(part.thread_rank() + 2 < part.size() ? above : 0);
    PUT(cg::reduce(side, t, cg::plus<int>())); PUT(cg::exclusive_scan(side, 2)); PUT(side.size());
}
