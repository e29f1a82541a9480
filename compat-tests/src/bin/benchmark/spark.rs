//! How long Spark waits for its first executor, and how much of that it waits for YARN.

use std::fs;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use compat_tests::engines::Spark;
use compat_tests::{Cluster, Kind, submitted_application};

use crate::table::Table;

const SCRIPT: &str = "
from pyspark import SparkContext
with SparkContext() as spark:
    assert spark.parallelize([1, 2], 1).sum() == 3
";
/// Starts each line with the time, and has Hadoop's RPC client log how long each call took.
const LOG4J: &str = "
appender.err.type = Console
appender.err.name = err
appender.err.target = SYSTEM_ERR
appender.err.layout.type = PatternLayout
appender.err.layout.pattern = %d{UNIX_MILLIS} %m%n
rootLogger = INFO, err
logger.rpc.name = org.apache.hadoop.ipc.ProtobufRpcEngine2
logger.rpc.level = DEBUG
";
/// Has a JVM begin its standard output with the time and its own age.
const BIRTH_LOG: &str = "-Xlog:gc:stdout:timemillis,uptimemillis";

pub fn measure(cluster: &Cluster, kind: Kind, table: &mut Table) {
    // Warms up the daemons' code.
    Run::on(cluster);
    let run = Run::on(cluster);
    let running = time(line_with(&run.executor.log, "Successfully registered with driver"));
    table.add("`spark-submit` to its first running executor (ms)", kind, running - run.begun);

    let registration = call(&run.master.log, "registerApplicationMaster");
    let (before_grant, _) = run.master.log.split_once("Launching container").expect("a grant");
    let granted = calls(before_grant, "allocate").last().expect("an allocation").end;
    let parts = [
        (
            "submission to the master's process",
            run.master.born - call(&run.client, "submitApplication").start,
        ),
        ("the master's registration", registration.end - registration.start),
        ("request to grant", granted - call(&run.master.log, "allocate").start),
        (
            "start to the executor's process",
            run.executor.born - call(&run.master.log, "startContainers").start,
        ),
    ];
    table.add("Of that, waiting for YARN (ms)", kind, parts.iter().map(|(_, time)| time).sum());
    for (part, time) in parts {
        table.add(&format!("YARN: {part} (ms)"), kind, time);
    }
}

/// Times are in milliseconds since the epoch.
struct Run {
    begun: f64,
    client: String,
    master: Jvm,
    executor: Jvm,
}

struct Jvm {
    born: f64,
    log: String,
}

impl Run {
    fn on(cluster: &Cluster) -> Self {
        let [script, log4j] = ["job.py", "log4j2.properties"].map(|name| cluster.dir().join(name));
        fs::write(&script, SCRIPT).unwrap();
        fs::write(&log4j, LOG4J).unwrap();
        let options = format!("{BIRTH_LOG} -Dlog4j2.configurationFile={}", log4j.display());
        let spark = Spark::on(cluster).installed_on_nodes().java_options(&options);
        // With its pages, Spark's start has a race that fails a run now and then.
        let spark = spark.set("spark.ui.enabled", "false");
        let submission = spark.set("spark.executor.instances", "1").submit(&script);
        cluster.settle();
        let begun = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as f64;
        let client = submission.succeed().stderr;

        let application = submitted_application(&client).expect("a submission");
        let logs = fs::read_dir(cluster.nodes()[0].dir().join(format!("logs/{application}"))).unwrap();
        let mut folders: Vec<_> = logs.map(|entry| entry.unwrap().path()).collect();
        folders.sort();
        let folders: [_; 2] = folders.try_into().expect("a master and an executor");
        let [master, executor] = folders.map(|folder| {
            let [stdout, log] =
                ["stdout", "stderr"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
            let mut numbers = stdout.split(|it: char| !it.is_ascii_digit()).flat_map(str::parse::<f64>);
            Jvm { born: numbers.next().expect("a time") - numbers.next().expect("an age"), log }
        });
        Self { begun, client, master, executor }
    }
}

fn line_with<'a>(log: &'a str, words: &str) -> &'a str {
    log.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("no {words:?} in:\n{log}"))
}

fn time(line: &str) -> f64 {
    line.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or_else(|| panic!("no time in {line:?}"))
}

fn call(log: &str, method: &str) -> Range<f64> {
    calls(log, method).next().unwrap_or_else(|| panic!("no call of {method} in:\n{log}"))
}

fn calls<'a>(log: &'a str, method: &str) -> impl Iterator<Item = Range<f64>> + use<'a> {
    let words = format!(" Call: {method} took ");
    log.lines().filter_map(move |line| {
        let taken: f64 = line.split_once(&words)?.1.strip_suffix("ms")?.parse().ok()?;
        Some(time(line) - taken..time(line))
    })
}
