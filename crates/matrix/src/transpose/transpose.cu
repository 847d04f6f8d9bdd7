constexpr u32 SHORT = 256;

__device__ inline T mapped(T value, bool conjugate) { return conjugate ? Conj(value) : value; }

KERNEL mirror(Csr a, const T* from, u64 conjugate, T* to, u64* fails) {
    // Threads that poll or set one word wait for each other, so only one in a block does.
    if (__syncthreads_or(threadIdx.x == 0 && __ldcg(fails))) return;
    bool holds = true;
    a.each_entry([&](u32 row, u64 entry, u32) {
        const u64 across = holds ? a.find(a.columns[entry], row) : NO_ENTRY;
        holds = across != NO_ENTRY;
        if (holds) to[entry] = mapped(from[across], conjugate);
    });
    if (!__syncthreads_and(holds) && threadIdx.x == 0) *fails = 1;
}

// Also gives each entry a ticket: its place in its column, until that is sorted.
KERNEL count_columns(Csr a, u64* counts, u32* tickets) {
    if (thread() < a.offsets[a.rows]) tickets[thread()] = atomicAdd(counts + a.columns[thread()], 1ull);
}

KERNEL scatter(Csr a, const T* from, u64 conjugate, const u64* offsets, const u32* tickets, u32* __restrict__ keys, T* __restrict__ loose) {
    a.each_entry([&](u32 row, u64 entry, u32) {
        const u64 place = offsets[a.columns[entry]] + tickets[entry];
        keys[place] = row, loose[place] = mapped(from[entry], conjugate);
    });
}

// An entry's place is the number of smaller keys in its row. Long rows are only listed, after their count.
KERNEL sort_short_rows(Csr t, T* values, const u32* keys, const T* loose, u32* long_rows) {
    t.each_entry([&](u32 row, u64 entry, u32 position) {
        const u64 begin = entry - position;
        const u32 length = t.length(row), key = keys[entry];
        if (length > SHORT) {
            if (position == 0) long_rows[1 + atomicAdd(long_rows, 1)] = row;
            return;
        }
        u32 rank = 0;
        for (u32 other = 0; other < length; other++) rank += keys[begin + other] < key;
        const_cast<u32*>(t.columns)[begin + rank] = key, values[begin + rank] = loose[entry];
    });
}

// A block merges a row's runs back and forth between the two copies, until one run is left in the result.
KERNEL sort_long_rows(Csr t, T* values, u32* keys, T* loose, const u32* long_rows) {
    for (u32 index = blockIdx.x; index < long_rows[0]; index += gridDim.x) {
        const u64 begin = t.offsets[long_rows[1 + index]];
        const u32 length = t.length(long_rows[1 + index]);
        u32 *from = keys + begin, *to = const_cast<u32*>(t.columns) + begin;
        T *from_values = loose + begin, *to_values = values + begin;
        for (u64 width = 1; width < length || from == keys + begin; width *= 2) {
            for (u32 i = threadIdx.x; i < length; i += blockDim.x) {
                const u64 run = i & ~(width - 1), other = min(run ^ width, u64(length));
                const u32 smaller = lower_bound(from + other, 0u, u32(min(width, length - other)), from[i]);
                const u64 place = (run & ~width) + (i - run) + smaller;
                to[place] = from[i], to_values[place] = from_values[i];
            }
            __syncthreads();
            u32* const spare = from;
            T* const spare_values = from_values;
            from = to, from_values = to_values, to = spare, to_values = spare_values;
        }
    }
}

KERNEL transpose_dense(u64 rows, u64 cols, const T* from, u64 conjugate, T* to) {
    __shared__ T tile[32][33];
    const u64 bands = (rows + 31) / 32, i = blockIdx.x % bands * 32, j = blockIdx.x / bands * 32;
    for (u32 k = threadIdx.x / 32; k < 32; k += 8)
        if (i + lane() < rows && j + k < cols) tile[k][lane()] = mapped(from[(j + k) * rows + i + lane()], conjugate);
    __syncthreads();
    for (u32 k = threadIdx.x / 32; k < 32; k += 8)
        if (i + k < rows && j + lane() < cols) to[(i + k) * cols + j + lane()] = tile[lane()][k];
}
