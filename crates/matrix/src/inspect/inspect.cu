__device__ T entry_at(const Csr& csr, const T* values, u32 row, u32 column) {
    const u64 entry = column < csr.cols ? csr.find(row, column) : NO_ENTRY;
    return entry == NO_ENTRY ? T() : values[entry];
}

KERNEL diagonal(Csr csr, const T* values, T* diagonal) {
    if (thread() < csr.rows) diagonal[thread()] = entry_at(csr, values, thread(), thread());
}

// A lane takes a row, the warp together each long one, and the block each very long one.
KERNEL row_maxima(Csr csr, const T* values, f64* maxima) {
    if (thread() - threadIdx.x >= csr.rows) return;
    const u64 begin = csr.begin(thread());
    const u32 length = csr.length(thread());
    const auto largest = [&](u64 first, u32 count, u32 from, u32 step) {
        f64 largest = 0;
        _Pragma("unroll 8") for (u32 k = from; k < count; k += step) Largest::add(largest, values[first + k]);
        return largest;
    };
    f64 mine = reduce_with_help<Largest>(length > VERY_LONG, begin, begin + length, [&](u64 k, u64) { return f64(magnitude(values[k])); });
    if (length <= 48) mine = largest(begin, length, 0, 1);
    for (u32 left = __ballot_sync(ALL_LANES, length > 48 && length <= VERY_LONG); left; left &= left - 1) {
        const u32 owner = __ffs(left) - 1;
        const f64 theirs = warp_reduce<Largest>(largest(from_lane(begin, owner), from_lane(length, owner), lane(), 32));
        if (lane() == owner) mine = theirs;
    }
    if (thread() < csr.rows) maxima[thread()] = mine;
}

// Absolute values compare as their bits do. The least is kept inverted, so that both start from zero.
KERNEL find_extremes(Csr csr, const T*, const u64* maxima, u64* extremes) {
    const u64 mine = thread() < csr.rows ? maxima[thread()] : 0;
    const u64 least = warp_max(mine ? ~mine : 0), most = warp_max(mine);
    if (lane() == 0 && least > __ldcg(extremes)) atomicMax(extremes, least);
    if (lane() == 0 && most > __ldcg(extremes + 1)) atomicMax(extremes + 1, most);
}

enum Found { ASYMMETRIC = 1, PINNED = 2, NOT_POSITIVE = 4, ZERO = 8, POSITIVE = 16, NEGATIVE = 32 };

KERNEL find_character(Csr csr, const T* values, const f64* maxima, f64 tolerance, u64 conjugates, u64* all) {
    const auto is_pinned = [&](u32 row) {
        for (u64 k = csr.offsets[row]; k < csr.offsets[row + 1]; k++)
            if (csr.columns[k] != row && !is_zero(values[k])) return false;
        return true;
    };
    u32 found = 0;
    if (thread() < csr.rows) {
        const T diagonal = entry_at(csr, values, thread(), thread());
        found = (re(diagonal) > 0 ? 0 : NOT_POSITIVE) | (is_zero(diagonal) ? ZERO : 0);
        if (!is_pinned(thread())) found |= re(diagonal) < 0 ? NEGATIVE : re(diagonal) > 0 ? POSITIVE : POSITIVE | NEGATIVE;
    }
    __syncwarp();
    csr.each_entry([&](u32 row, u64 entry, u32) {
        const u32 column = csr.columns[entry];
        if (found & ASYMMETRIC || is_zero(values[entry])) return;
        const T mirror = entry_at(csr, values, column, row);
        if (modulus(values[entry] - (conjugates ? Conj(mirror) : mirror)) <= tolerance * fmin(maxima[row], maxima[column])) return;
        found |= column != row && is_pinned(column) ? PINNED : ASYMMETRIC;
    });
    for (int mask = 16; mask; mask /= 2) found |= shuffle_xor(found, mask);
    if (lane() == 0 && found & ~__ldcg(all)) atomicOr(all, u64(found));
}
