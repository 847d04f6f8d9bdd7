//! Shares a stage's chunks between the calling thread and rayon's workers.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crate::Queue;

/// How long a worker waits for the next stage before it goes back to its pool.
const PATIENCE: Duration = Duration::from_micros(500);

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// A stage ends when its chunks are done, whoever did them, so a busy pool slows it but cannot block it.
pub(super) struct Team {
    queue: Queue,
    shared: Arc<Shared>,
}

struct Shared {
    seats: Vec<Seat>,
    stage: Stage,
    dismissed: AtomicBool,
}

#[derive(Default)]
#[repr(align(128))]
struct Stage {
    /// Points to a `Job` on the leader's stack.
    job: AtomicPtr<()>,
    backwards: AtomicBool,
    done: AtomicUsize,
    panicked: AtomicBool,
}

/// One thread's share. It is the same from stage to stage, so that its cache stays warm.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    /// The unclaimed chunks: the first in the high half, the end in the low half.
    chunks: AtomicU64,
    taken: AtomicBool,
}

impl Seat {
    fn claim(&self, last: bool) -> Option<usize> {
        let split = |chunks: u64| ((chunks >> 32) as usize, chunks as u32 as usize);
        let shrink = |chunks| {
            (split(chunks).0 < split(chunks).1).then(|| if last { chunks - 1 } else { chunks + (1 << 32) })
        };
        let (first, end) = split(self.chunks.fetch_update(AcqRel, Acquire, shrink).ok()?);
        Some(if last { end - 1 } else { first })
    }

    fn has_work(&self) -> bool {
        let chunks = self.chunks.load(Acquire);
        chunks >> 32 < chunks & u64::from(u32::MAX)
    }
}

impl Team {
    pub fn new(queue: &Queue, threads: usize) -> Self {
        let seats = (0..threads).map(|_| Seat::default()).collect();
        Self {
            queue: queue.clone(),
            shared: Arc::new(Shared { seats, stage: Stage::default(), dismissed: false.into() }),
        }
    }

    /// Calls `job` once for each chunk, on at most `threads` threads, each walking its share in one direction.
    pub fn run(&mut self, threads: usize, chunks: usize, backwards: bool, job: Job) {
        let Shared { seats, stage, .. } = &*self.shared;
        let threads = threads.min(seats.len()).min(chunks);
        if threads <= 1 {
            return (0..chunks).for_each(|chunk| job(if backwards { chunks - 1 - chunk } else { chunk }));
        }
        stage.job.store((&raw const job).cast_mut().cast(), Relaxed);
        stage.backwards.store(backwards, Relaxed);
        stage.done.store(0, Relaxed);
        for (index, seat) in seats[..threads].iter().enumerate().rev() {
            let bound = |index: usize| (index * chunks / threads) as u64;
            seat.chunks.store(bound(index) << 32 | bound(index + 1), Release);
            if index > 0 && !seat.taken.load(Acquire) {
                seat.taken.store(true, Relaxed);
                let shared = self.shared.clone();
                self.queue.spawn(move || shared.help(index));
            }
        }
        self.shared.work(0);
        let mut polls = 0;
        while stage.done.load(Acquire) < chunks {
            pause(&mut polls);
        }
        assert!(!stage.panicked.load(Relaxed), "a row kernel panicked");
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.shared.dismissed.store(true, Relaxed);
    }
}

impl Shared {
    fn help(&self, index: usize) {
        let (seat, mut polls, mut idle_since) = (&self.seats[index], 0, None);
        loop {
            if seat.has_work() {
                self.work(index);
                (polls, idle_since) = (0, None);
            } else if pause(&mut polls)
                && (self.dismissed.load(Relaxed)
                    || idle_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE)
            {
                return seat.taken.store(false, Release);
            }
        }
    }

    /// Does this seat's chunks, then takes what is left of the others' from their far ends.
    fn work(&self, index: usize) {
        let (backwards, mut done) = (self.stage.backwards.load(Relaxed), 0);
        for (turn, seat) in self.seats[index..].iter().chain(&self.seats[..index]).enumerate() {
            while let Some(chunk) = seat.claim(backwards == (turn == 0)) {
                // SAFETY: the claim shows that the job was stored, and the leader stays in `run`, where the
                // job lives, until this chunk is counted below.
                let job = unsafe { *self.stage.job.load(Relaxed).cast::<Job>() };
                if catch_unwind(AssertUnwindSafe(|| job(chunk))).is_err() {
                    self.stage.panicked.store(true, Relaxed);
                }
                done += 1;
            }
        }
        self.stage.done.fetch_add(done, Release);
    }
}

/// Spins at first, then lets other threads have the core. Returns whether it did the latter.
fn pause(polls: &mut u32) -> bool {
    *polls = polls.saturating_add(1);
    let yields = *polls > 300;
    if yields {
        std::thread::yield_now()
    } else {
        std::hint::spin_loop()
    }
    yields
}
