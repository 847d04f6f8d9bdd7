KERNEL keep_local(Csr a, const T* values, u64 block, T* local) {
    a.each_entry([&](u32 row, u64 k, u32) { local[k] = a.columns[k] / block == row / block ? values[k] : T(); });
}
