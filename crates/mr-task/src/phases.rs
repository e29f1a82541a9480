//! The work of a map and of a reduce.

use std::sync::Arc;

use heddle_conf::keys::{job, job_task};
use heddle_mr_protocol::{Phase, Split, SplitData, TaskCounter, TaskKind, task_resource};
use heddle_mr_sort::{Collector, Placement, Shuffle, ShuffleSource, SortTask};
use tokio_util::task::AbortOnDropHandle;
use tracing::info;

use crate::attempt::Attempt;
use crate::{Input, JobError, MapOutput, Output, Work, localize};

impl Attempt<'_> {
    pub fn map(&mut self, split_file: &str, offset: u64) -> Result<(), JobError> {
        let split = self.read_split(split_file, offset)?;
        localize::name_split(&mut self.context.conf, &split);
        self.job.conf = Arc::new(self.context.conf.clone());
        let context = &self.context;
        if let SplitData::File(range) = &split.data {
            let place = format!("{}:{}+{}", range.path, range.start, range.length);
            // By these words mrjob finds the input of a failed map.
            info!("Processing split: {place}");
            context.set_status(&place);
        }

        let mut work = (self.runner.make_work)(context, &self.job)?;
        let mut input = Input::new(work.open_input(&split, &self.job)?, context);
        let partitions = context.conf().get(&job::REDUCES)?;
        if partitions == 0 {
            let mut output = Output::new(work.create_output(context, &self.job)?, context);
            work.map(&mut input, MapOutput::Direct(&mut output), context)?;
            return output.close();
        }
        let mut collector =
            Collector::new(context.conf(), self.sort_task(&*work)?, partitions, work.combiner(context)?)?;
        work.map(&mut input, MapOutput::Sorted { collector: &mut collector, partitions }, context)?;
        drop(input);
        self.report.enter(Phase::Sort);
        collector.finish()?;
        Ok(())
    }

    fn read_split(&self, file: &str, offset: u64) -> Result<Split, JobError> {
        let (split, size) = self.runner.splits.borrow_mut().read(&self.job.files, file, offset)?;
        self.context.task_counter(TaskCounter::SplitRawBytes).add(size.cast_signed());
        Ok(split)
    }

    pub fn reduce(&self, maps: u32) -> Result<(), JobError> {
        let (context, conf) = (&self.context, self.context.conf());
        let work = (self.runner.make_work)(context, &self.job)?;
        let report = Arc::downgrade(&self.report);
        let own_host = conf.environment().var("NM_HOST").unwrap_or_default().to_owned();
        let source = ShuffleSource {
            maps,
            secret: self.runner.shuffle_secret.clone(),
            container_bytes: u64::try_from(task_resource(conf, TaskKind::Reduce)?.memory_mb)?
                .saturating_mul(1 << 20),
            placement: if conf.get(&job_task::UBERIZED)? {
                Placement::Uber
            } else {
                Placement::Cluster { own_host }
            },
            read_ahead: self.runner.read_ahead.clone(),
            on_fetch_failure: Box::new(move |map| {
                report.upgrade().inspect(|report| report.add_fetch_failure(map));
            }),
        };
        let shuffle = Shuffle::new(conf, self.sort_task(&*work)?, source)?;
        let feed = self.report.feed.get_or_init(|| shuffle.feed()).clone();
        context.check()?;
        let events = self.runner.map_events.clone();
        let events = events.pass_on(self.runner.master.clone(), context.clone(), self.report.clone(), feed);
        let events = AbortOnDropHandle::new(self.runner.runtime.spawn(events));
        let mut groups = shuffle.run(work.combiner(context)?, work.grouping_order())?;
        drop(events);

        self.report.enter(Phase::Reduce);
        let mut output = Output::new(work.create_output(context, &self.job)?, context);
        work.reduce(&mut groups, &mut output, context)?;
        output.close()
    }

    fn sort_task(&self, work: &dyn Work) -> Result<SortTask, JobError> {
        Ok(SortTask {
            attempt: self.context.attempt(),
            local_dirs: self.context.conf().get(&job::LOCAL_DIRS)?,
            order: work.sort_order(),
            meter: self.report.meter.clone(),
        })
    }
}
