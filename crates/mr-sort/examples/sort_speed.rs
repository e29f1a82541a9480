//! Measures the engine's CPU time for each record, with no cluster.
//!
//! ```sh
//! cargo run --release -p heddle-mr-sort --example sort_speed -- TEXT_FILE [WORKLOAD...]
//! ```

use std::hint::black_box;
use std::sync::Arc;

use heddle_conf::Configuration;
use heddle_formats::order::Natural;
use heddle_formats::writable::{Text, write_bytes};
use heddle_mr_protocol::{CompletionEvent, CompletionStatus, TaskAttemptId};
use heddle_mr_sort::{
    Collector, Combiner, Fold, JobError, Meter, Placement, ReadAhead, Shuffle, ShuffleSource, SortTask,
};
use rand::prelude::*;
use rustix::time::{ClockId, clock_gettime};

const MAPS: u32 = 8;
const REDUCERS: u32 = 2;

struct Sum;

impl Fold for Sum {
    fn fold(&mut self, total: &[u8], value: &[u8], out: &mut Vec<u8>) -> Result<(), JobError> {
        let sum = i32::from_be_bytes(total.try_into()?) + i32::from_be_bytes(value.try_into()?);
        out.extend_from_slice(&sum.to_be_bytes());
        Ok(())
    }
}

/// One map's keys, as serialized `Text`s one after another, and the value of each.
fn workload(name: &str, text: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (mut keys, mut random) = (Vec::new(), StdRng::seed_from_u64(1));
    let words = || text.split(u8::is_ascii_whitespace).filter(|word| (1..100).contains(&word.len()));
    let mut add = |key: &[u8]| write_bytes(&mut keys, key);
    match name {
        "fold" => (0..3).flat_map(|_| words()).for_each(add),
        "words" => words().for_each(add),
        "urls" => {
            words().take(2_000_000).for_each(|word| add(&[b"https://example.org/wiki/", word].concat()))
        }
        "random" => (0..1_340_000).for_each(|_| add(&random.random::<[u8; 10]>())),
        _ => panic!("the workloads are fold, words, urls and random"),
    }
    (keys, if name == "random" { vec![89; 90] } else { 1i32.to_be_bytes().into() })
}

fn cpu_nanoseconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

fn measure(name: &str, text: &[u8]) -> Result<(), JobError> {
    let (keys, value) = workload(name, text);
    let (mut conf, folder) = (Configuration::defaults(), tempfile::tempdir()?);
    conf.set("mapreduce.task.io.sort.mb", if name == "random" { 256 } else { 100 });
    let id = |kind: char, index: u32| format!("attempt_1_0001_{kind}_{index:06}_0").parse::<TaskAttemptId>();
    let (local_dirs, order) = (vec![folder.path().to_owned()], Arc::new(Natural::<Text>::default()));
    let task = |attempt| SortTask {
        attempt,
        local_dirs: local_dirs.clone(),
        order: order.clone(),
        meter: Meter::default(),
    };

    let (start, mut records) = (cpu_nanoseconds(), 0.0);
    for map in 0..MAPS {
        let combiner = if name == "fold" { Combiner::Fold(Box::new(Sum)) } else { Combiner::None };
        let mut collector = Collector::new(&conf, task(id('m', map)?), REDUCERS, combiner)?;
        collector.partition_by(Box::new(|key| Ok(u32::from(key[key.len() - 1]) % REDUCERS)));
        let mut rest = &keys[..];
        while let Some(key) = rest.first().and_then(|&length| rest.split_off(..=usize::from(length))) {
            collector.collect_by_key(key, &value)?;
            records += 1.0;
        }
        collector.finish()?;
    }
    let middle = cpu_nanoseconds();
    for reducer in 0..REDUCERS {
        let source = ShuffleSource {
            maps: MAPS,
            secret: "unused".into(),
            container_bytes: 1 << 30,
            placement: Placement::Uber,
            read_ahead: ReadAhead::default(),
            on_fetch_failure: Box::new(drop),
        };
        let shuffle = Shuffle::new(&conf, task(id('r', reducer)?), source)?;
        for map in 0..MAPS {
            let (attempt, status) = (id('m', map)?, CompletionStatus::Succeeded);
            shuffle.feed().events(&[CompletionEvent {
                id: map,
                attempt,
                status,
                address: String::new(),
                run_time_millis: 0,
            }]);
        }
        let mut groups = shuffle.run(Combiner::None, None)?;
        while let Some((key, value)) = groups.next_record()? {
            black_box(key.len() + value.len());
        }
    }
    let (map, reduce) = ((middle - start) / records, (cpu_nanoseconds() - middle) / records);
    println!("{name}: {records} records, {map:.1} ns each in maps, {reduce:.1} ns in reducers");
    Ok(())
}

fn main() -> Result<(), JobError> {
    let mut arguments = std::env::args().skip(1);
    let text = std::fs::read(arguments.next().ok_or("name a text file")?)?;
    let mut names: Vec<_> = arguments.collect();
    if names.is_empty() {
        names = ["fold", "words", "urls", "random"].map(String::from).into();
    }
    names.iter().try_for_each(|name| measure(name, &text))
}
