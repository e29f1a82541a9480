//! A master that hands out a fixed list of tasks and records what it is told, and a job that a test can script.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use heddle_conf::Configuration;
use heddle_formats::KeyOrder;
use heddle_formats::writable::{Kind, Text, Writable};
use heddle_mr_io::{InputFormat, JobFiles, RecordReader, RecordWriter, input_format_of, output_format_of};
use heddle_mr_protocol::umbilical::{Failure, Feedback, JvmTask, Task, TaskWork, Umbilical, router};
use heddle_mr_protocol::*;
use heddle_mr_sort::{Combiner, Groups};
use heddle_mr_task::{Context, Input, JobError, MapOutput, Output, TaskError, Work, run_in_process};
use heddle_rpc::{RemoteException, Server};
use heddle_security::Credentials;
use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

type Answer<T> = Result<T, RemoteException>;

#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Ping,
    Status(Box<TaskStatus>),
    CommitPending,
    CanCommit(bool),
    Done(TaskAttemptId),
    Fail(String),
}

#[derive(Default)]
pub struct State {
    pub tasks: VecDeque<Task>,
    pub calls: Vec<Call>,
    pub commit_refusals: u32,
    pub disowns: bool,
    pub events_given: usize,
}

#[derive(Default)]
pub struct Master(Mutex<State>);

impl Master {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    fn note(&self, call: Call) -> Answer<()> {
        self.state().calls.push(call);
        Ok(())
    }
}

impl Umbilical for Master {
    async fn get_task(&self, _: JvmId) -> Answer<Option<JvmTask>> {
        Ok(Some(self.state().tasks.pop_front().map_or(JvmTask::Exit, JvmTask::Run)))
    }

    async fn status_update(&self, _: TaskAttemptId, status: Option<TaskStatus>) -> Answer<Feedback> {
        self.note(status.map_or(Call::Ping, |status| Call::Status(status.into())))?;
        Ok(Feedback { task_found: !self.state().disowns })
    }

    async fn report_diagnostics(&self, _: TaskAttemptId, _: String) -> Answer<()> {
        Ok(())
    }

    async fn commit_pending(&self, _: TaskStatus) -> Answer<()> {
        self.note(Call::CommitPending)
    }

    async fn can_commit(&self, _: TaskAttemptId) -> Answer<bool> {
        let refusals = self.state().commit_refusals;
        self.state().commit_refusals = refusals.saturating_sub(1);
        self.note(Call::CanCommit(refusals == 0)).map(|()| refusals == 0)
    }

    async fn done(&self, attempt: TaskAttemptId) -> Answer<()> {
        self.note(Call::Done(attempt))
    }

    async fn fail(&self, _: TaskAttemptId, _: Failure, message: String) -> Answer<()> {
        self.note(Call::Fail(message))
    }

    async fn map_events(&self, _: TaskAttemptId, from: u32, _: u32) -> Answer<Vec<CompletionEvent>> {
        let event = |call: &Call| match *call {
            Call::Done(attempt) if attempt.kind() == TaskKind::Map => Some(CompletionEvent {
                id: 0,
                attempt,
                status: CompletionStatus::Succeeded,
                address: "http://localhost:0".into(),
                run_time_millis: 0,
            }),
            _ => None,
        };
        let state = &mut *self.state();
        let events = Vec::from_iter(state.calls.iter().filter_map(event).skip(from as usize));
        state.events_given += events.len();
        Ok(events)
    }
}

pub struct Rig {
    pub master: Arc<Master>,
    pub conf: Configuration,
    folder: TempDir,
    /// Tasks run in the process's working folder.
    _turn: MutexGuard<'static, ()>,
}

impl Rig {
    /// One map for each text, and then the reduces.
    pub fn new(texts: &[&str], reduces: u32) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let folder = TempDir::new().unwrap();
        let path = |name: &str| format!("{}/{name}", folder.path().display());
        fs::create_dir_all(path("container/tmp")).unwrap();
        fs::write(path("container/cached"), "").unwrap();
        std::env::set_current_dir(path("container")).unwrap();

        let split = |(index, text): (usize, &&str)| {
            fs::write(path(&format!("in{index}")), text).unwrap();
            let range = FileRange {
                path: format!("file:{}", path(&format!("in{index}"))),
                start: 0,
                length: text.len() as u64,
            };
            Split { data: SplitData::File(range), hosts: Vec::new() }
        };
        let files = SplitFiles::of(&texts.iter().enumerate().map(split).collect::<Vec<_>>(), 0);
        fs::write(path("job.split"), files.splits).unwrap();
        let task = |kind, index, work| Task {
            attempt: job().task(kind, index).attempt(0),
            user: "alice".into(),
            work,
            spill_key: None,
        };
        let maps = (0..).zip(SplitInfo::read_all(&files.info).unwrap()).map(|(index, info)| {
            task(
                TaskKind::Map,
                index,
                TaskWork::Map { split_file: path("job.split"), split_offset: info.offset },
            )
        });
        let reduce = |index| task(TaskKind::Reduce, index, TaskWork::Reduce { maps: texts.len() as u32 });
        let state = State { tasks: maps.chain((0..reduces).map(reduce)).collect(), ..State::default() };

        let conf = Configuration::from_pairs([
            ("mapreduce.job.reduces", reduces.to_string()),
            ("mapreduce.cluster.local.dir", path("local")),
            ("mapreduce.output.fileoutputformat.outputdir", path("out")),
            ("mapreduce.task.uberized", "true".into()),
        ]);
        Self { master: Arc::new(Master(state.into())), conf, folder, _turn }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs the tasks of a job that counts equal lines. `after_map` is called as each map ends.
    pub fn run(
        &self,
        after_map: impl Fn(&Context) -> Result<(), JobError> + 'static,
    ) -> Result<(), TaskError> {
        let (runtime, token) = (tokio::runtime::Runtime::new().unwrap(), JobToken::generate(job()));
        let server = runtime.block_on(Server::bind("127.0.0.1:0", Default::default())).unwrap();
        let (umbilical, mut credentials) = (server.local_addr().to_string(), Credentials::default());
        runtime.spawn(server.serve(
            router(self.master.clone(), heddle_rpc::Authentication::token(token.clone())),
            CancellationToken::new(),
        ));
        token.add_to(&mut credentials);
        let attempt = self.master.state().tasks[0].attempt;
        let launch = TaskLaunch { umbilical, attempt, jvm_id: 2, credentials, conf: self.conf.clone() };
        let after_map = Arc::new(after_map);
        run_in_process(launch, &|_, _| Ok(Box::new(CountLines(after_map.clone()))))
    }
}

fn job() -> JobId {
    "job_1_0001".parse().unwrap()
}

struct CountLines<F>(Arc<F>);

impl<F: Fn(&Context) -> Result<(), JobError>> Work for CountLines<F> {
    fn open_input(&mut self, split: &Split, job: &JobFiles) -> Result<Box<dyn RecordReader>, JobError> {
        Ok(input_format_of(&job.conf)?.open(split, job)?)
    }

    fn sort_order(&self) -> Arc<dyn KeyOrder> {
        Arc::new(Kind::Text)
    }

    fn grouping_order(&self) -> Option<Arc<dyn KeyOrder>> {
        None
    }

    fn combiner<'a>(&'a self, _: &'a Context) -> Result<Combiner<'a>, JobError> {
        Ok(Combiner::None)
    }

    fn create_output(&self, context: &Context, job: &JobFiles) -> Result<Box<dyn RecordWriter>, JobError> {
        Ok(output_format_of(&job.conf, Kind::Text, Kind::Text)?.create(context.attempt(), job)?)
    }

    fn map(
        &self,
        input: &mut Input,
        mut output: MapOutput<'_, '_>,
        context: &Context,
    ) -> Result<(), JobError> {
        while let Some((_, line)) = input.next()? {
            match &mut output {
                MapOutput::Sorted { collector, .. } => collector.collect(0, line, line)?,
                MapOutput::Direct(output) => output.write(line, line)?,
            }
        }
        self.0(context)
    }

    fn reduce(&self, groups: &mut Groups<'_>, output: &mut Output, _: &Context) -> Result<(), JobError> {
        while groups.next_key()?.is_some() {
            let mut count = 0;
            while groups.next_value()?.is_some() {
                count += 1;
            }
            output.write(groups.first_key(), &Text::to_bytes(&count.to_string().as_bytes()))?;
        }
        Ok(())
    }
}
