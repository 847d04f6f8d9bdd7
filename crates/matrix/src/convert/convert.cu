KERNEL fill(Layout layout, Csr csr, const T* from, T* to) {
    csr.each_entry([&](u32 row, u64 entry, u32 position) { to[layout.slot(row, position, csr.columns[entry])] = from[entry]; });
}

// Counts each row's entries into `offsets`, or with `columns`, lists them from there.
KERNEL list_entries(Layout layout, u64 rows, u64 drops_zeros, const T* from, u64* offsets, u32* columns, T* values) {
    if (thread() >= rows) return;
    const auto row = layout.row(thread());
    u64 entry = offsets[thread()];
    for (u32 position = 0; position < row.length; position++) {
        if (row.column(position) == NO_COLUMN || (drops_zeros && is_zero(from[row.slot(position)]))) continue;
        if (columns) columns[entry] = row.column(position), values[entry] = from[row.slot(position)];
        entry++;
    }
    if (!columns) offsets[thread()] = entry;
}
