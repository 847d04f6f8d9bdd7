constexpr int ITEMS = 16;

// Loads this thread's counts. Returns the sum of the tile's counts up to and including them.
__device__ u64 scan_tile(const u64* counts, u64 length, u64 (&items)[ITEMS]) {
    __shared__ u64 warps[8];
    u64 sum = 0;
    UNROLL for (int i = 0; i < ITEMS; i++) {
        const u64 at = thread() * ITEMS + i;
        sum += items[i] = at < length ? counts[at] : 0;
    }
    sum = warp_scan(sum);
    if (lane() == 31) warps[threadIdx.x / 32] = sum;
    __syncthreads();
    for (int warp = 0; warp < threadIdx.x / 32; warp++) sum += warps[warp];
    return sum;
}

KERNEL total_tiles(const u64* counts, u64 length, u64* totals) {
    u64 items[ITEMS];
    const u64 sum = scan_tile(counts, length, items);
    if (threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = sum;
}

KERNEL scan_tiles(u64* counts, u64 length, const u64* totals) {
    u64 items[ITEMS];
    u64 sum = scan_tile(counts, length, items) + (totals ? totals[blockIdx.x] : 0);
    UNROLL for (int i = ITEMS - 1; i >= 0; i--) {
        sum -= items[i];
        if (thread() * ITEMS + i < length) counts[thread() * ITEMS + i] = sum;
    }
}
