//! Sends the segments of one fetch. Unless it says otherwise, a call may wait for a disk. None waits long for the socket.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{Advice, fadvise};
use rustix::io::{ReadWriteFlags, preadv2};

use crate::outputs::{DataFile, MapOutput, OutputError, Outputs};
use crate::protocol::SegmentHeader;
use crate::request::Fetch;
use crate::socket::Socket;
use crate::turns::Turns;
use crate::{ShuffleOptions, http};

/// Segments up to this size are copied, so that many of them leave in one write with their headers.
const SMALL_SEGMENT: u64 = 32 << 10;
const BATCH_BYTES: usize = 128 << 10;
/// After this much, other connections get their turn at the disks.
const TURN_BYTES: usize = 16 << 20;
/// Files that stay open from the check to the sending. Hadoop's fetcher asks for 20 maps at most.
const KEPT_FILES: usize = 20;

pub struct Reply {
    /// Bytes that go out before anything else, from `sent` on.
    buffer: Vec<u8>,
    sent: usize,
    current: Option<Transfer>,
    waiting: VecDeque<Part>,
    /// Of its whole body.
    pub length: u64,
}

/// One map's answer.
struct Part {
    header: Vec<u8>,
    data: Arc<DataFile>,
    file: Option<Arc<File>>,
    start: u64,
    end: u64,
}

/// A segment too large for one batch.
struct Transfer {
    file: Arc<File>,
    start: u64,
    position: u64,
    end: u64,
    /// Where the read-ahead asked for so far ends.
    advised: u64,
}

impl Reply {
    /// Checks every map first: once the head is out, a fault can no longer be explained.
    pub fn prepare(fetch: &Fetch, outputs: &Outputs, options: &ShuffleOptions) -> Result<Self, OutputError> {
        let mut waiting = VecDeque::with_capacity(fetch.maps.len());
        for map in &fetch.maps {
            let mut part = Part::new(fetch, map, outputs.open(&fetch.job, map)?)?;
            part.file.take_if(|_| waiting.len() >= KEPT_FILES);
            waiting.push_back(part);
        }
        Ok(Self::of(waiting, fetch, options))
    }

    /// A reply that waits for no disk, now or later: its files are open, and its segments small and in memory.
    pub fn from_memory(fetch: &Fetch, outputs: &Outputs, options: &ShuffleOptions) -> Option<Self> {
        let small = |map: &String| {
            let part = Part::new(fetch, map, outputs.already_open(&fetch.job, map)?).ok()?;
            (part.end - part.start <= SMALL_SEGMENT).then_some(part)
        };
        let maps = Some(&fetch.maps).filter(|maps| maps.len() <= KEPT_FILES)?;
        let mut reply = Self::of(maps.iter().map(small).collect::<Option<_>>()?, fetch, options);
        let buffer = &mut reply.buffer;
        buffer.reserve(reply.waiting.iter().map(Part::length).sum::<u64>() as usize);
        for Part { header, file, start, end, .. } in reply.waiting.drain(..) {
            buffer.extend(header);
            let (filled, length) = (buffer.len(), (end - start) as usize);
            buffer.resize(filled + length, 0);
            let count =
                preadv2(file?, &mut [IoSliceMut::new(&mut buffer[filled..])], start, ReadWriteFlags::NOWAIT);
            count.ok().filter(|&count| count == length)?;
        }
        Some(reply)
    }

    fn of(waiting: VecDeque<Part>, fetch: &Fetch, options: &ShuffleOptions) -> Self {
        let length = waiting.iter().map(Part::length).fold(0, u64::saturating_add);
        let keep_alive = (fetch.keep_alive || options.keep_alive).then_some(options.keep_alive_timeout);
        let head = http::success(&fetch.reply_hash, keep_alive, length);
        Self { buffer: head.into_bytes(), sent: 0, current: None, waiting, length }
    }

    /// Sends until the socket stays full or the turn is over. Returns whether everything is out.
    pub fn advance(&mut self, socket: &Socket, options: &ShuffleOptions, turns: &Turns) -> io::Result<bool> {
        let mut total = 0;
        while total < TURN_BYTES {
            match self.step(socket, options, turns) {
                Ok(None) => return Ok(true),
                Ok(Some(count)) => total += count,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        // A connection that waits holds one file at most.
        self.waiting.iter_mut().take(KEPT_FILES).for_each(|part| part.file = None);
        Ok(false)
    }

    /// Makes one write, unless nothing is left.
    fn step(
        &mut self,
        socket: &Socket,
        options: &ShuffleOptions,
        turns: &Turns,
    ) -> io::Result<Option<usize>> {
        if self.sent == 0 {
            self.gather(options.zero_copy && socket.is_plain(), options)?;
        }
        if !self.buffer.is_empty() {
            let more_follows = self.current.is_some() || !self.waiting.is_empty();
            let count = socket.try_send(&self.buffer[self.sent..], more_follows)?;
            self.sent += count;
            if self.sent == self.buffer.len() {
                self.buffer.clear();
                self.sent = 0;
            }
            return Ok(Some(count));
        }
        let Some(transfer) = &mut self.current else { return socket.try_flush().map(|()| None) };
        let length = transfer.next_length(TURN_BYTES, options);
        let count =
            socket.send_file(&transfer.file, &mut transfer.position, length, || !turns.are_awaited())?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.finish_transfer(options);
        Ok(Some(count))
    }

    /// Fills the buffer with headers and copied data, up to the next segment that needs no copy.
    fn gather(&mut self, zero_copy: bool, options: &ShuffleOptions) -> io::Result<()> {
        while self.buffer.len() < BATCH_BYTES {
            if let Some(transfer) = &mut self.current {
                if zero_copy {
                    break;
                }
                let length = transfer.next_length(BATCH_BYTES, options);
                append(&mut self.buffer, &transfer.file, transfer.position, length)?;
                transfer.position += length as u64;
                self.finish_transfer(options);
                continue;
            }
            let Some(Part { header, data, file, start, end }) = self.waiting.pop_front() else { break };
            let file = file.map_or_else(|| data.reopen(), Ok)?;
            self.buffer.extend(header);
            if end - start <= SMALL_SEGMENT {
                append(&mut self.buffer, &file, start, (end - start) as usize)?;
            } else {
                self.current = Some(Transfer { file, start, position: start, end, advised: start });
            }
        }
        Ok(())
    }

    fn finish_transfer(&mut self, options: &ShuffleOptions) {
        if let Some(done) = self.current.take_if(|transfer| transfer.position == transfer.end)
            && options.manage_os_cache
        {
            advise(&done.file, done.start, done.end, Advice::DontNeed);
        }
    }
}

impl Part {
    fn length(&self) -> u64 {
        self.header.len() as u64 + (self.end - self.start)
    }

    fn new(
        fetch: &Fetch,
        map: &str,
        (output, file): (Arc<MapOutput>, Arc<File>),
    ) -> Result<Self, OutputError> {
        let (reduce, reducers) = (fetch.reduce, output.index.reducers());
        let segment = output.index.segment(reduce);
        let segment =
            segment.ok_or_else(|| OutputError::NoSuchReducer { map: map.into(), reduce, reducers })?;
        let end = segment.offset.checked_add(segment.length).filter(|&end| end <= output.data.length());
        let end = end.ok_or_else(|| OutputError::Truncated { map: map.into() })?;

        let (length, uncompressed_length) = (segment.length, segment.uncompressed_length);
        let header = SegmentHeader { map: map.into(), length, uncompressed_length, reduce }.encode();
        Ok(Self { header, data: output.data.clone(), file: Some(file), start: segment.offset, end })
    }
}

impl Transfer {
    /// How much to move next. Keeps the read-ahead at least half a window in front of it.
    fn next_length(&mut self, limit: usize, options: &ShuffleOptions) -> usize {
        let window = options.readahead_bytes;
        if options.manage_os_cache && self.position.saturating_add(window / 2) >= self.advised {
            let until = self.position.saturating_add(window).min(self.end);
            advise(&self.file, self.advised.max(self.position), until, Advice::WillNeed);
            self.advised = until;
        }
        (self.end - self.position).min(limit as u64) as usize
    }
}

fn advise(file: &File, start: u64, end: u64, advice: Advice) {
    if let Some(length) = NonZeroU64::new(end.saturating_sub(start)) {
        // Advice that a file system refuses changes nothing for the reducer.
        let _ = fadvise(file, start, Some(length), advice);
    }
}

fn append(buffer: &mut Vec<u8>, file: &File, offset: u64, length: usize) -> io::Result<()> {
    let start = buffer.len();
    buffer.resize(start + length, 0);
    file.read_exact_at(&mut buffer[start..], offset)
}

#[cfg(test)]
mod tests {
    use heddle_formats::ifile::{Index, Segment};
    use heddle_records::ApplicationId;

    use super::*;
    use crate::jobs::Job;

    #[test]
    fn a_reply_keeps_no_index_alive() {
        let options = ShuffleOptions::from_conf(&heddle_conf::Configuration::defaults()).unwrap();
        let (root, application) =
            (tempfile::tempdir().unwrap(), ApplicationId { cluster_timestamp: 1, id: 1 });
        let job = Arc::new(Job::new(application, "ada", b"\0\x01s\0\0", &options.keys).unwrap());
        let folder = root.path().join(&job.output_folder).join("m");
        let index = Index::encode(&[Segment { offset: 0, uncompressed_length: 0, length: 0 }]);
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("file.out"), "").unwrap();
        std::fs::write(folder.join("file.out.index"), index).unwrap();

        let outputs = Outputs::new(vec![root.path().into()], 1 << 20, 0);
        let cached = Arc::downgrade(&outputs.open(&job, "m").unwrap().0);
        let fetch =
            Fetch { job, maps: vec!["m".into()], reduce: 0, keep_alive: false, reply_hash: "".into() };
        let _reply = Reply::prepare(&fetch, &outputs, &options).unwrap();
        assert!(cached.upgrade().is_some());
        outputs.forget(application);
        assert!(cached.upgrade().is_none());
    }
}
