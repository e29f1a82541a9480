//! Once what they keep for a while has expired, many whole jobs leave the daemons no larger.

use std::time::Duration;
use std::{env, thread};

use compat_tests::binaries::heddle;
use compat_tests::usage::anonymous_kibibytes;
use compat_tests::{Cluster, Kind, Storage};

const DEFAULT_COUNT: usize = 2000;
const AT_ONCE: usize = 2;
/// For records to expire, idle threads to end, and their memory to be given back.
const REST: Duration = Duration::from_secs(70);
/// For the allocator. Over the default count, a leak of 800 bytes a job exceeds it.
const SLACK_KIB: u64 = 1536;

#[test]
fn the_daemons_memory_is_flat_over_thousands_of_jobs() {
    let count = env::var("HEDDLE_TEST_JOBS").map_or(DEFAULT_COUNT, |text| text.parse().unwrap());
    let cluster = (Cluster::builder().hdfs().resource_manager(Kind::Heddle).node(Kind::Heddle))
        .set("yarn.scheduler.capacity.maximum-am-resource-percent", 1)
        .set("yarn.resourcemanager.max-completed-applications", 50)
        .set("yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", 10_000)
        .set("yarn.nodemanager.log.retain-seconds", 1)
        .set("yarn.nodemanager.duration-to-track-stopped-containers", 1000)
        .start();
    let storage = Storage::new(&cluster);
    storage.put("/input/text", b"a b a\n", 1);
    let run = |output: String, jobs: usize| {
        for _ in 0..jobs {
            let job = cluster.command(heddle()).args(["examples", "wordcount", "/input", &output]).succeed();
            assert!(job.stderr.contains("Reduce output records=2"), "{job}");
            storage.remove(&output);
        }
    };
    let memory_after = |jobs: usize| {
        thread::scope(|scope| {
            (0..AT_ONCE).for_each(|it| _ = scope.spawn(move || run(format!("/output{it}"), jobs / AT_ONCE)));
        });
        thread::sleep(REST);
        let memory =
            [cluster.resource_manager(), &cluster.nodes()[0]].map(|it| anonymous_kibibytes(it.pid()));
        println!("After {jobs} jobs, the ResourceManager and the node have {memory:?} KiB");
        memory
    };
    let (before, after) = (memory_after(count / 4), memory_after(count));
    assert!(before.iter().zip(after).all(|(before, after)| after <= before + SLACK_KIB));
}
