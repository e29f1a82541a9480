//! What is wrong with a configuration, and what in it Heddle does not do.

mod catalogue;
mod features;
mod mistakes;
mod schedulers;
mod sizes;

use std::fmt;
use std::path::Path;

use self::catalogue::Meaning;
pub use self::catalogue::suggestion;
use crate::value::trim;
use crate::{ConfError, Configuration, Daemon, Environment, Key, Origin, stock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A daemon will not start, a job cannot run, or a key is misspelt.
    Error,
    /// The setting does not do what it says.
    Warning,
    /// Worth knowing; nothing need change.
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

/// One remark on one setting. Findings sort by severity, then file and line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub severity: Severity,
    pub origin: Option<Origin>,
    /// The key as the site spells it.
    pub key: String,
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.origin {
            write!(f, "{origin}: ")?;
        }
        write!(f, "{}: {}", self.key.escape_debug(), self.message)
    }
}

impl Finding {
    /// A finding on the setting of `name` that is in force.
    pub fn new(conf: &Configuration, severity: Severity, name: &str, message: impl Into<String>) -> Self {
        let key = conf.name_as_written(name).to_owned();
        Self { severity, origin: conf.origin(name).cloned(), key, message: message.into() }
    }
}

/// An error that reading the configuration would give a daemon.
impl From<ConfError> for Finding {
    fn from(error: ConfError) -> Self {
        let (origin, key, message) = match error {
            ConfError::Invalid { key, value: Some(value), origin, reason } => {
                (origin, key, format!("{}: {reason}", crate::error::quoted(&value)))
            }
            ConfError::Invalid { key, value: None, origin, reason } => (origin, key, reason),
            other => (None, "configuration".to_owned(), other.to_string()),
        };
        Self { severity: Severity::Error, origin, key, message }
    }
}

/// What `daemon` would leave undone that stock's does. An error is a reason not to start.
pub fn review(conf: &Configuration, daemon: Daemon) -> Vec<Finding> {
    let mut findings = features::missing(conf, daemon);
    for name in conf.site_names() {
        match catalogue::meaning(name) {
            _ if catalogue::stock_readers(name).is_some_and(|readers| !readers.contains(daemon)) => {}
            Meaning::Stock(readers) if !features::is_switch(name) => {
                findings.push(ignored(conf, name, readers))
            }
            Meaning::Stock(_) if matches!(stock::default_of(name), Some("true" | "false")) => {
                findings.extend(conf.get_strictly(&Key::<bool>::named(name)).err().map(falls_back));
            }
            Meaning::Heddle(key) if key.falls_back_to_default() => {
                findings.extend(key.validate(conf, name).err().map(falls_back));
            }
            _ => {}
        }
    }
    findings.sort();
    findings
}

/// A daemon's first step: fails on the errors of its [`review`], or else logs each warning.
pub fn review_at_start(conf: &Configuration, daemon: Daemon) -> Result<(), ConfError> {
    let (errors, rest): (Vec<_>, Vec<_>) =
        review(conf, daemon).into_iter().partition(|finding| finding.severity == Severity::Error);
    if !errors.is_empty() {
        return Err(ConfError::Refused(errors));
    }
    for warning in rest.iter().filter(|finding| finding.severity == Severity::Warning) {
        tracing::warn!("{warning}");
    }
    Ok(())
}

/// A client's step before it submits: fails on a MapReduce setting that the master or a task could not read.
pub fn review_job(conf: &Configuration) -> Result<(), ConfError> {
    for name in conf.site_names().filter(|name| name.starts_with("mapreduce.")) {
        let Meaning::Heddle(key) = catalogue::meaning(name) else { continue };
        // A variable may get its value only on the node.
        if conf.raw(name).is_some_and(|value| value.contains("${")) {
            continue;
        }
        match key.validate(conf, name) {
            Err(error) if key.falls_back_to_default() => tracing::warn!("{}", falls_back(error)),
            other => other?,
        }
    }
    Ok(())
}

/// Every daemon's review of a folder, and the mistakes that stock would pass over in silence.
///
/// `read_settings` does what a daemon does with its configuration at start-up, and returns the errors:
/// those of the rules that span keys.
pub fn check(
    dir: &Path,
    environment: Environment,
    read_settings: impl Fn(&Configuration, Daemon) -> Vec<ConfError>,
) -> Result<Vec<Finding>, ConfError> {
    let client = Configuration::load_in(dir, None, environment)?;
    if !client.loaded.files.keys().any(|file| dir.join(file).exists()) {
        let reason = "it holds neither core-site.xml nor any other site file".to_owned();
        return Err(ConfError::Unreadable { path: dir.into(), reason });
    }
    let views = Views {
        resource_manager: client.as_read_by(Daemon::ResourceManager),
        node_manager: client.as_read_by(Daemon::NodeManager),
        history_server: client.as_read_by(Daemon::HistoryServer),
        client,
    };
    let mut findings = [
        review(&views.resource_manager, Daemon::ResourceManager),
        review(&views.node_manager, Daemon::NodeManager),
        review(&views.history_server, Daemon::HistoryServer),
        features::surprises(&views),
        mistakes::find(&views),
        sizes::impossible(&views),
    ]
    .concat();
    for &daemon in Daemons::ALL.0 {
        for error in read_settings(views.of(daemon), daemon).into_iter().map(Finding::from) {
            if !findings.iter().any(|found| found.severity == Severity::Error && found.key == error.key) {
                findings.push(error);
            }
        }
    }
    findings.sort();
    findings.dedup();
    Ok(findings)
}

/// One folder as each kind of program resolves it.
struct Views {
    resource_manager: Configuration,
    node_manager: Configuration,
    history_server: Configuration,
    client: Configuration,
}

impl Views {
    fn of(&self, daemon: Daemon) -> &Configuration {
        match daemon {
            Daemon::ResourceManager => &self.resource_manager,
            Daemon::NodeManager => &self.node_manager,
            Daemon::HistoryServer => &self.history_server,
        }
    }
}

/// A set of daemons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Daemons(&'static [Daemon]);

impl Daemons {
    const NONE: Self = Self(&[]);
    const RM: Self = Self(&[Daemon::ResourceManager]);
    const NM: Self = Self(&[Daemon::NodeManager]);
    const HS: Self = Self(&[Daemon::HistoryServer]);
    const YARN: Self = Self(&[Daemon::ResourceManager, Daemon::NodeManager]);
    const ALL: Self = Self(&[Daemon::ResourceManager, Daemon::NodeManager, Daemon::HistoryServer]);

    fn contains(self, daemon: Daemon) -> bool {
        self.0.contains(&daemon)
    }
}

impl fmt::Display for Daemons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(Daemon::to_string).collect();
        f.write_str(&names.join(" and ").replacen(" and ", ", ", names.len().saturating_sub(2)))
    }
}

fn falls_back(error: ConfError) -> Finding {
    let finding = Finding::from(error);
    let message = format!("{}; the default applies, as in stock", finding.message);
    Finding { severity: Severity::Warning, message, ..finding }
}

/// A default that is in no default file, yet that sites spell out: it is in Hadoop's sample
/// `capacity-scheduler.xml`.
const SAMPLE_DEFAULT: (&str, &str) = ("yarn.scheduler.capacity.application.fail-fast", "false");

/// Leaves the value out: some of these keys hold secrets.
fn ignored(conf: &Configuration, name: &str, readers: Daemons) -> Finding {
    let in_code = || (name == SAMPLE_DEFAULT.0).then_some(SAMPLE_DEFAULT.1);
    let default = stock::default_of(name).or_else(in_code);
    let is_default = conf.raw(name).zip(default).is_some_and(|(value, default)| trim(value) == trim(default));
    let (severity, message) = if let Some(feature) = features::unused_feature(conf, name) {
        (Severity::Note, format!("ignored by Heddle; stock needs it only for {feature}, not in use here"))
    } else if let Some(reason) = schedulers::why_needless(conf, name) {
        (Severity::Note, format!("ignored by Heddle; {reason}"))
    } else if is_default {
        (Severity::Note, "ignored by Heddle; the value is stock's default".to_owned())
    } else {
        (Severity::Warning, format!("ignored by Heddle, but read by stock's {readers}"))
    };
    Finding::new(conf, severity, name, message)
}
