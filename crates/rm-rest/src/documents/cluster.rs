//! The ResourceManager, and the cluster as a whole.

use hadoop_protos::yarn::YarnClusterMetricsProto;
use heddle_records::Resource;
use heddle_scheduler::{ClusterUsage, QueueReport};
use heddle_web::Document;

use super::Members;

/// What Hadoop gives for how busy its scheduler is, where it does not measure that.
pub(super) const NOT_MEASURED: i32 = -1;

pub struct InfoView<'a> {
    pub started: i64,
    pub is_active: bool,
    pub store_class: &'a str,
    /// How the election stands, if there is one.
    pub election: Option<String>,
}

pub struct MetricsView {
    /// Of the root queue, whose amounts are those of the default partition.
    pub root: QueueReport,
    pub nodes: YarnClusterMetricsProto,
    /// What the nodes have measured, with processor time in their vcores.
    pub utilized: Resource,
    pub grants_a_second: u64,
    /// Under the Capacity scheduler: the usage of all partitions, and what is reserved in them.
    pub all_partitions: Option<(ClusterUsage, Resource)>,
}

pub fn info(out: &mut Document, info: InfoView) {
    out.plain("id", info.started).plain("startedOn", info.started).text("state", "STARTED");
    out.text("haState", if info.is_active { "ACTIVE" } else { "STANDBY" });
    out.text("rmStateStoreName", info.store_class);
    out.version("resourceManager").version("hadoop");
    let no_election = "Could not find leader elector. Verify both HA and automatic failover are enabled.";
    out.text("haZooKeeperConnectionState", info.election.as_deref().unwrap_or(no_election));
}

/// `backlog` counts the calls that wait for the scheduler.
pub fn metrics(out: &mut Document, view: &MetricsView, backlog: usize) {
    let MetricsView { root, nodes, utilized, grants_a_second, all_partitions } = view;
    let (counts, total) = (root.applications, root.partitions[0].total);
    let set_aside = if all_partitions.is_some() { root.reserved } else { Resource::ZERO };
    let available = (total - root.allocated - set_aside).max(Resource::ZERO);
    out.plain("appsSubmitted", counts.submitted).plain("appsCompleted", counts.completed);
    out.plain("appsPending", counts.pending).plain("appsRunning", counts.running);
    out.plain("appsFailed", counts.failed).plain("appsKilled", counts.killed);
    for (dimension, unit) in ["MB", "VirtualCores"].into_iter().enumerate() {
        let amounts = [
            ("reserved", root.reserved),
            ("available", available),
            ("allocated", root.allocated),
            ("pending", root.pending),
        ];
        for (name, amount) in amounts {
            out.plain(&format!("{name}{unit}"), amount[dimension]);
        }
    }
    out.plain("containersAllocated", root.allocated_containers);
    out.plain("containersReserved", root.reserved_containers)
        .plain("containersPending", root.pending_containers);
    out.plain("totalMB", total.memory_mb).plain("utilizedMB", utilized.memory_mb);
    out.plain("totalVirtualCores", total.vcores).plain("utilizedVirtualCores", utilized.vcores);
    let percent = utilized.zip(total, |part, whole| part.saturating_mul(100).checked_div(whole).unwrap_or(0));
    out.plain("utilizedMBPercent", percent.memory_mb).plain("utilizedVirtualCoresPercent", percent.vcores);
    out.plain("rmSchedulerBusyPercent", NOT_MEASURED);
    let by_state = [
        ("lostNodes", nodes.num_lost_nms()),
        ("unhealthyNodes", nodes.num_unhealthy_nms()),
        ("decommissioningNodes", nodes.num_decommissioning_nms()),
        ("decommissionedNodes", nodes.num_decommissioned_nms()),
        ("rebootedNodes", nodes.num_rebooted_nms()),
        ("activeNodes", nodes.num_active_nms()),
        ("shutdownNodes", nodes.num_shutdown_nms()),
    ];
    out.plain("totalNodes", by_state.iter().map(|(_, count)| count).sum::<i32>());
    for (name, count) in by_state {
        out.plain(name, count);
    }
    out.plain("containerAssignedPerSecond", grants_a_second);
    if let Some((usage, reserved)) = *all_partitions {
        out.amount("totalUsedResourcesAcrossPartition", usage.used);
        out.amount("totalClusterResourcesAcrossPartition", usage.total);
        out.amount("totalReservedResourcesAcrossPartition", reserved);
    }
    out.plain(
        "totalAllocatedContainersAcrossPartition",
        all_partitions.map_or(0, |(usage, _)| usage.containers),
    );
    out.plain("crossPartitionMetricsAvailable", all_partitions.is_some());
    // Heddle has one queue of events, where Hadoop has two.
    out.plain("rmEventQueueSize", 0).plain("schedulerEventQueueSize", backlog);
}
