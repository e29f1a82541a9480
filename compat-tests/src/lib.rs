//! Runs real stock Hadoop and Heddle daemons on loopback, for tests and benchmarks.
//!
//! ```no_run
//! use compat_tests::{Cluster, Kind};
//!
//! let cluster = Cluster::builder().resource_manager(Kind::Heddle).node(Kind::Stock).hdfs().start();
//! let nodes = cluster.yarn(["node", "-list"]).succeed();
//! assert!(nodes.stdout.contains("Total Nodes:1"));
//! ```
//!
//! This is test code: whatever goes wrong panics, and a cluster dropped by a panic shows its logs.

mod accounts;
pub mod binaries;
mod cache;
mod client;
mod cluster;
mod daemon;
mod debian;
pub mod engines;
mod hadoop;
mod http;
pub mod java_suite;
mod kdc;
mod network;
mod port;
mod probe;
mod process;
mod quick_jvm;
mod relay;
mod runtime;
mod settings;
pub mod simulated;
mod slapd;
mod storage;
pub mod tls;
mod turn;
mod unmanaged;
pub mod usage;
mod wait;
mod workloads;
mod znodes;

pub use accounts::{Accounts, own_mounts};
pub use client::{Client, Output, Running};
pub use cluster::{ADMIN, Cluster, ClusterBuilder, Elector, Kind, Member, NAMESERVICE, Node, Store};
pub use daemon::Daemon;
pub use hadoop::{Hadoop, Sample, UNTESTED_VERSION, VERSIONS};
pub use http::{Http, Reply};
pub use kdc::{Kdc, REALM};
pub use port::Port;
pub use probe::Probe;
pub use process::processes_with;
pub use relay::relay_that_loses_one_answer;
pub use rustix::process::Signal;
pub use slapd::Slapd;
pub use storage::{Digest, Storage};
pub use unmanaged::Unmanaged;
pub use wait::{PATIENCE, poll, wait_for, wait_until};
pub use workloads::{Workload, submitted_application};
pub use znodes::Znodes;
