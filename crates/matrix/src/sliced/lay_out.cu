typedef Sliced Layout;

KERNEL measure_slices(Csr csr, u64 height, u64 alignment, u64* sizes) {
    if (thread() >= csr.rows) return;
    const u64 size = (csr.length(thread()) + alignment - 1) / alignment * alignment * height;
    volatile u64* const largest = sizes + thread() / height;
    if (size > *largest) atomicMax(sizes + thread() / height, size);
}

KERNEL place_columns(Sliced layout, Csr csr, u32* columns) {
    csr.each_entry([&](u32 row, u64 entry, u32 position) { columns[layout.slot(row, position, 0)] = csr.columns[entry] + 1; });
}
