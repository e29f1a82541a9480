//! Reducers against the real shuffle service, when outputs and nodes fail.

mod common;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;

use common::{Node, attempt, source};
use heddle_conf::Configuration;
use heddle_formats::KeyOrder;
use heddle_formats::order::Natural;
use heddle_mr_protocol::{CompletionEvent, CompletionStatus, TaskAttemptId, TaskCounter};
use heddle_mr_sort::{Collector, Combiner, Feed, Meter, Placement, Shuffle, ShuffleSource, SortError};

/// Enough for a segment to be read in place.
const RECORDS: u32 = 100;
const VALUE_BYTES: usize = 1000;
const ROOMY: u64 = 1 << 30;
/// Sends every segment to disk.
const CRAMPED: u64 = 1 << 10;

fn order() -> Arc<dyn KeyOrder> {
    Arc::new(Natural::<i32>::default())
}

fn conf() -> Configuration {
    let mut conf = Configuration::defaults();
    conf.set("mapreduce.reduce.shuffle.fetch.retry.interval-ms", 1);
    conf
}

/// Every record has the map's index as its key. Returns the path of `file.out`.
fn run_map(node: &Node, map: TaskAttemptId) -> PathBuf {
    let mut collector = Collector::new(&conf(), node.task(map, order()), 1, Combiner::None).unwrap();
    for _ in 0..RECORDS {
        collector.collect(0, &map.task.index.to_be_bytes(), &[0; VALUE_BYTES]).unwrap();
    }
    collector.finish().unwrap();
    let mut paths = node.local_dirs.iter().map(|folder| folder.join(format!("output/{map}/file.out")));
    paths.find(|path| path.exists()).unwrap()
}

/// A reducer on its own thread. The test plays the master.
struct Reducer {
    feed: Feed,
    meter: Meter,
    reports: mpsc::Receiver<TaskAttemptId>,
    thread: thread::JoinHandle<Result<Vec<u32>, SortError>>,
}

impl Reducer {
    fn start(
        node: &Node,
        conf: &Configuration,
        mut source: ShuffleSource,
        events: &[CompletionEvent],
    ) -> Self {
        let (report, reports) = mpsc::channel();
        source.on_fetch_failure = Box::new(move |map| _ = report.send(map));
        let task = node.task(attempt('r', 0, 0), order());
        let meter = task.meter.clone();
        let shuffle = Shuffle::new(conf, task, source).unwrap();
        let feed = shuffle.feed();
        feed.events(events);
        Self { feed, meter, reports, thread: thread::spawn(|| maps_read(shuffle)) }
    }

    fn finish(self) -> Result<Vec<u32>, SortError> {
        self.thread.join().unwrap()
    }
}

fn maps_read(shuffle: Shuffle) -> Result<Vec<u32>, SortError> {
    let (mut groups, mut maps) = (shuffle.run(Combiner::None, None)?, Vec::new());
    while let Some(key) = groups.next_key()? {
        maps.push(u32::from_be_bytes(key.try_into().unwrap()));
        let mut records = 0;
        while let Some((_, value)) = groups.next_value()? {
            assert_eq!(value, [0; VALUE_BYTES]);
            records += 1;
        }
        assert_eq!(records, RECORDS);
    }
    Ok(maps)
}

fn with_status(status: CompletionStatus, event: CompletionEvent) -> CompletionEvent {
    CompletionEvent { status, ..event }
}

/// Nothing can listen on port 0.
fn on_dead_node(host: &str, event: CompletionEvent) -> CompletionEvent {
    CompletionEvent { address: format!("http://{host}:0"), ..event }
}

fn edit(path: PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn only_a_damaged_output_is_reported_and_its_rerun_is_used() {
    let damages: [fn(PathBuf); 4] = [
        |path| fs::remove_file(path).unwrap(),
        |path| edit(path, |bytes| bytes[500] ^= 1),
        |path| edit(path, |bytes| bytes[1..6].copy_from_slice(&[0x8c, 0x7f, 0xff, 0xff, 0xf0])),
        |path| edit(path, |bytes| bytes.truncate(500)),
    ];
    // The first retry comes long after the rerun.
    let mut conf = conf();
    conf.set("mapreduce.reduce.shuffle.fetch.retry.interval-ms", 60_000);
    for damage in damages {
        for (container_bytes, own_host) in
            [(ROOMY, "elsewhere"), (CRAMPED, "elsewhere"), (ROOMY, "127.0.0.1")]
        {
            let (node, maps) = (Node::start(), [0, 1, 2].map(|index| attempt('m', index, 0)));
            let [_, path, _] = maps.map(|map| run_map(&node, map));
            damage(path);
            let events = maps.map(|map| node.success(map));
            let reducer = Reducer::start(&node, &conf, source(3, container_bytes, own_host), &events);
            assert_eq!(reducer.reports.recv().unwrap(), maps[1]);
            assert_eq!(reducer.meter.counters().get(TaskCounter::FailedShuffle), Some(1));

            run_map(&node, attempt('m', 1, 1));
            reducer.feed.events(&[with_status(CompletionStatus::Obsolete, node.success(maps[1]))]);
            reducer.feed.events(&[node.success(attempt('m', 1, 1))]);
            assert_eq!(reducer.finish().unwrap(), [0, 1, 2]);
        }
    }
}

#[test]
fn hundreds_of_maps_arrive_once_each_despite_repeated_events_and_second_attempts() {
    let nodes = [Node::start(), Node::start()];
    let mut events = Vec::new();
    for (index, number) in (0..220).map(|index| (index, 0)).chain((0..30).map(|index| (index, 1))) {
        let (node, map) = (&nodes[number as usize], attempt('m', index, number));
        run_map(node, map);
        events.extend([node.success(map), node.success(map)]);
    }
    events.push(with_status(CompletionStatus::TaskFailed, nodes[0].success(attempt('m', 220, 3))));
    for own_host in ["elsewhere", "127.0.0.1"] {
        let reducer = Reducer::start(&nodes[0], &conf(), source(221, 8 << 20, own_host), &events);
        let meter = reducer.meter.clone();
        assert_eq!(reducer.finish().unwrap(), Vec::from_iter(0..220));
        assert_eq!(meter.counters().get(TaskCounter::ShuffledMaps), Some(220));
        assert_eq!(meter.counters().get(TaskCounter::FailedShuffle), Some(0));
    }
}

#[test]
fn outputs_on_the_same_node_need_no_service_and_no_copy() {
    let (node, map) = (Node::start(), attempt('m', 0, 0));
    let path = run_map(&node, map);
    let events = [on_dead_node("127.0.0.1", node.success(map))];
    let reducer = Reducer::start(&node, &conf(), source(1, CRAMPED, "127.0.0.1"), &events);
    assert_eq!(reducer.finish().unwrap(), [0]);
    assert!(path.exists());
    let own_folder = |folder: &PathBuf| folder.join(format!("output/{}", attempt('r', 0, 0)));
    assert!(!node.local_dirs.iter().any(|folder| own_folder(folder).exists()));
}

#[test]
fn in_uber_mode_a_damaged_output_fails_the_reducer() {
    let (node, map) = (Node::start(), attempt('m', 0, 0));
    edit(run_map(&node, map), |bytes| bytes[500] ^= 1);
    let source = ShuffleSource { placement: Placement::Uber, ..source(1, ROOMY, "") };
    let error =
        Reducer::start(&node, &conf(), source, &[node.success(map)]).finish().unwrap_err().to_string();
    assert!(error.contains("file.out") && error.contains("checksum"), "{error}");
}

#[test]
fn a_reducer_that_reaches_no_node_gives_up() {
    let node = Node::start();
    let events = [(0, "127.0.0.1"), (1, "127.0.0.2")]
        .map(|(index, host)| on_dead_node(host, node.success(attempt('m', index, 0))));
    let mut conf = conf();
    conf.set("mapreduce.reduce.shuffle.parallelcopies", 1);
    let error = Reducer::start(&node, &conf, source(2, ROOMY, "elsewhere"), &events).finish().unwrap_err();
    assert!(error.to_string().contains("2 nodes cannot be reached"), "{error}");
}

#[test]
fn a_wrong_secret_gets_nothing() {
    let (node, map) = (Node::start(), attempt('m', 0, 0));
    run_map(&node, map);
    let mut conf = conf();
    conf.set("mapreduce.reduce.shuffle.retry-delay.max.ms", 1);
    let source = ShuffleSource { secret: "guess".into(), ..source(1, ROOMY, "elsewhere") };
    let error = Reducer::start(&node, &conf, source, &[node.success(map)]).finish().unwrap_err().to_string();
    assert!(error.contains("30 fetches") && error.contains("status 401"), "{error}");
}

#[test]
fn an_abort_ends_the_wait() {
    let reducer = Reducer::start(&Node::start(), &conf(), source(1, ROOMY, "elsewhere"), &[]);
    assert!(!reducer.feed.is_done());
    reducer.feed.abort("the master is gone");
    assert_eq!(reducer.finish().unwrap_err().to_string(), "the shuffle failed: the master is gone");
}
