//! Settings that do not do what their author meant, on stock as on Heddle.

use std::collections::HashSet;

use super::catalogue::{self, Meaning};
use super::{Daemons, Finding, Severity, Views, schedulers};
use crate::addresses::{self, RmService};
use crate::keys::scheduler::QUEUE_CHILDREN;
use crate::value::trim;
use crate::xml::{Property, Slip};
use crate::{Configuration, Origin, stock, variables};

const QUEUE_PREFIX: &str = "yarn.scheduler.capacity.";

pub(super) fn find(views: &Views) -> Vec<Finding> {
    let properties = || views.client.loaded.files.values().flatten();
    let variables: HashSet<_> =
        properties().filter_map(|property| property.value.as_deref()).flat_map(variables::names).collect();
    let queues = queues(&views.resource_manager);
    let mut findings = Vec::new();
    for property in properties() {
        let name = stock::current_name(&property.name);
        let mut report = |severity, message| {
            let origin = Some(Origin::File(property.location.clone()));
            findings.push(Finding { severity, origin, key: property.name.clone(), message });
        };
        if let Some(slip) = property.slip {
            let cause = match slip {
                Slip::StrayName => "each <name> needs a <property> of its own",
                Slip::NoValue => "the property has no <value>",
            };
            report(Severity::Warning, format!("has no effect: {cause}"));
            continue;
        }
        if name != property.name {
            report(Severity::Note, format!("deprecated; the key is now {name}"));
        }
        if matches!(catalogue::meaning(name), Meaning::Unknown) && !variables.contains(name) {
            if let Some(known) = catalogue::suggestion(name) {
                report(Severity::Error, format!("unknown key; did you mean {known}?"));
            } else if ["heddle.", "yarn."].iter().any(|prefix| name.starts_with(prefix)) {
                report(
                    Severity::Warning,
                    "unknown key: neither Heddle nor stock Hadoop 3 reads it".to_owned(),
                );
            }
        }
        if let Some(setting) = schedulers::idle_in_template(name) {
            report(Severity::Warning, format!("has no effect: Heddle's queues have no setting {setting}"));
        }
        let queue =
            catalogue::stock_part(name).filter(|part| name.starts_with(&format!("{QUEUE_PREFIX}{part}.")));
        if let Some(queue) =
            queue.filter(|&queue| queues.as_ref().is_some_and(|queues| !queues.contains(queue)))
        {
            report(Severity::Warning, format!("has no effect: there is no queue {queue}"));
        }
        for conf in readers(views, name) {
            if let Some((severity, message)) = overridden(conf, property, name) {
                report(severity, message);
            }
        }
    }
    for name in views.client.site_names().chain(views.resource_manager.site_names()) {
        findings.extend(readers(views, name).into_iter().filter_map(|conf| bad_value(conf, name)));
    }
    let dialled = RmService::ALL.map(|service| addresses::rm_addresses(&views.node_manager, service));
    findings.extend(dialled.into_iter().find_map(Result::err).map(Finding::from));
    findings
}

/// The views of the programs that read a key.
fn readers<'a>(views: &'a Views, name: &str) -> Vec<&'a Configuration> {
    match catalogue::stock_readers(name) {
        None | Some(Daemons::NONE) => vec![&views.client],
        Some(daemons) => daemons.0.iter().map(|&daemon| views.of(daemon)).collect(),
    }
}

/// The path of every queue, unless some are made on demand.
fn queues(conf: &Configuration) -> Option<HashSet<String>> {
    if conf.entries_with_prefix(QUEUE_PREFIX).any(|(name, _)| name.contains(".auto-")) {
        return None;
    }
    let mut queues = HashSet::new();
    let mut pending = vec!["root".to_owned()];
    while let Some(path) = pending.pop() {
        if !queues.insert(path.clone()) {
            continue;
        }
        let mut children = conf.get(&QUEUE_CHILDREN.of(&path)).ok()?;
        if children.is_empty() && path == "root" {
            children.push("default".to_owned());
        }
        pending.extend(children.iter().map(|child| format!("{path}.{child}")));
    }
    Some(queues)
}

/// Why the value of `property` is not the one that a program uses, if it is not.
fn overridden(conf: &Configuration, property: &Property, name: &str) -> Option<(Severity, String)> {
    let in_force = conf.raw(name);
    let Some(value) = &property.value else {
        let origin = conf.origin(name).filter(|_| in_force.is_some_and(|value| !trim(value).is_empty()))?;
        return Some((
            Severity::Note,
            format!("an empty value counts as none, so the one from {origin} applies"),
        ));
    };
    if in_force == Some(value) {
        return None;
    }
    let message = match (conf.loaded.finals.get(name), conf.origin(name), conf.loaded.daemon) {
        (Some(origin), ..) => format!("has no effect: {origin} has made the key final"),
        (None, Some(Origin::File(location)), _) if property.name == "yarn.resourcemanager.zk-address" => {
            format!(
                "differs from the address at {location}, which Heddle and Hadoop up to 3.4 use; Hadoop 3.5 \
                 prefers this key to {name}, so make them the same"
            )
        }
        (None, Some(Origin::File(location)), _) => {
            format!("has no effect: the key is set again at {location}")
        }
        (None, Some(Origin::Default(file)), Some(daemon)) => format!(
            "has no effect on the {daemon}, where {file} wins; move it to {}",
            file.replace("-default", "-site")
        ),
        (None, None, Some(daemon)) => format!("has no effect on the {daemon}, which does not read this file"),
        _ => return None,
    };
    Some((Severity::Warning, message))
}

fn bad_value(conf: &Configuration, name: &str) -> Option<Finding> {
    let value = match conf.lookup(name) {
        Ok(value) => value?,
        Err(error) => return Some(error.into()),
    };
    let Meaning::Heddle(key) = catalogue::meaning(name) else { return None };
    let invalid = key.validate(conf, name).err().filter(|_| !key.falls_back_to_default()).map(Finding::from);
    let Some((_, variable)) = variables::first_variable(&value) else { return invalid };
    let severity = invalid.map_or(Severity::Warning, |finding| finding.severity);
    Some(Finding::new(
        conf,
        severity,
        name,
        format!("${{{variable}}} has no value here, and stays as written"),
    ))
}
