__device__ T entry_at(const Csr& csr, const T* values, u32 row, u32 column) {
    const u64 entry = column < csr.cols ? csr.find(row, column) : NO_ENTRY;
    return entry == NO_ENTRY ? T() : values[entry];
}

KERNEL diagonal(Csr csr, const T* values, T* diagonal) {
    if (thread() < csr.rows) diagonal[thread()] = entry_at(csr, values, thread(), thread());
}

// A lane takes a row, and the warp together takes each long one.
KERNEL row_maxima(Csr csr, const T* values, f64* maxima) {
    if (thread() - lane() >= csr.rows) return;
    const u64 begin = csr.begin(thread());
    const u32 length = csr.length(thread());
    const auto largest = [&](u64 first, u32 count, u32 from, u32 step) {
        f64 largest = 0;
        _Pragma("unroll 8") for (u32 k = from; k < count; k += step) Largest::add(largest, values[first + k]);
        return largest;
    };
    f64 mine = largest(begin, length > 48 ? 0 : length, 0, 1);
    for (u32 left = __ballot_sync(ALL_LANES, length > 48); left; left &= left - 1) {
        const u32 owner = __ffs(left) - 1;
        const f64 theirs = warp_reduce<Largest>(largest(from_lane(begin, owner), from_lane(length, owner), lane(), 32));
        if (lane() == owner) mine = theirs;
    }
    if (thread() < csr.rows) maxima[thread()] = mine;
}

KERNEL test_hermitian(Csr csr, const T* values, const f64* maxima, f64 tolerance, u64* fails) {
    bool passes = thread() >= csr.rows || re(entry_at(csr, values, thread(), thread())) > 0;
    csr.each_entry([&](u32 row, u64 entry, u32) {
        const u32 column = csr.columns[entry];
        passes = passes && modulus(values[entry] - Conj(entry_at(csr, values, column, row))) <= tolerance * fmin(maxima[row], maxima[column]);
    });
    if (!__syncthreads_and(passes) && threadIdx.x == 0) *fails = 1;
}
