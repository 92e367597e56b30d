//! What earlier loops have cost, and so whether the next is worth sharing. All of it only guides a heuristic.

use std::cell::Cell;
use std::panic::Location;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use crate::parallel::ticks::Ticks;
use crate::sync::atomic64::AtomicU64;

/// A loop this long gains from workers that are awake.
const LONG_IF_AWAKE: Ticks = Ticks::micros(8);
/// A loop this long gains even if it has to wake a worker, which costs its caller over 10 µs.
const LONG_IF_ASLEEP: Ticks = Ticks::micros(70);
/// A loop inside another one with a backlog is shared only from this length, by which the backlog may be gone.
const LONG_IF_BUSY: Ticks = Ticks::micros(1000);
/// Workers stay awake between loops that follow each other this closely.
const SHORT_GAP: Ticks = Ticks::micros(50);
/// A site remembers a costly call through one cheaper call for each such span that the costly one took.
/// So what a stall of the thread makes later calls waste stays in proportion to the stall.
const MEMORY_PRICE: Ticks = Ticks::micros(64);
const LONGEST_MEMORY: u64 = 511;

thread_local! {
    static LAST_LOOP_ENDED: Cell<Ticks> = const { Cell::new(Ticks::ZERO) };
    static HAS_BACKLOG: Cell<bool> = const { Cell::new(false) };
}

/// How long a loop that begins `now` must be for sharing to pay.
#[inline]
pub(super) fn worth_sharing(now: Ticks) -> Ticks {
    if HAS_BACKLOG.get() {
        LONG_IF_BUSY
    } else if now - LAST_LOOP_ENDED.get() < SHORT_GAP {
        LONG_IF_AWAKE
    } else {
        LONG_IF_ASLEEP
    }
}

/// Tells the loops inside this thread's items whether the loop around them has enough left for every worker.
/// Dropping it puts back what an outer loop had said.
pub(super) struct Backlog(bool);

impl Backlog {
    pub(super) fn save() -> Self {
        Self(HAS_BACKLOG.get())
    }

    #[inline]
    pub(super) fn set(&self, has_backlog: bool) {
        HAS_BACKLOG.set(has_backlog);
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        HAS_BACKLOG.set(self.0);
    }
}

/// What the `left` of a loop's `length` items should take, after the others took `worked`. `None` if that is
/// too little to share.
#[cold]
pub(super) fn rest_if_long(worked: Ticks, length: usize, left: usize) -> Option<Ticks> {
    let done = length.saturating_sub(left).max(1);
    let rest = Ticks((worked.0 as f32 / done as f32 * left as f32) as u64);
    (rest >= LONG_IF_AWAKE).then_some(rest)
}

/// A place in the program that calls a loop. Rust has no generic statics, so sites share a hash table.
#[derive(Clone, Copy)]
pub(super) struct Site {
    hash: u64,
}

const SETS: usize = 512;
const WAYS: usize = 4;

#[repr(align(32))]
struct Set([AtomicU64; WAYS]);

static TABLE: [Set; SETS] = [const { Set([const { AtomicU64::new(0) }; WAYS]) }; SETS];

/// What the table knows of one site.
#[derive(Clone, Copy)]
struct Record {
    /// Never 0, which marks a free entry.
    tag: u32,
    /// How many cheaper calls `item_cost` will outlast.
    memory: u64,
    /// In ticks.
    item_cost: f32,
}

impl Record {
    const TAG_BITS: u32 = 23;
    const TAG_SHIFT: u32 = u64::BITS - Self::TAG_BITS;

    #[inline]
    fn unpack(bits: u64) -> Self {
        Self {
            tag: (bits >> Self::TAG_SHIFT) as u32,
            memory: (bits >> u32::BITS) & LONGEST_MEMORY,
            item_cost: f32::from_bits(bits as u32),
        }
    }

    fn pack(self) -> u64 {
        let cost = u64::from(self.item_cost.to_bits());
        (u64::from(self.tag) << Self::TAG_SHIFT) | (self.memory << u32::BITS) | cost
    }

    /// The record after one more call. `None` if that changes too little to be worth a write, which
    /// would take the cache line from other callers.
    fn followed_by(self, call: Self) -> Option<Self> {
        let ratio = call.item_cost / self.item_cost;
        if ratio < 0.5 && self.memory > 0 {
            let memory = self.memory - 1;
            return Some(Self { memory, ..self });
        }
        let memory = self.memory.max(call.memory);
        (memory != self.memory || !(0.8..1.25).contains(&ratio)).then_some(Self { memory, ..call })
    }
}

impl Site {
    /// One line may call a loop with many closures, so the address of the loop's `code` counts too.
    #[inline]
    pub(super) fn new(location: &'static Location<'static>, code: usize) -> Self {
        let key = (ptr::from_ref(location).addr() as u64).rotate_left(24) ^ code as u64;
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { hash }
    }

    #[inline]
    fn tag(self) -> u32 {
        ((self.hash << SETS.ilog2()) >> Record::TAG_SHIFT) as u32 | 1
    }

    #[inline]
    fn set(self) -> &'static [AtomicU64; WAYS] {
        &TABLE[(self.hash >> (u64::BITS - SETS.ilog2())) as usize].0
    }

    #[inline]
    fn find(self, tag: u32) -> Option<(&'static AtomicU64, Record)> {
        let read = |entry: &'static AtomicU64| (entry, Record::unpack(entry.load(Relaxed)));
        let mut entries = self.set().iter().map(read);
        entries.find(|(_, record)| record.tag == tag)
    }

    /// How long `length` items should take one thread. `None` before the site's first call.
    #[inline]
    pub(super) fn expected(self, length: usize) -> Option<Ticks> {
        let (_, record) = self.find(self.tag())?;
        Some(Ticks((record.item_cost * length as f32) as u64))
    }

    /// A loop that nobody helped has ended `now`. If it was as short as expected, it leaves no record.
    #[inline]
    pub(super) fn ended_alone(self, length: usize, worked: Ticks, now: Ticks) {
        if worked >= LONG_IF_AWAKE {
            self.record(length, worked);
        }
        LAST_LOOP_ENDED.set(now);
    }

    /// A shared loop has ended, whose participants have `worked` so long in all.
    pub(super) fn ended_shared(self, length: usize, worked: Ticks) {
        self.record(length, worked);
        LAST_LOOP_ENDED.set(Ticks::now());
    }

    #[inline(never)]
    fn record(self, length: usize, worked: Ticks) {
        let call = Record {
            tag: self.tag(),
            memory: (worked.0 / MEMORY_PRICE.0).min(LONGEST_MEMORY),
            item_cost: worked.0.max(1) as f32 / length as f32,
        };
        if let Some((entry, record)) = self.find(call.tag) {
            if let Some(next) = record.followed_by(call) {
                entry.store(next.pack(), Relaxed);
            }
        } else {
            // The time's low bits pick a victim at random, so that two sites do not evict each other for ever.
            let evicted = &self.set()[(worked.0 / 2) as usize % WAYS];
            let entry = self.find(0).map_or(evicted, |(free, _)| free);
            entry.store(call.pack(), Relaxed);
        }
    }
}
