KERNEL mark_ghosts(Csr a, u64 own, u64 near, u64 block, u32* used, u32* waits) {
    if (thread() >= a.rows) return;
    const auto row = a.row(thread());
    for (u32 k = row.length; k-- && row.column(k) >= near;) {
        waits[thread() / block] = 1;
        if (row.column(k) >= own) used[row.column(k) - own] = 1;
    }
}

KERNEL renumber_ghosts(u64 entries, u64 own, const u32* places, const u32* from, u32* to) {
    if (thread() < entries) to[thread()] = from[thread()] < own ? from[thread()] : places[from[thread()] - own];
}
