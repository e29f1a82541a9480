//! WordCount in three ways. Each job gets another text than the one before, so that any mix-up shows.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use compat_tests::binaries::heddle;
use compat_tests::{Client, Cluster, Output, Sample, Storage, wait_for};
use hadoop_protos::yarn::FinalApplicationStatusProto::{self, APP_FAILED, APP_SUCCEEDED, APP_UNDEFINED};
use hadoop_protos::yarn::GetApplicationReportRequestProto;
use heddle_records::{ApplicationId, AttemptId, field};
use heddle_rpc::protocols::client::GET_APPLICATION_REPORT;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const TEXTS: usize = 5;
const FILES: usize = 6;
const WORDS_IN_FILE: usize = 30_000;
const DEADLINE: Duration = Duration::from_mins(10);
/// Rust jobs commit by algorithm 1, which a later master must not repeat.
const INTERRUPTED_COMMIT: &str = "Preventing multiple commit executions";
/// The pauses leave faults the time to hit.
const MAPPER: &str = "sleep 1; tr ' ' '\\n'";
const REDUCER: &str = "sleep 1; uniq -c | awk '{ print $2 \"\\t\" $1 }'";

#[derive(Clone, Copy, Debug)]
pub enum Language {
    Java,
    Streaming,
    Rust,
}

pub struct Jobs<'a> {
    cluster: &'a Cluster,
    /// The sorted output for each text.
    expected: Vec<Vec<String>>,
    started: AtomicUsize,
}

impl<'a> Jobs<'a> {
    pub fn prepare(cluster: &'a Cluster) -> Self {
        fs::write(cluster.dir().join("map.sh"), MAPPER).unwrap();
        fs::write(cluster.dir().join("reduce.sh"), REDUCER).unwrap();
        let (storage, mut random) = (Storage::new(cluster), StdRng::seed_from_u64(0));
        let put_text = |text| {
            let mut counts = BTreeMap::<String, usize>::new();
            for file in 0..FILES {
                let words =
                    Vec::from_iter((0..WORDS_IN_FILE).map(|_| format!("w{}", random.random_range(0..5000))));
                let lines: String = words.chunks(10).map(|line| line.join(" ") + "\n").collect();
                storage.put(&format!("/texts/{text}/{file}"), lines.as_bytes(), 1);
                words.into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
            }
            counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect()
        };
        Self { cluster, expected: (0..TEXTS).map(put_text).collect(), started: AtomicUsize::new(0) }
    }

    /// Runs and checks one job, and describes it.
    pub fn run(&self, language: Language) -> String {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        let (text, output) = (number % TEXTS, format!("/counts/{number}"));
        let client = self.client(language, &format!("/texts/{text}"), &output).deadline(DEADLINE).run();
        let storage = Storage::new(self.cluster);
        let (parts, others): (Vec<_>, Vec<_>) =
            storage.tree(&output).into_iter().partition(|(name, _)| name.contains("part-"));
        let others = Vec::from_iter(others.iter().map(|(name, _)| &name[output.len() + 1..]));
        if matches!(language, Language::Rust) && client.stderr.contains(INTERRUPTED_COMMIT) {
            assert!(!client.status.success() && !others.contains(&"_SUCCESS"), "{output}: {client}");
            return format!(
                "Rust job {} has lost its master in its commit",
                self.listed(&client, APP_FAILED)
            );
        }
        assert!(client.status.success(), "{client}");
        assert_eq!((parts.len(), &*others), (3, &["_SUCCESS"][..]), "{output}: {client}");
        let counts = String::from_utf8(parts.into_iter().flat_map(|(_, content)| content).collect()).unwrap();
        let mut lines = Vec::from_iter(counts.lines());
        lines.sort();
        assert!(lines == self.expected[text], "{output} is wrong: {client}");
        storage.remove(&output);
        format!("{language:?} job {} is right", self.listed(&client, APP_SUCCEEDED))
    }

    /// Gives the application's last attempt.
    fn listed(&self, client: &Output, status: FinalApplicationStatusProto) -> AttemptId {
        let job = client.stderr.split_whitespace().find(|word| word.starts_with("job_")).unwrap();
        let id: ApplicationId = job.replace("job", "application").parse().unwrap();
        let request = GetApplicationReportRequestProto { application_id: field(id), ..Default::default() };
        let report = wait_for(&format!("{id} to be listed as ended"), || {
            let answer = self.cluster.probe().try_call(GET_APPLICATION_REPORT, request.clone()).ok()?;
            answer
                .application_report
                .into_option()
                .filter(|it| it.final_application_status() != APP_UNDEFINED)
        });
        assert_eq!(report.final_application_status(), status, "{id}: {}", report.diagnostics());
        (&*report.currentApplicationAttemptId).into()
    }

    fn client(&self, language: Language, input: &str, output: &str) -> Client {
        let (cluster, reduces) = (self.cluster, "-Dmapreduce.job.reduces=3");
        let sample = |sample| cluster.hadoop(["jar", &cluster.install().jar(sample)]);
        match language {
            Language::Java => sample(Sample::Examples).args(["wordcount", reduces, input, output]),
            Language::Rust => {
                cluster.command(heddle()).args(["examples", "wordcount", reduces, input, output])
            }
            Language::Streaming => (sample(Sample::Streaming).args([reduces, "-files", "map.sh,reduce.sh"]))
                .args([
                    "-mapper",
                    "sh map.sh",
                    "-reducer",
                    "sh reduce.sh",
                    "-input",
                    input,
                    "-output",
                    output,
                ]),
        }
    }
}
