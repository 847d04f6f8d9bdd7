// A row's values are summed in the order of A's entries, so rows longer than this are cut first.
constexpr u32 LONGEST = 1024, BINS = 10;

// The most columns that each row can have.
KERNEL bound_rows(Csr a, Csr b, u64* bounds, u64* too_long) {
    if (thread() >= a.rows) return;
    const auto row = a.row(thread());
    if (row.length > LONGEST) { *too_long = 1; return; }
    u64 bound = 0;
    _Pragma("unroll 4") for (u32 k = 0; k < row.length; k++) bound += b.length(row.column(k));
    bounds[thread()] = min(bound, b.cols);
}

// Counts each bin's rows, or with `list`, lists them bin after bin. Empty rows are in none.
KERNEL enlist(const u64* sizes, u64 rows, u64 per_thread, u64* tallies, u32* list) {
    __shared__ u32 counts[BINS], starts[BINS];
    if (threadIdx.x < BINS) counts[threadIdx.x] = 0;
    __syncthreads();
    const u32 threads = thread() < rows ? (u32(sizes[thread()]) + u32(per_thread) - 1) / u32(per_thread) : 0;
    const u32 bin = threads ? min(32 - __clz(threads - 1), BINS - 1) : BINS;
    const u32 peers = __match_any_sync(ALL_LANES, bin), leader = __ffs(peers) - 1;
    u32 place = threads && lane() == leader ? atomicAdd(counts + bin, __popc(peers)) : 0;
    place = from_lane(place, leader) + __popc(peers & (1u << lane()) - 1);
    __syncthreads();
    if (threadIdx.x < BINS && counts[threadIdx.x]) {
        starts[threadIdx.x] = atomicAdd(tallies + (list ? BINS : 0) + threadIdx.x, u64(counts[threadIdx.x]));
        for (u32 before = 0; list && before < threadIdx.x; before++) starts[threadIdx.x] += tallies[before];
    }
    __syncthreads();
    if (list && threads) list[starts[bin] + place] = thread();
}

struct Bin { const u32* rows; u64 count, shift; };

// The 2^shift threads of one row. Groups past the end of the bin have an empty row, and keep in step.
struct Group {
    u32 shift, size, member, row;

    __device__ Group(Bin bin, u64 index) : shift(bin.shift), size(1 << shift), member(threadIdx.x & size - 1), row(index < bin.count ? bin.rows[index] : ~0u) {}
    __device__ Group(Bin bin) : Group(bin, thread() >> bin.shift) {}

    // Where its element is in a shared array. Groups are interleaved, so that they use different banks.
    __device__ u32 at(u32 element) const { return (element >> shift) * 256 + (threadIdx.x - member) + (element & size - 1); }

    // A barrier, and whether the condition holds for any thread that waits at it.
    __device__ bool any(bool condition) const {
        if (size > 32) return __syncthreads_or(condition);
        __syncwarp();
        return __any_sync(ALL_LANES, condition);
    }
    __device__ void sync() const { any(false); }

    // Calls visit(column) for each of the row's products, with as many threads along B's rows as they fill.
    template <class Visit> __device__ void each_column(const Csr& a, const Csr& b, const u64* bounds, Visit visit) const {
        if (row == ~0u) return;
        const auto left = a.row(row);
        const u32 along = min(shift, u32(31 - __clz(u32(bounds[row]) / left.length | 1)));
        for (u32 k = member >> along; k < left.length; k += size >> along) {
            const auto right = b.row(left.column(k));
            for (u32 l = member & (1 << along) - 1; l < right.length; l += 1 << along) visit(right.column(l));
        }
    }
};

// Calls visit(column, number) once for each distinct column of the row, and returns how many there are.
template <int BITS, class Visit> __device__ u32 each_distinct(const Group& group, const Csr& a, const Csr& b, const u64* bounds, Visit visit) {
    __shared__ u32 table[256 << BITS], counts[256];
    UNROLL for (int i = 0; i < 1 << BITS; i++) table[256 * i + threadIdx.x] = NO_COLUMN;
    counts[threadIdx.x] = 0;
    group.sync();
    group.each_column(a, b, bounds, [&](u32 column) {
        for (u32 slot = column * 2654435761u >> 32 - BITS - group.shift;; slot = slot + 1 & (group.size << BITS) - 1) {
            u32* const place = table + group.at(slot);
            const u32 seen = atomicCAS(place, NO_COLUMN, column);
            if (seen == NO_COLUMN) visit(column, atomicAdd(counts + group.at(0), 1));
            if (seen == NO_COLUMN || seen == column) return;
        }
    });
    group.sync();
    return counts[group.at(0)];
}

KERNEL count_columns(Bin bin, Csr a, Csr b, Csr c, const u64* bounds, u32*, u64) {
    const Group group(bin);
    const u32 count = each_distinct<5>(group, a, b, bounds, [](u32, u32) {});
    if (group.member == 0 && group.row != ~0u) const_cast<u64*>(c.offsets)[group.row] = count;
}

KERNEL list_columns(Bin bin, Csr a, Csr b, Csr c, const u64* bounds, u32*, u64) {
    __shared__ u32 keys[256 * 8];
    const Group group(bin);
    UNROLL for (int i = 0; i < 8; i++) keys[256 * i + threadIdx.x] = NO_COLUMN;
    const u32 count = each_distinct<4>(group, a, b, bounds, [&](u32 column, u32 number) { keys[group.at(number)] = column; });
    // A bitonic sort. Each thread holds eight neighbouring keys, so most steps stay in registers.
    u32 mine[8];
    UNROLL for (int i = 0; i < 8; i++) mine[i] = keys[256 * i + threadIdx.x];
    for (u32 run = 2; run <= 8 * group.size; run *= 2) {
        const auto rises = [&](int i) { return !((8 * group.member + i) & run); };
        for (u32 gap = run / 16; gap; gap /= 2) {
            if (gap >= 32) {
                group.sync();
                UNROLL for (int i = 0; i < 8; i++) keys[256 * i + threadIdx.x] = mine[i];
                group.sync();
            }
            UNROLL for (int i = 0; i < 8; i++) {
                const u32 theirs = gap >= 32 ? keys[256 * i + (threadIdx.x ^ gap)] : shuffle_xor(mine[i], gap);
                mine[i] = rises(0) == !(group.member & gap) ? min(mine[i], theirs) : max(mine[i], theirs);
            }
        }
        UNROLL for (int gap = 4; gap; gap /= 2)
            UNROLL for (int i = 0; i < 8; i++)
                if (gap < run && !(i & gap)) {
                    const u32 low = min(mine[i], mine[i + gap]), high = max(mine[i], mine[i + gap]);
                    mine[i] = rises(i) ? low : high, mine[i + gap] = rises(i) ? high : low;
                }
    }
    u32* const columns = const_cast<u32*>(c.columns) + c.begin(group.row);
    UNROLL for (int i = 0; i < 8; i++)
        if (8 * group.member + i < count) columns[8 * group.member + i] = mine[i];
}

// For rows too large for shared memory: a bit for each column, read back in order and cleared.
KERNEL mark_columns(Bin bin, Csr a, Csr b, Csr c, const u64* bounds, u32* bitmaps, u64 listing) {
    __shared__ u32 totals[8], first_word, last_word;
    u32* const bitmap = bitmaps + blockIdx.x * ((b.cols + 31) / 32);
    for (u64 index = blockIdx.x; index < bin.count; index += gridDim.x) {
        const Group group(bin, index);
        if (threadIdx.x == 0) first_word = ~0u, last_word = 0;
        __syncthreads();
        u32 low = ~0u, high = 0;
        group.each_column(a, b, bounds, [&](u32 column) {
            atomicOr(bitmap + column / 32, 1u << column % 32);
            low = min(low, column / 32), high = max(high, column / 32);
        });
        atomicMin(&first_word, low), atomicMax(&last_word, high);
        __syncthreads();
        const u32 warp = threadIdx.x / 32, span = ((last_word - first_word) / 256 + 1) * 32;
        const u32 begin = first_word + warp * span, end = min(begin + span, last_word + 1);
        u32 count = 0;
        _Pragma("unroll 8") for (u32 word = begin + lane(); word < end; word += 32) count += __popc(__ldcg(bitmap + word));
        count = warp_reduce(count);
        if (lane() == 0) totals[warp] = count;
        __syncthreads();
        u32 passed = 0;
        for (u32 before = 0; before < warp; before++) passed += totals[before];
        if (!listing && threadIdx.x == 255) const_cast<u64*>(c.offsets)[group.row] = passed + count;
        for (u32 word = begin + lane(); word - lane() < end; word += 32) {
            u32 bits = word < end ? __ldcg(bitmap + word) : 0;
            if (bits) bitmap[word] = 0;
            if (!listing || !__any_sync(ALL_LANES, bits)) continue;
            const u32 through = passed + warp_scan(u32(__popc(bits)));
            for (; bits; bits &= bits - 1) const_cast<u32*>(c.columns)[c.offsets[group.row] + through - __popc(bits)] = 32 * word + __ffs(bits) - 1;
            passed = from_lane(through, 31);
        }
        __syncthreads();
    }
}

struct Factors { Csr a, b, c; const T *a_values, *b_values; T* c_values; };

// Calls add(column, term) for A's entries in turn, with the threads along B's row, whose columns differ.
template <class Add> __device__ void each_term(const Group& group, const Factors& f, Add add) {
    u64 entry = f.a.begin(group.row);
    const u64 end = f.a.begin(group.row + 1ull);
    const auto row_of_b = [&](u64 entry) { return entry < end ? f.b.row(f.a.columns[entry]) : Csr::Row{}; };
    for (auto next = row_of_b(entry); group.any(entry < end); entry++) {
        const auto right = next;
        next = row_of_b(entry + 1);
        const T factor = f.a_values && entry < end ? f.a_values[entry] : make<T>(1);
        for (u32 l = group.member; l < right.length; l += group.size) add(f.b.columns[right.slot(l)], factor * f.b_values[right.slot(l)]);
    }
}

KERNEL accumulate(Bin bin, Factors f) {
    __shared__ u32 columns[256 * 8];
    __shared__ T sums[256 * 8];
    const Group group(bin);
    const u64 begin = f.c.begin(group.row);
    const u32 length = f.c.length(group.row);
    UNROLL for (int i = 0; i < 8; i++) {
        const u32 position = i * group.size + group.member;
        columns[256 * i + threadIdx.x] = position < length ? f.c.columns[begin + position] : NO_COLUMN;
        sums[256 * i + threadIdx.x] = T();
    }
    each_term(group, f, [&](u32 column, T term) {
        // First the line of `size` columns, then the place in it.
        u32 place = group.at(0);
        UNROLL for (int step = 4; step; step /= 2)
            if (columns[place + 256 * step] <= column) place += 256 * step;
        for (u32 step = group.size / 2; step; step /= 2)
            if (columns[place + step] <= column) place += step;
        sums[place] += term;
    });
    UNROLL for (int i = 0; i < 8; i++)
        if (i * group.size + group.member < length) f.c_values[begin + i * group.size + group.member] = sums[256 * i + threadIdx.x];
}

KERNEL accumulate_in_place(Bin bin, Factors f) {
    const Group group(bin);
    each_term(group, f, [&](u32 column, T term) { f.c_values[f.c.seek(group.row, column)] += term; });
}

KERNEL count_pieces(Csr a, u64 piece, u64* counts) {
    if (thread() < a.rows) counts[thread()] = (a.length(thread()) + piece - 1) / piece;
}

KERNEL list_pieces(Csr a, u64 piece, Csr ones, u64* offsets) {
    ones.each_entry([&](u32 row, u64 entry, u32 position) {
        const_cast<u32*>(ones.columns)[entry] = entry;
        offsets[entry + 1] = min(a.offsets[row] + (position + 1) * piece, a.offsets[row + 1]);
    });
}
