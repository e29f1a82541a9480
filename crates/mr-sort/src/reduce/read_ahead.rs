//! The small segments of local map outputs, read for several reducers at once. Opening a map's two files costs far
//! more than such a segment, and a process's next reducer is mostly a close follower of its last.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use foldhash::HashMap;
use heddle_formats::ifile::Segment;
use heddle_mr_protocol::TaskAttemptId;
use parking_lot::Mutex;

/// A local segment up to this size costs less in memory than as an open file with a buffer. No stretch is longer.
pub const SMALL_SEGMENT: u64 = 64 << 10;
/// What a kept stretch takes besides its segments.
const OVERHEAD_BYTES: usize = 256;

/// What the reducers of one process leave for those after them. The first reads nothing ahead: it may be the only one.
#[derive(Clone, Default)]
pub struct ReadAhead(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    stretches: HashMap<TaskAttemptId, Stretch>,
    bytes: usize,
    budget: usize,
    /// The most small local segments that an earlier reducer has read.
    most_outputs: usize,
    outputs: usize,
}

/// The segments of neighbouring partitions in one map's output, as stored.
struct Stretch {
    first_partition: usize,
    offset: u64,
    parts: Box<[Part]>,
    /// Empty if no segment has records.
    stored: Box<[u8]>,
}

struct Part {
    end: u32,
    uncompressed_length: u32,
}

impl ReadAhead {
    /// The bytes that the next reducer could put to use.
    pub(crate) fn need(&self) -> usize {
        let kept = self.0.lock();
        kept.most_outputs.max(kept.outputs) * SMALL_SEGMENT as usize
    }

    pub(crate) fn begin_reducer(&self, budget: usize) {
        let kept = &mut *self.0.lock();
        kept.most_outputs = kept.most_outputs.max(std::mem::take(&mut kept.outputs));
        kept.budget = budget;
    }

    /// Leaves the segment's bytes in `stored`.
    pub(crate) fn recall(
        &self,
        map: TaskAttemptId,
        partition: usize,
        stored: &mut Vec<u8>,
    ) -> Option<Segment> {
        let kept = &mut *self.0.lock();
        let segment = kept.stretches.get(&map)?.segment(partition, stored)?;
        kept.outputs += 1;
        Some(segment)
    }

    /// Reads the first of `segments` into `stored`, and keeps as many as a map's share of the budget holds. All must
    /// be small.
    pub(crate) fn read(
        &self,
        map: TaskAttemptId,
        partition: usize,
        segments: impl Iterator<Item = Segment>,
        open: impl FnOnce() -> io::Result<File>,
        stored: &mut Vec<u8>,
    ) -> io::Result<()> {
        let share = self.0.lock().share();
        let stretch = Stretch::read(partition, segments, share, open)?;
        stretch.segment(partition, stored);
        self.0.lock().keep(map, stretch);
        Ok(())
    }
}

impl Kept {
    fn share(&self) -> usize {
        self.budget / self.most_outputs.max(1)
    }

    fn keep(&mut self, map: TaskAttemptId, stretch: Stretch) {
        self.outputs += 1;
        self.bytes -= self.stretches.remove(&map).map_or(0, |old| old.footprint());
        if stretch.parts.len() > 1 && self.bytes + stretch.footprint() <= self.budget {
            self.bytes += stretch.footprint();
            self.stretches.insert(map, stretch);
        }
    }
}

impl Stretch {
    fn read(
        first_partition: usize,
        segments: impl Iterator<Item = Segment>,
        room: usize,
        open: impl FnOnce() -> io::Result<File>,
    ) -> io::Result<Self> {
        let mut segments = segments.peekable();
        let offset = segments.peek().map_or(0, |first| first.offset);
        let (mut parts, mut length, mut has_records) = (Vec::new(), 0, false);
        for segment in segments {
            let end = length + segment.length as usize;
            let adjoins = segment.offset.checked_sub(offset) == Some(length as u64);
            if !parts.is_empty() && (!adjoins || footprint(parts.len() + 1, end) > room) {
                break;
            }
            parts.push(Part { end: end as u32, uncompressed_length: segment.uncompressed_length as u32 });
            (length, has_records) = (end, has_records || segment.has_records());
        }
        let mut stored = vec![0; if has_records { length } else { 0 }];
        if has_records {
            open()?.read_exact_at(&mut stored, offset)?;
        }
        Ok(Self { first_partition, offset, parts: parts.into(), stored: stored.into() })
    }

    /// Leaves its bytes in `stored`, if it has records.
    fn segment(&self, partition: usize, stored: &mut Vec<u8>) -> Option<Segment> {
        let index = partition.checked_sub(self.first_partition)?;
        let &Part { end, uncompressed_length } = self.parts.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.parts[before].end);
        let segment = Segment {
            offset: self.offset.saturating_add(start.into()),
            uncompressed_length: uncompressed_length.into(),
            length: (end - start).into(),
        };
        if segment.has_records() {
            self.stored[start as usize..end as usize].clone_into(stored);
        }
        Some(segment)
    }

    fn footprint(&self) -> usize {
        footprint(self.parts.len(), self.stored.len())
    }
}

fn footprint(parts: usize, stored_bytes: usize) -> usize {
    OVERHEAD_BYTES + parts * size_of::<Part>() + stored_bytes
}
