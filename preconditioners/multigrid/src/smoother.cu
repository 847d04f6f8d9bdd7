// Eight threads take a row.
KERNEL inverse_norms(Csr a, const T* values, T* inverse) {
    const u64 row = thread() / 8, begin = a.begin(row), end = a.begin(row + 1);
    const bool is_long = end - begin > VERY_LONG;
    f64 sum = reduce_with_help(is_long && thread() % 8 == 0, begin, end, [&](u64 k, u64) { return f64(modulus(values[k])); });
    _Pragma("unroll 4") for (u64 k = is_long ? end : begin + thread() % 8; k < end; k += 8) sum += modulus(values[k]);
    for (int mask = 1; mask < 8; mask *= 2) sum += shuffle_xor(sum, mask);
    if (row >= a.rows || thread() % 8) return;
    const T diagonal = diagonal_of(a, values, row);
    const T result = (is_zero(diagonal) ? make<T>(1) : Abs(diagonal) / diagonal) * make<T>(1 / sum);
    inverse[row] = is_finite(result) ? result : make<T>(1);
}
