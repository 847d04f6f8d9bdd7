struct Layout {
    u64 rows, cols;

    __device__ u64 slot(u32 row, u32, u32 column) const { return column * rows + row; }

    template <class Visit> __device__ void each(u32 row, Visit visit) const {
        for (u32 column = 0; column < cols; column++) visit(column, slot(row, 0, column));
    }
};
