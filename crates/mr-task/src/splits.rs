//! Reads maps' splits from `job.split`.

use std::io::{self, Read};

use heddle_fs::Files;
use heddle_mr_protocol::Split;

use crate::JobError;

/// A few hundred splits.
const KEPT_BYTES: u64 = 32 << 10;

/// Keeps what follows a split in the file. A process's next map is likely there, and on HDFS to open this file
/// costs as much as to open a small input.
#[derive(Default)]
pub(crate) struct Splits {
    file: String,
    start: u64,
    kept: Vec<u8>,
}

impl Splits {
    /// Also gives the split's size in the file, which is all that `files` counts as read.
    pub fn read(&mut self, files: &Files, file: &str, offset: u64) -> Result<(Split, u64), JobError> {
        let location = files.resolve(file)?;
        let (split, size) = match self.recall(file, offset) {
            Some(recalled) => recalled,
            None => {
                let reader =
                    files.with_own_traffic().open(&location, offset..offset.saturating_add(KEPT_BYTES))?;
                self.load(file, offset, reader)
                    .map_err(|error| format!("cannot read {file} at offset {offset}: {error}"))?
            }
        };
        files.count_as_read(&location, size as usize);
        Ok((split, size))
    }

    fn recall(&self, file: &str, offset: u64) -> Option<(Split, u64)> {
        let skipped = offset.checked_sub(self.start).filter(|_| self.file == file)?;
        Split::read_from(self.kept.get(usize::try_from(skipped).ok()?..)?).ok()
    }

    fn load(&mut self, file: &str, start: u64, mut reader: impl Read) -> io::Result<(Split, u64)> {
        *self = Self { file: file.into(), start, kept: Vec::new() };
        reader.by_ref().take(KEPT_BYTES).read_to_end(&mut self.kept)?;
        Split::read_from(self.kept.chain(reader))
    }
}

#[cfg(test)]
mod tests {
    use heddle_mr_protocol::{SplitData, Wire};

    use super::*;

    #[test]
    fn only_whole_splits_of_the_same_file_are_recalled() {
        let (mut file, mut offsets) = (Vec::new(), Vec::new());
        let all = [10, 20, 40_000, 30].map(|size| {
            offsets.push(file.len() as u64);
            let data = SplitData::Custom { bytes: vec![7; size], length: 1 };
            let split = Split { data, hosts: Vec::new() };
            split.write(&mut file);
            split
        });
        let mut splits = Splits::default();
        let mut load = |index: usize| {
            let loaded = splits.load("f", offsets[index], &file[offsets[index] as usize..]).unwrap();
            assert_eq!(loaded, (all[index].clone(), offsets[index + 1] - offsets[index]));
            assert_eq!(splits.recall("g", offsets[index]), None);
            [0, 1, 2, 3].map(|it| splits.recall("f", offsets[it]).is_some_and(|(split, _)| split == all[it]))
        };
        assert_eq!(load(0), [true, true, false, false]);
        assert_eq!(load(1), [false, true, false, false]);
        assert_eq!(load(2), [false; 4]);
    }
}
