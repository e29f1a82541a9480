//! `ContainerResource_ID`: what each container has used, until a while after its end.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use heddle_conf::keys::nodemanager as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_records::{ContainerId, Millis, Resource, Spread};
use heddle_web::metrics::Bean;
use parking_lot::Mutex;

use crate::utilization::Utilization;

/// A node can end a thousand containers in a second.
const MOST_ENDED: usize = 1000;
/// For the percentiles of one container's memory or CPU.
const MOST_SAMPLES: usize = 256;

pub struct ContainerBeans {
    is_on: bool,
    shows_live: bool,
    retention: Duration,
    virtual_ratio: f64,
    vcores_per_processor: f32,
    live: Mutex<HashMap<ContainerId, Course>>,
    ended: Mutex<VecDeque<(Instant, ContainerId, Course)>>,
}

#[derive(Clone, Default)]
pub struct Course {
    pub pid: Option<i32>,
    pub size: Resource,
    pub localization: Duration,
    pub launch: Duration,
    start: Millis,
    finish: Millis,
    exit_status: i32,
    megabytes: Series,
    cpu_percent: Series,
    milli_vcores: Spread,
}

#[derive(Clone, Default)]
struct Series {
    spread: Spread,
    /// One of each `2 ^ thinnings` readings.
    samples: Vec<u64>,
    thinnings: u32,
}

impl ContainerBeans {
    pub fn new(conf: &Configuration, vcores_per_processor: f32) -> Result<Self, ConfError> {
        Ok(Self {
            is_on: conf.get(&keys::CONTAINER_METRICS)?,
            shows_live: conf.get(&keys::CONTAINER_METRICS_PERIOD)?.is_some_and(|period| !period.is_zero()),
            retention: conf.get(&keys::CONTAINER_METRICS_DELAY)?.unwrap_or_default(),
            virtual_ratio: conf.get(&keys::VMEM_RATIO)?,
            vcores_per_processor,
            live: Mutex::default(),
            ended: Mutex::default(),
        })
    }

    /// It may have begun already.
    pub fn begin(&self, id: ContainerId) {
        if self.is_on {
            self.live
                .lock()
                .entry(id)
                .or_insert_with(|| Course { start: Millis::now(), ..Course::default() });
        }
    }

    pub fn change(&self, id: ContainerId, change: impl FnOnce(&mut Course)) {
        self.live.lock().get_mut(&id).map(change);
    }

    pub fn count_usage(&self, id: ContainerId, used: Utilization) {
        self.change(id, |course| {
            course.megabytes.add(used.physical_bytes >> 20);
            course.cpu_percent.add((used.processors * 100.0) as u64);
            course.milli_vcores.add((used.processors * self.vcores_per_processor * 1000.0).floor().into());
        });
    }

    pub fn end(&self, id: ContainerId, exit_status: i32) {
        let Some(course) = self.live.lock().remove(&id) else { return };
        let mut ended = self.ended.lock();
        while ended.len() >= MOST_ENDED
            || ended.front().is_some_and(|(at, ..)| at.elapsed() >= self.retention)
        {
            ended.pop_front();
        }
        ended.push_back((Instant::now(), id, Course { finish: Millis::now(), exit_status, ..course }));
    }

    pub fn beans(&self) -> Vec<Bean> {
        // Copies, since the daemon's state waits for these locks.
        let (live, ended) = (self.live.lock().clone(), self.ended.lock().clone());
        let live = live.into_iter().map(|(id, course)| match self.shows_live {
            true => self.bean(id, course),
            false => Bean::informative(format!("ContainerResource_{id}")),
        });
        let ended = ended.into_iter().filter(|(at, ..)| at.elapsed() < self.retention);
        live.chain(ended.map(|(_, id, course)| self.bean(id, course))).collect()
    }

    fn bean(&self, id: ContainerId, course: Course) -> Bean {
        let mut bean = Bean::fleeting(format!("ContainerResource_{id}"));
        bean.tag("ContainerResource", id).tag("Context", "container");
        course.pid.into_iter().for_each(|pid| _ = bean.tag("ContainerPid", pid));
        for (name, histogram, unit, series) in [
            ("PMemUsageMBs", "PMemUsageMBHistogram", "MBs", course.megabytes),
            ("PCpuUsagePercent", "PCpuUsagePercentHistogram", "Percents", course.cpu_percent),
        ] {
            bean.spread(name, ["Usage", unit], series.spread).percentiles(
                histogram,
                ["Usage", unit],
                series.samples,
            );
        }
        bean.spread("MilliVcoreUsage", ["Usage", "MilliVcores"], course.milli_vcores);
        bean.gauge("pMemLimitMBs", course.size.memory_mb).gauge("vCoreLimit", course.size.vcores);
        bean.gauge("vMemLimitMBs", (course.size.memory_mb as f64 * self.virtual_ratio) as i64);
        bean.gauge("launchDurationMs", course.launch.as_millis());
        bean.gauge("localizationDurationMs", course.localization.as_millis());
        bean.gauge("StartTime", course.start.0).gauge("FinishTime", course.finish.0);
        bean.gauge("ExitCode", course.exit_status);
        bean
    }
}

impl Series {
    fn add(&mut self, value: u64) {
        if self.spread.count.trailing_zeros() >= self.thinnings {
            self.samples.push(value);
        }
        self.spread.add(value as f64);
        if self.samples.len() == MOST_SAMPLES {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.thinnings += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_stay_few_and_evenly_spread_over_a_long_life() {
        let mut series = Series::default();
        (0..10_000).for_each(|value| series.add(value));
        assert_eq!(series.samples, Vec::from_iter((0..10_000).step_by(64)));
        assert_eq!((series.spread.most, series.spread.deviation().round()), (9999.0, 2887.0));
    }
}
