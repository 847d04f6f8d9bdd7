//! The device for a dense routine.

use crate::{DeviceChoice, Location, Options, Queue, Result, dense};

impl Options {
    /// As [`queue`](Self::queue), but the automatic choice also needs cuBLAS and cuSOLVER to take a GPU.
    pub fn dense_queue(&self, entries: usize) -> Result<Queue> {
        let queue = self.queue(entries)?;
        match dense::expect_libraries(&queue) {
            Err(cause) if self.device == DeviceChoice::Auto => {
                log::info!("staying on the CPU: {cause}");
                Self { device: DeviceChoice::At(Location::Host), ..self.clone() }.queue(entries)
            }
            outcome => Ok(outcome.map(|()| queue)?),
        }
    }
}
