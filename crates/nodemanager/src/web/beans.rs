//! `NodeManagerMetrics` and `ShuffleMetrics`.

use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;

use heddle_records::Resource;
use heddle_web::metrics::{Bean, MILLIS, Metrics, user_bean};
use parking_lot::Mutex;

use super::Web;
use crate::shell::Shell;
use crate::state::Stage;
use crate::utilization::NodeMeter;

pub fn metrics(web: &Arc<Web>) -> Metrics {
    let (for_node, for_rest, meter) = (web.clone(), web.clone(), Arc::new(Mutex::new(NodeMeter::default())));
    let of_node = move || {
        let (web, meter) = (for_node.clone(), meter.clone());
        let read = move |shell: &Shell| node_bean(shell, &mut meter.lock());
        async move { web.on_disk(read).await.into_iter().collect() }
    };
    let of_rest = move || {
        let mut daemon = Bean::informative("NodeManager");
        daemon.flag("SecurityEnabled", for_rest.shell.settings.is_secure);
        let always = [daemon, user_bean(for_rest.settings.groups.timing())];
        let shell = &for_rest.shell;
        ready(always.into_iter().chain(shuffle_bean(shell)).chain(shell.monitor.beans.beans()).collect())
    };
    Metrics::new("NodeManager").with(of_node).with(of_rest)
}

/// Blocks.
fn node_bean(shell: &Shell, meter: &mut NodeMeter) -> Bean {
    let mut bean = Bean::new("NodeManagerMetrics", "NodeManagerMetrics");
    bean.tag("Context", "yarn");
    add_containers(&mut bean, shell);
    add_history(&mut bean, shell);
    add_disks(&mut bean, shell);
    let (pass, cleanup) = (shell.monitor.last_pass(), shell.localizer.last_cleanup());
    bean.gauge("ContainersMonitorCostTime", pass.total_time.as_millis());
    bean.gauge("CacheSizeBeforeClean", cleanup.size_before);
    bean.gauge("PublicBytesDeleted", cleanup.public_bytes)
        .gauge("PrivateBytesDeleted", cleanup.private_bytes);
    bean.gauge("TotalBytesDeleted", cleanup.public_bytes + cleanup.private_bytes);
    let machine = shell.settings.metering.node_interval.and_then(|interval| meter.read(interval));
    for (whose, used) in [("Container", pass.used), ("Node", machine.unwrap_or_default())] {
        bean.gauge(format!("{whose}UsedMemGB"), used.physical_bytes >> 30);
        bean.gauge(format!("{whose}UsedVMemGB"), used.virtual_bytes >> 30);
        bean.float(format!("{whose}CpuUtilization"), used.processors);
    }
    // Heddle neither upgrades, pauses nor queues containers, and has neither opportunistic ones nor GPUs.
    bean.counter("ContainersRolledBackOnFailure", 0).float("NodeGpuUtilization", 0.0);
    for name in [
        "ContainersReIniting",
        "ContainersPaused",
        "ContainersGuaranteedQueued",
        "ContainersOpportunisticQueued",
        "AllocatedOpportunisticGB",
        "AllocatedOpportunisticVCores",
        "RunningOpportunisticContainers",
    ] {
        bean.gauge(name, 0);
    }
    bean
}

fn add_containers(bean: &mut Bean, shell: &Shell) {
    let (mut live, applications) =
        shell.update(|node, _| (node.container_views(), node.application_views().len()));
    live.retain(|view| view.stage != Stage::Done);
    let preparing = live.iter().filter(|view| view.stage == Stage::Localizing).count();
    let allocated = live.iter().fold(Resource::default(), |sum, view| sum + view.size);
    let available = shell.settings.capacity - allocated;
    bean.gauge("ContainersIniting", preparing).gauge("ContainersRunning", live.len() - preparing);
    bean.gauge("AllocatedContainers", live.len()).gauge("ApplicationsRunning", applications);
    bean.gauge("AllocatedGB", (allocated.memory_mb + 1023) >> 10)
        .gauge("AvailableGB", available.memory_mb >> 10);
    bean.gauge("AllocatedVCores", allocated.vcores).gauge("AvailableVCores", available.vcores);
}

fn add_history(bean: &mut Bean, shell: &Shell) {
    let counts = *shell.tally.counts();
    bean.counter("ContainersLaunched", counts.admitted).counter("ContainersCompleted", counts.completed);
    bean.counter("ContainersFailed", counts.failed).counter("ContainersKilled", counts.killed);
    bean.timing("ContainerLaunchDuration", counts.launches, MILLIS);
    bean.timing("LocalizationDurationMillis", counts.localizations, MILLIS);
    let (hits, misses) = (counts.hits, counts.misses);
    for (unit, hits, misses) in [("Bytes", hits.bytes, misses.bytes), ("Files", hits.files, misses.files)] {
        bean.counter(format!("LocalizedCacheHit{unit}"), hits)
            .counter(format!("LocalizedCacheMiss{unit}"), misses);
        bean.gauge(format!("LocalizedCacheHit{unit}Ratio"), percent(hits, hits + misses));
    }
}

fn add_disks(bean: &mut Bean, shell: &Shell) {
    let (disks, settings) = (shell.health.disks(), &shell.settings);
    for (kind, all, good) in
        [("Local", &settings.local_dirs, disks.local.good()), ("Log", &settings.log_dirs, disks.log.good())]
    {
        bean.gauge(format!("Bad{kind}Dirs"), all.len().saturating_sub(good.len()));
        bean.gauge(format!("Good{kind}DirsDiskUtilizationPerc"), percent_used(&good));
    }
}

fn percent_used(folders: &[PathBuf]) -> u64 {
    let (total, free) = folders.iter().flat_map(rustix::fs::statvfs).fold((0, 0), |(total, free), disk| {
        (total + disk.f_blocks * disk.f_frsize, free + disk.f_bavail * disk.f_frsize)
    });
    percent(total.saturating_sub(free), total)
}

fn percent(part: u64, whole: u64) -> u64 {
    (u128::from(part) * 100).checked_div(whole.into()).unwrap_or(0) as u64
}

fn shuffle_bean(shell: &Shell) -> Option<Bean> {
    let (traffic, mut bean) =
        (shell.services.shuffle()?.traffic(), Bean::new("ShuffleMetrics", "ShuffleMetrics"));
    bean.tag("Context", "mapred").counter("ShuffleOutputBytes", traffic.bytes);
    bean.counter("ShuffleOutputsFailed", traffic.failed).counter("ShuffleOutputsOK", traffic.sent);
    bean.gauge("ShuffleConnections", traffic.connections);
    Some(bean)
}
