// What generated stages are built from.

// From compute capability 9.0 a kernel is launched while its predecessor still runs, and waits here.
__device__ inline void wait_for_predecessor() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

template <class T> __device__ inline T* shifted(T* pointer, u64 bytes) { return (T*)((const char*)pointer + bytes); }

// A row's elements in N systems, and a vector of those. Skipping the idle systems would cost more than
// reading them.
template <class T, int N> struct Bundle { T at[N]; };

template <class T, int N> struct Bundles {
    const T* first;
    long long stride;

    __device__ Bundle<T, N> operator[](u32 row) const {
        Bundle<T, N> bundle;
        UNROLL for (int i = 0; i < N; i++) bundle.at[i] = first[i * stride + row];
        return bundle;
    }
};

// Likewise N vectors of one system, anywhere.
template <class T, int N> struct Several {
    const T* vectors[N];

    __device__ Bundle<T, N> operator[](u32 row) const {
        Bundle<T, N> bundle;
        UNROLL for (int i = 0; i < N; i++) bundle.at[i] = vectors[i][row];
        return bundle;
    }
};

template <class V, class T, int N> __device__ inline void add_product(Bundle<T, N>& sum, V value, const Bundle<T, N>& x) {
    UNROLL for (int i = 0; i < N; i++) add_product(sum.at[i], value, x.at[i]);
}

// A scalar as an index, rounded down and kept within 0..=last. NaN is 0.
__device__ inline u64 clamped(f64 index, u64 last) { return index >= 1 ? min(u64(index), last) : 0; }

// One warp adds up what the previous kernel's blocks left. Each block does so itself, to the same bits.
template <class How, class W> __device__ inline W collect(const W* partials, u32 blocks) {
    W total = W();
    for (u32 first = lane(); first < blocks; first += 32 * 9) {
        W shares[9];
        UNROLL for (int i = 0; i < 9; i++) shares[i] = first + 32 * i < blocks ? partials[first + 32 * i] : W();
        UNROLL for (int i = 0; i < 9; i++) total = How::merge(total, shares[i]);
    }
    return total;
}

// Before a barrier, each warp leaves its share of a reduction; after it, one warp leaves the block's.
template <class How, class W> __device__ inline void leave_warp_share(W* shares, W share) {
    share = warp_reduce<How>(share);
    if (lane() == 0) shares[threadIdx.x / 32] = share;
}

template <class How, class W> __device__ inline void leave_block_share(W* partials, const W* shares, bool adds = false) {
    const W share = warp_reduce<How>(lane() < blockDim.x / 32 ? shares[lane()] : W());
    if (lane() == 0) partials[blockIdx.x] = adds ? How::merge(partials[blockIdx.x], share) : share;
}

// Sets onto[j] to the dot product of column j with the vector. The block that ends last adds up the partials.
template <class T, class W>
__device__ inline void project(W* onto, u64 length, const T* columns, u64 stride, u32 count, const T* vector, u64 rows,
                               bool backwards, W* partials, u32* arrivals) {
    constexpr int ROWS = 32 / sizeof(T), BATCH = 4;
    __shared__ W shares[16][32];
    __shared__ bool is_last;
    const u32 warp = threadIdx.x / 32, warps = blockDim.x / 32;
    const u64 tiles = (rows + 32 * ROWS - 1) / (32 * ROWS);
    for (u32 group = 0; group < count; group += 32) {
        const u32 width = min(32, count - group);
        W total = W(); // of column `group + lane`
        for (u64 tile = warp * gridDim.x + blockIdx.x; tile < tiles; tile += warps * gridDim.x) {
            const u64 first = (backwards ? tiles - 1 - tile : tile) * 32 * ROWS + lane();
            T right[ROWS];
            UNROLL for (int i = 0; i < ROWS; i++) right[i] = first + 32 * i < rows ? vector[first + 32 * i] : T();
            for (u32 column = 0; column < width; column += BATCH) {
                T left[BATCH][ROWS];
                UNROLL for (int j = 0; j < BATCH; j++) {
                    const T* from = columns + (group + column + j) * stride + first;
                    UNROLL for (int i = 0; i < ROWS; i++) left[j][i] = column + j < width && first + 32 * i < rows ? from[32 * i] : T();
                }
                W sums[BATCH] = {};
                UNROLL for (int j = 0; j < BATCH; j++) {
                    UNROLL for (int i = 0; i < ROWS; i++) Dot::add(sums[j], left[j][i], right[i]);
                }
                // Lanes trade halves twice, so that lane l goes on with column l % 4 alone: 6 shuffles, not 20.
                const bool odd = lane() & 1, upper = lane() & 2;
                const W low = (odd ? sums[1] : sums[0]) + shuffle_xor(odd ? sums[0] : sums[1], 1);
                const W high = (odd ? sums[3] : sums[2]) + shuffle_xor(odd ? sums[2] : sums[3], 1);
                W sum = (upper ? high : low) + shuffle_xor(upper ? low : high, 2);
                UNROLL for (int mask = 4; mask < 32; mask *= 2) sum += shuffle_xor(sum, mask);
                if (lane() / BATCH == column / BATCH) total += sum;
            }
        }
        __syncthreads();
        shares[warp][lane()] = total;
        __syncthreads();
        if (threadIdx.x < width) {
            for (u32 other = 1; other < warps; other++) total += shares[other][lane()];
            partials[u64(group + lane()) * gridDim.x + blockIdx.x] = total;
        }
    }
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    for (u64 column = warp; column < length; column += warps) {
        const W sum = column < count ? warp_reduce(collect<Dot>(partials + column * gridDim.x, gridDim.x)) : W();
        if (lane() == 0) onto[column] = sum;
    }
}
