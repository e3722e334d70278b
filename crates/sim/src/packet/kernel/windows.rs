//! Time windows per partition.
//!
//! A window is no longer than the least latency between partitions, so everything that can reach a
//! partition during one is already in its box when it begins. Each partition then runs through the
//! window on its own, with its state in cache, and workers meet once per window. Each runs
//! the partitions that border another's first, and the rest while its letters are on their way, so
//! one that is a little late holds nobody up.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use fabricwright_model::units::Duration;

use super::Latencies;
use super::barrier::Barrier;
use super::homes::Assignment;
use super::mail::{Home, IDLE, Letters, Mail};
use crate::packet::agenda::NEVER;
use crate::packet::cache::prefetch_all;
use crate::packet::frame::Arrival;
use crate::packet::partition::Partition;

/// A sort key is the time within the window, the port, and the packet's place in its box.
const PLACE_BITS: u32 = 24;
const PORT_BITS: u32 = 16;
const LONGEST_WINDOW: Duration = Duration(1 << (64 - PLACE_BITS - PORT_BITS));

/// So many partitions stay in cache from one window to the next.
const FEW_PARTITIONS: usize = 64;

#[derive(Debug)]
pub(in crate::packet) struct Windows {
    window: Duration,
    /// By partition.
    homes: Arc<[Home]>,
    /// By worker.
    mail: Vec<Mail>,
    /// By worker, how many of its partitions border another's. They have its first places.
    borders: Vec<usize>,
}

/// What workers hand each other. Rounds alternate between two of each, so one barrier is enough.
struct Exchange {
    barrier: Barrier,
    first_due: [Vec<AtomicU64>; 2],
    /// By receiving worker, then by sending worker.
    letters: [Vec<Mutex<Letters>>; 2],
}

struct Worker<'a, 'f> {
    index: usize,
    window: Duration,
    partitions: Vec<&'a mut Partition<'f>>,
    border: usize,
    mail: &'a mut Mail,
    arrivals: Vec<Arrival>,
    keys: Vec<u64>,
}

impl Windows {
    pub(super) fn new(
        partitions: &[Partition<'_>],
        latencies: Latencies,
        assignments: &[Assignment],
        workers: usize,
    ) -> Self {
        let window = latencies.least.min(LONGEST_WINDOW);
        let mut first_wakes = vec![Vec::new(); workers];
        let mut borders = vec![0; workers];
        let mut homes = vec![Home { worker: 0, place: 0 }; partitions.len()];
        let (outer, inner): (Vec<_>, Vec<_>) =
            (0..partitions.len()).partition(|&partition| assignments[partition].borders);
        for partition in outer.into_iter().chain(inner) {
            let worker = assignments[partition].worker;
            let own = &mut first_wakes[worker as usize];
            homes[partition] = Home { worker, place: own.len() as u32 };
            own.push(partitions[partition].agenda.next());
            borders[worker as usize] += usize::from(assignments[partition].borders);
        }
        let homes: Arc<[Home]> = homes.into();
        let mail = first_wakes.iter().enumerate().map(|(worker, first_wakes)| {
            Mail::new((worker, workers), homes.clone(), window, latencies.most, first_wakes)
        });
        Self { window, mail: mail.collect(), homes, borders }
    }

    pub(super) fn run(&mut self, partitions: &mut [Partition<'_>], end: Duration) {
        let (window, count) = (self.window, self.mail.len());
        let mut workers: Vec<_> = (self.mail.iter_mut().enumerate())
            .map(|(index, mail)| Worker {
                index,
                window,
                partitions: vec![],
                border: self.borders[index],
                mail,
                arrivals: vec![],
                keys: vec![],
            })
            .collect();
        let mut housed: Vec<_> = partitions.iter_mut().zip(&*self.homes).collect();
        housed.sort_by_key(|(_, home)| home.place as usize >= self.borders[home.worker as usize]);
        for (partition, home) in housed {
            workers[home.worker as usize].partitions.push(partition);
        }
        let exchange = &Exchange {
            barrier: Barrier::new(count),
            first_due: [(); 2].map(|()| (0..count).map(|_| AtomicU64::new(IDLE)).collect()),
            letters: [(); 2].map(|()| (0..count * count).map(|_| Mutex::default()).collect()),
        };
        std::thread::scope(|scope| {
            let here = workers.pop();
            for worker in workers {
                scope.spawn(move || worker.run(exchange, end));
            }
            here.into_iter().for_each(|worker| worker.run(exchange, end));
        });
    }
}

impl Worker<'_, '_> {
    fn run(mut self, exchange: &Exchange, end: Duration) {
        let _guard = exchange.barrier.guard();
        let windows = end.0.div_ceil(self.window.0);
        let (mut finished, mut due) = (false, Vec::new());
        self.send(exchange, 0, 0);
        for round in 0.. {
            let Some(current) = self.receive(exchange, round) else { return };
            if finished || current >= windows {
                return;
            }
            self.mail.current = current;
            let edge = self.window * (current + 1);
            finished = edge >= end;
            // A window cut short by `end` is taken up again by the next call.
            let resume_from = current + u64::from(edge <= end);
            due.clear();
            due.extend((0..self.partitions.len()).filter(|&at| self.mail.due[at] <= current));
            let (outer, inner) = due.split_at(due.partition_point(|&at| at < self.border));
            self.run_each(outer, edge.min(end), resume_from);
            self.send(exchange, round + 1, resume_from);
            self.run_each(inner, edge.min(end), resume_from);
        }
    }

    #[inline(never)]
    fn run_each(&mut self, due: &[usize], end: Duration, resume_from: u64) {
        for (place, &partition) in due.iter().enumerate() {
            if let [_, next, second, third, ..] = due[place..]
                && self.partitions.len() > FEW_PARTITIONS
            {
                self.prefetch([next, second, third]);
            }
            self.run_partition(partition, end);
            let next_wake = self.partitions[partition].agenda.next();
            self.mail.reschedule(partition, resume_from, next_wake);
        }
    }

    /// Each level of a partition's state is loaded one turn before the level that it points to.
    #[inline]
    fn prefetch(&self, [next, second, third]: [usize; 3]) {
        prefetch_all(std::slice::from_ref(&*self.partitions[third]));
        self.partitions[second].prefetch_tables();
        self.partitions[next].prefetch_lists();
        self.mail.prefetch(next);
    }

    /// Hands its letters over, and names the first window from `earliest` on in which it may have
    /// work. A partition that has yet to run in this window counts as due in the next.
    fn send(&mut self, exchange: &Exchange, round: usize, earliest: u64) {
        let (first_due, letters) = (&exchange.first_due[round % 2], &exchange.letters[round % 2]);
        let count = first_due.len();
        if count == 1 {
            return;
        }
        first_due[self.index].store(self.mail.first_due().max(earliest), Ordering::Relaxed);
        self.mail.first_outgoing = NEVER;
        for (to, outgoing) in self.mail.outgoing.iter_mut().enumerate() {
            // A lock is poisoned only by a panic, which `receive` then learns of.
            if let Ok(mut sent) = letters[to * count + self.index].lock() {
                std::mem::swap(&mut *sent, outgoing);
            }
        }
        exchange.barrier.arrive();
    }

    /// Files the other workers' letters, and gives the next window with any work.
    fn receive(&mut self, exchange: &Exchange, round: usize) -> Option<u64> {
        let (first_due, letters) = (&exchange.first_due[round % 2], &exchange.letters[round % 2]);
        let count = first_due.len();
        if count == 1 {
            return Some(self.mail.first_due());
        }
        if !exchange.barrier.wait(round) {
            return None;
        }
        for incoming in &letters[self.index * count..][..count] {
            for (partition, arrival) in incoming.lock().ok()?.0.drain(..) {
                *self.mail.file(partition as usize, arrival.at) = arrival.packet;
            }
        }
        first_due.iter().map(|due| due.load(Ordering::Relaxed)).min()
    }

    #[inline]
    fn run_partition(&mut self, partition: usize, end: Duration) {
        self.mail.take(partition, end, &mut self.arrivals);
        let arrivals = &self.arrivals[..];
        assert!(arrivals.len() < 1 << PLACE_BITS, "a window's arrivals outgrew their sort key");
        let start = self.window * self.mail.current;
        let key = |(place, arrival): (usize, &Arrival)| {
            let order = (arrival.at - start).0 << PORT_BITS | u64::from(arrival.packet.ingress);
            order << PLACE_BITS | place as u64
        };
        self.keys.clear();
        self.keys.extend(arrivals.iter().enumerate().map(key));
        self.keys.sort_unstable();
        let in_order = self.keys.iter().map(|key| &arrivals[*key as usize % (1 << PLACE_BITS)]);
        self.partitions[partition].run(in_order, end, self.mail);
    }
}
