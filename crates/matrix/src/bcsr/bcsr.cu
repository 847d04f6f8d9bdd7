struct Bcsr {
    u64 rows, cols, size;
    Csr blocks;

    __device__ u64 slot(u32 row, u32, u32 column) const {
        const u32 block_row = row / u32(size);
        const u64 block = lower_bound(blocks.columns, blocks.offsets[block_row], blocks.offsets[block_row + 1], column / u32(size));
        return (block * size + row % u32(size)) * size + column % u32(size);
    }

    template <class Visit> __device__ void each(u32 row, Visit visit) const {
        for (u64 block = blocks.offsets[row / u32(size)]; block < blocks.offsets[row / u32(size) + 1]; block++) {
            const u64 first = blocks.columns[block] * size, line = (block * size + row % u32(size)) * size;
            for (u32 j = 0; j < size && first + j < cols; j++) visit(first + j, line + j);
        }
    }

    template <class V, class T> __device__ T sum(u32 row, Operands<V, T> in) const {
        constexpr int BATCH = sizeof(T) > 8 ? 2 : 4;
        T total = T();
        if (row >= rows) return total;
        const u32 width = size, line = row % width * width;
        const u64 end = blocks.offsets[row / width + 1];
        for (u64 block = blocks.offsets[row / width]; block < end; block += BATCH) {
            u32 first[BATCH];
            UNROLL for (int b = 0; b < BATCH; b++) first[b] = block + b < end ? blocks.columns[block + b] * width : cols;
            const V* const values = in.values + block * width * width + line;
            for (u32 j = 0; j < width; j++) {
                V value[BATCH];
                T x[BATCH];
                UNROLL for (int b = 0; b < BATCH; b++) {
                    value[b] = block + b < end ? values[b * width * width + j] : V();
                    x[b] = first[b] + j < cols ? in.x[first[b] + j] : T();
                }
                UNROLL for (int b = 0; b < BATCH; b++) total += cast<T>(value[b]) * x[b];
            }
        }
        return total;
    }
};
