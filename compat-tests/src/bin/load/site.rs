//! The ResourceManager's settings: the same queues for both sides, and none of stock's own brakes.

use std::fs;

use clap::ValueEnum;
use compat_tests::{Cluster, ClusterBuilder, Hadoop, Kind, PATIENCE};

use crate::churn::Shape;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Scheduler {
    Capacity,
    Fair,
}

const CAPACITY: [(&str, &str); 4] = [
    ("maximum-applications", "1000000"),
    ("per-node-heartbeat.maximum-offswitch-assignments", "1000"),
    ("per-node-heartbeat.maximum-container-assignments", "-1"),
    // Its threads never rest, which counts against each allocation.
    ("schedule-asynchronously.enable", "false"),
];

const FAIR: [(&str, &str); 3] =
    [("assignmultiple", "true"), ("dynamic.max.assign", "false"), ("max.assign", "-1")];

const STOCK_LOG: &str = "log4j.rootLogger=WARN,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.SimpleLayout
";

pub fn start(
    hadoop: &Hadoop,
    kind: Kind,
    scheduler: Scheduler,
    shape: &Shape,
    settings: &[(String, String)],
) -> Cluster {
    let builder = Cluster::builder()
        .hadoop(hadoop.clone())
        .untuned()
        .without_name_service()
        .resource_manager(kind)
        .set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", shape.interval.as_millis())
        // A crowded server closes a connection that is unused for twice this time, by default for two of the large intervals.
        .set("ipc.client.connection.maxidletime", PATIENCE.as_millis());
    let builder = match scheduler {
        Scheduler::Capacity => capacity(builder, shape),
        Scheduler::Fair => fair(builder, shape),
    };
    let cluster = settings.iter().fold(builder, |builder, (key, value)| builder.set(key, value)).build();
    fs::write(cluster.resource_manager().conf_dir().join("log4j.properties"), STOCK_LOG).unwrap();
    cluster.start();
    cluster
}

/// The full path of leaf `index`, counting round and round.
pub fn leaf(shape: &Shape, index: usize) -> String {
    format!("root.p{}.q{}", index % shape.parents, index / shape.parents % shape.leaves_each)
}

fn names(letter: char, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{letter}{index}")).collect()
}

fn capacity(builder: ClusterBuilder, shape: &Shape) -> ClusterBuilder {
    let (parents, leaves) = (names('p', shape.parents), names('q', shape.leaves_each));
    let share = |siblings: &[String]| (100.0 / siblings.len() as f64).to_string();
    let mut keys: Vec<(String, String)> = CAPACITY.map(|(key, value)| (key.into(), value.into())).into();
    keys.push(("root.queues".into(), parents.join(",")));
    for parent in &parents {
        keys.push((format!("root.{parent}.queues"), leaves.join(",")));
        keys.push((format!("root.{parent}.capacity"), share(&parents)));
        for leaf in &leaves {
            keys.push((format!("root.{parent}.{leaf}.capacity"), share(&leaves)));
            keys.push((format!("root.{parent}.{leaf}.user-limit-factor"), "100".into()));
        }
    }
    keys.iter()
        .fold(builder, |builder, (key, value)| builder.set(&format!("yarn.scheduler.capacity.{key}"), value))
}

fn fair(builder: ClusterBuilder, shape: &Shape) -> ClusterBuilder {
    let queue = |name: &String, children: &str| format!("<queue name=\"{name}\">{children}</queue>\n");
    let leaves: String = names('q', shape.leaves_each).iter().map(|leaf| queue(leaf, "")).collect();
    let parents: String = names('p', shape.parents).iter().map(|parent| queue(parent, &leaves)).collect();
    let builder = builder.fair_scheduler(&parents);
    FAIR.iter()
        .fold(builder, |builder, (key, value)| builder.set(&format!("yarn.scheduler.fair.{key}"), value))
}
