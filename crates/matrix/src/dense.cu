struct Layout {
    u64 rows, cols;

    __device__ u64 slot(u32 row, u32, u32 column) const { return column * rows + row; }

    struct Row {
        u64 first, step;
        u32 length;
        __device__ u64 slot(u32 position) const { return first + position * step; }
        __device__ u32 column(u32 position) const { return position; }
    };
    __device__ Row row(u32 row) const { return {row, rows, u32(cols)}; }
};
