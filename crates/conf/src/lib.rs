//! Hadoop's XML configuration, with every key that Heddle reads.
//!
//! A [`Configuration`] resolves a folder of site files as Hadoop does. Code reads it through the typed
//! keys in [`keys`], which is also how `heddle config check` knows what Heddle acts on.
//!
//! ```
//! use heddle_conf::{Configuration, keys};
//!
//! let conf = Configuration::from_pairs([("fs.default.name", "hdfs://${nn}"), ("nn", "master:8020")]);
//! assert_eq!(conf.get(&keys::core::DEFAULT_FS)?, "hdfs://master:8020");
//! # Ok::<(), heddle_conf::ConfError>(())
//! ```

pub mod addresses;
pub mod assignments;
mod configuration;
mod environment;
mod error;
mod host_port;
mod java;
mod key;
pub mod keys;
mod load;
mod review;
mod stock;
mod value;
mod variables;
pub mod word_files;
mod xml;

pub use configuration::Configuration;
pub use environment::Environment;
pub use error::{ConfError, Location, Origin};
pub use host_port::HostPort;
pub use java::{MissingJava, heap_bytes, jvm_bytes};
pub use key::{Format, Key};
pub use load::Daemon;
pub use review::{Finding, Severity, check, review, review_at_start, review_job, suggestion};
pub use value::{Bytes, Unit, Value};
pub use xml::{read_text, to_xml};
