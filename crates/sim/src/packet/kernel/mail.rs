//! One worker's packets in flight, filed by partition and by the window in which they arrive.

use std::sync::Arc;

use fabricwright_model::units::Duration;

use super::boxes::Boxes;
use crate::packet::agenda::{NEVER, Post};
use crate::packet::frame::{Arrival, Packet};

/// The most windows ahead that have a box of their own. Later packets wait in a box until it
/// comes round again.
const MOST_BOXES: u64 = 64;

/// No window at all.
pub(super) const IDLE: u64 = u64::MAX;

/// A packet for a partition of another worker, with that partition's place there.
pub(super) type Letter = (u32, Arrival);

/// The letters for one worker, on a cache line of their own.
#[derive(Clone, Debug, Default)]
#[repr(align(128))]
pub(super) struct Letters(pub(super) Vec<Letter>);

/// A partition's worker, and its place there.
#[derive(Clone, Copy, Debug)]
pub(super) struct Home {
    pub(super) worker: u32,
    pub(super) place: u32,
}

/// Aligned so that two workers never write to one cache line.
#[derive(Debug)]
#[repr(align(128))]
pub(super) struct Mail {
    worker: u32,
    homes: Arc<[Home]>,
    window: Duration,
    /// The window being run. Nothing is posted into it.
    pub(super) current: u64,
    /// Boxes per partition, a power of two.
    ring: u64,
    boxes: Boxes,
    /// Each partition's boxes that hold something, as bits.
    filled: Vec<u64>,
    /// The first window in which each partition may have work.
    pub(super) due: Vec<u64>,
    /// Letters for each worker.
    pub(super) outgoing: Vec<Letters>,
    /// The time of the earliest of those.
    pub(super) first_outgoing: Duration,
}

impl Mail {
    pub(super) fn new(
        (worker, workers): (usize, usize),
        homes: Arc<[Home]>,
        window: Duration,
        longest_flight: Duration,
        first_wakes: &[Duration],
    ) -> Self {
        let ring = (longest_flight.0 / window.0 + 2).next_power_of_two().min(MOST_BOXES);
        let due: Vec<_> = first_wakes.iter().map(|&at| window_of(at, window)).collect();
        Self {
            worker: worker as u32,
            homes,
            window,
            current: 0,
            ring,
            boxes: Boxes::new(due.len() * ring as usize),
            filled: vec![0; due.len()],
            due,
            outgoing: vec![Letters::default(); workers],
            first_outgoing: NEVER,
        }
    }

    #[inline]
    fn place(&self, partition: usize, window: u64) -> usize {
        (window & (self.ring - 1)) as usize * self.due.len() + partition
    }

    /// Makes room for a packet that arrives at `at`.
    #[inline(always)]
    pub(super) fn file(&mut self, partition: usize, at: Duration) -> &mut Packet {
        let window = at.0 / self.window.0;
        let place = self.place(partition, window);
        if self.boxes.is_full(place) {
            self.extend(partition, window);
        }
        let arrival = self.boxes.push(place);
        arrival.at = at;
        &mut arrival.packet
    }

    #[inline(never)]
    fn extend(&mut self, partition: usize, window: u64) {
        self.boxes.extend(self.place(partition, window));
        self.filled[partition] |= 1 << (window & (self.ring - 1));
        let next = self.current + 1;
        let comes_round = next + (window.wrapping_sub(next) & (self.ring - 1));
        self.due[partition] = self.due[partition].min(comes_round);
    }

    /// Starts to load what reaches a partition in the current window.
    #[inline]
    pub(super) fn prefetch(&self, partition: usize) {
        self.boxes.prefetch(self.place(partition, self.current));
    }

    /// Moves what reaches a partition in the current window, before `end`, to `into`.
    #[inline]
    pub(super) fn take(&mut self, partition: usize, end: Duration, into: &mut Vec<Arrival>) {
        into.clear();
        self.filled[partition] &= !(1 << (self.current & (self.ring - 1)));
        self.boxes.drain(self.place(partition, self.current), into);
        if into.iter().any(|arrival| arrival.at >= end) {
            for later in into.extract_if(.., |arrival| arrival.at >= end) {
                *self.file(partition, later.at) = later.packet;
            }
        }
    }

    /// Sets when a partition is next due, looking at its boxes from window `from` on.
    #[inline]
    pub(super) fn reschedule(&mut self, partition: usize, from: u64, next_wake: Duration) {
        let filled = u128::from(self.filled[partition]);
        let ahead = (filled << self.ring | filled) >> (from & (self.ring - 1));
        let first_box = if ahead == 0 { IDLE } else { from + u64::from(ahead.trailing_zeros()) };
        self.due[partition] = first_box.min(window_of(next_wake, self.window));
    }

    /// The first window in which this worker, or one that it has written to, may have work.
    pub(super) fn first_due(&self) -> u64 {
        self.due.iter().copied().fold(window_of(self.first_outgoing, self.window), u64::min)
    }

    #[inline(never)]
    fn post_abroad(&mut self, Home { worker, place }: Home, at: Duration) -> &mut Packet {
        self.first_outgoing = self.first_outgoing.min(at);
        let letter = (place, Arrival { at, packet: Packet::default() });
        &mut self.outgoing[worker as usize].0.push_mut(letter).1.packet
    }
}

fn window_of(time: Duration, window: Duration) -> u64 {
    if time == NEVER { IDLE } else { time.0 / window.0 }
}

impl Post for Mail {
    #[inline(always)]
    fn post(&mut self, partition: u32, _: u16, at: Duration) -> &mut Packet {
        let home = self.homes[partition as usize];
        match home.worker == self.worker {
            true => self.file(home.place as usize, at),
            false => self.post_abroad(home, at),
        }
    }
}
