//! Sorted runs of records, in memory and in files.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use heddle_formats::ifile::{MemoryReader, Reader, Segment, Verified, Writer};
use heddle_formats::{Codec, Decoder};
use heddle_mr_protocol::TaskCounter;
use tempfile::TempPath;

use crate::Meter;
use crate::error::{Result, SortError};
use crate::pages::{self, Room};

/// Large enough to hide the system call, small enough for a merge to stay in the cache.
const READ_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Default)]
pub struct Census {
    pub records: u64,
    pub largest_record: usize,
}

impl Census {
    #[inline(always)]
    fn count(&mut self, record_bytes: usize) {
        self.records += 1;
        self.largest_record = self.largest_record.max(record_bytes);
    }
}

/// One uncompressed segment.
pub struct MemoryRun {
    pages: Bytes,
    pub records: u64,
}

impl MemoryRun {
    /// Reads a stored segment, checking its checksum and the framing of its records.
    pub fn load(
        input: impl Read,
        segment: Segment,
        codec: Option<Codec>,
        mut room: Room,
    ) -> io::Result<Self> {
        let mut plain = Decoder::new(Verified::new(input, segment.length)?, codec)?;
        plain.read_exact(room.space())?;
        let pages = room.freeze();
        if plain.read(&mut [0])? > 0 {
            return Err(io::Error::other("the segment is longer than announced"));
        }
        let (mut reader, mut records) = (MemoryReader::new(&pages), 0);
        while reader.advance()? {
            records += 1;
        }
        Ok(Self { pages, records })
    }

    pub fn footprint(&self) -> usize {
        pages::footprint(self.pages.len())
    }

    pub fn into_cursor(self) -> Cursor {
        Cursor::Memory(MemoryReader::new(self.pages))
    }
}

pub enum Location {
    /// Deleted when dropped.
    Own(TempPath),
    /// A map's output, read where it lies.
    InPlace(PathBuf),
}

impl Location {
    pub fn path(&self) -> &Path {
        match self {
            Self::Own(path) => path,
            Self::InPlace(path) => path,
        }
    }
}

/// A segment for each partition. A reducer's runs have one.
pub struct FileRun {
    pub location: Location,
    pub segments: Vec<Segment>,
    pub census: Census,
    pub stored_bytes: u64,
}

impl FileRun {
    /// Reads a segment through, checking its checksum and the framing of its records.
    pub fn check(
        file: File,
        location: Location,
        segment: Segment,
        codec: Option<Codec>,
        meter: &Meter,
    ) -> io::Result<Self> {
        let mut reader = open_segment(Arc::new(file), segment, codec)?;
        let mut census = Census::default();
        while let Some(bytes) = reader.skip()? {
            census.count(bytes);
            if census.records % 4096 == 0 {
                meter.beat();
            }
        }
        Ok(Self { location, segments: vec![segment], census, stored_bytes: segment.length })
    }

    /// The most that a cursor over it can need.
    pub fn cursor_bytes(&self, codec: Option<Codec>) -> usize {
        let decoder = match codec {
            None => 0,
            Some(Codec::Deflate | Codec::Gzip) => 128 << 10,
            Some(Codec::Snappy | Codec::Lz4) => 768 << 10,
            Some(Codec::Bzip2 | Codec::Zstd) => 4 << 20,
        };
        // A reader's buffer grows by doubling, and by 16 MiB at most.
        let largest = self.census.largest_record;
        decoder + READ_BYTES.max(largest + largest.min(16 << 20))
    }

    pub fn open(&self, meter: &Meter) -> Result<OpenRun<'_>> {
        meter.read(self.stored_bytes);
        let path = self.location.path();
        let file = Arc::new(File::open(path).map_err(SortError::at(path))?);
        Ok(OpenRun { file, path: path.into(), segments: &self.segments })
    }
}

pub struct OpenRun<'a> {
    file: Arc<File>,
    path: Arc<Path>,
    segments: &'a [Segment],
}

impl OpenRun<'_> {
    /// The cursors of one run share a position in the file: use one at a time.
    pub fn cursor(&self, partition: usize, codec: Option<Codec>) -> Result<Cursor> {
        let segment = self.segments[partition];
        if !segment.has_records() {
            return Ok(Cursor::Ended);
        }
        let reader = open_segment(self.file.clone(), segment, codec).map_err(SortError::at(&self.path))?;
        Ok(Cursor::File(reader, self.path.clone()))
    }
}

fn open_segment(
    mut file: Arc<File>,
    segment: Segment,
    codec: Option<Codec>,
) -> io::Result<Reader<Arc<File>>> {
    file.seek(SeekFrom::Start(segment.offset))?;
    Reader::new(file, segment, codec, READ_BYTES)
}

pub enum Cursor {
    Memory(MemoryReader<Bytes>),
    File(Reader<Arc<File>>, Arc<Path>),
    Ended,
}

impl Cursor {
    /// Moves to the next record, and returns its key.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<&[u8]>> {
        Ok(match self {
            Self::Memory(reader) => {
                reader.advance().expect("the run was checked when it was loaded").then(|| reader.key())
            }
            Self::File(reader, path) => reader.advance().map_err(SortError::at(path))?.then(|| reader.key()),
            Self::Ended => None,
        })
    }

    /// Lets go of its memory or file.
    #[cold]
    pub fn end(&mut self) {
        *self = Self::Ended;
    }

    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        match self {
            Self::Memory(reader) => reader.key(),
            Self::File(reader, _) => reader.key(),
            Self::Ended => &[],
        }
    }

    #[inline(always)]
    pub fn record(&self) -> (&[u8], &[u8]) {
        match self {
            Self::Memory(reader) => (reader.key(), reader.value()),
            Self::File(reader, _) => (reader.key(), reader.value()),
            Self::Ended => (&[], &[]),
        }
    }

    #[inline(always)]
    pub fn framed(&self) -> &[u8] {
        match self {
            Self::Memory(reader) => reader.framed(),
            Self::File(reader, _) => reader.framed(),
            Self::Ended => &[],
        }
    }

    #[inline(always)]
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended)
    }
}

pub struct RunWriter {
    writer: Writer<File>,
    path: TempPath,
    segments: Vec<Segment>,
    census: Census,
    meter: Meter,
}

impl RunWriter {
    pub fn new(file: File, path: TempPath, codec: Option<Codec>, meter: Meter) -> Result<Self> {
        let writer = Writer::new(file, codec).map_err(SortError::at(&path))?;
        Ok(Self { writer, path, segments: Vec::new(), census: Census::default(), meter })
    }

    #[inline(always)]
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.count(key.len() + value.len());
        self.writer.append(key, value).map_err(SortError::at(&self.path))
    }

    /// Appends a record that has its lengths in front.
    #[inline(always)]
    pub fn append_framed(&mut self, record: &[u8]) -> Result<()> {
        self.count(record.len());
        self.writer.append_framed(record).map_err(SortError::at(&self.path))
    }

    #[inline(always)]
    fn count(&mut self, record_bytes: usize) {
        self.census.count(record_bytes);
        self.meter.add(TaskCounter::SpilledRecords, 1);
    }

    pub fn end_partition(&mut self) -> Result<()> {
        let segment = self.writer.end_segment().map_err(SortError::at(&self.path))?;
        self.meter.wrote(segment.length);
        self.segments.push(segment);
        Ok(())
    }

    pub fn finish(self) -> Result<FileRun> {
        let Self { writer, path, segments, census, .. } = self;
        writer.finish().map_err(SortError::at(&path))?;
        let stored_bytes = segments.iter().map(|segment| segment.length).sum();
        Ok(FileRun { location: Location::Own(path), segments, census, stored_bytes })
    }
}
