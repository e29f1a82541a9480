//! One interface to local files, HDFS, viewfs and, through a helper process, every other scheme of Hadoop's.
//!
//! [`FileSystems`] hands out the [`FileSystem`] that holds a [`Location`], acting as a given identity. Nothing
//! is started or dialled before the first call.
//!
//! [`Files`] is the view that one job has of them all: one user, a working folder, and the runtime that serves
//! threads which block on a [`Reader`] or a [`Writer`].

mod amend;
mod blocks;
mod checksums;
mod defaults;
mod error;
mod file_system;
mod files;
mod fingerprint;
mod folders;
mod glob;
mod guarded;
mod hdfs;
pub mod helper;
mod local;
mod local_stream;
mod local_write;
mod location;
mod meter;
mod mount_table;
mod reader;
mod remove;
mod tokens;
mod tree;
mod view;
mod whole;
mod writer;

pub use blocks::{Block, Located, Replica};
pub use error::FsError;
pub use file_system::{Content, FileStatus, FileSystem, FileSystems};
pub use files::Files;
pub use folders::Existing;
pub use glob::{is_pattern, literal_pattern};
pub use guarded::{GUARDED_FILE, open_below};
pub use location::{Location, is_file_name};
pub use meter::{Meter, Traffic};
pub use mount_table::Namespace;
pub use reader::Reader;
pub use remove::remove_tree;
pub use tokens::HDFS_TOKEN_KIND;
pub use tree::{MAX_TREE_ENTRIES, OTHERS_ENTER, lets_others_read};
pub use whole::TEMPORARY_SUFFIX;
pub use writer::{Appender, CreateOptions, Writer};

/// How many calls one walk over many files has under way at a time.
pub const CONCURRENT_CALLS: usize = 32;

/// The schemes of the file systems that [`FileSystems::new`] reaches.
pub const SCHEMES: [&str; 3] = ["file", "hdfs", "viewfs"];
