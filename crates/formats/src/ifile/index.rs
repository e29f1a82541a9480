//! `file.out.index`: three big-endian longs for each reducer, then their CRC-32 as a long.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytes::Buf;

const RECORD_BYTES: usize = 24;
const CHECKSUM_BYTES: usize = 8;
const MAX_REDUCERS: usize = 1_000_000;
/// So much is read as quickly as any part of it.
const SMALL_BYTES: u64 = 4096;
const PLAIN_EMPTY_BYTES: u64 = (super::END_MARKER.len() + super::CHECKSUM_BYTES) as u64;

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
        self.0.as_chunks().0.get(usize::try_from(reduce).ok()?).map(Segment::decode)
    }

    /// One reducer's segment from an index file. Of a large one it mostly reads three records.
    pub fn look_up(file: &File, reduce: i32) -> io::Result<Option<Segment>> {
        let length = file.metadata()?.len();
        if length > SMALL_BYTES
            && let Some(segment) = between_neighbours(file, reduce)
        {
            return Ok(Some(segment));
        }
        let mut bytes = vec![0; length.min(Self::MAX_BYTES as u64 + 1) as usize];
        file.read_exact_at(&mut bytes, 0)?;
        Ok(Self::parse(bytes).map_err(io::Error::other)?.segment(reduce))
    }
}

/// The neighbours vouch for the segment's place, in place of the index's checksum. Its reader checks the rest, and an
/// empty one, which needs no reader, must have the length for that.
fn between_neighbours(file: &File, reduce: i32) -> Option<Segment> {
    let mut records = [[0; RECORD_BYTES]; 3];
    let position = u64::try_from(reduce).ok()?.checked_sub(1)? * RECORD_BYTES as u64;
    file.read_exact_at(records.as_flattened_mut(), position).ok()?;
    let [before, own, after] = records.each_ref().map(Segment::decode);
    let adjoins = |first: Segment, next: Segment| first.offset.checked_add(first.length) == Some(next.offset);
    let is_plausible = if own.has_records() { own.length > 0 } else { own.length == PLAIN_EMPTY_BYTES };
    (is_plausible && adjoins(before, own) && adjoins(own, after)).then_some(own)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn no_flipped_bit_moves_or_empties_a_segment_of_a_large_index() {
        let segments = Vec::from_iter((0..200).map(|it| Segment {
            offset: it * 22,
            uncompressed_length: 18,
            length: 22,
        }));
        let (bytes, mut file) = (Index::encode(&segments), tempfile::tempfile().unwrap());
        file.write_all(&bytes).unwrap();
        let found = Vec::from_iter((-1..=200).map(|reduce| Index::look_up(&file, reduce).unwrap()));
        assert!(
            found.into_iter().eq([None].into_iter().chain(segments.iter().copied().map(Some)).chain([None]))
        );
        for bit in 8 * 99 * RECORD_BYTES..8 * 102 * RECORD_BYTES {
            let put = |byte| file.write_all_at(&[byte], bit as u64 / 8).unwrap();
            put(bytes[bit / 8] ^ 1 << (bit % 8));
            if let Ok(found) = Index::look_up(&file, 100) {
                let found = found.unwrap();
                assert_eq!((found.offset, found.length, found.has_records()), (2200, 22, true), "{bit}");
            }
            put(bytes[bit / 8]);
        }
    }
}
