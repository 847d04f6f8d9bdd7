constexpr u64 OUT = 0, ROOT = ~0ull;
constexpr u32 NONE = ~0u;

KERNEL seed_keys(Csr a, Csr strong, u64 hub, u64* keys) {
    if (thread() >= a.rows) return;
    const u32 mixed = u32(thread()) * 0x9e3779b1u, length = strong.length(thread());
    const u64 priority = u64(min(length, 255)) << 54 | u64((mixed ^ mixed >> 15) * 0x85ebca6bu >> 10) << 32 | thread();
    keys[thread()] = a.length(thread()) > hub ? ROOT : length == 1 ? OUT : priority;
}

KERNEL spread_keys(Csr graph, const u64* own, const u64* from, u64* to, u64 round, u64* undecided) {
    const u64 key = thread() >= graph.rows || (!own && to[thread()] == ROOT) ? ROOT : (own ? own : from)[thread()];
    const bool looks = key != ROOT && !(own && key == OUT);
    u64 largest = key;
    if (looks) {
        const auto row = graph.row(thread());
        _Pragma("unroll 4") for (u32 k = 0; k < row.length; k++) largest = max(largest, from[row.column(k)]);
    }
    const bool waits = own && looks && largest != ROOT && largest != key;
    if (thread() < graph.rows) to[thread()] = !own ? largest : !looks || waits ? key : largest == ROOT ? OUT : ROOT;
    if (__syncthreads_or(waits) && threadIdx.x == 0) *undecided = round;
}

KERNEL mark_roots(u64 rows, const u64* keys, u64* marks) {
    if (thread() < rows) marks[thread()] = keys[thread()] == ROOT;
}

KERNEL label_roots(u64 rows, const u64* numbers, u32* labels) {
    if (thread() < rows) labels[thread()] = numbers[thread() + 1] > numbers[thread()] ? numbers[thread()] : NONE;
}

KERNEL grow_labels(Csr graph, const T* values, const u32* labels, u32* grown) {
    if (thread() >= graph.rows && thread() < graph.cols) grown[thread()] = NONE;
    if (thread() >= graph.rows) return;
    const auto row = graph.row(thread());
    u32 label = labels[thread()];
    f64 best = -1;
    for (u32 k = 0, count = label == NONE ? row.length : 0; k < count; k++)
        if (labels[row.column(k)] != NONE && modulus(values[row.slot(k)]) > best) best = modulus(values[row.slot(k)]), label = labels[row.column(k)];
    grown[thread()] = label;
}
