struct Columns {
    u64 rows, cols, stride;

    template <class V, class T> __device__ T sum(u32 row, Operands<V, T> in) const {
        constexpr int BATCH = sizeof(V) > 8 ? 4 : 8;
        const int count = row < rows ? min(in.count, cols) : 0;
        T total = T();
        for (int first = 0; first < count; first += BATCH) {
            V values[BATCH];
            UNROLL for (int j = 0; j < BATCH; j++)
                if (first + j < count) values[j] = in.values[(first + j) * stride + row];
            UNROLL for (int j = 0; j < BATCH; j++)
                if (first + j < count) total += cast<T>(values[j]) * in.x[first + j];
        }
        return total;
    }
};
