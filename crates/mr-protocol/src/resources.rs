//! The size of a job's containers.

use heddle_conf::keys::job;
use heddle_conf::{ConfError, Configuration, Key, heap_bytes};
use heddle_records::Resource;

use crate::TaskKind;

const DEFAULT_TASK_MB: i64 = 1024;
const DEFAULT_HEAP_RATIO: f32 = 0.8;

/// What a task's container asks for. Where no key gives its memory, that follows from its Java heap.
pub fn task_resource(conf: &Configuration, kind: TaskKind) -> Result<Resource, ConfError> {
    let (memory, vcores, by_type) = match kind {
        TaskKind::Map => (&job::MAP_MEMORY_MB, &job::MAP_VCORES, &job::MAP_RESOURCE),
        TaskKind::Reduce => (&job::REDUCE_MEMORY_MB, &job::REDUCE_VCORES, &job::REDUCE_RESOURCE),
    };
    let memory_mb = match conf.get(memory)?.filter(|&mb| mb > 0) {
        Some(mb) => mb.try_into().unwrap_or(i64::MAX),
        None => {
            let ratio = heap_ratio(conf)?;
            let around = |heap_mb: u64| (heap_mb as f32 / ratio).ceil() as i64;
            let heap_mb = heap_bytes(&java_options(conf, kind)?).map(|bytes| bytes >> 20);
            heap_mb.filter(|&mb| mb > 0).map_or(DEFAULT_TASK_MB, around)
        }
    };
    overridden(conf, by_type, Resource::new(memory_mb, conf.get(vcores)?.into()))
}

/// The share of a task's container that is for its heap.
pub fn heap_ratio(conf: &Configuration) -> Result<f32, ConfError> {
    let ratio = conf.get(&job::HEAP_RATIO)?;
    Ok(if ratio > 0.0 && ratio <= 1.0 { ratio } else { DEFAULT_HEAP_RATIO })
}

/// What the master's container asks for.
pub fn master_resource(conf: &Configuration) -> Result<Resource, ConfError> {
    let memory_mb = conf.get(&job::MASTER_MEMORY_MB)?.try_into().unwrap_or(i64::MAX);
    overridden(conf, &job::MASTER_RESOURCE, Resource::new(memory_mb, conf.get(&job::MASTER_VCORES)?.into()))
}

/// The site's options for a task's JVM, and then the job's.
pub fn java_options(conf: &Configuration, kind: TaskKind) -> Result<String, ConfError> {
    let (of_site, of_job) = match kind {
        TaskKind::Map => (&job::MAP_ADMIN_JAVA_OPTS, &job::MAP_JAVA_OPTS),
        TaskKind::Reduce => (&job::REDUCE_ADMIN_JAVA_OPTS, &job::REDUCE_JAVA_OPTS),
    };
    let of_job = conf.get(of_job)?.or(conf.get(&job::CHILD_JAVA_OPTS)?).unwrap_or_default();
    Ok(format!("{} {of_job}", conf.get(of_site)?))
}

/// Applies the keys that name a resource type.
fn overridden(
    conf: &Configuration,
    family: &Key<Option<String>>,
    base: Resource,
) -> Result<Resource, ConfError> {
    let read = |name, parse: fn(&str) -> Option<i64>, expected| {
        let key = family.of(name);
        conf.get(&key)?.map(|text| parse(&text).ok_or_else(|| conf.invalid(&key, expected))).transpose()
    };
    let memory = |name| read(name, memory_mb, "expected an amount such as 2048 or 2Gi");
    let vcores = read("vcores", |text| text.parse::<u32>().ok().map(i64::from), "expected a whole number")?;
    let memory_mb = memory("memory-mb")?.or(memory("memory")?);
    Ok(Resource::new(memory_mb.unwrap_or(base.memory_mb), vcores.unwrap_or(base.vcores)))
}

/// In YARN's units, where `G` is decimal and `Gi` binary.
fn memory_mb(text: &str) -> Option<i64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let bytes: i64 = match unit.trim_start() {
        "Ki" => 1 << 10,
        "Mi" | "" => 1 << 20,
        "Gi" => 1 << 30,
        "Ti" => 1 << 40,
        "k" => 1_000,
        "M" => 1_000_000,
        "G" => 1_000_000_000,
        "T" => 1_000_000_000_000,
        _ => return None,
    };
    Some(number.parse::<i64>().ok()?.checked_mul(bytes)? >> 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_map(pairs: &[(&str, &str)]) -> Result<Resource, ConfError> {
        task_resource(&Configuration::from_pairs(pairs.iter().copied()), TaskKind::Map)
    }

    #[test]
    fn memory_comes_from_the_most_specific_key() {
        let mut pairs = Vec::new();
        assert_eq!(of_map(&pairs).unwrap(), Resource::new(1024, 1));
        for (key, value, memory_mb) in [
            ("mapred.child.java.opts", "-Xmx200m", 250),
            ("mapreduce.map.java.opts", "-Xmx1m -server -Xmx2G", 2560),
            ("mapreduce.map.memory.mb", "3000", 3000),
            ("mapreduce.map.resource.memory-mb", "4 Gi", 4096),
        ] {
            pairs.push((key, value));
            assert_eq!(of_map(&pairs).unwrap().memory_mb, memory_mb, "{key}");
        }
    }

    #[test]
    fn a_bad_amount_names_its_key() {
        let error = of_map(&[("mapreduce.map.resource.memory", "2 gigs")]).unwrap_err();
        assert!(error.to_string().contains("mapreduce.map.resource.memory"), "{error}");
    }
}
