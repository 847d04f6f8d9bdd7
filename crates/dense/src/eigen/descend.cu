// A vector with the scale 0 has deflated, and is 1 at its offset.
KERNEL secular_vectors(Block to, const f64 (*roots)[3], const f64 (*poles)[2], u64 count) {
    each_in_tile(to, [&](u64 j, u64 i) {
        const f64 origin = roots[j][0], offset = roots[j][1], scale = roots[j][2];
        to(j, i) = scale == 0 ? f64(offset == i) : i < count ? scale * poles[i][1] / ((poles[i][0] - origin) - offset) : 0;
    });
}

KERNEL rotate_back(Block x, const f64 (*rotations)[4], u64 count) {
    while (thread() < x.rows && count--) {
        T &q = x(thread(), rotations[count][0]), &p = x(thread(), rotations[count][1]);
        const f64 c = rotations[count][2], s = rotations[count][3], old = q;
        q = c * old - s * p, p = s * old + c * p;
    }
}
