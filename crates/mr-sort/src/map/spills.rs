//! From the sort buffer to `file.out`.

use std::io::Write;

use heddle_formats::ifile::{INDEX_FILE, Index, OUTPUT_FILE};
use heddle_mr_protocol::TaskCounter;
use tempfile::TempPath;

use super::buffer::Buffer;
use crate::Combiner;
use crate::error::{Result, SortError};
use crate::groups::Source;
use crate::merger::Merger;
use crate::run::{FileRun, Location};

pub struct Spills {
    pub buffer: Buffer,
    pub merger: Merger,
    pub partitions: u32,
    runs: Vec<FileRun>,
}

impl Spills {
    pub fn new(buffer: Buffer, merger: Merger, partitions: u32) -> Self {
        Self { buffer, merger, partitions, runs: Vec::new() }
    }

    /// False if the buffer is full.
    #[inline(always)]
    pub fn try_push(&mut self, partition: u32, key: &[u8], value: &[u8]) -> bool {
        self.buffer.push(partition, self.merger.order.prefix(key), key, value)
    }

    /// Takes a record that has found the buffer full.
    pub fn spill_for(
        &mut self,
        partition: u32,
        key: &[u8],
        value: &[u8],
        combiner: &mut Combiner<'_>,
    ) -> Result<()> {
        if !self.buffer.could_hold(key, value) {
            return self.spill_alone(partition, key, value);
        }
        self.spill(combiner)?;
        assert!(self.try_push(partition, key, value), "an empty buffer holds the record");
        Ok(())
    }

    /// Returns how many records are left after combining.
    pub fn spill(&mut self, combiner: &mut Combiner<'_>) -> Result<u64> {
        let bytes = self.buffer.record_bytes();
        let mean_record_bytes = bytes / self.buffer.records().max(1);
        let mut writer = self.merger.writer(bytes as u64)?;
        let mut sorted = self.buffer.take_sorted(&*self.merger.order, &self.merger.meter);
        for partition in 0..self.partitions {
            let records = Source::Buffer(sorted.take_partition(partition, mean_record_bytes));
            combiner.write(records, &self.merger, &mut writer)?;
            writer.end_partition()?;
        }
        let run = writer.finish()?;
        let records = run.census.records;
        self.runs.push(run);
        Ok(records)
    }

    /// A record larger than the buffer becomes a run of its own, without being copied.
    fn spill_alone(&mut self, partition: u32, key: &[u8], value: &[u8]) -> Result<()> {
        let mut writer = self.merger.writer((key.len() + value.len()) as u64)?;
        for each in 0..self.partitions {
            if each == partition {
                writer.append(key, value)?;
            }
            writer.end_partition()?;
        }
        self.runs.push(writer.finish()?);
        Ok(())
    }

    pub fn finish(mut self, mut combiner: Combiner<'_>, combine_min_spills: usize) -> Result<()> {
        if self.buffer.records() > 0 || self.runs.is_empty() {
            self.spill(&mut combiner)?;
        }
        let Self { buffer, merger, mut runs, .. } = self;
        // The merge takes over its memory.
        drop(buffer);
        if runs.len() < combine_min_spills {
            combiner = Combiner::None;
        }
        merger.narrow(&mut runs, merger.factor)?;
        merger
            .meter
            .begin_phase(TaskCounter::SpilledRecords, runs.iter().map(|run| run.census.records).sum());
        let output = match <[_; 1]>::try_from(runs) {
            Ok([only]) => only,
            Err(runs) => merger.merge(runs, &mut combiner)?,
        };
        merger.meter.begin_phase(TaskCounter::SpilledRecords, 0);
        publish(output, &merger)
    }
}

fn publish(output: FileRun, merger: &Merger) -> Result<()> {
    let Location::Own(data_path) = output.location else { unreachable!("a map reads no other's output") };
    let index = Index::encode(&output.segments);
    let (mut index_file, index_path) = merger.disks.create(index.len() as u64)?;
    index_file.write_all(&index).map_err(SortError::at(&index_path))?;
    merger.meter.wrote(index.len() as u64);
    rename(data_path, OUTPUT_FILE)?;
    rename(index_path, INDEX_FILE)?;
    merger.meter.add(TaskCounter::MapOutputMaterializedBytes, output.stored_bytes);
    Ok(())
}

fn rename(file: TempPath, name: &str) -> Result<()> {
    let path = file.with_file_name(name);
    file.persist(&path).map_err(|failure| SortError::file(&path, failure.error))
}
