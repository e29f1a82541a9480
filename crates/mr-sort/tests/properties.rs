//! The whole engine under tiny buffers, against a plain sort-and-group.

mod common;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use common::{Node, attempt, source};
use heddle_conf::Configuration;
use heddle_formats::order::{bytes_prefix, bytes_prefix_is_whole};
use heddle_formats::{Codec, KeyOrder};
use heddle_mr_protocol::{Counters, TaskCounter};
use heddle_mr_sort::{Collector, Combine, Combiner, Fold, Groups, JobError, Placement, Shuffle, Sink};
use rand::prelude::*;

type Record = (Vec<u8>, Vec<u8>);

/// Orders of plain bytes, which give the sorter less and less help.
#[derive(Clone, Copy, Debug)]
enum Order {
    Bytes,
    Descending,
    Opaque,
}

impl KeyOrder for Order {
    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        if matches!(self, Self::Descending) { right.cmp(left) } else { left.cmp(right) }
    }

    fn prefix(&self, key: &[u8]) -> u64 {
        match self {
            Self::Bytes => bytes_prefix(key),
            // The empty key gets the highest prefix, which a merge also gives to a run that has ended.
            Self::Descending => !bytes_prefix(key),
            Self::Opaque => 0,
        }
    }

    fn prefix_is_whole(&self, prefix: u64) -> bool {
        match self {
            Self::Bytes => bytes_prefix_is_whole(prefix),
            Self::Descending => bytes_prefix_is_whole(!prefix),
            Self::Opaque => false,
        }
    }

    fn ordered_bytes<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        matches!(self, Self::Bytes).then_some(key)
    }
}

struct FirstByte;

impl KeyOrder for FirstByte {
    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        left.first().cmp(&right.first())
    }
}

/// What a key's values come to, however they were combined.
#[derive(Clone, Copy, Debug)]
enum Total {
    /// Adds byte by byte, so a total is as long as its longest value.
    Sum,
    /// Keeps every byte, so a total grows without end.
    Bag,
}

impl Total {
    fn add(self, total: &mut Vec<u8>, value: &[u8]) {
        match self {
            Self::Sum => {
                total.resize(total.len().max(value.len()), 0);
                total.iter_mut().zip(value).for_each(|(sum, byte)| *sum = sum.wrapping_add(*byte));
            }
            Self::Bag => total.extend_from_slice(value),
        }
    }
}

impl Fold for Total {
    fn fold(&mut self, total: &[u8], value: &[u8], out: &mut Vec<u8>) -> Result<(), JobError> {
        out.extend_from_slice(total);
        self.add(out, value);
        Ok(())
    }
}

impl Combine for Total {
    fn combine(&mut self, groups: &mut Groups<'_>, out: &mut Sink<'_>) -> Result<(), JobError> {
        while groups.next_key()?.is_some() {
            let mut total = Vec::new();
            while let Some((_, value)) = groups.next_value()? {
                self.add(&mut total, value);
            }
            out.write(groups.first_key(), &total)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
enum Form {
    None,
    Fold(Total),
    Reduce(Total),
}

impl Form {
    fn combiner(self) -> Combiner<'static> {
        match self {
            Self::None => Combiner::None,
            Self::Fold(total) => Combiner::Fold(Box::new(total)),
            Self::Reduce(total) => Combiner::Reduce { reducer: Box::new(total), grouping: None },
        }
    }

    /// Removes what combining and the order of values may change.
    fn normalize(self, records: &[Record]) -> BTreeMap<&[u8], Vec<Vec<u8>>> {
        let mut keys = BTreeMap::<_, Vec<_>>::new();
        records.iter().for_each(|(key, value)| keys.entry(&key[..]).or_default().push(value.clone()));
        for values in keys.values_mut() {
            values.sort();
            if let Self::Fold(kind) | Self::Reduce(kind) = self {
                let mut total = Vec::new();
                values.iter().for_each(|value| kind.add(&mut total, value));
                if matches!(kind, Total::Bag) {
                    total.sort_unstable();
                }
                *values = vec![total];
            }
        }
        keys
    }
}

fn pick<T: Copy>(random: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(random).unwrap()
}

fn random_conf(random: &mut StdRng) -> Configuration {
    let mut conf = Configuration::defaults();
    conf.set("mapreduce.task.io.sort.mb", 1)
        .set("mapreduce.map.sort.spill.percent", pick(random, &[0.004, 0.03, 0.1, 1.0]))
        .set("mapreduce.task.io.sort.factor", pick(random, &[2, 3, 10]))
        .set("mapreduce.map.combine.minspills", pick(random, &[1, 3, 1000]))
        .set("mapreduce.reduce.shuffle.parallelcopies", pick(random, &[1, 5]))
        .set("mapreduce.reduce.shuffle.memory.limit.percent", pick(random, &[0.0, 0.25, 1.0]))
        .set("mapreduce.reduce.shuffle.merge.percent", pick(random, &[0.0, 0.66, 1.0]))
        .set("mapreduce.reduce.input.buffer.percent", pick(random, &[0.0, 1.0]));
    if random.random_bool(0.3) {
        conf.set("mapreduce.map.output.compress", true)
            .set("mapreduce.map.output.compress.codec", pick(random, &Codec::ALL).class_name());
    }
    conf
}

/// Few letters make keys that repeat, share long beginnings, and differ only in trailing zeros.
fn random_records(random: &mut StdRng) -> Vec<Record> {
    let stem = vec![b's'; pick(random, &[0, 0, 6, 14, 150])];
    let (letters, longest_key) = (pick(random, &[1, 2, 3, 255]), pick(random, &[0, 3, 10, 20]));
    let longest_value = pick(random, &[0, 8, 20, 200]);
    let record = |random: &mut StdRng| {
        let mut key = if random.random_bool(0.9) { stem.clone() } else { Vec::new() };
        key.extend((0..random.random_range(0..=longest_key)).map(|_| random.random_range(0..letters)));
        let mut value = vec![0; random.random_range(0..=longest_value)];
        random.fill(&mut value[..]);
        match random.random_range(0..1500) {
            0 => key.resize(pick(random, &[4000, 40_000]), 7),
            1 => value.resize(pick(random, &[4000, 140_000]), 7),
            _ => {}
        }
        (key, value)
    };
    (0..pick(random, &[0, 1, 300, 2000])).map(|_| record(random)).collect()
}

/// Keeps a group together. With many partitions, most stay empty.
fn partition_of(key: &[u8], partitions: u32) -> u32 {
    key.first().map_or(0, |&byte| u32::from(byte)) % partitions
}

fn count(counters: &Counters, counter: TaskCounter) -> usize {
    counters.get(counter).unwrap() as usize
}

struct Case {
    conf: Configuration,
    order: Order,
    form: Form,
    partitions: u32,
    nodes: [Node; 2],
}

impl Case {
    fn map(&self, index: u32, records: &[Record], by_key: bool) -> Counters {
        let task = self.nodes[index as usize % 2].task(attempt('m', index, 0), Arc::new(self.order));
        let (meter, partitions) = (task.meter.clone(), self.partitions);
        let mut collector = Collector::new(&self.conf, task, partitions, self.form.combiner()).unwrap();
        collector.partition_by(Box::new(move |key| Ok(partition_of(key, partitions))));
        for (key, value) in records {
            if by_key {
                collector.collect_by_key(key, value).unwrap();
            } else {
                collector.collect(partition_of(key, partitions), key, value).unwrap();
            }
        }
        collector.finish().unwrap();
        let counters = meter.counters();
        assert_eq!(count(&counters, TaskCounter::MapOutputRecords), records.len());
        let bytes: usize = records.iter().map(|(key, value)| key.len() + value.len()).sum();
        assert_eq!(count(&counters, TaskCounter::MapOutputBytes), bytes);
        counters
    }

    /// Reads half of the maps in place, unless it thinks itself on another host.
    fn reduce(&self, index: u32, maps: u32, random: &mut StdRng) -> (Vec<Record>, Counters) {
        let task = self.nodes[0].task(attempt('r', index, 0), Arc::new(self.order));
        let meter = task.meter.clone();
        let container_bytes = pick(random, &[20 << 10, 200 << 10, 1 << 30]);
        let source = source(maps, container_bytes, pick(random, &["127.0.0.1", "elsewhere"]));
        let shuffle = Shuffle::new(&self.conf, task, source).unwrap();
        (0..maps).for_each(|map| {
            shuffle.feed().events(&[self.nodes[map as usize % 2].success(attempt('m', map, 0))])
        });
        let is_secondary = random.random_bool(0.3);
        let grouping: Arc<dyn KeyOrder> =
            if is_secondary { Arc::new(FirstByte) } else { Arc::new(self.order) };
        let mut groups = shuffle.run(self.form.combiner(), is_secondary.then(|| grouping.clone())).unwrap();

        let (mut records, mut firsts) = (Vec::new(), Vec::<Vec<u8>>::new());
        while let Some(first) = groups.next_key().unwrap().map(<[u8]>::to_vec) {
            while let Some((key, value)) = groups.next_value().unwrap() {
                assert!(grouping.compare(key, &first).is_eq());
                records.push((key.to_vec(), value.to_vec()));
            }
            assert!(firsts.last().is_none_or(|last| grouping.compare(last, &first).is_ne()));
            firsts.push(first);
        }
        assert!(records.is_sorted_by(|left, right| self.order.compare(&left.0, &right.0).is_le()));
        let counters = meter.counters();
        assert_eq!(count(&counters, TaskCounter::ReduceInputGroups), firsts.len());
        assert_eq!(count(&counters, TaskCounter::ReduceInputRecords), records.len());
        assert_eq!(count(&counters, TaskCounter::ShuffledMaps), maps as usize);
        assert_eq!(meter.fraction(), 1.0);
        (records, counters)
    }
}

fn file_names(node: &Node) -> Vec<String> {
    let list = |folder| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = node.local_dirs.iter().flat_map(|folder| list(folder.join("output"))).flat_map(list);
    files.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect()
}

fn check(seed: u64, form: Form) {
    println!("seed {seed}, {form:?}");
    let random = &mut StdRng::seed_from_u64(seed);
    let order = pick(random, &[Order::Bytes, Order::Bytes, Order::Descending, Order::Opaque]);
    let (partitions, maps) = (pick(random, &[1, 2, 5]), pick(random, &[0, 1, 3, 7]));
    let case =
        Case { conf: random_conf(random), order, form, partitions, nodes: [Node::start(), Node::start()] };
    let (mut input, mut counters) = (Vec::new(), Counters::default());
    for map in 0..maps {
        let records = random_records(random);
        counters.add_all(&case.map(map, &records, random.random()));
        input.extend(records);
    }
    for reduce in 0..partitions {
        let (output, own_counters) = case.reduce(reduce, maps, random);
        counters.add_all(&own_counters);
        let expected: Vec<_> =
            input.iter().filter(|(key, _)| partition_of(key, partitions) == reduce).cloned().collect();
        assert!(form.normalize(&output) == form.normalize(&expected), "partition {reduce} differs");
    }

    let total = |counter| counters.get(counter).unwrap_or(0);
    assert_eq!(total(TaskCounter::ReduceShuffleBytes), total(TaskCounter::MapOutputMaterializedBytes));
    let combined_away = total(TaskCounter::CombineInputRecords) - total(TaskCounter::CombineOutputRecords);
    assert_eq!(total(TaskCounter::MapOutputRecords) - combined_away, total(TaskCounter::ReduceInputRecords));
    let mut left: Vec<_> = case.nodes.iter().flat_map(file_names).collect();
    left.sort();
    assert_eq!(left, [["file.out"].repeat(maps as usize), ["file.out.index"].repeat(maps as usize)].concat());
}

#[test]
fn without_a_combiner_every_record_arrives_in_order() {
    (0..30).for_each(|seed| check(seed, Form::None));
}

#[test]
fn a_fold_keeps_every_total() {
    (100..120).for_each(|seed| check(seed, Form::Fold(Total::Sum)));
    (120..140).for_each(|seed| check(seed, Form::Fold(Total::Bag)));
}

#[test]
fn a_general_combiner_keeps_every_total() {
    (200..210).for_each(|seed| check(seed, Form::Reduce(Total::Sum)));
    (210..220).for_each(|seed| check(seed, Form::Reduce(Total::Bag)));
}

fn small_buffer() -> Configuration {
    let mut conf = Configuration::defaults();
    conf.set("mapreduce.task.io.sort.mb", 1).set("mapreduce.map.sort.spill.percent", 0.1);
    conf
}

#[test]
fn the_table_steps_aside_for_unique_keys_and_returns_for_repeated_ones() {
    let (node, asked) = (Node::start(), std::cell::Cell::new(0));
    let task = node.task(attempt('m', 0, 0), Arc::new(Order::Bytes));
    let mut collector = Collector::new(&small_buffer(), task, 1, Form::Fold(Total::Sum).combiner()).unwrap();
    collector.partition_by(Box::new(|_| {
        asked.update(|count| count + 1);
        Ok(0)
    }));
    // Only a record that goes straight to the sort buffer has its partition asked for at once.
    let mut direct_share = |key: fn(u32) -> u32, records: u32| {
        asked.set(0);
        (0..records).for_each(|index| collector.collect_by_key(&key(index).to_be_bytes(), &[1]).unwrap());
        asked.get() * 100 / records
    };
    assert_eq!(direct_share(|index| index % 10, 1000), 0);
    direct_share(|index| index, 10_000);
    assert_eq!(direct_share(|index| index % 10, 100), 100);
    direct_share(|index| index % 10, 10_000);
    assert_eq!(direct_share(|index| index % 10, 1000), 0);
}

#[test]
fn the_last_merge_combines_only_after_enough_spills() {
    for (min_spills, is_combined) in [(3, true), (100, false)] {
        let node = Node::start();
        let mut conf = small_buffer();
        conf.set("mapreduce.map.combine.minspills", min_spills);
        let task = node.task(attempt('m', 0, 0), Arc::new(Order::Bytes));
        let mut collector = Collector::new(&conf, task, 1, Form::Reduce(Total::Sum).combiner()).unwrap();
        (0..20_000).for_each(|_| collector.collect(0, b"key", &[1]).unwrap());
        collector.finish().unwrap();

        let mut source = source(1, 1 << 30, "");
        source.placement = Placement::Uber;
        let task = node.task(attempt('r', 0, 0), Arc::new(Order::Bytes));
        let meter = task.meter.clone();
        let shuffle = Shuffle::new(&conf, task, source).unwrap();
        shuffle.feed().events(&[node.success(attempt('m', 0, 0))]);
        let mut groups = shuffle.run(Combiner::None, None).unwrap();
        while groups.next_record().unwrap().is_some() {}
        assert_eq!(count(&meter.counters(), TaskCounter::ReduceInputGroups), 1);
        assert_eq!(count(&meter.counters(), TaskCounter::ReduceInputRecords) == 1, is_combined);
    }
}

#[test]
fn a_map_that_fails_names_the_cause_and_leaves_no_file() {
    let node = Node::start();
    let task = node.task(attempt('m', 0, 0), Arc::new(Order::Bytes));
    let mut collector = Collector::new(&small_buffer(), task.clone(), 2, Combiner::None).unwrap();
    (0..20_000).for_each(|_| collector.collect(1, b"key", b"").unwrap());
    let error = collector.collect(2, b"key", b"").unwrap_err();
    assert_eq!(error.to_string(), "Illegal partition 2: the job has 2 reducers");
    assert!(!file_names(&node).is_empty());
    drop(collector);
    assert!(file_names(&node).is_empty());

    let mut conf = small_buffer();
    conf.set("mapreduce.map.sort.spill.percent", 80);
    let error = Collector::new(&conf, task, 2, Combiner::None).err().unwrap();
    assert!(error.to_string().contains("mapreduce.map.sort.spill.percent"), "{error}");
}

#[test]
fn files_go_to_the_disks_that_work() {
    let node = Node::start();
    let run = || {
        let task = node.task(attempt('m', 0, 0), Arc::new(Order::Bytes));
        Collector::new(&small_buffer(), task, 1, Combiner::None).unwrap().finish()
    };
    let block = |folder: &std::path::Path| {
        fs::create_dir_all(folder).unwrap();
        fs::remove_dir_all(folder).unwrap();
        fs::write(folder, "not a folder").unwrap();
    };
    node.local_dirs[..2].iter().for_each(|folder| block(folder));
    run().unwrap();
    assert_eq!(file_names(&node).len(), 2);
    block(&node.local_dirs[2]);
    let error = run().unwrap_err().to_string();
    assert!(["disk0", "disk1", "disk2"].iter().all(|disk| error.contains(disk)), "{error}");
}
