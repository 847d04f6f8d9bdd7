// The first of the sorted items in begin..end that is not below `key`.
__device__ inline u64 lower_bound(const u32* items, u64 begin, u64 end, u32 key) {
    while (begin < end) {
        const u64 middle = (begin + end) / 2;
        if (items[middle] < key) begin = middle + 1;
        else end = middle;
    }
    return begin;
}

struct Csr {
    u64 rows, cols;
    const u64* offsets;
    const u32* columns;

    // Rows past the last are empty.
    __device__ u64 begin(u64 row) const { return offsets[min(row, rows)]; }
    __device__ u32 length(u64 row) const { return begin(row + 1) - begin(row); }

    // Calls visit(row, entry, position in the row) for the entries of the warp's 32 rows. Lanes take
    // consecutive entries, so loads coalesce and a long row is shared.
    template <class Visit> __device__ void each_entry(u64 row, Visit visit) const {
        const u64 mine = begin(row), end = begin(row - lane() + 32);
        for (u64 first = from_lane(mine, 0); first < end; first += 32) {
            const u64 entry = first + lane();
            int owner = 0;
            UNROLL for (int step = 16; step; step /= 2)
                if (from_lane(mine, owner + step) <= entry) owner += step;
            const u32 position = entry - from_lane(mine, owner);
            if (entry < end) visit(u32(row - lane() + owner), entry, position);
        }
    }
};
