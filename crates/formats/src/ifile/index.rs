//! `file.out.index`: three big-endian longs for each reducer, then their CRC-32 as a long.

use std::fs::File;
use std::io::{self, Read};

use bytes::Buf;

const RECORD_BYTES: usize = 24;
const CHECKSUM_BYTES: usize = 8;
const MAX_REDUCERS: usize = 1_000_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IndexError {
    #[error("Spill index names more than {MAX_REDUCERS} reducers")]
    TooLarge,
    #[error("Checksum error reading spill index")]
    Checksum,
}

/// One reducer's part of `file.out`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub offset: u64,
    /// Of the records and the end marker, without the checksum.
    pub uncompressed_length: u64,
    /// In the file, with the checksum.
    pub length: u64,
}

impl Segment {
    fn decode(record: &[u8; RECORD_BYTES]) -> Self {
        let mut record = &record[..];
        Self { offset: record.get_u64(), uncompressed_length: record.get_u64(), length: record.get_u64() }
    }

    pub fn has_records(&self) -> bool {
        self.uncompressed_length != super::END_MARKER.len() as u64
    }
}

/// A verified index file.
pub struct Index(Box<[u8]>);

impl Index {
    pub const MAX_BYTES: usize = MAX_REDUCERS * RECORD_BYTES + CHECKSUM_BYTES;

    /// The index file for these segments, one for each reducer in order.
    pub fn encode(segments: &[Segment]) -> Vec<u8> {
        let fields = segments.iter().flat_map(|part| [part.offset, part.uncompressed_length, part.length]);
        let mut bytes: Vec<u8> = fields.flat_map(u64::to_be_bytes).collect();
        bytes.extend(u64::from(crc32fast::hash(&bytes)).to_be_bytes());
        bytes
    }

    pub fn read(file: File) -> io::Result<Result<Self, IndexError>> {
        let length = file.metadata()?.len().min(Self::MAX_BYTES as u64 + 1);
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(length).read_to_end(&mut bytes)?;
        Ok(Self::parse(bytes))
    }

    pub fn parse(bytes: Vec<u8>) -> Result<Self, IndexError> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(IndexError::TooLarge);
        }
        let (records, rest) = bytes.as_chunks::<RECORD_BYTES>();
        let checksum = u64::from(crc32fast::hash(records.as_flattened())).to_be_bytes();
        if rest.starts_with(&checksum) { Ok(Self(bytes.into())) } else { Err(IndexError::Checksum) }
    }

    pub fn reducers(&self) -> usize {
        self.0.len() / RECORD_BYTES
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn segment(&self, reduce: i32) -> Option<Segment> {
        self.segments_from(usize::try_from(reduce).ok()?).next()
    }

    pub fn segments_from(&self, reduce: usize) -> impl Iterator<Item = Segment> {
        self.0.as_chunks().0.iter().skip(reduce).map(Segment::decode)
    }
}
