KERNEL degrees(Csr graph, u32* degrees) {
    if (thread() < graph.rows) degrees[thread()] = graph.length(thread()) - 1;
}

// One block does the whole search, since levels are many and narrow. `claims` is 0 for a node not yet seen,
// and otherwise the complement of its parent's place in `visited`, so that the earliest parent wins.
struct Search {
    Csr graph;
    u32 *claims, *visited;

    // Appends the root's component from `begin`. Returns its end, and the first node of its last level in `far`.
    __device__ u32 run(u32 root, u32 begin, u32& far) const {
        __shared__ u32 warps[8], least;
        __syncthreads();
        // The root's claim is its own place, so it must not be taken for its own child.
        if (threadIdx.x == 0) visited[begin] = root, claims[root] = ~begin, least = ~0u;
        __syncthreads();
        for (u32 end = begin + 1;;) {
            u32 next = end;
            for (u32 place = begin + threadIdx.x; place - threadIdx.x < end; place += blockDim.x) {
                const auto row = place < end ? graph.row(visited[place]) : Csr::Row{};
                const auto is_child = [&](u32 k) { return __ldcg(claims + row.column(k)) == ~place && row.column(k) != root; };
                for (u32 k = 0; k < row.length; k++) atomicMax(claims + row.column(k), ~place);
                __syncthreads();
                u32 children = 0;
                _Pragma("unroll 8") for (u32 k = 0; k < row.length; k++) children += is_child(k);
                const u32 through = warp_scan(children);
                if (lane() == 31) warps[threadIdx.x / 32] = through;
                __syncthreads();
                u32 at = next + through - children;
                for (u32 warp = 0; warp < 8; warp++) at += warp < threadIdx.x / 32 ? warps[warp] : 0, next += warps[warp];
                _Pragma("unroll 8") for (u32 k = 0; k < row.length; k++)
                    if (is_child(k)) visited[at++] = row.column(k);
                __syncthreads();
            }
            if (next == end) {
                for (u32 place = begin + threadIdx.x; place < end; place += blockDim.x) atomicMin(&least, visited[place]);
                __syncthreads();
                far = least;
                return end;
            }
            begin = end, end = next;
        }
    }
};

KERNEL cuthill_mckee(Csr graph, const u32* names, u32* scratch, u32* order) {
    const u32 n = graph.rows;
    const Search search{graph, scratch, scratch + n};
    // Nodes with no neighbour come first, and need no search.
    u32 done = 0;
    for (u32 step = 1u << 30; step; step /= 2)
        if (done + step <= n && graph.length(done + step - 1) == 1) done += step;
    for (u32 node = threadIdx.x; node < done; node += blockDim.x) search.visited[node] = node;
    for (u32 node = done; done < n; node++) {
        if (__ldcg(search.claims + node)) continue;
        u32 far;
        const u32 end = search.run(node, done, far);
        for (u32 place = done + threadIdx.x; place < end; place += blockDim.x) search.claims[search.visited[place]] = 0;
        done = search.run(far, done, far);
    }
    __syncthreads();
    for (u32 index = threadIdx.x; index < n; index += blockDim.x) order[index] = names[search.visited[n - 1 - index]];
}
