//! Settings, as numbers of bytes.

use std::time::Duration;

use heddle_conf::keys::job_sort as keys;
use heddle_conf::{ConfError, Configuration, Key};
use heddle_formats::Codec;

/// Files are merged with at least this much, however small the budget.
const MIN_MERGE_BYTES: usize = 8 << 20;
/// Jobs carry Hadoop's default of 0 in job.xml, which would send even the smallest input through a disk.
const MIN_RETAINED_SHARE: f64 = 0.25;

pub fn codec(conf: &Configuration) -> Result<Option<Codec>, ConfError> {
    if !conf.get(&keys::COMPRESS)? {
        return Ok(None);
    }
    let codec = Codec::from_class_name(&conf.get(&keys::CODEC)?);
    codec.map(Some).ok_or_else(|| conf.invalid(&keys::CODEC, "Heddle does not have this codec"))
}

pub struct MapOptions {
    /// Records and their index are spilled at this size.
    pub buffer_bytes: usize,
    pub merge_bytes: usize,
    pub combine_min_spills: usize,
}

impl MapOptions {
    pub fn from_conf(conf: &Configuration) -> Result<Self, ConfError> {
        let budget = conf.get(&keys::BUFFER)?.0 as usize;
        let buffer_bytes = share(conf, &keys::SPILL_SHARE, budget)?;
        if buffer_bytes == 0 {
            return Err(conf.invalid(&keys::SPILL_SHARE, "expected a share above 0"));
        }
        Ok(Self {
            buffer_bytes,
            merge_bytes: budget.max(MIN_MERGE_BYTES),
            combine_min_spills: conf.get(&keys::COMBINE_MIN_SPILLS)?,
        })
    }
}

#[derive(Clone, Copy)]
pub struct ReduceMemory {
    /// For all segments in memory, those still arriving or being merged included.
    pub segments: usize,
    /// A larger segment goes to disk.
    pub largest_segment: usize,
    /// Segments are merged to disk when they add up to this.
    pub merge_threshold: usize,
    /// What may stay in memory while the reducer runs.
    pub retained: usize,
    /// For segments that are kept for later reducers.
    pub read_ahead: usize,
    /// For the buffers of the files that are merged.
    pub merge_bytes: usize,
}

impl ReduceMemory {
    pub fn from_conf(
        conf: &Configuration,
        container_bytes: u64,
        read_ahead_need: usize,
    ) -> Result<Self, ConfError> {
        let heap = (container_bytes as f64 * f64::from(heddle_mr_protocol::heap_ratio(conf)?)) as usize;
        let budget = share(conf, &keys::SHUFFLE_SHARE, heap)?;
        let merge_bytes = budget / 8;
        let read_ahead = read_ahead_need.min(budget / 8);
        let segments = budget - merge_bytes - read_ahead;
        let retained = share(conf, &keys::RETAINED_SHARE, heap)?;
        Ok(Self {
            segments,
            largest_segment: share(conf, &keys::SEGMENT_SHARE, segments)?,
            merge_threshold: share(conf, &keys::MERGE_SHARE, segments)?,
            retained: retained.max((heap as f64 * MIN_RETAINED_SHARE) as usize).saturating_sub(read_ahead),
            read_ahead,
            merge_bytes: merge_bytes.max(MIN_MERGE_BYTES),
        })
    }
}

#[derive(Clone, Copy)]
pub struct RetryOptions {
    pub first_delay: Duration,
    pub max_delay: Duration,
    /// How long a node may be out of reach before its maps are reported.
    pub grace: Duration,
}

impl RetryOptions {
    pub fn from_conf(conf: &Configuration) -> Result<Self, ConfError> {
        Ok(Self {
            first_delay: conf.get(&keys::RETRY_INTERVAL)?,
            max_delay: conf.get(&keys::MAX_RETRY_DELAY)?,
            grace: if conf.get(&keys::AWAIT_RESTART)? {
                conf.get(&keys::RESTART_TIMEOUT)?
            } else {
                Duration::ZERO
            },
        })
    }
}

fn share(conf: &Configuration, key: &Key<f64>, whole: usize) -> Result<usize, ConfError> {
    match conf.get(key)? {
        share @ 0.0..=1.0 => Ok((whole as f64 * share) as usize),
        _ => Err(conf.invalid(key, "expected a share from 0 to 1")),
    }
}
