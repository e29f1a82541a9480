//! Whole jobs on one HDFS: Java's on stock daemons against native ones, or the same Java ones, on Heddle's.

mod jobs;
mod rivals;
mod texts;

use std::collections::HashMap;
use std::time::Duration;

use compat_tests::binaries::heddle;
use compat_tests::{Client, Cluster, Digest, Kind, Node, Output, Sample, Storage};

pub use self::jobs::{JOBS, Job};
use self::jobs::{OUTPUT, Program, REDUCES};
use self::rivals::Records;
pub use self::rivals::Rival;
use crate::table::Table;

const TERASORT_ROWS: &str = "20000000";
const DEADLINE: Duration = Duration::from_secs(1800);

const COMPARED_COUNTERS: [&str; 4] =
    ["Map input records=", "Map output records=", "Reduce input groups=", "Reduce output records="];

/// What every run of a job must give, on either side.
#[derive(Clone, Debug, PartialEq)]
struct Outcome {
    parts: Vec<Digest>,
    /// What `pi` gives in place of files.
    estimate: Option<String>,
    counters: [String; 4],
}

impl Outcome {
    fn of(job: &Job, output: &Output, storage: &Storage) -> Self {
        Self {
            parts: job.folder().map_or_else(Vec::new, |_| storage.digests(OUTPUT)),
            estimate: output.stdout.lines().find(|line| line.starts_with("Estimated")).map(String::from),
            counters: counters(output),
        }
    }
}

pub fn measure(jobs: &[&Job], sides: &[Kind], rivals: &[Rival], repetitions: usize, table: &mut Table) {
    let cluster = Cluster::builder()
        .untuned()
        .hdfs()
        .resource_manager(Kind::Stock)
        .node(Node::new(Kind::Stock).set("yarn.nodemanager.resource.memory-mb", 5120))
        .set("mapreduce.task.io.sort.mb", 256)
        .set("mapreduce.job.reduces", REDUCES)
        .start();
    cluster.swap_daemons(Kind::Heddle);
    let storage = Storage::new(&cluster);
    let teragen = |folder: &str| {
        cluster.command(heddle()).args(["examples", "teragen", TERASORT_ROWS, folder]).succeed();
    };
    jobs.iter().for_each(|job| job.put_input(&storage, teragen));

    let mut outcomes = HashMap::new();
    for &kind in sides.iter().cycle().take(sides.len() * repetitions) {
        eprintln!("{kind}");
        cluster.swap_daemons(kind);
        if jobs.iter().any(|job| job.program == Program::Java) {
            table.add("Java `pi 2 100`, the daemons' first job (s)", kind, cluster.warm_up().as_secs_f64());
        }
        for &job in jobs {
            let rivals = Vec::from_iter(rivals.iter().filter(|it| kind == Kind::Heddle && it.can_run(job)));
            let mut records = None;
            for _ in 0..runs(job, kind) {
                cluster.settle();
                let output = client(job, &cluster, kind).deadline(DEADLINE).succeed();
                table.add(job.title, kind, output.elapsed.as_secs_f64());

                let outcome = Outcome::of(job, &output, &storage);
                let first = outcomes.entry(job.name).or_insert_with(|| outcome.clone());
                assert_eq!(outcome, *first, "{} differs from its first run", job.name);
                if !rivals.is_empty() {
                    records.get_or_insert_with(|| Records::of(job, storage.readers(OUTPUT)));
                }
                storage.remove(OUTPUT);
                if let (Kind::Heddle, Some(input)) = (kind, job.folder()) {
                    cluster.settle();
                    let bytes = outcome.parts.iter().map(|(_, length, _)| length).sum();
                    table.add_beside(job.title, "Floor", storage.floor(&input, bytes).as_secs_f64());
                }
            }
            for rival in rivals {
                let (elapsed, theirs) = rival.run(job, &cluster);
                assert_eq!(Some(theirs), records, "{rival:?} differs in {}", job.name);
                table.add_beside(job.title, rival.title(), elapsed.as_secs_f64());
            }
        }
    }
}

/// Short runs are made several times in each repetition.
fn runs(job: &Job, kind: Kind) -> usize {
    match (job.program, kind) {
        (Program::HeddleAlone, Kind::Stock) => 0,
        (Program::Native | Program::HeddleAlone | Program::Streaming, Kind::Heddle) => 3,
        _ if job.name == "java-pi2" => 3,
        _ => 1,
    }
}

fn client(job: &Job, cluster: &Cluster, kind: Kind) -> Client {
    let stock = |sample| cluster.hadoop(["jar", &cluster.install().jar(sample)]);
    let examples = match (job.program, kind) {
        (Program::Streaming, _) => {
            return (stock(Sample::Streaming).args(["-mapper", r"tr -cs A-Za-z \n", "-reducer", "uniq -c"]))
                .args(["-input", &job.folder().unwrap(), "-output", OUTPUT]);
        }
        (Program::Java, _) | (_, Kind::Stock) => stock(Sample::Examples),
        (_, Kind::Heddle) => cluster.command(heddle()).args(["examples"]),
    };
    examples.args([job.example()]).args(job.arguments())
}

fn counters(output: &Output) -> [String; 4] {
    COMPARED_COUNTERS.map(|name| {
        let line = output.stderr.lines().map(str::trim).find(|line| line.starts_with(name));
        line.unwrap_or_else(|| panic!("no {name} in {output}")).into()
    })
}
