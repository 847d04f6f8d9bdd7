template <class E> struct Strided {
    E* data;
    u64 rows, cols, down, across, is_conjugated;

    __device__ E& operator()(u64 row, u64 column) const { return data[row * down + column * across]; }
    __device__ E read(u64 row, u64 column) const { return is_conjugated ? Conj((*this)(row, column)) : (*this)(row, column); }
};
typedef Strided<T> Block;

__device__ inline T scaled(T a, f64 factor) { return make<T>(re(a) * factor, im(a) * factor); }
__device__ inline f64 squared(T a, f64 factor = 1) {
    const f64 x = re(a) * factor, y = im(a) * factor;
    return x * x + y * y;
}

// Calls visit(row, column) for the entries of this thread block's tile of 32 × 32.
template <class F> __device__ inline void each_in_tile(const Block& a, F visit) {
    const u64 tiles = (a.rows + 31) / 32, row = blockIdx.x % tiles * 32 + lane(), first = blockIdx.x / tiles * 32;
    UNROLL for (u32 offset = 0; offset < 32; offset += 8) {
        const u64 column = first + offset + threadIdx.x / 32;
        if (row < a.rows && column < a.cols) visit(row, column);
    }
}
