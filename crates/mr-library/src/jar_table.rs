//! A quick look at a jar's table of contents.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use memchr::memmem;

const END_RECORD_MARK: &[u8] = b"PK\x05\x06";
/// The record that ends a zip file, with the longest comment, and the two that Zip64 puts before it.
const MAX_END_BYTES: u64 = 22 + 0xffff + 76;
const USUAL_END_BYTES: u64 = 1024;

/// Whether a jar's table of contents has these bytes. Parsing the tables of Hadoop's 200 jars would take longer than
/// a small job does.
pub fn mentions(jar: &File, name: &str) -> io::Result<bool> {
    let length = jar.metadata()?.len();
    let last = |count: u64| {
        let mut bytes = vec![0; count.min(length) as usize];
        jar.read_exact_at(&mut bytes, length.saturating_sub(count)).map(|()| bytes)
    };
    let table_bytes = |end: Vec<u8>| {
        let record = &end[memmem::rfind(&end, END_RECORD_MARK)?..];
        Some(u32::from_le_bytes(*record.get(12..)?.first_chunk()?))
    };
    let found = match table_bytes(last(USUAL_END_BYTES)?) {
        None => table_bytes(last(MAX_END_BYTES)?).map(|table| (table, MAX_END_BYTES)),
        table => table.map(|table| (table, 2 * USUAL_END_BYTES)),
    };
    Ok(match found {
        // Java passes over a file that is no jar.
        None => false,
        Some((u32::MAX, _)) => true,
        Some((table, end)) => memmem::find(&last(u64::from(table) + end)?, name.as_bytes()).is_some(),
    })
}
