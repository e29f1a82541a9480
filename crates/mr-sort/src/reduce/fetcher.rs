//! A thread that gets map outputs, from this node's disks or from a shuffle service.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Instant;

use heddle_conf::HostPort;
use heddle_formats::ifile::{OUTPUT_FILE, Segment};
use heddle_mr_protocol::{TaskAttemptId, TaskCounter};
use heddle_shuffle::{FetchError, ShuffleClient};

use super::read_ahead::SMALL_SEGMENT;
use super::schedule::{Batch, Fault, Verdict};
use super::store::Run;
use super::{Placement, Shared};
use crate::Meter;
use crate::error::SortError;
use crate::pages::{self, Room};
use crate::run::{FileRun, Location, MemoryRun};

const COPY_BYTES: usize = 256 << 10;

enum Failure {
    /// The map's output or its node is at fault.
    Fetch(Fault, String),
    /// This reducer cannot go on.
    Fatal(SortError),
}

impl From<SortError> for Failure {
    fn from(error: SortError) -> Self {
        Self::Fatal(error)
    }
}

fn damaged(error: impl ToString) -> Failure {
    Failure::Fetch(Fault::FirstMap, error.to_string())
}

pub struct Fetcher {
    shared: Arc<Shared>,
    client: ShuffleClient,
}

impl Fetcher {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { client: ShuffleClient::new(shared.fetch_options.clone()), shared }
    }

    pub fn run(mut self) {
        while let Some(mut batch) = self.next_batch() {
            match self.fetch(&mut batch) {
                // This frees one node, and this fetcher is free for it, so nobody needs waking.
                Ok(was_remote) => self.shared.state.lock().schedule.finish(batch, was_remote),
                Err(Failure::Fetch(fault, reason)) => self.report(batch, fault, &reason),
                Err(Failure::Fatal(error)) => self.shared.stop(error),
            }
        }
    }

    fn next_batch(&self) -> Option<Batch> {
        let mut state = self.shared.state.lock();
        while !state.is_over() {
            match state.schedule.next(Instant::now()) {
                Ok(batch) => return Some(batch),
                Err(deadline) => self.shared.wait(&mut state, deadline),
            }
        }
        None
    }

    fn report(&self, batch: Batch, fault: Fault, reason: &str) {
        let address = batch.address.clone();
        tracing::warn!(node = address, reason, "a fetch has failed");
        if !matches!(fault, Fault::Busy) {
            self.shared.merger.meter.count_fetch_error();
        }
        let verdict = self.shared.change(|state| {
            let verdict = state.schedule.fail(batch, fault, Instant::now());
            if let Verdict::Report(maps) = &verdict {
                self.shared.merger.meter.add(TaskCounter::FailedShuffle, maps.len() as u64);
            }
            verdict
        });
        match verdict {
            Verdict::Report(maps) => maps.into_iter().for_each(&self.shared.on_fetch_failure),
            Verdict::GiveUp(why) => {
                self.shared
                    .stop(SortError::shuffle(format!("{why}; the last failure was at {address}: {reason}")));
            }
        }
    }

    /// Takes each map out of the batch once it has it. Returns whether it asked a shuffle service.
    fn fetch(&mut self, batch: &mut Batch) -> Result<bool, Failure> {
        let node = HostPort::parse(&batch.address, None);
        let is_here = match &self.shared.placement {
            Placement::Cluster { own_host } => {
                node.as_ref().is_ok_and(|node| node.host.eq_ignore_ascii_case(own_host))
            }
            Placement::Uber => true,
        };
        if is_here {
            self.take_local(batch)?;
        }
        if batch.maps.is_empty() {
            return Ok(false);
        }
        let node = node.map_err(|reason| Failure::Fetch(Fault::Node, reason))?;
        self.take_remote(&node, batch).map(|()| true)
    }

    fn take_local(&self, batch: &mut Batch) -> Result<(), Failure> {
        let mut stored = Vec::new();
        for wanted in std::mem::take(&mut batch.maps) {
            let map = wanted.map;
            match (read_local(&self.shared, map, &mut stored), &self.shared.placement) {
                (Ok(()), _) => {}
                (Err(Failure::Fetch(_, reason)), Placement::Cluster { .. }) => {
                    tracing::debug!(%map, reason, "an output is left to the shuffle service");
                    batch.maps.push_back(wanted);
                }
                (Err(Failure::Fetch(_, reason)), Placement::Uber) => {
                    return Err(
                        SortError::shuffle(format!("cannot read the output of {map}: {reason}")).into()
                    );
                }
                (Err(fatal), _) => return Err(fatal),
            }
        }
        Ok(())
    }

    fn take_remote(&mut self, node: &HostPort, batch: &mut Batch) -> Result<(), Failure> {
        let names: Vec<_> = batch.maps.iter().map(|wanted| wanted.map.to_string()).collect();
        let mut reply = self.client.fetch(node, &names).map_err(|error| {
            let fault = match error {
                FetchError::Busy => Fault::Busy,
                FetchError::Unavailable(_) => Fault::SomeMap,
                _ => Fault::Node,
            };
            Failure::Fetch(fault, error.to_string())
        })?;
        for name in &names {
            // Hadoop 3.3.6 reports a missing output here, in place of any map's header.
            let header =
                reply.start(name).map_err(|error| Failure::Fetch(Fault::SomeMap, error.to_string()))?;
            let segment =
                Segment { offset: 0, uncompressed_length: header.uncompressed_length, length: header.length };
            let input = Watched { input: &mut reply, meter: &self.shared.merger.meter };
            let run = if fits_memory(&self.shared, segment) {
                load(&self.shared, input, segment)?
            } else {
                copy_to_disk(&self.shared, input, segment)?
            };
            commit(&self.shared, batch.maps[0].map, segment, Some(run));
            batch.maps.pop_front();
        }
        reply.finish();
        Ok(())
    }
}

/// `stored` is room for a small segment.
fn read_local(shared: &Shared, map: TaskAttemptId, stored: &mut Vec<u8>) -> Result<(), Failure> {
    let recalled = shared.read_ahead.recall(map, shared.fetch_options.reduce as usize, stored);
    let segment = recalled.map_or_else(|| look_up(shared, map, stored), Ok).map_err(damaged)?;
    if !is_small(shared, segment) {
        return take_in_place(shared, map, segment);
    }
    let mut run = None;
    if segment.has_records() {
        shared.merger.meter.read(segment.length);
        run = Some(load(shared, &stored[..], segment)?);
    }
    commit(shared, map, segment, run);
    Ok(())
}

/// Leaves the bytes of a small segment in `stored`.
fn look_up(shared: &Shared, map: TaskAttemptId, stored: &mut Vec<u8>) -> io::Result<Segment> {
    let (disks, reduce) = (&shared.merger.disks, shared.fetch_options.reduce);
    let index = disks.index(map)?;
    let own = index
        .segment(reduce)
        .ok_or_else(|| io::Error::other(format!("its index has no partition {reduce}")))?;
    if is_small(shared, own) {
        let segments = index.segments_from(reduce as usize).take_while(|&segment| is_small(shared, segment));
        shared.read_ahead.read(
            map,
            reduce as usize,
            segments,
            || Ok(disks.open(map, OUTPUT_FILE)?.0),
            stored,
        )?;
    }
    Ok(own)
}

fn take_in_place(shared: &Shared, map: TaskAttemptId, segment: Segment) -> Result<(), Failure> {
    let merger = &shared.merger;
    let (file, path) = merger.disks.open(map, OUTPUT_FILE).map_err(damaged)?;
    let run = FileRun::check(file, Location::InPlace(path.clone()), segment, merger.codec, &merger.meter);
    let run = run.map_err(|error| damaged(format!("{}: {error}", path.display())))?;
    commit(shared, map, segment, Some(Run::File(run)));
    Ok(())
}

fn is_small(shared: &Shared, segment: Segment) -> bool {
    segment.length.max(segment.uncompressed_length) <= SMALL_SEGMENT
        && (!segment.has_records() || fits_memory(shared, segment))
}

fn fits_memory(shared: &Shared, segment: Segment) -> bool {
    let limit = shared.limits.largest_segment;
    segment.uncompressed_length <= limit as u64
        && pages::footprint(segment.uncompressed_length as usize) <= limit
}

/// Waits for a merge to free memory, if need be.
fn load(shared: &Shared, input: impl Read, segment: Segment) -> Result<Run, Failure> {
    let bytes = segment.uncompressed_length as usize;
    let footprint = pages::footprint(bytes);
    shared.reserve(footprint)?;
    let run = MemoryRun::load(input, segment, shared.merger.codec, Room::new(bytes)?);
    run.map(Run::Memory).map_err(|error| {
        shared.change(|state| state.store.release(footprint));
        damaged(error)
    })
}

fn copy_to_disk(shared: &Shared, mut input: impl Read, segment: Segment) -> Result<Run, Failure> {
    let merger = &shared.merger;
    let (mut file, path) = merger.disks.create(segment.length)?;
    let mut buffer = vec![0; segment.length.min(COPY_BYTES as u64) as usize];
    // Not `io::copy`, which would not tell whose fault an error is.
    while let count @ 1.. = input.read(&mut buffer).map_err(damaged)? {
        file.write_all(&buffer[..count]).map_err(SortError::at(&path))?;
        merger.meter.wrote(count as u64);
    }
    FileRun::check(file, Location::Own(path), segment, merger.codec, &merger.meter)
        .map(Run::File)
        .map_err(damaged)
}

fn commit(shared: &Shared, map: TaskAttemptId, segment: Segment, run: Option<Run>) {
    let mut state = shared.state.lock();
    let was_short = state.store.is_short();
    if !state.is_over() && state.schedule.complete(map) {
        shared.merger.meter.add(TaskCounter::ShuffledMaps, 1);
        shared.merger.meter.add(TaskCounter::ReduceShuffleBytes, segment.length);
        run.into_iter().for_each(|run| state.store.add(run));
    } else if let Some(Run::Memory(run)) = run {
        state.store.release(run.footprint());
    }
    // Waking the others costs more than fetching a small segment.
    if was_short || state.is_over() || state.store.has_chore() {
        shared.changed.notify_all();
    }
}

/// Shows a slow transfer to be alive.
struct Watched<'a, R> {
    input: R,
    meter: &'a Meter,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.meter.beat();
        self.input.read(buffer)
    }
}
