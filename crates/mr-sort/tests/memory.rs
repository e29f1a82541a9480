//! Resident memory, as a NodeManager would see it. One test, because it measures the whole process.

mod common;

use std::fs;
use std::sync::Arc;

use common::{Node, attempt, source};
use heddle_conf::Configuration;
use heddle_formats::order::Natural;
use heddle_mr_sort::{Collector, Combiner, Fold, JobError, Shuffle};

const MIB: usize = 1 << 20;
const MAPS: u32 = 40;
const RECORDS: u32 = 1300;
const VALUE_BYTES: usize = 3500;
const CONTAINER_BYTES: usize = 16 * MIB;

struct KeepFirst;

impl Fold for KeepFirst {
    fn fold(&mut self, total: &[u8], _: &[u8], out: &mut Vec<u8>) -> Result<(), JobError> {
        out.extend_from_slice(total);
        Ok(())
    }
}

/// How far `work` raises resident memory at its peak.
fn growth(work: impl FnOnce()) -> usize {
    let peak = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        1024 * line.trim_end_matches("kB").trim().parse::<usize>().unwrap()
    };
    fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = peak();
    work();
    peak().saturating_sub(before)
}

#[test]
fn a_sort_ten_times_its_container_stays_inside() {
    let (node, order) = (Node::start(), Arc::new(Natural::<i32>::default()));
    let mut conf = Configuration::defaults();
    let map = |conf: &Configuration, index, records: u32, combiner, key: fn(u32) -> u32| {
        let task = node.task(attempt('m', index, 0), order.clone());
        let mut collector = Collector::new(conf, task, 1, combiner).unwrap();
        for record in 0..records {
            collector.collect(0, &key(record).to_be_bytes(), &[1; VALUE_BYTES]).unwrap();
        }
        collector.finish().unwrap();
    };
    let fold = || Combiner::Fold(Box::new(KeepFirst));
    let scattered = |record: u32| record.wrapping_mul(0x9e37_79b9);

    conf.set("mapreduce.task.io.sort.mb", 1000);
    let idle = growth(|| map(&conf, MAPS, 10, fold(), scattered));
    assert!(idle < 16 * MIB, "an unused buffer took {idle} bytes");

    conf.set("mapreduce.task.io.sort.mb", 4);
    let maps = growth(|| {
        map(&conf, MAPS + 1, 8 * RECORDS, fold(), scattered);
        // Most of the reducer's input is one group.
        (0..MAPS).for_each(|index| {
            map(&conf, index, RECORDS, Combiner::None, |record| record.saturating_sub(1000))
        });
    });
    println!("the maps took {maps} bytes");
    assert!(maps < 8 * MIB, "the maps took {maps} bytes");

    conf.set("mapreduce.reduce.shuffle.memory.limit.percent", 0.7);
    for own_host in ["elsewhere", "127.0.0.1"] {
        let reduce = growth(|| {
            let source = source(MAPS, CONTAINER_BYTES as u64, own_host);
            let shuffle = Shuffle::new(&conf, node.task(attempt('r', 0, 0), order.clone()), source).unwrap();
            (0..MAPS).for_each(|index| shuffle.feed().events(&[node.success(attempt('m', index, 0))]));
            let (mut groups, mut bytes) = (shuffle.run(Combiner::None, None).unwrap(), 0);
            while let Some((_, value)) = groups.next_record().unwrap() {
                bytes += value.len();
            }
            assert_eq!(bytes, (MAPS * RECORDS) as usize * VALUE_BYTES);
            assert!(bytes > 10 * CONTAINER_BYTES);
        });
        println!("the reducer took {reduce} bytes");
        assert!(reduce < CONTAINER_BYTES, "the reducer took {reduce} bytes");
    }
}
