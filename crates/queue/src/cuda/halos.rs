//! A stage's halo exchanges on a GPU. All calls here need the device's context to be current.

use std::collections::HashMap;

use cudarc::driver::sys;

use super::launch::{Event, Owned};
use super::{Device, driver};
use crate::plan::{Stage, Step, each_stage};
use crate::ranks::Exchange;
use crate::{Buffer, Halo, Memory, Result, Twin};

/// Where messages wait: on the device if the ranks can reach it there, and otherwise in page-locked memory.
/// Neither comes from the pool, whose memory some MPI libraries cannot share between processes.
pub(super) struct Mailbox {
    device: &'static Device,
    room: Owned<u64>,
    /// The rows that each halo sends, by its address.
    rows: HashMap<usize, Buffer<u32>>,
    packed: Event,
}

fn key(halo: &Halo) -> usize {
    std::ptr::from_ref(halo).addr()
}

/// Each exchange in each system, with the offsets of what it sends and of what it receives, and of their end.
fn layout(stage: &Stage, systems: usize) -> impl Iterator<Item = (&Exchange, usize, [u64; 3])> {
    let each = stage.exchanges().flat_map(move |exchange| (0..systems).map(move |system| (exchange, system)));
    each.scan(0, |end, (exchange, system)| {
        let [sent, received] = exchange.bytes().map(|bytes| bytes.next_multiple_of(256) as u64);
        *end += sent + received;
        Some((exchange, system, [*end - sent - received, *end - received, *end]))
    })
}

impl Mailbox {
    /// None if the plans exchange nothing.
    pub fn new(device: &'static Device, plans: &[(&[Step], usize)], memory: &Memory) -> Result<Option<Self>> {
        let (mut halos, mut bytes) = (HashMap::new(), 1);
        for &(steps, systems) in plans {
            each_stage(steps, &mut |stage| {
                halos.extend(stage.exchanges().map(|exchange| (key(&exchange.halo), &exchange.halo)));
                bytes =
                    layout(stage, systems).fold(bytes, |most, (.., offsets)| most.max(offsets[2] as usize));
            });
        }
        if halos.is_empty() {
            return Ok(None);
        }
        let rows =
            halos.into_iter().map(|(key, halo)| Ok((key, Buffer::copy_of(&memory.queue, &halo.sent)?)));
        // SAFETY: each pair of calls belongs together. With unified addressing, host and device share addresses.
        let room = unsafe {
            match memory.ranks.reaches_devices() {
                true => {
                    Owned::new(device, |address| driver!(cuMemAlloc_v2(address, bytes)), sys::cuMemFree_v2)
                }
                false => Owned::new(
                    device,
                    |address: *mut u64| {
                        driver!(cuMemHostAlloc(address.cast(), bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP))
                    },
                    |address| sys::cuMemFreeHost(address as _),
                ),
            }
        }?;
        Ok(Some(Self { device, room, rows: rows.collect::<Result<_>>()?, packed: Event::new(device)? }))
    }

    /// Gathers what is to be sent. It follows in the stream the copies that last read the room.
    pub fn pack(&self, stage: &Stage, systems: usize, memory: &Memory) -> Result<()> {
        for (Exchange { halo, x, .. }, system, [sent, ..]) in layout(stage, systems) {
            let rows = &self.rows[&key(halo)];
            let twin =
                Twin { source: &[include_str!("halos.cu")], name: "pack", kind: x.kind, threads: rows.len() };
            let words = [
                rows.len() as u64,
                rows.address(),
                memory.address(*x, system) as u64,
                self.room.handle + sent,
            ];
            // SAFETY: the rows are the vector's own, and the room was measured for this stage.
            unsafe { self.device.launch_twin(twin, &words)? };
        }
        self.packed.record()
    }

    /// Trades messages while the stream goes on, and then queues the ghosts' copies to their places.
    pub fn deliver(&self, stage: &Stage, systems: usize, memory: &Memory) -> Result<()> {
        self.packed.wait()?;
        for (Exchange { halo, x, .. }, _, offsets) in layout(stage, systems) {
            let [sent, received, _] = offsets.map(|offset| (self.room.handle + offset) as usize);
            // SAFETY: the room has these parts, and no work in the stream uses it now.
            unsafe { halo.start(sent, received, x.kind.bytes()) };
        }
        memory.ranks.wait();
        for (exchange @ Exchange { x, .. }, system, [_, received, _]) in layout(stage, systems) {
            let (ghosts, bytes) = (memory.address(*x, system) + x.rows * x.kind.bytes(), exchange.bytes()[1]);
            // SAFETY: the recorder made room for the ghosts after the vector.
            unsafe {
                driver!(cuMemcpyAsync(ghosts as u64, self.room.handle + received, bytes, self.device.stream))?
            };
        }
        Ok(())
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // A copy may still be reading the room.
        let _ = self.device.synchronize();
    }
}
