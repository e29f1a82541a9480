//! Following a job: the ResourceManager says where its master is, and the master says the rest.

use std::collections::HashSet;
use std::time::Duration;

use hadoop_protos::mapreduce::{
    GetCountersRequestProto, GetDiagnosticsRequestProto, GetJobReportRequestProto,
    GetTaskAttemptCompletionEventsRequestProto, JobReportProto, JobStateProto, KillJobRequestProto,
};
use hadoop_protos::yarn::{
    ApplicationReportProto, FinalApplicationStatusProto, YarnApplicationStateProto as State,
};
use heddle_conf::keys::{job, job_client, job_master};
use heddle_conf::{ConfError, Configuration, HostPort};
use heddle_mr_protocol::{
    CompletionEvent, CompletionStatus, Counters, JobId, Staging, TaskAttemptId, ask_to_hold,
};
use heddle_records::field;
use heddle_rpc::protocols::HISTORY_CLIENT;
use heddle_rpc::protocols::job_client::{
    GET_COUNTERS, GET_DIAGNOSTICS, GET_JOB_REPORT, GET_TASK_ATTEMPT_COMPLETION_EVENTS, KILL_JOB,
};
use heddle_rpc::{CallError, Client, ClientOptions, Login};
use heddle_security::Token;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, warn};

use crate::manager::pause_after;
use crate::progress::Progress;
use crate::{Error, JobClient, Show};

const EVENTS_AT_ONCE: i32 = 10_000;
/// After this long without a master, the user is told why.
const PATIENCE: Duration = Duration::from_secs(5);
/// A master that is silent for this long may have been replaced.
const MASTER_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_HOLD: Duration = Duration::from_secs(5);
/// A killed master hears of it within a heartbeat, and its node then gives it a moment to deliver the history.
const DELIVERY_TIME: Duration = Duration::from_secs(5);
const DELIVERY_POLL: Duration = Duration::from_millis(50);

/// How a job has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub succeeded: bool,
    pub was_killed: bool,
    pub diagnostics: String,
    /// `None` if the master was gone before it could be asked, and no history server has them.
    pub counters: Option<Counters>,
}

/// A job that the ResourceManager has accepted.
pub struct RunningJob {
    client: JobClient,
    id: JobId,
    staging: Staging,
    maps: usize,
    options: ClientOptions,
    /// How long the master may hold a report in which only the progress has changed.
    hold: Duration,
    /// The ends of attempts that the user wants to see.
    wanted: &'static [CompletionStatus],
}

/// What a follower remembers from one master to the next.
struct Follower<'a> {
    job: &'a RunningJob,
    progress: Progress,
    began: Instant,
    last_heard: Instant,
    /// A master that recovers a job repeats its events.
    reported: HashSet<(TaskAttemptId, CompletionStatus)>,
}

impl RunningJob {
    pub(crate) fn new(
        client: JobClient,
        id: JobId,
        staging: Staging,
        maps: usize,
    ) -> Result<Self, ConfError> {
        let conf = &client.conf;
        let options = ClientOptions { call_timeout: Some(MASTER_TIMEOUT), ..ClientOptions::from_conf(conf)? };
        let (hold, wanted) =
            (conf.get(&job_client::PROGRESS_INTERVAL)?.min(LONGEST_HOLD), wanted_events(conf)?);
        Ok(Self { client, id, staging, maps, options, hold, wanted })
    }

    pub fn id(&self) -> JobId {
        self.id
    }

    /// Waits for the job's end, through restarts of its master and of the ResourceManager.
    pub async fn follow(&self, show: Show) -> Result<Outcome, Error> {
        let progress = Progress::start(show, self.id, self.maps, self.client.conf.get(&job::REDUCES)? > 0);
        let now = Instant::now();
        let mut follower =
            Follower { job: self, progress, began: now, last_heard: now, reported: HashSet::new() };
        let outcome = follower.until_end().await?;
        follower.progress.finish(&outcome);
        Ok(outcome)
    }

    /// Asks the master if there is one, since it clears the output once its tasks have stopped.
    pub(crate) async fn kill(&self) -> Result<(), Error> {
        let manager = &self.client.manager;
        let request = KillJobRequestProto { job_id: field(self.id), ..Default::default() };
        if let Some(master) = self.master_in(&manager.report(self.id).await?)
            && master.call(KILL_JOB, &request).await.is_ok()
        {
            return Ok(());
        }
        Ok(manager.kill(self.id).await?)
    }

    pub(crate) async fn remove_staging(&self) {
        let folder = self.staging.folder();
        if let Err(error) = async { self.client.files.of(folder).await?.delete(folder).await }.await {
            warn!("cannot remove the staging folder: {error}");
        }
    }

    /// A master that has died, or never started, has left the staging folder. That of a killed application may
    /// still be delivering its history from there, and then removes the folder itself.
    async fn clean_up_after_master(&self, state: State) -> Result<(), Error> {
        // A bad pattern must not hide how the job has ended.
        if self.staging.is_kept(&self.client.conf).inspect_err(|error| warn!("{error}")).unwrap_or(true) {
            return Ok(());
        }
        let delivery = async {
            while state == State::KILLED && self.has_staged_history().await {
                sleep(DELIVERY_POLL).await;
            }
        };
        _ = timeout(DELIVERY_TIME, delivery).await;
        self.remove_staging().await;
        Ok(())
    }

    async fn has_staged_history(&self) -> bool {
        let folder = self.staging.folder();
        let entries = async { self.client.files.of(folder).await?.list(folder).await }.await;
        entries.is_ok_and(|entries| entries.iter().any(|entry| entry.location.path().ends_with(".jhist")))
    }

    /// Many sites run no history server, so only one that the site names is asked.
    async fn counters_from_history(&self) -> Result<Option<Counters>, ConfError> {
        let conf = &self.client.conf;
        if !conf.is_set(&job_master::HISTORY_ADDRESS) {
            return Ok(None);
        }
        let server = Client::new(
            conf.get(&job_master::HISTORY_ADDRESS)?,
            self.client.identity.login(),
            self.options.clone(),
        );
        let request = GetCountersRequestProto { job_id: field(self.id), ..Default::default() };
        let response = server.call(GET_COUNTERS.on(&HISTORY_CLIENT), &request).await;
        let response = response.inspect_err(|error| debug!("no counters from the history server: {error}"));
        Ok(response.ok().map(|response| (&*response.counters).into()))
    }

    /// A master has no Kerberos key, so a secure one takes only the token that the ResourceManager has made for it.
    fn master_in(&self, application: &ApplicationReportProto) -> Option<Client> {
        let port = u16::try_from(application.rpc_port()).ok().filter(|&port| port > 0)?;
        let identity = &self.client.identity;
        let login = match identity.is_secure() {
            true => Token::from(application.client_to_am_token.as_ref()?).login(identity.user()),
            false => Login::simple(identity.user()),
        };
        (application.yarn_application_state() == State::RUNNING)
            .then(|| Client::new(HostPort::new(application.host(), port), login, self.options.clone()))
    }
}

fn wanted_events(conf: &Configuration) -> Result<&'static [CompletionStatus], ConfError> {
    Ok(match &*conf.get(&job_client::OUTPUT_FILTER)? {
        "NONE" => &[],
        "KILLED" => &[CompletionStatus::Killed],
        "FAILED" => &[CompletionStatus::Failed, CompletionStatus::TaskFailed],
        "SUCCEEDED" => &[CompletionStatus::Succeeded],
        "ALL" => CompletionStatus::ALL,
        _ => {
            return Err(
                conf.invalid(&job_client::OUTPUT_FILTER, "expected NONE, KILLED, FAILED, SUCCEEDED or ALL")
            );
        }
    })
}

impl Follower<'_> {
    async fn until_end(&mut self) -> Result<Outcome, Error> {
        let mut explained = None;
        loop {
            let application = self.job.client.manager.report(self.job.id).await?;
            let state = application.yarn_application_state();
            if matches!(state, State::FAILED | State::KILLED) {
                self.job.clean_up_after_master(state).await?;
            }
            if matches!(state, State::FINISHED | State::FAILED | State::KILLED) {
                let counters =
                    if state == State::FINISHED { self.job.counters_from_history().await? } else { None };
                return Ok(Outcome::of_application(&application, counters));
            }
            let obstacle = match self.job.master_in(&application) {
                Some(master) => match self.listen_to(master).await {
                    Ok(outcome @ Outcome { counters: None, .. }) => {
                        return Ok(Outcome { counters: self.job.counters_from_history().await?, ..outcome });
                    }
                    Ok(outcome) => return Ok(outcome),
                    Err(error) => error.to_string(),
                },
                None => application.diagnostics().trim().to_owned(),
            };
            let waited = self.last_heard.elapsed();
            if waited >= PATIENCE && explained.replace(self.last_heard) != Some(self.last_heard) {
                self.progress.say(format_args!("Waiting for the job's master. {obstacle}"));
            }
            sleep(pause_after(waited)).await;
        }
    }

    /// Closes the connection at the end, which lets the master exit.
    async fn listen_to(&mut self, master: Client) -> Result<Outcome, CallError> {
        let mut request = GetJobReportRequestProto { job_id: field(self.job.id), ..Default::default() };
        ask_to_hold(&mut request, self.job.hold);
        let mut next_event = 0;
        let report = loop {
            let earliest_next = Instant::now() + pause_after(self.began.elapsed());
            let report = master.call(GET_JOB_REPORT, &request).await?.job_report.unwrap_or_default();
            self.last_heard = Instant::now();
            self.progress.update(&report);
            if !matches!(
                report.job_state(),
                JobStateProto::J_NEW | JobStateProto::J_INITED | JobStateProto::J_RUNNING
            ) {
                break report;
            }
            self.report_events(&master, &mut next_event).await?;
            sleep_until(earliest_next).await;
        };
        let request = GetCountersRequestProto { job_id: field(self.job.id), ..Default::default() };
        let (counters, events) =
            tokio::join!(master.call(GET_COUNTERS, &request), self.report_events(&master, &mut next_event));
        if let Some(error) = counters.as_ref().err().or(events.as_ref().err()) {
            debug!("the master left early: {error}");
        }
        drop(master);
        tokio::task::yield_now().await;
        Ok(Outcome::of_job(&report, counters.ok().map(|response| (&*response.counters).into())))
    }

    async fn report_events(&mut self, master: &Client, next_event: &mut i32) -> Result<(), CallError> {
        loop {
            let request = GetTaskAttemptCompletionEventsRequestProto {
                job_id: field(self.job.id),
                from_event_id: Some(*next_event),
                max_events: Some(EVENTS_AT_ONCE),
                ..Default::default()
            };
            let events = master.call(GET_TASK_ATTEMPT_COMPLETION_EVENTS, &request).await?.completion_events;
            *next_event += events.len() as i32;
            for event in events.iter().map(CompletionEvent::from) {
                if self.job.wanted.contains(&event.status)
                    && !self.reported.contains(&(event.attempt, event.status))
                {
                    self.progress.attempt_ended(&event, &diagnostics(master, &event).await?);
                    self.reported.insert((event.attempt, event.status));
                }
            }
            if events.len() < EVENTS_AT_ONCE as usize {
                return Ok(());
            }
        }
    }
}

async fn diagnostics(master: &Client, event: &CompletionEvent) -> Result<Vec<String>, CallError> {
    if !matches!(event.status, CompletionStatus::Failed | CompletionStatus::TaskFailed) {
        return Ok(Vec::new());
    }
    let request = GetDiagnosticsRequestProto { task_attempt_id: field(event.attempt), ..Default::default() };
    Ok(master.call(GET_DIAGNOSTICS, &request).await?.diagnostics)
}

impl Outcome {
    fn of_job(report: &JobReportProto, counters: Option<Counters>) -> Self {
        Self {
            succeeded: report.job_state() == JobStateProto::J_SUCCEEDED,
            was_killed: report.job_state() == JobStateProto::J_KILLED,
            diagnostics: report.diagnostics().into(),
            counters,
        }
    }

    fn of_application(report: &ApplicationReportProto, counters: Option<Counters>) -> Self {
        Self {
            succeeded: report.final_application_status() == FinalApplicationStatusProto::APP_SUCCEEDED,
            was_killed: report.final_application_status() == FinalApplicationStatusProto::APP_KILLED,
            diagnostics: report.diagnostics().into(),
            counters,
        }
    }
}
