//! The runs that a reducer has gathered, and when to merge them. No I/O.

use crate::options::ReduceMemory;
use crate::run::{FileRun, Location, MemoryRun};

/// Each may be a mapping, of which a process gets 65,530 by default. This also bounds what the heap keeps.
const MAX_MEMORY_RUNS: usize = 4096;
/// These take the place of segments in memory, to which the merge factor does not apply.
pub const MAX_IN_PLACE_RUNS: usize = 100;

pub enum Run {
    Memory(MemoryRun),
    File(FileRun),
}

pub enum Chore {
    MergeMemory(Vec<MemoryRun>),
    /// Merge at most `width` of the smallest, and put back the result and the rest.
    MergeFiles {
        runs: Vec<FileRun>,
        width: usize,
    },
}

pub struct Store {
    limits: ReduceMemory,
    factor: usize,
    /// Memory promised to runs, whether they are arriving, waiting or being merged.
    reserved: usize,
    /// Some fetcher has been refused memory.
    is_short: bool,
    in_memory: Vec<MemoryRun>,
    in_memory_bytes: usize,
    in_place: Vec<FileRun>,
    spilled: Vec<FileRun>,
}

pub struct FinalRuns {
    pub retained: Vec<MemoryRun>,
    pub evicted: Vec<MemoryRun>,
    pub in_place: Vec<FileRun>,
    pub spilled: Vec<FileRun>,
}

impl Store {
    pub fn new(limits: ReduceMemory, factor: usize) -> Self {
        let (in_memory, in_place, spilled) = Default::default();
        Self {
            limits,
            factor,
            reserved: 0,
            is_short: false,
            in_memory,
            in_memory_bytes: 0,
            in_place,
            spilled,
        }
    }

    pub fn is_short(&self) -> bool {
        self.is_short
    }

    pub fn try_reserve(&mut self, bytes: usize) -> bool {
        let fits = self.reserved + bytes <= self.limits.segments && self.in_memory.len() < MAX_MEMORY_RUNS;
        if fits {
            self.reserved += bytes;
        } else {
            self.is_short = true;
        }
        fits
    }

    pub fn release(&mut self, bytes: usize) {
        self.reserved -= bytes;
        // Whoever is still short will say so again.
        self.is_short = false;
    }

    /// A run in memory keeps its reservation.
    pub fn add(&mut self, run: Run) {
        match run {
            Run::Memory(run) if run.records == 0 => self.release(run.footprint()),
            Run::Memory(run) => {
                self.in_memory_bytes += run.footprint();
                self.in_memory.push(run);
            }
            Run::File(run) if run.census.records == 0 => {}
            Run::File(run @ FileRun { location: Location::InPlace(_), .. }) => self.in_place.push(run),
            Run::File(run) => self.spilled.push(run),
        }
    }

    pub fn has_chore(&mut self) -> bool {
        self.is_memory_due() || self.due_files().is_some()
    }

    pub fn next_chore(&mut self) -> Option<Chore> {
        if self.is_memory_due() {
            self.in_memory_bytes = 0;
            return Some(Chore::MergeMemory(std::mem::take(&mut self.in_memory)));
        }
        self.due_files().map(|(runs, width)| Chore::MergeFiles { runs: std::mem::take(runs), width })
    }

    fn is_memory_due(&self) -> bool {
        !self.in_memory.is_empty() && (self.is_short || self.in_memory_bytes >= self.limits.merge_threshold)
    }

    /// With fewer runs, a merge now might be one that the end would not need.
    fn due_files(&mut self) -> Option<(&mut Vec<FileRun>, usize)> {
        [(&mut self.spilled, self.factor), (&mut self.in_place, MAX_IN_PLACE_RUNS)]
            .into_iter()
            .find(|(runs, width)| runs.len() >= width.saturating_mul(2) - 1)
    }

    pub fn take_final(&mut self) -> FinalRuns {
        let mut retained = std::mem::take(&mut self.in_memory);
        let mut evicted = Vec::new();
        while self.in_memory_bytes > self.limits.retained
            && let Some(run) = retained.pop()
        {
            self.in_memory_bytes -= run.footprint();
            evicted.push(run);
        }
        let (in_place, spilled) = (std::mem::take(&mut self.in_place), std::mem::take(&mut self.spilled));
        FinalRuns { retained, evicted, in_place, spilled }
    }
}
