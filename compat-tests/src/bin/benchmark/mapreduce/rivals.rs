//! Other tools at the work of the native jobs. Spark and Tez run on the cluster, and the others on local copies.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use clap::ValueEnum;
use compat_tests::engines::{self, Spark};
use compat_tests::{Client, Cluster, Sample, Storage};

use super::DEADLINE;
use super::jobs::{Input, Job, OUTPUT, Program};

const ROW_BYTES: usize = 100;
const DUCKDB: &str = r#"
import sys, duckdb
work, source, target = sys.argv[1:]
plain = "quote '', escape '', header false"
lines = """read_csv($files, columns = {'line': 'VARCHAR'}, delim = '\x01', quote = '', escape = '', header = false,
    auto_detect = false, max_line_size = 4000000)"""
query = {
    "wordcount": f"""SELECT word || '\t' || count(*) FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {lines})
        WHERE word <> '' GROUP BY word ORDER BY word""",
    "sort": f"SELECT line FROM {lines} ORDER BY line",
}[work]
duckdb.execute(f"COPY ({query}) TO $target (delim '\x01', {plain})", {"files": source + "/*", "target": target})
"#;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Rival {
    Spark,
    Tez,
    GnuSort,
    Duckdb,
}

/// The number of records and the sum of their checksums, which their order and their files do not change.
#[derive(Debug, Default, PartialEq)]
pub struct Records(u64, u64);

impl Rival {
    pub fn title(self) -> &'static str {
        match self {
            Self::Spark => "Spark",
            Self::Tez => "Tez",
            Self::GnuSort => "GNU sort",
            Self::Duckdb => "DuckDB",
        }
    }

    pub fn can_run(self, job: &Job) -> bool {
        let is_native = matches!(job.program, Program::Native | Program::HeddleAlone);
        match self {
            // It differs from `small` only for Heddle.
            _ if job.name == "small-first" => false,
            Self::Spark => is_native,
            // That would only time Hadoop's codec again, for seven minutes.
            Self::Tez if job.name == "bzip2" => false,
            Self::Tez => job.program == Program::Native,
            Self::GnuSort => is_native && job.example() == "sort",
            Self::Duckdb => is_native && job.example() != "terasort",
        }
    }

    pub fn run(self, job: &Job, cluster: &Cluster) -> (Duration, Records) {
        let (storage, input) = (Storage::new(cluster), job.folder().expect("an input"));
        let time = |client: Client| {
            cluster.settle();
            client.deadline(DEADLINE).succeed().elapsed
        };
        let on_cluster = |client| {
            let result = (time(client), Records::of(job, storage.readers(OUTPUT)));
            storage.remove(OUTPUT);
            result
        };
        let locally = |command: &dyn Fn(&Path, &Path) -> Client| {
            let scratch = tempfile::tempdir_in(cluster.dir()).unwrap();
            let [source, target] = ["input", "output"].map(|name| scratch.path().join(name));
            fs::create_dir(&source).unwrap();
            for (index, mut reader) in storage.readers(&input).enumerate() {
                io::copy(&mut reader, &mut File::create(source.join(index.to_string())).unwrap()).unwrap();
            }
            (time(command(&source, &target)), Records::of(job, [BufReader::new(File::open(target).unwrap())]))
        };
        let examples = cluster.install().jar(Sample::Examples);
        match self {
            Self::Spark => on_cluster(
                (Spark::on(cluster).installed_on_nodes().set("spark.jars", &examples))
                    .set("spark.ui.enabled", "false")
                    .set("spark.driver.memory", "1g")
                    .set("spark.executor.instances", "1")
                    .set("spark.executor.cores", &std::thread::available_parallelism().unwrap().to_string())
                    .set("spark.executor.memory", "3g")
                    .submit_class("SparkJobs")
                    .args([job.example(), job.reduces(), &input, OUTPUT]),
            ),
            Self::Tez => {
                let tez = engines::on_tez(cluster, &examples, job.example());
                on_cluster(tez.args(["-Dmapreduce.framework.name=yarn-tez"]).args(job.arguments()))
            }
            Self::GnuSort => locally(&|source, target| {
                cluster
                    .command("sort")
                    .env("LC_ALL", "C")
                    .args(["-S3G", "-o"])
                    .args([target, &source.join("0")])
            }),
            Self::Duckdb => locally(&|source, target| {
                let python = cluster.command(engines::python()).env("PYTHONPATH", engines::duckdb());
                python.args(["-c", DUCKDB, job.example()]).args([source, target])
            }),
        }
    }
}

impl Records {
    /// Tools differ in whether they keep empty lines, and a tab before an empty value.
    pub fn of(job: &Job, files: impl IntoIterator<Item = impl BufRead>) -> Self {
        let (mut records, mut record) = (Self::default(), Vec::new());
        for mut file in files {
            while !file.fill_buf().unwrap().is_empty() {
                if matches!(job.input, Input::Rows) {
                    record.resize(ROW_BYTES, 0);
                    file.read_exact(&mut record).unwrap();
                } else {
                    record.clear();
                    file.read_until(b'\n', &mut record).unwrap();
                    while record.pop_if(|last| b"\t\n".contains(last)).is_some() {}
                }
                records.0 += u64::from(!record.is_empty());
                records.1 += u64::from(crc32fast::hash(&record));
            }
        }
        records
    }
}
