__shared__ c64 csr_terms[16][128];

// A warp reads its rows' entries in order and leaves the terms in shared memory; each lane adds up its own.
struct CsrProduct : Csr {
    template <class V, class T> __device__ T sum(u32 row, Operands<V, T> in) const {
        constexpr int BATCH = sizeof(T) > 8 ? 4 : 8, CHUNK = 32 * BATCH;
        T* const terms = reinterpret_cast<T*>(csr_terms[threadIdx.x / 32]);
        const u64 mine = begin(row), my_end = begin(row + 1ull), end = from_lane(my_end, 31);
        T total = T();
        for (u64 first = from_lane(mine, 0); first < end; first += CHUNK) {
            const int count = min(end - first, u64(CHUNK));
            V values[BATCH];
            u32 column[BATCH];
            UNROLL for (int j = 0; j < BATCH; j++) {
                const int k = 32 * j + lane();
                values[j] = k < count ? stream(in.values + first + k) : V();
                column[j] = k < count ? stream(columns + first + k) : 0;
            }
            T term[BATCH];
            UNROLL for (int j = 0; j < BATCH; j++) term[j] = cast<T>(values[j]) * in.x[column[j]];
            const int from = min(max(mine, first) - first, u64(count)), to = min(max(my_end, first) - first, u64(count));
            if (__any_sync(ALL_LANES, to - from == CHUNK)) {
                UNROLL for (int j = 1; j < BATCH; j++) term[0] += term[j];
                const T whole = warp_reduce(term[0]);
                if (to - from == CHUNK) total += whole;
                continue;
            }
            __syncwarp();
            UNROLL for (int j = 0; j < BATCH; j++) terms[32 * j + lane()] = term[j];
            __syncwarp();
            for (int k = from; k < to; k++) total += terms[k];
        }
        return total;
    }
};
