// A linear system from suite.py, on the host, and what a GPU peer needs around it.
#pragma once
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <string>
#include <vector>

#define CHECK(call) \
    if (int status_ = (int)(call)) fprintf(stderr, "%s:%d: status %d\n", __FILE__, __LINE__, status_), exit(1)

constexpr double TOLERANCE = 1e-8;
constexpr int MAX_ITERATIONS = 10000;

struct System {
    int n = 0;
    std::vector<int> start{0}, column;
    std::vector<double> value, rhs;

    int length(int row) const { return start[row + 1] - start[row]; }

    std::vector<double> diagonal() const {
        std::vector<double> d(n);
        for (int i = 0; i < n; i++)
            for (int k = start[i]; k < start[i + 1]; k++)
                if (column[k] == i) d[i] = value[k];
        return d;
    }

    double true_residual(const std::vector<double>& x) const {
        double rr = 0, bb = 0;
#pragma omp parallel for reduction(+ : rr, bb)
        for (int i = 0; i < n; i++) {
            double r = rhs[i];
            for (int k = start[i]; k < start[i + 1]; k++) r -= value[k] * x[column[k]];
            rr += r * r, bb += rhs[i] * rhs[i];
        }
        return sqrt(rr / bb);
    }
};

template <class T> std::vector<T> read_big_endian(FILE* file, size_t count) {
    std::vector<T> items(count);
    CHECK(fread(items.data(), sizeof(T), count, file) != count);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) std::reverse((char*)&items[i], (char*)(&items[i] + 1));
    return items;
}

inline System read_system(const std::string& path) {
    FILE* file = fopen(path.c_str(), "rb");
    CHECK(!file);
    System s;
    auto header = read_big_endian<int>(file, 4);
    s.n = header[1];
    for (int length : read_big_endian<int>(file, s.n)) s.start.push_back(s.start.back() + length);
    s.column = read_big_endian<int>(file, header[3]);
    s.value = read_big_endian<double>(file, header[3]);
    read_big_endian<int>(file, 2);
    s.rhs = read_big_endian<double>(file, s.n);
    fclose(file);
    return s;
}

template <class T> T* zeros(size_t count) {
    T* data;
    CHECK(cudaMalloc(&data, (count + 1) * sizeof(T)));
    CHECK(cudaMemset(data, 0, count * sizeof(T)));
    return data;
}

template <class T> T* upload(const std::vector<T>& host) {
    T* data = zeros<T>(host.size());
    CHECK(cudaMemcpy(data, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    return data;
}

template <class T> std::vector<T> download(const T* data, size_t count) {
    std::vector<T> host(count);
    CHECK(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
}

// The fastest of `runs` wall-clock timings, with the device idle before and after each.
template <class Work> double best_ms(int runs, Work work) {
    double best = INFINITY;
    while (runs--) {
        CHECK(cudaDeviceSynchronize());
        auto begin = std::chrono::steady_clock::now();
        work();
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaGetLastError());
        best = fmin(best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - begin).count());
    }
    return best;
}
