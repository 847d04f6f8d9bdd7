typedef Bcsr Layout;

// Merges the rows of a block row. Counts its blocks into `offsets`, or with `columns`, lists them there.
KERNEL find_blocks(Csr csr, u64 size, u64* offsets, u32* columns) {
    const u64 first = thread() * size;
    if (first >= csr.rows) return;
    u64 next[64], count = 0;
    for (u32 i = 0; i < size; i++) next[i] = csr.begin(first + i);
    for (u64 passed = 0;; count++) {
        u32 least = ~0u;
        for (u32 i = 0; i < size; i++) {
            const u64 end = csr.begin(first + i + 1);
            while (next[i] < end && csr.columns[next[i]] < passed) next[i]++;
            if (next[i] < end) least = min(least, csr.columns[next[i]]);
        }
        if (least == ~0u) break;
        if (columns) columns[offsets[thread()] + count] = least / u32(size);
        passed = (least / u32(size) + 1) * size;
    }
    if (!columns) offsets[thread()] = count;
}
