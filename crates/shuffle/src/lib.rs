//! The `mapreduce_shuffle` service, which hands map outputs to reducers, and its client.
//!
//! The service's sockets are awaited on the async threads. Whatever may touch a disk, `sendfile` included, runs on a
//! blocking thread, and only for as long as the socket keeps taking data. So a cold disk holds up no other
//! service, and a slow reducer holds no thread that another needs. Small segments that are in memory leave from the async thread.

mod client;
mod connection;
mod http;
mod jobs;
mod options;
mod outputs;
mod pacing;
mod protocol;
mod reply;
mod request;
mod server;
mod socket;
mod traffic;
mod turns;

pub use client::{FetchError, FetchOptions, MAX_MAPS_PER_FETCH, Segments, ShuffleClient};
pub use jobs::BadServiceData;
pub use options::ShuffleOptions;
pub use protocol::SegmentHeader;
pub use server::{ShuffleHandle, ShuffleServer};
pub use traffic::Traffic;

/// The name under which masters send the service its data and find its port.
pub const SERVICE_NAME: &str = "mapreduce_shuffle";
