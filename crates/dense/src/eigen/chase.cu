#define BAND 32
#define STRIDE (3 * BAND - 1)

__device__ inline T broadcast(T value, int source) { return make<T>(from_lane(re(value), source), from_lane(im(value), source)); }

KERNEL load_band(Block a, T* band) {
    const u64 column = thread() / (BAND + 1), row = column + thread() % (BAND + 1);
    if (row >= a.rows) return;
    band[BAND + column + row * STRIDE] = Conj(a(row, column));
    band[BAND + row + column * STRIDE] = a(row, column);
}

// A block takes the next sweep, so it waits only for one that is running. A thread has a row and four columns of
// the bulge B and of the diagonal block D. `progress` is the count of sweeps taken, then each one's of steps done.
KERNEL __launch_bounds__(256) chase(T* band, T* reflectors, u32* progress, u64 groups) {
    __shared__ T partial[8][BAND], products[BAND];
    __shared__ u32 taken;
    const u32 i = lane(), warp = threadIdx.x / 32, first = 4 * warp;
    for (;;) {
        if (threadIdx.x == 0) taken = atomicAdd(progress, 1);
        __syncthreads();
        const u32 sweep = taken, steps = groups - sweep / BAND;
        if (sweep >= groups * BAND) return;
        T last[4] = {}, last_tau = {};
        u32 seen = sweep ? 0 : ~0u;
        for (u32 step = 0; step < steps; step++) {
            while (threadIdx.x == 0 && seen < step + 2)
                asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(progress + sweep) : "memory");
            __syncthreads();
            T* const diagonal = band + BAND + (sweep + 1 + u64(step) * BAND) * (STRIDE + 1);
            T* const bulge = diagonal - (step ? BAND : 1) * STRIDE;
            T b[4] = {}, d[4], v[4], x = bulge[i], y = {};
            UNROLL for (u32 c = 0; c < 4; c++) {
                const u32 j = first + c;
                if (step) b[c] = bulge[i + j * STRIDE];
                d[c] = j == BAND - 1 ? Conj(diagonal[j + i * STRIDE]) : diagonal[i + j * STRIDE];
            }

            // The last reflector, from the right, fills the bulge, and a new one clears its first column.
            UNROLL for (u32 c = 0; c < 4; c++) y += b[c] * last[c];
            partial[warp][i] = y;
            __syncthreads();
            y = ((partial[0][i] + partial[1][i]) + (partial[2][i] + partial[3][i])) + ((partial[4][i] + partial[5][i]) + (partial[6][i] + partial[7][i]));
            y = y * last_tau, x = x - y;
            const Reflector h(broadcast(x, 0), warp_reduce(i ? squared(x) : 0));
            const T own = i ? h.entry(x) : make<T>(1);
            T z[4], p[4];
            UNROLL for (u32 c = 0; c < 4; c++) {
                b[c] = b[c] - y * Conj(last[c]);
                v[c] = broadcast(own, first + c);
                z[c] = warp_reduce(Conj(own) * b[c]);
                p[c] = warp_reduce(Conj(d[c]) * own);
            }
            UNROLL for (u32 c = 0; c < 4; c++) {
                if (i == 0) products[first + c] = p[c];
                if (first + c == 0) bulge[i] = i ? T{} : h.beta;
                else if (step) bulge[i + (first + c) * STRIDE] = b[c] - Conj(h.tau) * own * z[c];
            }
            __syncthreads();

            // D −= vwᴴ + wvᴴ, with w = τDv − ½|τ|²(vᴴDv)v.
            const f64 half = 0.5 * squared(h.tau) * warp_reduce(re(Conj(own) * products[i]));
            const T w = h.tau * products[i] - scaled(own, half);
            UNROLL for (u32 c = 0; c < 4; c++) {
                diagonal[i + (first + c) * STRIDE] = d[c] - (own * Conj(h.tau * p[c] - scaled(v[c], half)) + w * Conj(v[c]));
                last[c] = v[c];
            }
            last_tau = h.tau;
            __syncthreads();
            if (threadIdx.x == 32)
                asm volatile("st.release.gpu.u32 [%0], %1;" :: "l"(progress + sweep + 1), "r"(step + 1 < steps ? step + 1 : ~0u) : "memory");
            if (reflectors && warp == 2)
                reflectors[((u64(steps) * (steps - 1) / 2 + step) * BAND + sweep % BAND) * BAND + i] = i ? own : h.tau;
        }
    }
}
