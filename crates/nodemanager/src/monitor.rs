//! Holds containers to their size: through their cgroups, and by reading their processes in one pass over `/proc`.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_cgroups::{Cgroups, Group, OutOfMemory, Size};
use heddle_conf::{ConfError, Configuration};
use heddle_records::{ContainerId, Resource};
use parking_lot::Mutex;
use procfs::FromRead;
use procfs::process::SmapsRollup;
use rustix::process::Signal;
use tokio::sync::Notify;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;
use tracing::{info, warn};

use crate::executor::Executor;
use crate::memory::{Excess, MemoryChecks, MemoryWatch, Usage};
use crate::process::{Process, ProcessTable, Root};
use crate::settings::Settings;
use crate::shell::Shell;
use crate::state::Kill;
use crate::utilization::{ContainersMeter, Utilization};
use crate::web::ContainerBeans;

/// The kernel does not tell whom it has killed. So between passes, a container that it limits is read again whenever
/// a glance at its group shows that memory has moved by this part of its size.
const NOTABLE_CHANGE: u64 = 16;
const GLANCE_INTERVAL: Duration = Duration::from_millis(200);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Monitor {
    pub beans: ContainerBeans,
    cgroups: Option<Cgroups>,
    checks: MemoryChecks,
    executor: Executor,
    containers: Mutex<HashMap<ContainerId, Arc<Container>>>,
    last_pass: Mutex<Pass>,
    has_work: Notify,
    has_left_groups: Notify,
}

#[derive(Clone, Copy, Default)]
pub struct Pass {
    /// Of all containers.
    pub used: Utilization,
    /// How long all passes have taken, with this one.
    pub total_time: Duration,
}

struct Container {
    id: ContainerId,
    group: Option<Group>,
    /// Held only for moments: the daemon's state waits for it.
    wanted: Mutex<Wanted>,
    /// Held during I/O.
    seen: Mutex<Seen>,
}

#[derive(Clone, Copy)]
struct Wanted {
    size: Size,
    /// Present once it runs.
    root: Option<Root>,
}

#[derive(Default)]
struct Seen {
    /// What the group was last given, and whether the kernel took it.
    applied: Option<(Size, bool)>,
    watch: MemoryWatch,
    meter: ContainersMeter,
    held_bytes: u64,
    /// From the last reading before any kill by the kernel.
    usages: Vec<Usage>,
    largest_command: Option<(i32, String)>,
}

pub fn start_chores(shell: &Arc<Shell>, chores: &mut JoinSet<()>) {
    chores.spawn(sweep(shell.clone()));
    if let Some(interval) = shell.settings.metering.containers_interval {
        let shell = shell.clone();
        chores.spawn(shell.monitor.clone().run(interval, move |id, kill| enforce(&shell, id, &kill)));
    }
    if let Some(limits) = shell.settings.log_limits {
        chores.spawn(limits.enforce(shell.clone()));
    }
}

/// Ends a container that has exceeded a limit, unless it is ending already.
pub fn enforce(shell: &Shell, id: ContainerId, kill: &Kill) {
    shell.update(|node, now| {
        if node.saved_container(id).is_some_and(|(_, saved)| saved.killed_with.is_none()) {
            warn!("{}", kill.reason.lines().take(2).collect::<Vec<_>>().join(" "));
            node.kill(id, kill, now);
        }
    });
}

/// Removes the groups of containers that are not live, each once it is empty. It kills nothing: a process that this
/// daemon does not know may be another's.
async fn sweep(shell: Arc<Shell>) {
    while shell.monitor.cgroups.is_some() {
        let own = shell.clone();
        let remove = move || own.monitor.remove_left_over(|id| own.update(|node, _| node.is_live(id)));
        if spawn_blocking(remove).await.is_ok_and(|remaining| remaining == 0) {
            shell.monitor.has_left_groups.notified().await;
        }
        sleep(SWEEP_INTERVAL).await;
    }
}

impl Monitor {
    /// Readies the site's cgroups, if it uses any.
    pub fn open(conf: &Configuration, settings: &Settings) -> Result<Self, ConfError> {
        let asked =
            heddle_cgroups::Settings::read(conf, settings.hardware.cpus(conf)?, settings.capacity.vcores)?;
        let cgroups = Cgroups::open(conf, asked, settings.executor.is_per_user())?;
        let beans =
            ContainerBeans::new(conf, settings.capacity.vcores as f32 / settings.metering.processors)?;
        let (containers, last_pass, has_work, has_left_groups) = Default::default();
        let (checks, executor) = (MemoryChecks::read(conf)?, settings.executor.clone());
        Ok(Self { beans, cgroups, checks, executor, containers, last_pass, has_work, has_left_groups })
    }

    /// Makes the container's groups, and returns the files through which its first process joins them. Blocks.
    pub fn confine(&self, id: ContainerId, size: Resource) -> io::Result<Vec<PathBuf>> {
        let container = self.container(id, size);
        let Some(group) = &container.group else { return Ok(Vec::new()) };
        let mut seen = container.seen.lock();
        let files = group.create(size_of(size))?;
        seen.applied = Some((size_of(size), true));
        Ok(files)
    }

    /// Also takes over the groups of a container that an earlier daemon has started.
    pub fn watch(&self, id: ContainerId, root: Root, size: Resource) {
        self.container(id, size).wanted.lock().root = Some(root);
        self.beans.begin(id);
        self.beans.change(id, |course| course.pid = Some(root.pid));
        self.resize(id, size);
        self.has_work.notify_one();
    }

    pub fn resize(&self, id: ContainerId, size: Resource) {
        self.beans.change(id, |course| course.size = size);
        let Some(container) = self.containers.lock().get(&id).cloned() else { return };
        let mut wanted = container.wanted.lock();
        wanted.size = size_of(size);
        if container.group.is_some() && wanted.root.is_some() {
            let container = container.clone();
            spawn_blocking(move || container.settle(&mut container.seen.lock()));
        }
    }

    /// For a container whose processes have ended: whether the kernel has killed one for the container's memory.
    pub async fn kernels_verdict(&self, id: ContainerId) -> Option<Kill> {
        let container = self.containers.lock().get(&id).cloned()?;
        let (group, checks) = (container.group.clone()?, self.checks);
        let read = move || {
            if group.out_of_memory() == Some(OutOfMemory::Outside) {
                warn!(
                    "the kernel killed a process of {id}, which was within its size: the machine lacked memory"
                );
            }
            container.killed_by_kernel(&container.seen.lock(), checks)
        };
        spawn_blocking(read).await.ok()?
    }

    /// Ends the watch, kills what is left in the container's groups and removes them.
    pub async fn release(self: &Arc<Self>, id: ContainerId) {
        let container = self.containers.lock().remove(&id);
        let Some(group) = container.and_then(|container| container.group.clone()) else { return };
        let monitor = self.clone();
        let remove = move || {
            let kill = |pids: Vec<i32>| {
                monitor
                    .executor
                    .signal(&Vec::from_iter(pids.into_iter().filter_map(Process::read)), Signal::KILL);
            };
            if let Err(error) = group.destroy(kill) {
                warn!("{error}");
                monitor.has_left_groups.notify_one();
            }
        };
        _ = spawn_blocking(remove).await;
    }

    /// Each with its root process.
    pub fn running(&self) -> Vec<(ContainerId, i32)> {
        self.watched().into_iter().map(|(container, root)| (container.id, root.pid)).collect()
    }

    pub fn last_pass(&self) -> Pass {
        *self.last_pass.lock()
    }

    /// Calls `kill` for each container that outgrows its memory. Sleeps while there is none to watch.
    async fn run(self: Arc<Self>, interval: Duration, kill: impl Fn(ContainerId, Kill)) {
        let glances = self.cgroups.as_ref().is_some_and(Cgroups::limits_memory);
        let mut last_pass = Instant::now();
        loop {
            let until_pass = interval.saturating_sub(last_pass.elapsed());
            sleep(if glances { until_pass.min(GLANCE_INTERVAL) } else { until_pass }).await;
            if self.containers.lock().is_empty() {
                self.last_pass.lock().used = Utilization::default();
                self.has_work.notified().await;
                last_pass = Instant::now();
                continue;
            }
            let (monitor, elapsed) = (self.clone(), last_pass.elapsed());
            let verdicts = if elapsed < interval {
                spawn_blocking(move || monitor.glance())
            } else {
                last_pass = Instant::now();
                spawn_blocking(move || monitor.pass(elapsed))
            };
            for (id, verdict) in verdicts.await.unwrap_or_default() {
                kill(id, verdict);
            }
        }
    }

    /// Returns how many remain.
    fn remove_left_over(&self, is_live: impl Fn(ContainerId) -> bool) -> usize {
        let Some(cgroups) = &self.cgroups else { return 0 };
        let mut remaining = 0;
        for name in cgroups.names().iter().filter(|name| name.parse().is_ok_and(|id| !is_live(id))) {
            match cgroups.group(name).remove_if_empty() {
                Ok(()) => info!("removed the left-over cgroups of {name}"),
                Err(error) => {
                    warn!("{name} is not a live container here, yet its cgroup is in use: {error}");
                    remaining += 1;
                }
            }
        }
        remaining
    }

    fn pass(&self, elapsed: Duration) -> Vec<(ContainerId, Kill)> {
        let (began, containers, mut table) = (Instant::now(), self.watched(), ProcessTable::scan());
        let (mut verdicts, mut total) = (Vec::new(), Utilization::default());
        for (container, root) in containers {
            let usages = self.usages(table.take_container(root));
            verdicts.extend(container.judge(&usages, self.checks).map(|kill| (container.id, kill)));
            let used = container.seen.lock().meter.read(&usages, elapsed);
            self.beans.count_usage(container.id, used);
            total += used;
        }
        let mut pass = self.last_pass.lock();
        *pass = Pass { used: total, total_time: pass.total_time + began.elapsed() };
        verdicts
    }

    fn glance(&self) -> Vec<(ContainerId, Kill)> {
        let changed = self.watched().into_iter().filter(|(container, _)| container.has_notably_changed());
        let look = |(container, root): (Arc<Container>, Root)| {
            let usages = self.usages(ProcessTable::container(root));
            Some((container.id, container.remember(&mut container.seen.lock(), &usages, self.checks)?))
        };
        changed.filter_map(look).collect()
    }

    fn usages(&self, processes: Vec<Process>) -> Vec<Usage> {
        let usage = |process| Usage { physical_bytes: physical_bytes(&process, self.checks), process };
        processes.into_iter().map(usage).collect()
    }

    fn watched(&self) -> Vec<(Arc<Container>, Root)> {
        self.containers.lock().values().filter_map(|it| Some((it.clone(), it.wanted.lock().root?))).collect()
    }

    fn container(&self, id: ContainerId, size: Resource) -> Arc<Container> {
        let new = || Container {
            id,
            group: self.cgroups.as_ref().map(|cgroups| cgroups.group(&id.to_string())),
            wanted: Mutex::new(Wanted { size: size_of(size), root: None }),
            seen: Mutex::default(),
        };
        self.containers.lock().entry(id).or_insert_with(|| Arc::new(new())).clone()
    }
}

impl Container {
    fn limit_bytes(&self) -> u64 {
        u64::try_from(self.wanted.lock().size.memory_mb).unwrap_or(0).saturating_mul(1 << 20)
    }

    /// Brings the group to the wanted size. Returns whether the kernel now holds the container to its memory.
    fn settle(&self, seen: &mut Seen) -> bool {
        let Some(group) = &self.group else { return false };
        let size = self.wanted.lock().size;
        if seen.applied != Some((size, true)) {
            let result = group.resize(size);
            let is_news = seen.applied.replace((size, result.is_ok())) != seen.applied;
            match result {
                Err(error) if is_news && error.kind() != io::ErrorKind::NotFound => {
                    warn!("cannot resize {}, so its memory is polled: {error}", self.id);
                }
                _ => {}
            }
        }
        group.limits_memory() && seen.applied == Some((size, true))
    }

    fn judge(&self, usages: &[Usage], checks: MemoryChecks) -> Option<Kill> {
        let mut seen = self.seen.lock();
        // The sum over processes counts shared pages many times, so the kernel's judgement replaces it.
        let polled = MemoryChecks { physical: !self.settle(&mut seen) && checks.physical, ..checks };
        self.remember(&mut seen, usages, checks).or_else(|| {
            let excess = seen.watch.judge(polled, self.limit_bytes(), usages)?;
            Some(excess.into_kill(self.id, usages, command_line))
        })
    }

    fn has_notably_changed(&self) -> bool {
        let Some(held) = self.group.as_ref().and_then(Group::held_bytes) else { return false };
        let mut seen = self.seen.lock();
        let is_notable = held.abs_diff(seen.held_bytes) > self.limit_bytes() / NOTABLE_CHANGE;
        if is_notable {
            seen.held_bytes = held;
        }
        is_notable
    }

    /// Keeps a reading for the report of a later kill by the kernel, unless there has been one already.
    fn remember(&self, seen: &mut Seen, usages: &[Usage], checks: MemoryChecks) -> Option<Kill> {
        self.group.as_ref().filter(|group| group.limits_memory())?;
        let largest = usages.iter().max_by_key(|usage| usage.physical_bytes)?.process.pid;
        let command = command_line(largest);
        // Asked last, so that nothing kept was read from a dying process.
        let verdict = self.killed_by_kernel(seen, checks);
        if verdict.is_none() {
            (seen.usages, seen.largest_command) = (usages.to_vec(), Some((largest, command)));
        }
        verdict
    }

    fn killed_by_kernel(&self, seen: &Seen, checks: MemoryChecks) -> Option<Kill> {
        let OutOfMemory::AtLimit { peak_bytes } = self.group.as_ref()?.out_of_memory()? else { return None };
        let command = |pid| match &seen.largest_command {
            Some((largest, command)) if *largest == pid => command.clone(),
            _ => command_line(pid),
        };
        let excess = Excess::by_kernel(checks, self.limit_bytes(), peak_bytes, &seen.usages);
        Some(excess.into_kill(self.id, &seen.usages, command))
    }
}

fn size_of(resource: Resource) -> Size {
    Size { memory_mb: resource.memory_mb, vcores: resource.vcores }
}

fn physical_bytes(process: &Process, checks: MemoryChecks) -> u64 {
    let anonymous = || {
        let rollup = SmapsRollup::from_file(format!("/proc/{}/smaps_rollup", process.pid)).ok()?;
        rollup.memory_map_rollup.0.first()?.extension.map.get("Anonymous").copied()
    };
    (checks.anonymous_only.then(anonymous).flatten()).unwrap_or(process.resident_pages * procfs::page_size())
}

fn command_line(pid: i32) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default())
        .replace('\0', " ")
}
