// What every kernel can use: the element types, their arithmetic, and sums over a warp.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int i32;
typedef float f32;
typedef double f64;

#define KERNEL extern "C" __global__ void
#define UNROLL _Pragma("unroll")
#define ALL_LANES 0xffffffffu
#define INFINITE __longlong_as_double(0x7ff0000000000000)

template <class R> struct alignas(2 * sizeof(R)) Complex { R re, im; };
typedef Complex<f32> c32;
typedef Complex<f64> c64;

#define FOR_REAL template <class R> __device__ inline
#define C Complex<R>
FOR_REAL R re(R a) { return a; }
FOR_REAL R re(C a) { return a.re; }
FOR_REAL R im(R) { return 0; }
FOR_REAL R im(C a) { return a.im; }
FOR_REAL C operator+(C a, C b) { return {a.re + b.re, a.im + b.im}; }
FOR_REAL C operator-(C a, C b) { return {a.re - b.re, a.im - b.im}; }
FOR_REAL C operator-(C a) { return {-a.re, -a.im}; }
FOR_REAL C operator*(C a, C b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
FOR_REAL void operator+=(C& a, C b) { a = a + b; }
FOR_REAL C operator/(C a, C b) {
    const f64 largest = fmax(fabs(f64(b.re)), fabs(f64(b.im))), c = b.re / largest, d = b.im / largest;
    const f64 norm = c * b.re + d * b.im;
    return {R((a.re * c + a.im * d) / norm), R((a.im * c - a.re * d) / norm)};
}
FOR_REAL f64 modulus(R a) { return fabs(a); }
FOR_REAL f64 modulus(C a) { return hypot(f64(a.re), f64(a.im)); }
FOR_REAL void set_parts(R& a, f64 real, f64) { a = real; }
FOR_REAL void set_parts(C& a, f64 real, f64 imaginary) { a = {R(real), R(imaginary)}; }
FOR_REAL R shuffle_xor(R a, int mask) { return __shfl_xor_sync(ALL_LANES, a, mask); }
FOR_REAL C shuffle_xor(C a, int mask) { return {shuffle_xor(a.re, mask), shuffle_xor(a.im, mask)}; }

// Loads what is read once, without pushing the vectors out of the cache.
FOR_REAL R stream(const R* address) { return __ldcs(address); }
__device__ inline c32 stream(const c32* address) { const float2 v = __ldcs((const float2*)address); return {v.x, v.y}; }
__device__ inline c64 stream(const c64* address) { const double2 v = __ldcs((const double2*)address); return {v.x, v.y}; }
#undef C
#undef FOR_REAL

template <class T> __device__ inline T make(f64 real, f64 imaginary = 0) { T a; set_parts(a, real, imaginary); return a; }
template <class T, class F> __device__ inline T cast(F a) { return make<T>(re(a), im(a)); }
template <class T> __device__ inline bool is_zero(T a) { return re(a) == 0 && im(a) == 0; }
template <class T> __device__ inline bool is_finite(T a) { return isfinite(re(a)) && isfinite(im(a)); }
template <class V, class T> __device__ inline void add_product(T& sum, V value, T x) { sum += cast<T>(value) * x; }
// The absolute value, and infinity for NaN, so that a maximum shows it.
template <class T> __device__ inline f64 magnitude(T a) { return is_finite(a) ? modulus(a) : INFINITE; }

// The recorder's operations, by their names there.
#define OP template <class T> __device__ inline T
OP Neg(T a) { return -a; }
OP Conj(T a) { return make<T>(re(a), -im(a)); }
OP Abs(T a) { return make<T>(modulus(a)); }
OP Sqrt(T a) { return sqrt(a); }
OP Finite(T a) { return make<T>(is_finite(a)); }
OP Add(T a, T b) { return a + b; }
OP Sub(T a, T b) { return a - b; }
OP Mul(T a, T b) { return a * b; }
OP Div(T a, T b) { return a / b; }
OP Less(T a, T b) { return a < b; }
OP Equal(T a, T b) { return make<T>(re(a) == re(b) && im(a) == im(b)); }
OP Select(T a, T b, T c) { return is_zero(a) ? c : b; }
#undef OP

struct Dot {
    template <class W> __device__ static W merge(W a, W b) { return a + b; }
    template <class W, class T> __device__ static void add(W& sum, T a, T b) { sum += Conj(cast<W>(a)) * cast<W>(b); }
};

struct Largest {
    __device__ static f64 merge(f64 a, f64 b) { return fmax(a, b); }
    template <class T> __device__ static void add(f64& largest, T a) { largest = fmax(largest, magnitude(a)); }
};

template <class V, class T> struct Operands { const V* values; const T *x, *extra; u64 count; };

__device__ inline u32 lane() { return threadIdx.x % 32; }
__device__ inline u64 thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
template <class T> __device__ inline T from_lane(T value, int source) { return __shfl_sync(ALL_LANES, value, source); }

// Every lane gets the same bits.
template <class How = Dot, class T> __device__ inline T warp_reduce(T value) {
    UNROLL for (int mask = 16; mask; mask /= 2) value = How::merge(value, shuffle_xor(value, mask));
    return value;
}

// Likewise for a block of 256 threads.
template <class How = Dot, class V> __device__ inline V block_reduce(V value) {
    __shared__ V parts[8];
    value = warp_reduce<How>(value);
    __syncthreads();
    if (lane() == 0) parts[threadIdx.x / 32] = value;
    __syncthreads();
    value = parts[0];
    UNROLL for (int warp = 1; warp < 8; warp++) value = How::merge(value, parts[warp]);
    return value;
}

template <class T> __device__ inline T warp_max(T value) {
    UNROLL for (int mask = 16; mask; mask /= 2) value = max(value, shuffle_xor(value, mask));
    return value;
}

// The sum over the lanes up to and including this one.
template <class T> __device__ inline T warp_scan(T value) {
    UNROLL for (int step = 1; step < 32; step *= 2) {
        const T before = __shfl_up_sync(ALL_LANES, value, step);
        if (lane() >= step) value += before;
    }
    return value;
}
