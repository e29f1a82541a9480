//! Runs map and reduce attempts for a master.
//!
//! A job gives its part as a [`Work`]. [`run_process`] takes the place of Hadoop's `YarnChild`, and
//! [`run_in_process`] does the same on a thread of the master. Both run attempts until the master has no more.
//! The job's code runs on the calling thread, and one more thread serves the calls to the master and to HDFS.

mod attempt;
mod context;
mod failure;
mod folder;
mod localize;
mod map_events;
mod master;
mod phases;
mod process;
mod records;
mod report;
mod runner;
mod splits;
mod usage;
mod work;

pub use context::{Context, Counter, Stopped};
pub use failure::describe;
pub use heddle_mr_sort::JobError;
pub use localize::{name_attempt, name_split};
pub use process::run_process;
pub use records::{Input, Output};
pub use runner::{TaskError, run_in_process};
pub use work::{MakeWork, MapOutput, Work};
