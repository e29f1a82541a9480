//! YARN's identifiers and resource amounts, as plain values.
//!
//! Each prints as Hadoop prints it and converts to and from its wire message. A missing wire field reads as
//! zero, as it does in Hadoop.

pub mod exit_status;
mod ids;
pub mod java_commands;
mod resource;
pub mod resource_types;
mod time;
mod timing;
mod version;

pub use ids::{ApplicationId, AttemptId, ContainerId, NodeId, ParseIdError};
pub use resource::Resource;
pub use time::Millis;
pub use timing::{Histogram, Spread, Timing};
pub use version::{HADOOP_VERSION, MinimumVersion};

/// Wraps a value as a message field: `container_id: field(id)`.
pub fn field<Proto>(value: impl Into<Proto>) -> protobuf::MessageField<Proto> {
    protobuf::MessageField::some(value.into())
}
