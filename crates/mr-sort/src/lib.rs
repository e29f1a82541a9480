//! Sorting, spilling, shuffling and merging of serialized records.
//!
//! A map hands its records to a [`Collector`], which leaves Hadoop's `file.out` and its index. A reducer runs a
//! [`Shuffle`], which fetches its part of each such file and gives [`Groups`]. Both stay within a fixed amount
//! of memory, allocate nothing for a record, and block.

mod combine;
mod disks;
mod error;
mod groups;
mod map;
mod merge;
mod merger;
mod meter;
mod options;
mod pages;
mod reduce;
mod run;

use std::path::PathBuf;
use std::sync::Arc;

pub use combine::{Combine, Combiner, Fold, Sink};
pub use error::{JobError, SortError};
pub use groups::{Groups, Record};
use heddle_formats::KeyOrder;
use heddle_mr_protocol::TaskAttemptId;
pub use map::{Collector, Partitioner};
pub use meter::Meter;
pub use reduce::{Feed, Placement, ReadAhead, Shuffle, ShuffleSource};

/// What both sides need to know of their attempt.
#[derive(Clone)]
pub struct SortTask {
    pub attempt: TaskAttemptId,
    /// The application's folder on each disk: the container's `LOCAL_DIRS`.
    pub local_dirs: Vec<PathBuf>,
    pub order: Arc<dyn KeyOrder>,
    pub meter: Meter,
}
