//! Java, streaming and Rust jobs run on several hosts, while everything under them is killed, frozen and cut off.

mod faults;
mod jobs;
mod memory;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use compat_tests::{Cluster, ClusterBuilder, Elector, Hadoop, Kind, Node, poll};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::jobs::{Jobs, Language};
use crate::memory::Memory;

/// After this a silent node, master or task is given up. Faults last up to half as long again.
const EXPIRY: Duration = Duration::from_secs(16);

/// The ZooKeeper of earlier releases can drop committed writes when its servers are killed in close succession.
const RELEASE: &str = "3.5.0";

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

fn cluster() -> Cluster {
    let builder = Cluster::builder().hadoop(Hadoop::install(RELEASE).unwrap());
    let builder = builder.pair([Kind::Heddle; 2], Elector::ActiveStandby).zookeeper_ensemble();
    let builder = builder.hdfs().history_server(Kind::Heddle).separate_hosts();
    let node = |index| {
        Node::new(Kind::Heddle).set("yarn.nodemanager.recovery.dir", format!("${{hadoop.tmp.dir}}/{index}"))
    };
    let builder = (0..3).map(node).fold(builder, ClusterBuilder::node);
    let expiries =
        ["yarn.nm.liveness-monitor.expiry-interval-ms", "yarn.am.liveness-monitor.expiry-interval-ms"];
    let builder = expiries.iter().fold(builder, |builder, key| builder.set(key, EXPIRY.as_millis()));
    // No job may fail merely for having been hit often.
    let attempts = [
        "yarn.resourcemanager.am.max-attempts",
        "mapreduce.am.max-attempts",
        "mapreduce.map.maxattempts",
        "mapreduce.reduce.maxattempts",
    ];
    (attempts.iter().fold(builder, |builder, key| builder.set(key, 50)))
        .set("mapreduce.task.timeout", EXPIRY.as_millis())
        .set("mapreduce.reduce.shuffle.connect.timeout", EXPIRY.as_millis() / 4)
        .set("mapreduce.reduce.shuffle.read.timeout", EXPIRY.as_millis() / 4)
        .set("hadoop.zk.timeout-ms", 6000)
        .set("yarn.nodemanager.recovery.enabled", true)
        // What is kept of past jobs is soon at its limit, so that any further growth is a leak.
        .set("yarn.resourcemanager.max-completed-applications", 100)
        .set("yarn.nodemanager.log.retain-seconds", 60)
        .set("mapreduce.jobhistory.loadedjobs.cache.size", 5)
        .start()
}

/// Ends every loop when its own thread ends, also by a panic.
struct EndsAll<'a>(&'a AtomicBool);

impl Drop for EndsAll<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn every_job_is_right_and_nothing_is_left() {
    let (length, seed) =
        (Duration::from_mins(number("HEDDLE_TEST_MINUTES", 60)), number("HEDDLE_TEST_SEED", 1));
    let cluster = &cluster();
    let (jobs, began, is_over) = (&Jobs::prepare(cluster), Instant::now(), AtomicBool::new(false));
    let repeat = &|step: &mut dyn FnMut() -> String| {
        let _ends_all = EndsAll(&is_over);
        while began.elapsed() < length && !is_over.load(Ordering::Relaxed) {
            let (start, event) = (began.elapsed(), step());
            println!("{:6.1} to {:6.1} s: {event}", start.as_secs_f32(), began.elapsed().as_secs_f32());
        }
    };
    let mut memory = Memory::default();
    thread::scope(|threads| {
        for language in [Language::Java, Language::Streaming, Language::Rust] {
            threads.spawn(move || repeat(&mut || jobs.run(language)));
        }
        for (offset, inflict) in [(0, faults::of_container as faults::Inflict), (1, faults::of_daemon)] {
            let mut random = StdRng::seed_from_u64(2 * seed + offset);
            threads.spawn(move || repeat(&mut || inflict(cluster, &mut random)));
        }
        repeat(&mut || memory.sample(cluster));
    });

    poll(4 * EXPIRY, || faults::in_containers(cluster).is_empty().then_some(()));
    let strays = Vec::from_iter(faults::in_containers(cluster).iter().map(faults::Process::to_string));
    assert_eq!(strays, [""; 0]);
    let is_idle = || cluster.probe().nodes().iter().all(|node| node.numContainers() == 0);
    assert!(poll(4 * EXPIRY, || is_idle().then_some(())).is_some(), "{:?}", cluster.probe().nodes());
    for daemon in cluster.daemons() {
        assert!(daemon.is_running() && !daemon.log().contains("panicked"), "{}", daemon.name());
    }
    memory.assert_flat();
}
