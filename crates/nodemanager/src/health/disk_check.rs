//! Probes every folder now and then, each on its own thread, so that a disk that hangs holds up no other.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use heddle_conf::keys::{limits, nodemanager as keys};
use heddle_conf::{ConfError, Configuration};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use super::record;
use crate::disks::{self, DiskPolicy, Disks, Space};
use crate::recovery;
use crate::settings::Settings;
use crate::shell::Shell;

/// However many launches fail, the disks are not checked more often than this, unless the site asks for it.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct DiskCheck {
    interval: Duration,
    patience: Duration,
    policy: DiskPolicy,
    syncs: bool,
}

impl DiskCheck {
    pub fn read(conf: &Configuration) -> Result<Option<Self>, ConfError> {
        let syncs = match conf.get(&limits::DISK_VALIDATOR)?.to_lowercase().as_str() {
            "basic" => false,
            "read-write" => true,
            _ => return Err(conf.invalid(&limits::DISK_VALIDATOR, "expected basic or read-write")),
        };
        let check = Self {
            interval: conf.get(&keys::DISK_CHECK_INTERVAL)?,
            patience: conf.get(&limits::DISK_CHECK_TIMEOUT)?,
            policy: DiskPolicy::read(conf)?,
            syncs,
        };
        Ok(conf.get(&keys::DISK_CHECK)?.then_some(check))
    }

    pub async fn repeat(self, shell: Arc<Shell>) {
        let folders = [&shell.settings.local_dirs[..], &shell.settings.log_dirs].concat();
        let (mut probes, syncs) = (Probes::default(), self.syncs);
        let (store, local_dirs) = (shell.store.clone(), shell.settings.local_dirs.clone());
        let probe = move |path: &Path| {
            let space = disks::probe_with(path, syncs)?;
            if let Some(local_dir) = local_dirs.iter().find(|local_dir| *local_dir == path) {
                recovery::mark(&store, std::slice::from_ref(local_dir));
            }
            Ok(space)
        };
        loop {
            let pause = self.interval.min(SHORTEST_PAUSE);
            sleep(pause).await;
            _ = timeout(self.interval - pause, shell.health.doubts_disks.notified()).await;
            let answers = probes.ask(&folders, self.patience, probe.clone()).await;
            let before = shell.health.disks();
            let disks =
                before.clone().checked(self.policy, |path| answers[path].clone().map_err(io::Error::other));
            log_change(&before, &disks);
            shell.localizer.set_good_folders(disks.local.good());
            shell.services.set_good_folders(&disks.local.good());
            shell.services.set_readable_folders(disks.local.readable());
            record(&shell, disks, |findings| &mut findings.disks);
        }
    }
}

/// Blocks.
pub fn first_disk_check(settings: &Settings) -> Disks {
    let disks = Disks::new(&settings.local_dirs, &settings.log_dirs);
    let policy = settings.health.disk_check.map_or(DiskPolicy::FAILURES_ONLY, |check| check.policy);
    let checked = disks.clone().checked(policy, disks::probe);
    log_change(&disks, &checked);
    checked
}

#[derive(Default)]
struct Probes {
    /// A folder gets no second thread while its first is stuck.
    unanswered: HashMap<PathBuf, oneshot::Receiver<io::Result<Space>>>,
}

impl Probes {
    async fn ask(
        &mut self,
        folders: &[PathBuf],
        patience: Duration,
        probe: impl Fn(&Path) -> io::Result<Space> + Clone + Send + 'static,
    ) -> HashMap<PathBuf, Result<Space, String>> {
        for folder in folders {
            self.unanswered.entry(folder.clone()).or_insert_with(|| {
                let ((sender, answer), folder, probe) = (oneshot::channel(), folder.clone(), probe.clone());
                // Not a thread of the runtime's, which would wait for it when the daemon stops.
                _ = std::thread::Builder::new().spawn(move || _ = sender.send(probe(&folder)));
                answer
            });
        }
        let (deadline, mut answers) = (Instant::now() + patience, HashMap::new());
        for (folder, mut awaited) in std::mem::take(&mut self.unanswered) {
            let answer = match timeout_at(deadline, &mut awaited).await {
                Ok(Ok(answer)) => answer.map_err(|error| error.to_string()),
                Ok(Err(_)) => Err("no thread could be started to check it".into()),
                Err(_) => {
                    self.unanswered.insert(folder.clone(), awaited);
                    Err(format!("no answer in {patience:?}"))
                }
            };
            answers.insert(folder, answer);
        }
        answers
    }
}

fn log_change(before: &Disks, after: &Disks) {
    let report = after.report();
    if before == after {
        return;
    }
    if report.is_empty() {
        info!("all disks are in service, with room");
    } else if after.is_healthy {
        warn!("{report}");
    } else {
        warn!("this node is unhealthy and gets no containers: {report}");
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    #[tokio::test]
    async fn a_disk_that_hangs_fails_alone_and_returns_when_it_answers() {
        static STUCK: Mutex<usize> = Mutex::new(0);
        let (release, released) = std::sync::mpsc::channel::<()>();
        let released = Arc::new(Mutex::new(released));
        let root = tempfile::tempdir().unwrap();
        let folders = ["hangs", "works"].map(|name| root.path().join(name));
        let probe = move |path: &Path| {
            if path.ends_with("hangs") {
                *STUCK.lock() += 1;
                _ = released.lock().recv();
            }
            disks::probe_with(path, true)
        };
        let (mut probes, mut rounds_with_an_answer) = (Probes::default(), 0);
        while rounds_with_an_answer < 2 || *STUCK.lock() == 0 {
            let answers = probes.ask(&folders, Duration::from_millis(20), probe.clone()).await;
            assert_eq!(answers[&folders[0]].as_ref().unwrap_err(), "no answer in 20ms");
            rounds_with_an_answer += usize::from(answers[&folders[1]].is_ok());
        }
        drop(release);
        assert!(probes.ask(&folders, Duration::from_secs(60), probe).await.values().all(Result::is_ok));
        assert_eq!(*STUCK.lock(), 1);
    }
}
