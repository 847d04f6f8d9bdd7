//! A stage's halo exchanges on the CPU. Ghosts arrive in place.

use crate::plan::Stage;
use crate::ranks::Exchange;
use crate::{Complex64, Memory, with_kind};

/// Packs what each of so many systems sends into `outbox`, and begins the messages.
///
/// # Safety
/// Until the ranks' `wait`, `outbox` is left alone, and the memory stays alive with no row reading a ghost.
pub(super) unsafe fn start(stage: &Stage, systems: usize, memory: &Memory, outbox: &mut Vec<Complex64>) {
    let room = |exchange: &Exchange| exchange.bytes()[0].div_ceil(size_of::<Complex64>());
    outbox.resize(outbox.len().max(systems * stage.exchanges().map(room).sum::<usize>()), Complex64::ZERO);
    let mut rest = &mut outbox[..];
    for exchange @ Exchange { halo, x, .. } in stage.exchanges() {
        for system in 0..systems {
            let (packed, address) =
                (rest.split_off_mut(..room(exchange)).unwrap_or_default(), memory.address(*x, system));
            with_kind!(x.kind, T => {
                // SAFETY: the vector is stored, and nothing writes it in a stage that gathers from it.
                let own = unsafe { std::slice::from_raw_parts(address as *const T, x.rows) };
                bytemuck::cast_slice_mut(packed).iter_mut().zip(&halo.sent).for_each(|(to, &row)| *to = own[row as usize]);
            });
            // SAFETY: the recorder made room for the ghosts after the vector, and the rest is the caller's promise.
            unsafe {
                halo.start(packed.as_ptr() as usize, address + x.rows * x.kind.bytes(), x.kind.bytes())
            };
        }
    }
}
