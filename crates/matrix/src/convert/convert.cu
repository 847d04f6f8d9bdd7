KERNEL fill(Layout layout, Csr csr, const T* from, T* to) {
    csr.each_entry(thread(), [&](u32 row, u64 entry, u32 position) {
        to[layout.slot(row, position, csr.columns[entry])] = from[entry];
    });
}

KERNEL count_entries(Layout layout, u64 rows, u64 drops_zeros, const T* from, u64* counts) {
    if (thread() >= rows) return;
    u64 count = 0;
    layout.each(thread(), [&](u32, u64 slot) { count += !(drops_zeros && is_zero(from[slot])); });
    counts[thread()] = count;
}

KERNEL list_entries(Layout layout, u64 rows, u64 drops_zeros, const T* from, const u64* offsets, u32* columns, T* values) {
    if (thread() >= rows) return;
    u64 entry = offsets[thread()];
    layout.each(thread(), [&](u32 column, u64 slot) {
        if (drops_zeros && is_zero(from[slot])) return;
        columns[entry] = column;
        values[entry++] = from[slot];
    });
}
