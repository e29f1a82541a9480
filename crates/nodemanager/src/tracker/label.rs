//! The label that this node reports, on a cluster whose nodes choose their own.

use std::io;
use std::time::Duration;

use hadoop_protos::yarn::{NodeLabelProto, NodeLabelsProto};
use heddle_conf::keys::nodes as keys;
use heddle_conf::{ConfError, Configuration};
use tokio::process::Command;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

const SCRIPT_PREFIX: &str = "NODE_PARTITION:";
const SHORTEST_FETCH_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct LabelProvider {
    source: Source,
    /// `None` means only at start-up.
    fetch_interval: Option<Duration>,
    resync_interval: Duration,
}

#[derive(Clone)]
enum Source {
    Files(Configuration),
    Script { path: std::path::PathBuf, arguments: Vec<String>, patience: Duration },
}

impl LabelProvider {
    pub fn from_conf(conf: &Configuration) -> Result<Option<Self>, ConfError> {
        let source = match conf.get(&keys::LABEL_PROVIDER)?.map(|name| name.to_lowercase()).as_deref() {
            Some("config") => Source::Files(conf.clone()),
            Some("script") => Source::Script {
                path: (conf.get(&keys::LABEL_SCRIPT)?.filter(|path| path.is_file()))
                    .ok_or_else(|| conf.invalid(&keys::LABEL_SCRIPT, "must name the script's file"))?,
                arguments: conf.get(&keys::LABEL_SCRIPT_ARGUMENTS)?,
                patience: conf.get(&keys::LABEL_SCRIPT_TIMEOUT)?,
            },
            _ => return Ok(None),
        };
        let fetch_interval = conf.get(&keys::LABEL_FETCH_INTERVAL)?;
        Ok(Some(Self { source, fetch_interval, resync_interval: conf.get(&keys::LABEL_RESYNC_INTERVAL)? }))
    }

    /// Returns after the first look, so that no container is placed here under the wrong label.
    pub async fn start(self) -> OwnLabel {
        let (sender, label) = watch::channel(None);
        self.source.update(&sender).await;
        let resync_interval = self.resync_interval;
        let refresh = tokio::spawn(async move {
            while let Some(interval) = self.fetch_interval {
                sleep(interval.max(SHORTEST_FETCH_INTERVAL)).await;
                self.source.update(&sender).await;
            }
        });
        OwnLabel { label, resync_interval, reported: None, _refresh: AbortOnDropHandle::new(refresh) }
    }
}

impl Source {
    async fn update(&self, label: &watch::Sender<Option<String>>) {
        match self.fetch().await {
            Ok(found) => _ = label.send_replace(found.filter(|name| !name.is_empty())),
            Err(error) => warn!("cannot find out this node's label, so it stays as it is: {error}"),
        }
    }

    async fn fetch(&self) -> io::Result<Option<String>> {
        match self.clone() {
            Self::Files(conf) => {
                let read = tokio::task::spawn_blocking(move || conf.reload()?.get(&keys::OWN_LABEL));
                read.await?.map_err(io::Error::other)
            }
            Self::Script { path, arguments, patience } => {
                let printed = heddle_script::output(Command::new(&path).args(arguments), patience).await;
                let printed =
                    printed.map_err(|error| io::Error::new(error.kind(), format!("{path:?}: {error}")))?;
                let last = printed.lines().rev().find_map(|line| line.trim().strip_prefix(SCRIPT_PREFIX));
                Ok(last.map(|name| name.trim().into()))
            }
        }
    }
}

pub struct OwnLabel {
    label: watch::Receiver<Option<String>>,
    resync_interval: Duration,
    reported: Option<(Option<String>, Instant)>,
    _refresh: AbortOnDropHandle<()>,
}

impl OwnLabel {
    pub fn report(&mut self) -> NodeLabelsProto {
        let label = self.label.borrow().clone();
        self.reported = Some((label.clone(), Instant::now()));
        let named = label.map(|name| NodeLabelProto { name: Some(name), ..Default::default() });
        NodeLabelsProto { nodeLabels: named.into_iter().collect(), ..Default::default() }
    }

    /// An unchanged label is repeated now and then, since the cluster may not have known it before.
    pub fn report_if_due(&mut self) -> Option<NodeLabelsProto> {
        let is_fresh = |(label, at): &(_, Instant)| {
            *label == *self.label.borrow() && at.elapsed() < self.resync_interval
        };
        (!self.reported.as_ref().is_some_and(is_fresh)).then(|| self.report())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    async fn started(conf: &Configuration) -> OwnLabel {
        LabelProvider::from_conf(conf).unwrap().unwrap().start().await
    }

    #[tokio::test]
    async fn a_change_in_the_site_file_is_reported_once() {
        let dir = tempfile::tempdir().unwrap();
        let write = |label: &str| {
            let conf = Configuration::from_pairs([
                (keys::LABEL_PROVIDER.name(), "config"),
                (keys::LABEL_FETCH_INTERVAL.name(), "1"),
                (keys::OWN_LABEL.name(), label),
            ]);
            fs::write(dir.path().join("new"), conf.to_xml()).unwrap();
            fs::rename(dir.path().join("new"), dir.path().join("yarn-site.xml")).unwrap();
        };
        write("gpu");
        let mut own = started(&Configuration::load(dir.path()).unwrap()).await;
        assert_eq!(own.report().nodeLabels[0].name(), "gpu");
        assert_eq!(own.report_if_due(), None);
        write("");
        own.label.wait_for(Option::is_none).await.unwrap();
        assert_eq!(own.report_if_due(), Some(NodeLabelsProto::new()));
        assert_eq!(own.report_if_due(), None);
    }

    #[tokio::test]
    async fn the_last_label_that_a_script_prints_counts() {
        let conf = Configuration::from_pairs([
            (keys::LABEL_PROVIDER.name(), "script"),
            (keys::LABEL_SCRIPT.name(), "/bin/sh"),
            (keys::LABEL_SCRIPT_ARGUMENTS.name(), r"-c,printf 'NODE_PARTITION:a\n NODE_PARTITION:b\r\ndone'"),
        ]);
        assert_eq!(started(&conf).await.report().nodeLabels[0].name(), "b");
    }
}
