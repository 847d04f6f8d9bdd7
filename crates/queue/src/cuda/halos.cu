KERNEL pack(u64 count, const u32* rows, const T* x, T* packed) {
    if (thread() < count) packed[thread()] = x[rows[thread()]];
}
