#define BAND 32

// The tiles of one front do not overlap. A thread keeps a window of one vector in registers, and slides it upwards.
KERNEL __launch_bounds__(256) unchase(Block vectors, const T* reflectors, u64 groups, u64 front, u64 first_step) {
    __shared__ alignas(16) T v[BAND][BAND];
    const u64 slabs = (vectors.rows + 255) / 256, step = first_step + blockIdx.x / slabs, steps = front - step + 1;
    const T* const tile = reflectors + (steps * (steps - 1) / 2 + step) * BAND * BAND;
    for (u32 index = threadIdx.x; index < BAND * BAND; index += 256) v[index / BAND][index % BAND] = tile[index];
    __syncthreads();
    const u64 row = blockIdx.x % slabs * 256 + threadIdx.x, across = vectors.across;
    const u32 active = __ballot_sync(ALL_LANES, row < vectors.rows);
    if (row >= vectors.rows) return;
    T* const entries = &vectors(row, (groups - steps + step) * BAND + 1);
    const int ahead = sizeof(T) < 16 ? 12 : 4;
    T z[2 * BAND - 1];
    UNROLL for (int i = 2 * BAND - 2; i >= BAND - ahead; i--) z[i] = entries[i * across];
    UNROLL for (int sweep = BAND - 1; sweep >= 0; sweep--) {
        if (sweep >= ahead) z[sweep - ahead] = entries[(sweep - ahead) * across];
        T sums[4] = {z[sweep]};
        UNROLL for (int i = 1; i < BAND; i++) sums[i % 4] += Conj(v[sweep][i]) * z[sweep + i];
        const T weight = -v[sweep][0] * ((sums[0] + sums[1]) + (sums[2] + sums[3]));
        z[sweep] += weight;
        if (sizeof(T) == 16) __syncwarp(active);
        UNROLL for (int i = 1; i < BAND; i++) z[sweep + i] += v[sweep][i] * weight;
        entries[(sweep + BAND - 1) * across] = z[sweep + BAND - 1];
        // Without these, the compiler loads so much of v ahead that registers spill.
        __syncwarp(active);
    }
    UNROLL for (int i = 0; i < BAND - 1; i++) entries[i * across] = z[i];
}
