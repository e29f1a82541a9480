//! Tasks that are made wholly of Hadoop's library classes and streaming commands, without a JVM.
//!
//! [`check`] says from a job's `job.xml` which of its phases give natively just what they give in Java, and [`work`]
//! makes their tasks for [`heddle_mr_task`]. They mix with Java tasks in one job.

mod class_path;
mod classes;
mod headers;
mod jar_table;
mod job_files;
mod key_fields;
mod mapper;
mod obstacle;
mod plan;
mod reducer;
mod settings;
mod verdict;
mod work;

pub use key_fields::{KeyFieldHash, KeyFieldOrder};
pub use obstacle::Obstacle;
pub use verdict::{Verdict, check};
pub use work::work;
