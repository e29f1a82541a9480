//! IFile, the format of spills and map outputs.
//!
//! A file is a run of segments, one for each reducer, which an [`Index`] locates. A segment holds records
//! (two vint lengths, the key, the value) and an end marker, compressed as one stream if there is a codec,
//! then the CRC-32 of those stored bytes.
//!
//! | To read | Use |
//! |---|---|
//! | A segment from a stream | [`Reader`] |
//! | A segment in memory, without copying | [`MemoryReader`] |
//! | A segment's stored bytes, checking them on the way | [`Verified`] |

mod checksum;
mod index;
mod reader;
mod writer;

pub use checksum::Verified;
pub use index::{Index, IndexError, Segment};
pub use reader::{MemoryReader, Reader};
pub use writer::Writer;

/// In a map attempt's folder.
pub const OUTPUT_FILE: &str = "file.out";
pub const INDEX_FILE: &str = "file.out.index";

const FORMAT: &str = "IFile";
/// Two lengths of -1.
const END_MARKER: [u8; 2] = [0xff; 2];
/// The size of the checksum that ends a segment.
const CHECKSUM_BYTES: usize = 4;
