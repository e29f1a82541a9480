//! A master's last steps: after its job's end, or when it must give way.

use std::sync::Arc;
use std::time::Duration;

use hadoop_protos::yarn::{
    FinalApplicationStatusProto as FinalStatus, FinishApplicationMasterRequestProto,
    GetApplicationReportRequestProto, YarnApplicationStateProto as State,
};
use heddle_conf::addresses::RmService;
use heddle_conf::keys::job_master as keys;
use heddle_history::Failure;
use heddle_mr_io::Error;
use heddle_mr_job::{Action, Event, Outcome};
use heddle_records::field;
use heddle_rpc::protocols::client::GET_APPLICATION_REPORT;
use heddle_rpc::{Link, Login, Retry};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::MasterError;
use crate::clients::Audience;
use crate::helper::{Helper, Verb};
use crate::history::{self, Recording};
use crate::scheduler::Scheduler;
use crate::setting::Setting;
use crate::shell::Shell;

/// How long a master that must go waits to hear whether its application has ended.
const INQUIRY_TIME: Duration = Duration::from_secs(5);
/// Hadoop's ResourceManager may stop a master just before it reports the end. The node allows 250 ms in all.
const INQUIRIES: u32 = 8;
const INQUIRY_PAUSE: Duration = Duration::from_millis(15);

/// The history comes first and the staging folder last, since a crash before unregistering brings a successor,
/// and one after it brings none. `hurry` cuts the waits for clients short.
pub async fn conclude(
    shell: &Shell,
    mut scheduler: Scheduler,
    recording: Recording,
    audience: &Audience,
    hurry: &CancellationToken,
) -> Result<(), MasterError> {
    let setting = &shell.setting;
    let wants_notice = setting.conf().get(&keys::NOTIFICATION_URL).is_ok_and(|url| url.is_some());
    let notifier = setting.helper.as_deref().filter(|_| wants_notice).inspect(|helper| helper.start());
    let (url, _) =
        tokio::join!(deliver_history(shell, recording), hurry.run_until_cancelled(audience.attached()));
    let report = shell.machine().job.report();
    let (status, state) = match report.outcome {
        Some(Outcome::Succeeded) => (FinalStatus::APP_SUCCEEDED, "SUCCEEDED"),
        Some(Outcome::Killed) => (FinalStatus::APP_KILLED, "KILLED"),
        Some(Outcome::Failed) => (FinalStatus::APP_FAILED, "FAILED"),
        Some(Outcome::Error) | None => (FinalStatus::APP_FAILED, "ERROR"),
    };
    let request = FinishApplicationMasterRequestProto {
        final_application_status: Some(status.into()),
        diagnostics: Some(report.diagnostics + url.as_ref().err().map_or("", String::as_str)),
        tracking_url: url.as_ref().ok().cloned(),
        ..Default::default()
    };
    scheduler.unregister(&request).await?;
    shell.signals.announced.cancel();
    let clean_up = async {
        if url.is_ok() {
            remove_staging(setting).await;
        }
    };
    let last_words = async { tokio::join!(audience.departed(), dismiss_helper(setting, notifier, state)) };
    tokio::join!(clean_up, hurry.run_until_cancelled(last_words));
    Ok(())
}

async fn dismiss_helper(setting: &Setting, notifier: Option<&Helper>, state: &'static str) {
    if let Some(helper) = notifier
        && let Err(error) = helper.call(Verb::Notify, state).await
    {
        warn!("cannot send the job-end notification: {error}");
    }
    if let Some(helper) = &setting.helper {
        helper.close().await;
    }
}

/// Ends the job for this master alone. Gives `None` if it has come to a proper end meanwhile.
pub async fn give_way(shell: &Arc<Shell>, reason: &MasterError) -> Option<Succession> {
    // Half of a commit can neither be finished nor taken back by another master.
    let _no_commit = shell.signals.commit.lock().await;
    let end = timeout(INQUIRY_TIME, application_end(&shell.setting)).await.ok().flatten();
    let mut succession = None;
    shell.step(|job, now| {
        let mut actions = job.handle(Event::Abandon(reason.to_string()), now);
        for action in &mut actions {
            if let Action::Record(event) = action
                && let heddle_history::Event::JobUnsuccessful(last) = &mut **event
            {
                last.failure = end.unwrap_or(last.failure);
                succession = Some(match end {
                    Some(Failure::Killed) => Succession::None(Outcome::Killed),
                    Some(_) => Succession::None(Outcome::Failed),
                    None => Succession::Possible,
                });
            }
        }
        actions
    });
    succession
}

/// Whether another master may follow one that has given way.
pub enum Succession {
    Possible,
    /// The application has ended this way.
    None(Outcome),
}

pub async fn leave(shell: &Shell, recording: Recording, succession: Succession) {
    match succession {
        Succession::Possible => _ = recording.await,
        Succession::None(outcome) => {
            let (url, ()) =
                tokio::join!(deliver_history(shell, recording), shell.setting.committer.abort_job(outcome));
            if url.is_ok() {
                remove_staging(&shell.setting).await;
            }
        }
    }
}

/// How the application has ended under this master, if it has.
async fn application_end(setting: &Setting) -> Option<Failure> {
    let container = &setting.container;
    let mut link =
        Link::to_resource_managers(setting.conf(), RmService::Client, Login::simple(&container.user)).ok()?;
    let request = GetApplicationReportRequestProto {
        application_id: field(container.id.application()),
        ..Default::default()
    };
    for _ in 0..INQUIRIES {
        let report = link
            .call(GET_APPLICATION_REPORT, &request, Retry::WhileUnavailable)
            .await
            .ok()?
            .application_report;
        match report.yarn_application_state() {
            _ if report.currentApplicationAttemptId.attemptId() != container.master_attempt() => return None,
            State::KILLED => return Some(Failure::Killed),
            State::FAILED => return Some(Failure::Failed),
            _ => sleep(INQUIRY_PAUSE).await,
        }
    }
    None
}

/// Gives the job's page on the history server, or a line for the application's diagnostics.
async fn deliver_history(shell: &Shell, recording: Recording) -> Result<String, String> {
    let setting = &shell.setting;
    let delivery = async {
        let summary = recording.await.map_err(std::io::Error::other)??;
        let counters = shell.machine().job.counters();
        history::deliver(setting, &summary, &counters).await?;
        Ok::<_, Error>(history::url(setting)?)
    };
    let staging = setting.staging.folder();
    let explain =
        |error| format!("The job's history stays in {staging}, since it cannot be delivered: {error}");
    delivery.await.map_err(explain).inspect_err(|message| warn!("{message}"))
}

async fn remove_staging(setting: &Setting) {
    let folder = setting.staging.folder();
    let removal = async {
        if setting.staging.is_kept(setting.conf())? {
            info!("keeping {folder}, as the job asks");
        } else {
            setting.staging_fs().await?.delete(folder).await?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = removal.await {
        warn!("cannot remove {folder}: {error}");
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::fixture::Site;

    #[tokio::test]
    async fn the_staging_folder_stays_only_if_the_job_asks() {
        let (always, pattern) = (keys::KEEP_STAGING.name(), keys::KEEP_STAGING_PATTERN.name());
        for (pair, stays) in [
            ((always, "false"), false),
            ((always, "true"), true),
            ((pattern, "_0+3$"), true),
            ((pattern, "_m_"), false),
        ] {
            let site = Site::new();
            let setting = site.setting(1, &[pair]).await;
            remove_staging(&setting).await;
            assert_eq!(Path::new(setting.staging.folder().path()).exists(), stays, "{pair:?}");
        }
    }
}
