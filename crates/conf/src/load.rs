//! Which files make up a configuration, and which of them wins.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::configuration::{Entry, Files, Settings};
use crate::{ConfError, Configuration, Environment, Location, Origin, stock, xml};

/// Only a ResourceManager reads it in Hadoop, so it is no part of a job.
const QUEUE_FILE: &str = "capacity-scheduler.xml";
/// Likewise for a NodeManager.
const NODE_FILE: &str = "node-resources.xml";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    ResourceManager,
    NodeManager,
    HistoryServer,
}

impl fmt::Display for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The files that a daemon or a client reads; a later one wins.
///
/// Hadoop adds each project's defaults and site file when that project's classes load. So the order depends on
/// the program, and one project's defaults beat what an earlier project's site file says.
fn resources(daemon: Option<Daemon>) -> Vec<&'static str> {
    const CORE: &[&str] = &["core-default.xml", "core-site.xml"];
    const YARN: &[&str] = &["yarn-default.xml", "yarn-site.xml", "resource-types.xml"];
    const MAPRED: &[&str] = &["mapred-default.xml", "mapred-site.xml"];
    const HDFS: &[&str] = &["hdfs-default.xml", "hdfs-site.xml"];
    const QUEUES: &[&str] = &[QUEUE_FILE];
    match daemon {
        Some(Daemon::ResourceManager) => {
            [CORE, YARN, MAPRED, HDFS, &["core-site.xml", "yarn-site.xml"], QUEUES].concat()
        }
        Some(Daemon::NodeManager) => [CORE, YARN, MAPRED, HDFS, &[NODE_FILE]].concat(),
        Some(Daemon::HistoryServer) => [CORE, MAPRED, YARN, HDFS].concat(),
        None => [CORE, MAPRED, YARN, HDFS, QUEUES, &[NODE_FILE]].concat(),
    }
}

fn read_files(dir: &Path, names: impl IntoIterator<Item = &'static str>) -> Result<Files, ConfError> {
    let mut files = Files::new();
    for name in names {
        if !name.ends_with("-default.xml") && !files.contains_key(name) {
            files.insert(name, xml::read(dir, name)?);
        }
    }
    Ok(files)
}

impl Configuration {
    /// Hadoop's defaults alone, in this process's environment.
    pub fn defaults() -> Self {
        Self::merge(None, None, Environment::of_process(), Files::new())
    }

    /// Reads the site files in `dir` as a job's client does, and the queues too. The folder must exist; each
    /// file may be missing. Runs the folder's `hadoop-env.sh` and `yarn-env.sh`, as Hadoop's commands do.
    pub fn load(dir: impl AsRef<Path>) -> Result<Self, ConfError> {
        Self::load_in(dir.as_ref(), None, Environment::of_process())
    }

    /// Reads `dir` as that daemon does in stock Hadoop: its order of files, and its `*_OPTS` variable.
    pub fn load_for(dir: impl AsRef<Path>, daemon: Daemon) -> Result<Self, ConfError> {
        Self::load_in(dir.as_ref(), Some(daemon), Environment::of_process())
    }

    /// Reads `dir` as if started in `environment`.
    pub fn load_in(dir: &Path, daemon: Option<Daemon>, environment: Environment) -> Result<Self, ConfError> {
        let unreadable =
            |error: std::io::Error| ConfError::Unreadable { path: dir.into(), reason: error.to_string() };
        let dir = std::path::absolute(dir).map_err(unreadable)?;
        dir.read_dir().map_err(unreadable)?;
        Self::read(&dir, daemon, environment.after_scripts(&dir, daemon)?)
    }

    /// Reads a job's file over the site files in `HADOOP_CONF_DIR`, as the job's master and tasks do. Their
    /// container has set their environment, so no script runs.
    pub fn load_job(job_file: &Path, environment: Environment) -> Result<Self, ConfError> {
        let dir = environment.var("HADOOP_CONF_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let names = resources(None).into_iter().filter(|name| ![QUEUE_FILE, NODE_FILE].contains(name));
        let files = dir.as_ref().map(|dir| read_files(dir, names)).transpose()?;
        Self::merge(dir.as_deref(), None, environment, files.unwrap_or_default()).with_file(job_file)
    }

    /// Lays one more file, which must exist, over all that is not `final`.
    pub fn with_file(mut self, path: &Path) -> Result<Self, ConfError> {
        let settings = Arc::make_mut(&mut self.loaded);
        settings.entries.append(Arc::make_mut(&mut self.overrides));
        let properties = xml::read_file(settings.dir.as_deref().unwrap_or(Path::new("")), path)?;
        properties.iter().for_each(|property| settings.apply_property(property));
        Ok(self)
    }

    /// What `capacity-scheduler.xml` sets, with variables left as written.
    pub fn queue_file(&self) -> BTreeMap<String, String> {
        let properties = self.loaded.files.get(QUEUE_FILE).into_iter().flatten();
        properties.filter_map(|property| Some((property.name.clone(), property.value.clone()?))).collect()
    }

    /// With `settings` in place of `capacity-scheduler.xml`. Errors name `source` as their file, and count them as lines.
    pub fn with_queue_file(&self, source: &str, settings: &BTreeMap<String, String>) -> Self {
        let (mut files, file) = (self.loaded.files.clone(), Arc::<Path>::from(Path::new(source)));
        let properties = settings.iter().zip(1..).map(|((name, value), line)| xml::Property {
            name: name.clone(),
            value: Some(value.clone()),
            is_final: false,
            location: Location { file: file.clone(), line },
            slip: None,
        });
        files.insert(QUEUE_FILE, properties.collect());
        self.overriding(Self::merge(self.dir(), self.loaded.daemon, self.loaded.environment.clone(), files))
    }

    /// What the site and the program have set, as a job's file. Variables are left as written.
    pub fn to_job_xml(&self) -> String {
        let is_for_jobs = |entry: &Entry| match &entry.origin {
            Origin::Default(_) => false,
            Origin::File(location) => {
                ![QUEUE_FILE, NODE_FILE].iter().any(|name| location.file.ends_with(name))
            }
            Origin::Override => true,
        };
        let entries = self.entries_with_prefix("").filter(|(_, entry)| is_for_jobs(entry));
        xml::to_xml(entries.map(|(name, entry)| (name, &entry.value)))
    }

    fn read(dir: &Path, daemon: Option<Daemon>, environment: Environment) -> Result<Self, ConfError> {
        Ok(Self::merge(Some(dir), daemon, environment, read_files(dir, resources(daemon))?))
    }

    /// Reads the files again, keeping the environment and whatever [`Self::set`] has set.
    pub fn reload(&self) -> Result<Self, ConfError> {
        let Some(dir) = self.dir() else { return Ok(self.clone()) };
        Ok(self.overriding(Self::read(dir, self.loaded.daemon, self.loaded.environment.clone())?))
    }

    fn overriding(&self, mut fresh: Self) -> Self {
        for (name, entry) in
            self.entries_with_prefix("").filter(|(_, entry)| entry.origin == Origin::Override)
        {
            fresh.set(name, &entry.value);
        }
        fresh
    }

    /// The files that are loaded already, in the order that `daemon` gives them.
    pub(crate) fn as_read_by(&self, daemon: Daemon) -> Self {
        let mut environment = self.loaded.environment.clone();
        environment.derive_properties(Some(daemon));
        Self::merge(self.dir(), Some(daemon), environment, self.loaded.files.clone())
    }

    fn merge(dir: Option<&Path>, daemon: Option<Daemon>, environment: Environment, files: Files) -> Self {
        let (entries, finals, dir) = (BTreeMap::new(), HashMap::new(), dir.map(Path::to_owned));
        let mut settings = Settings { entries, finals, files: Files::new(), environment, dir, daemon };
        for resource in resources(daemon) {
            for default in stock::DEFAULTS.iter().filter(|default| default.file == resource) {
                let value = Some(Cow::Borrowed(&*default.value));
                settings.apply(default.name.into(), value, Origin::Default(resource), default.is_final, None);
            }
            files.get(resource).into_iter().flatten().for_each(|property| settings.apply_property(property));
        }
        Self { loaded: Arc::new(Settings { files, ..settings }), overrides: Arc::default() }
    }
}

impl Settings {
    fn apply_property(&mut self, property: &xml::Property) {
        let old_name = stock::DEPRECATIONS.get_key_value(&*property.name).map(|(&old_name, _)| old_name);
        for name in stock::current_names(&property.name) {
            let (value, origin) = (property.value.clone(), Origin::File(property.location.clone()));
            self.apply(name.to_owned().into(), value.map(Cow::Owned), origin, property.is_final, old_name);
        }
    }

    fn apply(
        &mut self,
        name: Cow<'static, str>,
        value: Option<Cow<'static, str>>,
        origin: Origin,
        is_final: bool,
        old_name: Option<&'static str>,
    ) {
        if self.finals.contains_key(&name) {
            return;
        }
        if is_final {
            self.finals.insert(name.clone(), origin.clone());
        }
        if let Some(value) = value {
            self.entries.insert(name, Entry { value, origin, old_name });
        }
    }
}
