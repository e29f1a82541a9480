//! Sizes that cannot fit within each other.

use super::{Finding, Severity, Views};
use crate::keys::nodemanager::{MEMORY_MB, PMEM_CHECK, VCORES};
use crate::keys::scheduler::{MAXIMUM_MB, MAXIMUM_VCORES, MINIMUM_MB, MINIMUM_VCORES};
use crate::{Configuration, Key, heap_bytes};

/// The keys of one kind of MapReduce container.
struct Container {
    memory: &'static str,
    vcores: &'static str,
    /// The first of these that is set holds the options of its JVM.
    java_options: &'static [&'static str],
}

const MASTER: Container = Container {
    memory: "yarn.app.mapreduce.am.resource.mb",
    vcores: "yarn.app.mapreduce.am.resource.cpu-vcores",
    java_options: &["yarn.app.mapreduce.am.command-opts"],
};
const MAP: Container = Container {
    memory: "mapreduce.map.memory.mb",
    vcores: "mapreduce.map.cpu.vcores",
    java_options: &["mapreduce.map.java.opts", "mapred.child.java.opts"],
};
const REDUCE: Container = Container {
    memory: "mapreduce.reduce.memory.mb",
    vcores: "mapreduce.reduce.cpu.vcores",
    java_options: &["mapreduce.reduce.java.opts", "mapred.child.java.opts"],
};
const SORT_BUFFER: &str = "mapreduce.task.io.sort.mb";
/// A map task indexes its sort buffer with a Java `int`.
const MAX_SORT_BUFFER_MB: u64 = 2047;

/// A positive amount, and the key that gives it.
#[derive(Clone, Copy)]
struct Size<'a> {
    conf: &'a Configuration,
    name: &'static str,
    amount: u64,
    unit: &'static str,
}

impl<'a> Size<'a> {
    /// `None` for a value that means "automatic", or is no number.
    fn read(conf: &'a Configuration, name: &'static str, unit: &'static str) -> Option<Self> {
        let amount = conf.get(&Key::<u64>::named(name)).ok().filter(|&amount| amount > 0)?;
        Some(Self { conf, name, amount, unit })
    }

    fn heap(conf: &'a Configuration, container: &Container) -> Option<Self> {
        let name = *container.java_options.iter().find(|name| conf.raw(name).is_some())?;
        let bytes = heap_bytes(&conf.lookup(name).ok()??)?;
        Some(Self { conf, name, amount: bytes >> 20, unit: "MB of heap" })
    }

    fn is_set(&self) -> bool {
        self.conf.is_set_by_name(self.name)
    }

    fn describe(&self) -> String {
        let origin = self.conf.origin(self.name).map(|origin| format!(" ({origin})")).unwrap_or_default();
        format!("the {} {} of {}{origin}", self.amount, self.unit, self.conf.name_as_written(self.name))
    }
}

/// A finding if `size` exceeds `limit`, placed on a line that the site wrote.
fn exceeds(
    size: Option<Size>,
    limit: Option<Size>,
    severity: Severity,
    consequence: &str,
) -> Option<Finding> {
    let (size, limit) = size.zip(limit).filter(|(size, limit)| size.amount > limit.amount)?;
    let (blamed, relation, other) = if size.is_set() { (size, "more", limit) } else { (limit, "less", size) };
    let message =
        format!("{} {} is {relation} than {}; {consequence}", blamed.amount, blamed.unit, other.describe());
    Some(Finding::new(blamed.conf, severity, blamed.name, message))
}

pub(super) fn impossible(views: &Views) -> Vec<Finding> {
    let Views { resource_manager, node_manager, client, .. } = views;
    let containers = [MASTER, MAP, REDUCE];
    let mut findings = Vec::new();
    let mut compare =
        |size, limit, severity, consequence| findings.extend(exceeds(size, limit, severity, consequence));

    let resources = [
        (
            "MB",
            MINIMUM_MB.name(),
            MAXIMUM_MB.name(),
            MEMORY_MB.name(),
            containers.each_ref().map(|container| container.memory),
        ),
        (
            "vcores",
            MINIMUM_VCORES.name(),
            MAXIMUM_VCORES.name(),
            VCORES.name(),
            containers.each_ref().map(|container| container.vcores),
        ),
    ];
    for (unit, minimum, maximum, node, requests) in resources {
        let [minimum, maximum] = [minimum, maximum].map(|name| Size::read(resource_manager, name, unit));
        let node = Size::read(node_manager, node, unit);
        compare(minimum, maximum, Severity::Error, "the ResourceManager will not start");
        compare(minimum, node, Severity::Error, "the ResourceManager will turn this node away");
        for request in requests.map(|name| Size::read(client, name, unit)) {
            compare(request, maximum, Severity::Error, "MapReduce jobs will be refused");
            // Other nodes may be larger, so this is no error.
            compare(request, node, Severity::Warning, "such a container cannot run on this node");
        }
    }
    let (severity, consequence) = match node_manager.get(&PMEM_CHECK) {
        Ok(false) => (Severity::Warning, "the container can take memory that is promised to others"),
        _ => (Severity::Error, "the container is killed as its heap fills"),
    };
    for container in &containers {
        let memory = Size::read(client, container.memory, "MB");
        compare(Size::heap(client, container), memory, severity, consequence);
    }
    let sort_buffer = Size::read(client, SORT_BUFFER, "MB");
    let map_memory = Size::heap(client, &MAP).or_else(|| Size::read(client, MAP.memory, "MB"));
    compare(sort_buffer, map_memory, Severity::Error, "map tasks will run out of memory");
    if sort_buffer.is_some_and(|size| size.amount > MAX_SORT_BUFFER_MB) {
        let message = format!("map tasks fail with more than {MAX_SORT_BUFFER_MB} MB");
        findings.push(Finding::new(client, Severity::Error, SORT_BUFFER, message));
    }

    let numbers =
        containers.iter().flat_map(|container| [container.memory, container.vcores]).chain([SORT_BUFFER]);
    let not_numbers = numbers.filter_map(|name| client.get(&Key::<Option<i64>>::named(name)).err());
    findings.extend(not_numbers.map(Finding::from));
    findings
}
