enum Rule { SCALE, SCALE_LOWER, ADD, MIRROR, GATHER, REFLECTORS, RECIPROCAL };

KERNEL map(Block to, Block from, u64 rule, f64 real, f64 imaginary, const void* extra) {
    each_in_tile(to, [&](u64 i, u64 j) {
        T& entry = to(i, j);
        switch (rule) {
        case SCALE: entry = scaled(from.read(i, j), real); break;
        case SCALE_LOWER: if (i >= j) entry = from.read(i, j) * make<T>(real, imaginary); break;
        case ADD: entry += from.read(i, j); break;
        case MIRROR: if (i >= j) entry = i == j ? make<T>(re(entry)) : from.read(i, j); break;
        case GATHER: entry = from.read(i, ((const u64*)extra)[j]); break;
        case REFLECTORS: entry = i < j || is_zero(((const T*)extra)[j]) ? T{} : i == j ? make<T>(1) : from.read(i, j); break;
        case RECIPROCAL: entry = is_zero(from.read(i, j)) ? make<T>(1) : make<T>(1) / from.read(i, j); break;
        }
    });
}

// Sizes order as their bits do, with NaN last.
KERNEL largest(Block a, u64 skips_upper, u64 skips_lower, u64* result) {
    u64 bits = 0;
    each_in_tile(a, [&](u64 i, u64 j) {
        if ((skips_upper && i < j) || (skips_lower && i > j)) return;
        const T entry = a(i, j);
        const auto size = [](f64 part) { return u64(__double_as_longlong(part)) << 1 >> 1; };
        bits = max(bits, max(size(re(entry)), size(im(entry))));
    });
    bits = warp_max(bits);
    if (lane() == 0 && bits > __ldcg(result)) atomicMax(result, bits);
}
