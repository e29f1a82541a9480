//! The site's health scripts. One calls the node unhealthy by printing a line that begins with `ERROR`.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use heddle_conf::keys::limits as keys;
use heddle_conf::{ConfError, Configuration, Key};
use rustix::fs::Access;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::Command;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tracing::{info, warn};

use super::Verdict;

const COMPLAINT: &[u8] = b"ERROR";
/// Every heartbeat carries the report.
const MAX_REPORT_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Script {
    path: PathBuf,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    interval: Duration,
    patience: Duration,
}

impl Script {
    pub fn read_all(conf: &Configuration) -> Result<Vec<Self>, ConfError> {
        let mut scripts = Vec::new();
        for name in conf.get(&keys::HEALTH_SCRIPTS)? {
            let Some(path) = conf.get(&keys::HEALTH_SCRIPT_PATH.of(&name))? else { continue };
            let time = |own: &Key<Duration>, common| match conf.get(&own.of(&name))? {
                Duration::ZERO => conf.get(common),
                time => Ok(time),
            };
            scripts.push(Self {
                path,
                arguments: conf.get(&keys::HEALTH_SCRIPT_ARGUMENTS.of(&name))?,
                variables: conf.environment().vars().clone().into_iter().collect(),
                interval: time(&keys::HEALTH_SCRIPT_INTERVAL, &keys::HEALTH_INTERVAL)?,
                patience: time(&keys::HEALTH_SCRIPT_TIMEOUT, &keys::HEALTH_TIMEOUT)?,
            });
        }
        Ok(scripts)
    }

    pub async fn repeat(self, report: impl Fn(Verdict)) {
        // Sites name one script for nodes that have it and nodes that do not.
        if let Err(error) = rustix::fs::access(&self.path, Access::EXEC_OK) {
            warn!("the health script {} is left out: {error}", self.path.display());
            return report(Verdict::Healthy);
        }
        let (mut turns, mut last) = (interval(self.interval), Verdict::Healthy);
        turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            turns.tick().await;
            let verdict = self.verdict().await;
            match &verdict {
                _ if verdict == last => {}
                Verdict::Unhealthy(why) => {
                    warn!("{} finds this node unhealthy: {why:?}", self.path.display())
                }
                _ => info!("{} finds this node healthy again", self.path.display()),
            }
            report(verdict.clone());
            last = verdict;
        }
    }

    async fn verdict(&self) -> Verdict {
        let path = self.path.display();
        match timeout(self.patience, self.run()).await {
            Err(_) => Verdict::Unhealthy("Node health script timed out".into()),
            Ok(Err(error)) => Verdict::Unhealthy(format!("Cannot run the health script {path}: {error}")),
            // A mistake in a script that every node shares must not take the whole cluster down.
            Ok(Ok((status, _))) if !status.success() => {
                warn!("the health script {path} failed, so what it printed does not count: {status}");
                Verdict::Healthy
            }
            Ok(Ok((_, complaint))) => complaint.map_or(Verdict::Healthy, Verdict::Unhealthy),
        }
    }

    async fn run(&self) -> io::Result<(ExitStatus, Option<String>)> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).envs(self.variables.iter().cloned()).stderr(Stdio::null());
        let (script, output) = heddle_script::Running::start(&mut command)?;
        let complaint = complaint_in(output).await?;
        Ok((script.wait().await?, complaint))
    }
}

/// The output, if it complains. Of one that is too long, only the complaints.
async fn complaint_in(output: impl AsyncRead + Unpin) -> io::Result<Option<String>> {
    let mut output = BufReader::new(output);
    let (mut all, mut complaints, mut piece, mut begins_line) = (Vec::new(), Vec::new(), Vec::new(), true);
    while (&mut output).take(MAX_REPORT_BYTES as u64).read_until(b'\n', &mut piece).await? > 0 {
        if all.len() <= MAX_REPORT_BYTES {
            all.extend(&piece);
        }
        if begins_line && piece.starts_with(COMPLAINT) {
            complaints.extend(&piece);
            complaints.truncate(MAX_REPORT_BYTES);
        }
        begins_line = piece.ends_with(b"\n");
        piece.clear();
    }
    let report = if all.len() <= MAX_REPORT_BYTES { &all } else { &complaints };
    Ok((!complaints.is_empty()).then(|| String::from_utf8_lossy(report).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn verdict(text: &str) -> Verdict {
        let (path, arguments, hour) =
            ("/bin/sh".into(), vec!["-c".into(), text.into()], Duration::from_secs(3600));
        Script { path, arguments, variables: Vec::new(), interval: hour, patience: hour }.verdict().await
    }

    #[tokio::test]
    async fn only_a_line_that_begins_with_error_from_a_script_that_succeeds_counts() {
        let unhealthy = |report: &str| Verdict::Unhealthy(report.into());
        assert_eq!(verdict("echo fine; printf 'ERROR: fan'").await, unhealthy("fine\nERROR: fan"));
        assert_eq!(verdict("seq 5000; echo ERROR late").await, unhealthy("ERROR late\n"));
        for healthy in ["echo no ERROR", "echo ERROR >&2", "echo ERROR; exit 1", "printf %4096sERROR"] {
            assert_eq!(verdict(healthy).await, Verdict::Healthy, "{healthy}");
        }
    }
}
