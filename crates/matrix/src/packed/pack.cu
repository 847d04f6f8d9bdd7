// Merges the rows' distances from the diagonal. Calls visit(step, distance, position) for each in rising
// order, with -1 as the position in a row that lacks it. Returns their number, or more than `most`.
template <class Visit> __device__ u32 each_distance(const u32* columns, u32 row, u32 length, u32 most, Visit visit) {
    constexpr i32 NONE = 0x7fffffff;
    u32 step = 0;
    for (u32 position = 0; step <= most; step++) {
        const i32 mine = position < length ? i32(columns[position] - row) : NONE, least = -warp_max(-mine);
        if (least == NONE) break;
        visit(step, least, mine == least ? i32(position++) : -1);
    }
    return step;
}

KERNEL measure(Csr csr, u64 longest, Header* headers, u8* lengths, u64* sizes) {
    const u64 row = thread(), slice = row / 32, slices = (csr.rows + 31) / 32;
    if (slice >= slices) return;
    const u32* const columns = csr.columns + csr.begin(row);
    const u32 whole = csr.length(row), length = whole > longest ? 0 : whole;
    const u32 entries = warp_reduce(length), segments = warp_reduce((whole - length + SEGMENT - 1) / SEGMENT);
    const u32 base = ~warp_max(length ? ~columns[0] : 0);
    u32 widest_gap = length ? columns[0] - base : 0;
    if (length && columns[length - 1] - columns[0] > 0xffff)
        for (u32 k = 1; k < length; k++) widest_gap = max(widest_gap, columns[k] - columns[k - 1]);
    u32 indexing = warp_max(widest_gap) > 0xffff ? COLUMNS : GAPS, width = warp_max(length);
    u32 words = indexing == GAPS ? (entries + 1) / 2 : entries;
    u64 slots = warp_reduce(u64(whole));
    const u32 affordable = (entries * sizeof(T) + 4 * words) / (32 * sizeof(T) + 4);
    if (!segments && width <= affordable) {
        const u32 distances = each_distance(columns, row, length, affordable, [](u32, i32, i32) {});
        if (distances <= affordable) indexing = SHARED, width = words = distances, slots = 32 * distances;
    }
    lengths[row] = whole > longest ? LONG_ROW : whole;
    if (lane()) return;
    headers[slice] = {0, 0, base, 0, 0, u16(width << 2 | indexing)};
    sizes[slice] = slots;
    sizes[slices + slice] = words;
    sizes[2 * slices + slice] = segments;
    sizes[3 * slices + slice] = indexing != SHARED;
}

KERNEL total(const u64* starts, u64 slices, u64* totals) {
    if (thread() < 4) totals[thread()] = starts[(thread() + 1) * slices] - starts[thread() * slices];
}

// One lane's view of its slice.
struct Lane {
    u32 row, length;
    u64 begin;
    bool is_long;
    Header header;

    __device__ Lane(const Packed& a) : row(thread()), begin(a.csr.begin(row)), header(a.headers[row / 32]) {
        is_long = a.lengths[row] == LONG_ROW;
        length = is_long ? 0 : a.lengths[row];
    }

    // Calls visit(position, place) for the lane's entries in a jagged slice. Returns the slice's entries.
    template <class Visit> __device__ u32 each_place(Visit visit) const {
        u32 passed = 0;
        for (u32 position = 0; position < header.width(); position++) {
            const u32 place = next_place(passed, position < length);
            if (position < length) visit(position, place);
        }
        return passed;
    }
};

KERNEL describe(Packed a, const u64* starts) {
    const u64 slice = thread() / 32, slices = (a.csr.rows + 31) / 32;
    if (slice >= slices) return;
    Lane mine(a);
    const auto start = [&](int list) { return starts[list * slices + slice] - starts[list * slices]; };
    const u32* const columns = a.csr.columns + mine.begin;
    const u64 first_word = start(1);
    u32* const index = a.indices + first_word;
    u64 slot = start(0), segment = start(2);
    __syncwarp();
    if (lane() == 0)
        a.headers[slice] = {u32(slot), u32(first_word), mine.header.base, u8(slot >> 32), u8(first_word >> 32), mine.header.width_and_indexing};
    if (mine.header.indexing() == SHARED) {
        each_distance(columns, mine.row, mine.length, ~0u, [&](u32 step, i32 distance, i32) { if (lane() == 0) index[step] = distance; });
        return;
    }
    slot += mine.each_place([&](u32 position, u32 place) {
        if (mine.header.indexing() == COLUMNS) index[place] = columns[position];
        else reinterpret_cast<u16*>(index)[place] = columns[position] - (position ? columns[position - 1] : mine.header.base);
    });
    if (mine.is_long) a.first_segments[slice] = segment;
    a.each_long_row(mine.row, mine.is_long, [&](u32, u64 begin, u32 length) {
        for (u64 k = SEGMENT * lane(); k < length; k += 32 * SEGMENT)
            a.segments[segment + k / SEGMENT] = {slot + k, (begin + k) << 16 | min(length - k, u64(SEGMENT))};
        segment += (length + SEGMENT - 1) / SEGMENT;
        slot += length;
    });
}

// A warp takes a segment of a long row, and a slice.
KERNEL copy_values(Packed a, const T* __restrict__ from, T* __restrict__ to, u64 packing, u64 segments) {
    const auto copy = [&](u64 entry, u64 slot) { to[packing ? slot : entry] = from[packing ? entry : slot]; };
    if (thread() / 32 < segments) {
        const Segment segment = a.segments[thread() / 32];
        for (u32 k = lane(); k < u16(segment.columns_and_length); k += 32) copy((segment.columns_and_length >> 16) + k, segment.values + k);
    }
    if (thread() - lane() >= a.csr.rows) return;
    const Lane mine(a);
    const u64 slot = mine.header.values();
    if (mine.header.indexing() == SHARED) {
        const u32* const distances = a.indices + mine.header.indices();
        const bool full = mine.length == mine.header.width();
        for (u32 step = 0, position = 0; step < mine.header.width() && position < mine.length; step++)
            if (full || a.csr.columns[mine.begin + position] - mine.row == distances[step]) copy(mine.begin + position++, slot + 32 * step + lane());
        return;
    }
    mine.each_place([&](u32 position, u32 place) { copy(mine.begin + position, slot + place); });
}
