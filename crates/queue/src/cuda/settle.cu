// Ends a run of stages: makes copy 0 of the variables the current one, and shows them to the host.
KERNEL stage(const c64* current, c64* first, c64* mirror, u64 count) {
    wait_for_predecessor();
    for (u32 i = threadIdx.x; i < count; i += blockDim.x) mirror[i] = first[i] = current[i];
}
