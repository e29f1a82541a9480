//! A test's tasks, one after another.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, mpsc};

use heddle_conf::keys::{job, job_files};
use heddle_mr_io::{FileCommitter, JobFiles};
use heddle_mr_protocol::{CompletionEvent, CompletionStatus, JobId, Split, TaskAttemptId, TaskKind};
use heddle_mr_sort::{Collector, Meter, Placement, ReadAhead, Shuffle, ShuffleSource, SortTask};
use heddle_mr_task::{Context, Input, MapOutput, Output, Work, name_attempt, name_split};

use super::memory::{Pair, Reader, Tee};
use super::{JobTest, Outcome, Source, TestInput};
use crate::job::TaskWork;
use crate::{Counters, Files, Job, Plan, Result};

const JOB: &str = "job_0_0001";
const REDUCE_BYTES: u64 = 1 << 30;

enum MapInput {
    Split(Split),
    Records(Vec<Pair>),
}

struct Runner<'a> {
    plan: Plan,
    folder: &'a Path,
    files: Files,
    reduces: u32,
    written: mpsc::Sender<Pair>,
    counters: Counters,
    output: BTreeMap<String, Vec<u8>>,
}

pub fn run(test: JobTest) -> Result<Outcome> {
    let JobTest { plan, mut conf, inputs, cache, sample } = test;
    let folder = tempfile::tempdir()?;
    for (name, content) in cache {
        write(&folder.path().join("cache").join(name), &content)?;
    }
    conf.set(job_files::OUTPUT.name(), folder.path().join("output").display());
    let job = plan(&conf)?;
    job.configure(&mut conf, sample)?;
    job.check_input_names(inputs.iter().map(|(name, _)| name.as_str()))?;

    let runtime = crate::client::runtime()?;
    let files = Files::connect(&conf, &runtime)?;
    job.output.check(&files)?;
    let maps = map_inputs(&job, inputs, &files, folder.path())?;
    let (written, records) = mpsc::channel();
    let reduces = conf.0.get(&job::REDUCES)?;
    let (counters, output) = Default::default();
    let mut runner = Runner { plan, folder: folder.path(), files, reduces, written, counters, output };
    let maps = (0..).zip(maps).map(|(index, (input, source))| runner.map(index, input, source));
    let maps = maps.collect::<Result<Vec<_>>>()?;
    (0..reduces).try_for_each(|index| runner.reduce(index, &maps))?;
    let records = records.try_iter().collect();
    Ok(Outcome { counters: runner.counters, files: runner.output, records, types: job.output.types() })
}

fn write(file: &Path, content: &[u8]) -> Result {
    file.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(file, content)?)
}

/// What each map reads, with the number of its input.
fn map_inputs(
    job: &Job,
    mut given: Vec<(String, TestInput)>,
    files: &Files,
    folder: &Path,
) -> Result<Vec<(usize, MapInput)>> {
    let mut maps = Vec::new();
    for (number, input) in job.readings().enumerate() {
        let (mut paths, maps_before) = (Vec::new(), maps.len());
        for (_, TestInput(source)) in given.extract_if(.., |(name, _)| name == input.name) {
            match source {
                Source::Records(types, records) => {
                    input.types.expect(types)?;
                    maps.push((number, MapInput::Records(records)));
                }
                Source::File(content) => {
                    let file = folder.join(format!("input-{number}/file-{}", paths.len()));
                    write(&file, &content)?;
                    paths.push(file.display().to_string());
                }
            }
        }
        if !paths.is_empty() || maps.len() == maps_before {
            maps.extend(
                input.splits(files, &paths)?.into_iter().map(|split| (number, MapInput::Split(split))),
            );
        }
    }
    Ok(maps)
}

struct Attempt {
    context: Context,
    files: JobFiles,
    work: TaskWork,
    sort: SortTask,
}

impl Runner<'_> {
    fn map(&mut self, index: u32, input: usize, source: MapInput) -> Result<TaskAttemptId> {
        let split = if let MapInput::Split(split) = &source { Some(split) } else { None };
        let mut attempt = self.start(TaskKind::Map, index, split)?;
        attempt.work.input = input;
        let reader = match source {
            MapInput::Split(split) => attempt.work.open(input, &split)?,
            MapInput::Records(records) => Box::new(Reader::new(records)),
        };
        let Attempt { context, work, sort, .. } = &attempt;
        let mut input = Input::new(reader, context);
        if self.reduces == 0 {
            let mut output = self.create_output(&attempt)?;
            work.map(&mut input, MapOutput::Direct(&mut output), context)?;
            output.close()?;
        } else {
            let mut collector =
                Collector::new(context.conf(), sort.clone(), self.reduces, work.combiner(context)?)?;
            work.map(
                &mut input,
                MapOutput::Sorted { collector: &mut collector, partitions: self.reduces },
                context,
            )?;
            collector.finish()?;
        }
        self.finish(&attempt)?;
        Ok(context.attempt())
    }

    fn reduce(&mut self, index: u32, maps: &[TaskAttemptId]) -> Result {
        let attempt = self.start(TaskKind::Reduce, index, None)?;
        let Attempt { context, work, sort, .. } = &attempt;
        let source = ShuffleSource {
            maps: maps.len().try_into()?,
            secret: Default::default(),
            container_bytes: REDUCE_BYTES,
            placement: Placement::Uber,
            read_ahead: ReadAhead::default(),
            on_fetch_failure: Box::new(|_| {}),
        };
        let shuffle = Shuffle::new(context.conf(), sort.clone(), source)?;
        for (id, &attempt) in (0..).zip(maps) {
            let (status, address) = (CompletionStatus::Succeeded, String::new());
            shuffle.feed().events(&[CompletionEvent { id, attempt, status, address, run_time_millis: 0 }]);
        }
        let mut groups = shuffle.run(work.combiner(context)?, work.grouping_order())?;
        let mut output = self.create_output(&attempt)?;
        work.reduce(&mut groups, &mut output, context)?;
        output.close()?;
        drop(groups);
        self.finish(&attempt)
    }

    fn start(&self, kind: TaskKind, index: u32, split: Option<&Split>) -> Result<Attempt> {
        let attempt = JOB.parse::<JobId>()?.task(kind, index).attempt(0);
        let mut conf = self.files.conf().0.clone();
        name_attempt(&mut conf, attempt);
        split.inspect(|split| name_split(&mut conf, split));
        let files = JobFiles::new(Arc::new(conf.clone()), self.files.job.files.clone());
        let context = Context::detached(conf, attempt, self.folder.join("cache"))?;
        let work = TaskWork::new(self.plan, &context, &files)?;
        let local_dirs = vec![self.folder.join("local")];
        let sort = SortTask { attempt, local_dirs, order: work.sort_order(), meter: Meter::default() };
        Ok(Attempt { context, files, work, sort })
    }

    fn create_output(&self, attempt: &Attempt) -> Result<Output> {
        let writer = attempt.work.create_output(&attempt.context, &attempt.files)?;
        Ok(Output::new(Box::new(Tee { writer, copies: self.written.clone() }), &attempt.context))
    }

    fn finish(&mut self, attempt: &Attempt) -> Result {
        attempt.context.check()?;
        self.counters.add_all(&attempt.context.counters());
        self.counters.add_all(&attempt.sort.meter.counters());
        let folder = FileCommitter::new(&attempt.files)?.work_folder(attempt.context.attempt())?;
        let Some(folder) = folder.filter(|folder| Path::new(folder.path()).exists()) else { return Ok(()) };
        for file in walkdir::WalkDir::new(folder.path()) {
            let file = file?;
            // The hidden ones hold checksums.
            if file.file_type().is_file() && !file.file_name().as_encoded_bytes().starts_with(b".") {
                let name = file.path().strip_prefix(folder.path())?.display().to_string();
                self.output.insert(name, fs::read(file.path())?);
            }
        }
        Ok(())
    }
}
