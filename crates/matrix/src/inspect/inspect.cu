__device__ T entry_at(const Csr& csr, const T* values, u32 row, u32 column) {
    const u64 end = csr.offsets[row + 1], k = lower_bound(csr.columns, csr.offsets[row], end, column);
    return k < end && csr.columns[k] == column ? values[k] : T();
}

KERNEL diagonal(Csr csr, const T* values, T* diagonal) {
    if (thread() < csr.rows) diagonal[thread()] = entry_at(csr, values, thread(), thread());
}

KERNEL row_maxima(Csr csr, const T* values, f64* maxima) {
    // Numbers that are not negative compare as their bits do.
    __shared__ u64 largest[256];
    largest[threadIdx.x] = 0;
    __syncwarp();
    csr.each_entry(thread(), [&](u32 row, u64 entry, u32) { atomicMax(largest + row % 256, __double_as_longlong(magnitude(values[entry]))); });
    __syncwarp();
    if (thread() < csr.rows) maxima[thread()] = __longlong_as_double(largest[threadIdx.x]);
}

KERNEL test_hermitian(Csr csr, const T* values, const f64* maxima, f64 tolerance, u64* fails) {
    bool passes = thread() >= csr.rows || re(entry_at(csr, values, thread(), thread())) > 0;
    csr.each_entry(thread(), [&](u32 row, u64 entry, u32) {
        const u32 column = csr.columns[entry];
        passes = passes && modulus(values[entry] - Conj(entry_at(csr, values, column, row))) <= tolerance * fmin(maxima[row], maxima[column]);
    });
    if (!__all_sync(ALL_LANES, passes) && lane() == 0) *fails = 1;
}
