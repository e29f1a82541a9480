//! Reducers that follow each other in one process.

mod common;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use common::{Node, attempt, source};
use heddle_conf::Configuration;
use heddle_formats::order::Natural;
use heddle_mr_protocol::{Counters, TaskAttemptId};
use heddle_mr_sort::{Collector, Combiner, Placement, ReadAhead, Shuffle, ShuffleSource, SortError};
use rand::prelude::*;

const MAPS: u32 = 12;
const PARTITIONS: u32 = 60;
const ROOMY: u64 = 1 << 30;

type Records = Vec<(Vec<u8>, Vec<u8>)>;

struct Job {
    node: Node,
    conf: Configuration,
    maps: Vec<TaskAttemptId>,
    /// Sorted, for each partition.
    records: Vec<Records>,
}

impl Job {
    fn run_maps(conf: Configuration, mut value_bytes: impl FnMut() -> Option<usize>) -> Self {
        let (node, maps) = (Node::start(), Vec::from_iter((0..MAPS).map(|index| attempt('m', index, 0))));
        let mut records = vec![Records::new(); PARTITIONS as usize];
        for &map in &maps {
            let task = node.task(map, Arc::new(Natural::<i32>::default()));
            let mut collector = Collector::new(&conf, task, PARTITIONS, Combiner::None).unwrap();
            for partition in 0..PARTITIONS {
                let Some(bytes) = value_bytes() else { continue };
                let (key, value) = (map.task.index.to_be_bytes(), vec![partition as u8; bytes]);
                collector.collect(partition, &key, &value).unwrap();
                records[partition as usize].push((key.into(), value));
            }
            collector.finish().unwrap();
        }
        Self { node, conf, maps, records }
    }

    fn reduce(
        &self,
        partition: u32,
        memory: u64,
        kept: &ReadAhead,
    ) -> Result<(Records, Counters), SortError> {
        let source = ShuffleSource {
            placement: Placement::Uber,
            read_ahead: kept.clone(),
            ..source(MAPS, memory, "")
        };
        let task = self.node.task(attempt('r', partition, 0), Arc::new(Natural::<i32>::default()));
        let meter = task.meter.clone();
        let shuffle = Shuffle::new(&self.conf, task, source)?;
        shuffle.feed().events(&Vec::from_iter(self.maps.iter().map(|&map| self.node.success(map))));
        let (mut groups, mut records) = (shuffle.run(Combiner::None, None)?, Records::new());
        while groups.next_key()?.is_some() {
            while let Some((key, value)) = groups.next_value()? {
                records.push((key.into(), value.into()));
            }
        }
        Ok((records, meter.counters()))
    }

    fn output(&self, map: TaskAttemptId) -> PathBuf {
        let mut paths =
            self.node.local_dirs.iter().map(|folder| folder.join(format!("output/{map}/file.out")));
        paths.find(|path| path.exists()).unwrap()
    }
}

#[test]
fn any_order_of_reducers_gets_its_own_records_in_any_memory() {
    let mut random = StdRng::seed_from_u64(1);
    for is_compressed in [false, true] {
        let conf = Configuration::from_pairs([("mapreduce.map.output.compress", is_compressed)]);
        let sizes = [None, None, None, Some(0), Some(9), Some(9), Some(700), Some(5_000), Some(70_000)];
        let job = Job::run_maps(conf, || *sizes.choose(&mut random).unwrap());
        for memory in [1 << 10, 256 << 10, 4 << 20, ROOMY] {
            let (kept, mut partition) = (ReadAhead::default(), 0);
            for _ in 0..40 {
                partition =
                    (partition + [0, 1, 1, 2, 3, PARTITIONS - 1].choose(&mut random).unwrap()) % PARTITIONS;
                let (records, counters) = job.reduce(partition, memory, &kept).unwrap();
                assert!(records == job.records[partition as usize], "{partition} in {memory}");
                if memory == ROOMY {
                    assert_eq!(counters, job.reduce(partition, memory, &ReadAhead::default()).unwrap().1);
                }
            }
        }
    }
}

#[test]
fn the_second_reducer_reads_for_those_after_it_as_far_as_its_memory_goes() {
    for (reducers, memory, served) in [(1, ROOMY, 0..1), (2, 512 << 10, 10..30), (2, ROOMY, 58..59)] {
        let (job, kept) = (Job::run_maps(Configuration::defaults(), || Some(100)), ReadAhead::default());
        (0..reducers).for_each(|partition| _ = job.reduce(partition, memory, &kept).unwrap());
        job.maps.iter().for_each(|&map| fs::remove_file(job.output(map)).unwrap());
        let count = (reducers..PARTITIONS).take_while(|&it| job.reduce(it, memory, &kept).is_ok()).count();
        assert!(served.contains(&count), "{count} in {memory}");
    }
}

#[test]
fn damage_in_what_was_read_ahead_stops_only_the_reducer_that_it_concerns() {
    let (job, kept) = (Job::run_maps(Configuration::defaults(), || Some(100)), ReadAhead::default());
    let mut bytes = fs::read(job.output(job.maps[3])).unwrap();
    let inside_the_tenth = bytes.len() / PARTITIONS as usize * 9 + 50;
    bytes[inside_the_tenth] ^= 1;
    fs::write(job.output(job.maps[3]), bytes).unwrap();
    let failed = (0..PARTITIONS).filter_map(|it| Some((it, job.reduce(it, ROOMY, &kept).err()?.to_string())));
    let [(9, error)] = &Vec::from_iter(failed)[..] else { panic!("not just the tenth has failed") };
    assert!(error.contains("m_000003_0") && error.contains("checksum"), "{error}");
}
