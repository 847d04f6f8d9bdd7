// I − τvvᴴ takes x to (β, 0, …) with a real β, where v is 1 and then x's tail, each entry through `entry`.
struct Reflector {
    T tau, beta;
    // In double precision, as one over a tiny x would overflow a single.
    f64 factor_re, factor_im;

    // `tail` is the sum of the squares of x's tail, and `scale` what x was multiplied by for that.
    __device__ Reflector(T head, f64 tail, f64 scale = 1) {
        const f64 x = re(head) * scale, y = im(head) * scale, norm = -copysign(sqrt(x * x + y * y + tail), x);
        const bool is_identity = tail + y * y < 1e-290;
        const f64 gap = x - norm, inverse = 1 / norm, over = scale / (gap * gap + y * y);
        tau = is_identity ? T{} : make<T>(-gap * inverse, -y * inverse);
        factor_re = is_identity ? 0 : gap * over, factor_im = is_identity ? 0 : -y * over;
        beta = make<T>(is_identity ? re(head) : norm / scale);
    }

    __device__ T entry(T x) const { return make<T>(re(x) * factor_re - im(x) * factor_im, re(x) * factor_im + im(x) * factor_re); }
};

// A block for each column from `step` on applies the last step's reflector, and sums the squares that remain.
KERNEL update_columns(Block a, Block taus, f64* norms, u64*, u64 step, f64 scale) {
    T* __restrict__ x = &a(0, step + blockIdx.x);
    const T* __restrict__ v = &a(0, step ? step - 1 : 0);
    T weight = {};
    if (step) {
        const T head = x[step - 1];
        _Pragma("unroll 4") for (u64 i = step + threadIdx.x; i < a.rows; i += 256) weight += Conj(v[i]) * x[i];
        weight = Conj(taus(step - 1, 0)) * (head + block_reduce(weight));
        if (threadIdx.x == 0) x[step - 1] = head - weight;
    }
    f64 sum = 0;
    _Pragma("unroll 4") for (u64 i = step + threadIdx.x; i < a.rows; i += 256) {
        const T entry = step ? x[i] - v[i] * weight : x[i];
        x[i] = entry;
        sum += squared(entry, scale);
    }
    sum = block_reduce(sum);
    if (threadIdx.x == 0) norms[step + blockIdx.x] = sum;
}

// One block brings the first of the longest columns to the front, and makes its reflector.
KERNEL choose_pivot(Block a, Block taus, f64* norms, u64* order, u64 step, f64 scale) {
    f64 best = -1;
    u64 pivot = step;
    for (u64 j = step + threadIdx.x; j < a.cols; j += 256) if (norms[j] > best) best = norms[j], pivot = j;
    pivot = -block_reduce<Largest>(best == block_reduce<Largest>(best) ? -f64(pivot) : -INFINITE);
    const T head = a(step, pivot);
    f64 tail = 0;
    for (u64 i = step + 1 + threadIdx.x; i < a.rows; i += 256) tail += squared(a(i, pivot), scale);
    const Reflector h(head, block_reduce(tail), scale);
    for (u64 i = threadIdx.x; i < a.rows; i += 256) {
        const T entry = a(i, pivot);
        a(i, pivot) = a(i, step);
        a(i, step) = i < step ? entry : i == step ? h.beta : h.entry(entry);
    }
    if (threadIdx.x == 0) {
        const u64 index = order[pivot];
        order[pivot] = order[step], order[step] = index, taus(step, 0) = h.tau;
    }
}
