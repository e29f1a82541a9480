//! Reports on applications.

use hadoop_protos::yarn::*;
use heddle_records::{ApplicationId, Resource, field};
use heddle_scheduler::Outcome;

use super::application::{Application, Attempt, Life, Phase};
use super::audit::Deed;
use super::waiting::DEFAULT_PARTITION;
use super::{Cluster, Outline, Requester, amounts_by_name, priority_field, wire_count};
use crate::refusal::Refusal;

const UNAVAILABLE: &str = "N/A";
const NO_LABEL: &str = "<Not set>";

impl Cluster {
    pub fn application_report(
        &self,
        requester: &Requester,
        id: ApplicationId,
    ) -> Result<ApplicationReportProto, Refusal> {
        Ok(self.describe(
            requester,
            requester.audited(Deed::Read("Get Application Report"), id, self.known(id))?,
        ))
    }

    /// Oldest first.
    pub fn application_reports(
        &self,
        requester: &Requester,
        filter: &GetApplicationsRequestProto,
    ) -> Vec<ApplicationReportProto> {
        requester.audit_listing();
        let wanted = self.filter(filter);
        let must_view = self.settings.hide_others_applications
            || filter.scope() == ApplicationsRequestScopeProto::VIEWABLE;
        let matching = self.applications.values().filter(|application| {
            let Application { submission, kind, tags, queue, name, .. } = application;
            let (start_time, finish_time) = (application.start_time, application.finish_time);
            let (state, user, is_live) =
                (state(application), &*submission.user, application.live().is_some());
            wanted.admits(Outline { state, kind, user, tags, queue, name, is_live, start_time, finish_time })
                && (filter.scope() != ApplicationsRequestScopeProto::OWN
                    || submission.user == requester.user())
                && (!must_view || self.may_view(requester, application))
        });
        matching.take(wanted.limit).map(|application| self.describe(requester, application)).collect()
    }

    /// Anyone sees the outline. The details need the right to view.
    pub(super) fn describe(
        &self,
        requester: &Requester,
        application: &Application,
    ) -> ApplicationReportProto {
        let id = application.id;
        let may_view = self.may_view(requester, application);
        let attempt = application.attempts.back().filter(|_| may_view);
        let (host, rpc_port) = master_address(attempt);
        let (tracking_url, original_url) = match attempt {
            Some(attempt) => self.tracking_urls(application, attempt),
            None if may_view => (self.settings.proxy_url(id), UNAVAILABLE.into()),
            None => (UNAVAILABLE.into(), UNAVAILABLE.into()),
        };
        let diagnostics = match (&application.life, attempt) {
            (Life::Ended { diagnostics, .. }, _) if may_view => diagnostics.clone(),
            (_, Some(attempt)) => self.reported_diagnostics(application, attempt),
            _ => UNAVAILABLE.into(),
        };
        let owner_must_start_master = application.is_unmanaged
            && requester.user() == application.submission.user
            && attempt.is_some_and(|attempt| matches!(attempt.phase, Phase::Launched));
        ApplicationReportProto {
            applicationId: field(id),
            currentApplicationAttemptId: field(attempt.map_or(id.attempt(-1), |attempt| attempt.id)),
            user: Some(application.submission.user.clone()),
            queue: Some(application.queue.to_string()),
            name: Some(application.name.clone()),
            applicationType: Some(application.kind.clone()),
            applicationTags: application.tags.clone(),
            priority: priority_field(application.priority),
            host: Some(host),
            rpc_port: Some(rpc_port),
            yarn_application_state: Some(state(application).into()),
            final_application_status: Some(final_status(application).into()),
            progress: Some(attempt.map_or(0.0, |attempt| attempt.progress)),
            diagnostics: Some(diagnostics),
            trackingUrl: Some(tracking_url),
            originalTrackingUrl: Some(original_url),
            submitTime: Some(application.start_time.0),
            startTime: Some(application.start_time.0),
            launchTime: Some(application.launch_time.unwrap_or_default().0),
            finishTime: Some(application.finish_time.unwrap_or_default().0),
            app_resource_Usage: field(self.usage(application, may_view)),
            client_to_am_token: attempt
                .and_then(|_| self.client_token(requester, application))
                .map(Into::into)
                .into(),
            am_rm_token: owner_must_start_master.then(|| self.signer(id).master_token().into()).into(),
            log_aggregation_status: attempt.map(|_| self.log_upload_status(application).into()),
            unmanaged_application: Some(application.is_unmanaged),
            appNodeLabelExpression: Some(shown_label(application.node_label.as_deref())),
            amNodeLabelExpression: (!application.is_unmanaged)
                .then(|| shown_label(application.master_label.as_deref())),
            appTimeouts: vec![self.lifetime(application)],
            ..Default::default()
        }
    }

    /// The link to show, and the page that it leads to.
    pub(super) fn tracking_urls(&self, application: &Application, attempt: &Attempt) -> (String, String) {
        if matches!(attempt.phase, Phase::Failed { .. } | Phase::Killed) {
            return (self.settings.page_url(application.id), self.settings.page_url(application.id));
        }
        let original = attempt.tracking_url.as_deref().unwrap_or(UNAVAILABLE).to_owned();
        let shown =
            if application.is_unmanaged { original.clone() } else { self.settings.proxy_url(application.id) };
        (shown, original)
    }

    /// Hadoop gives -1 for what is unknown or withheld.
    fn usage(&self, application: &Application, may_view: bool) -> ApplicationResourceUsageReportProto {
        let unknown = Resource::new(-1, -1);
        let usage = self.scheduler.application_usage(application.id).filter(|_| may_view);
        let spent = if may_view { application.meter.seconds(self.now.steady) } else { Resource::ZERO };
        let lost: Resource = application.attempts.iter().filter(|_| may_view).map(|it| it.preempted).sum();
        ApplicationResourceUsageReportProto {
            num_used_containers: Some(usage.map_or(-1, |usage| wire_count(usage.containers))),
            num_reserved_containers: Some(usage.map_or(-1, |usage| wire_count(usage.reserved_containers))),
            used_resources: field(usage.map_or(unknown, |usage| usage.used)),
            reserved_resources: field(usage.map_or(unknown, |usage| usage.reserved)),
            needed_resources: field(usage.map_or(unknown, |usage| usage.used + usage.reserved)),
            queue_usage_percentage: usage.map(|usage| usage.queue_percent),
            cluster_usage_percentage: usage.map(|usage| usage.cluster_percent),
            memory_seconds: Some(spent.memory_mb),
            vcore_seconds: Some(spent.vcores),
            application_resource_usage_map: amounts_by_name(spent),
            preempted_memory_seconds: Some(lost.memory_mb),
            preempted_vcore_seconds: Some(lost.vcores),
            application_preempted_resource_usage_map: amounts_by_name(lost),
            ..Default::default()
        }
    }

    fn lifetime(&self, application: &Application) -> AppTimeoutsMapProto {
        let (expiry, seconds_left) = match application.deadline {
            None => ("UNLIMITED".into(), -1),
            Some(deadline) => (
                deadline.to_iso_8601(),
                if application.is_decided() { 0 } else { (deadline - self.now.wall).as_secs().cast_signed() },
            ),
        };
        let kind = Some(ApplicationTimeoutTypeProto::APP_TIMEOUT_LIFETIME.into());
        let timeout = ApplicationTimeoutProto {
            application_timeout_type: kind,
            expire_time: Some(expiry),
            remaining_time: Some(seconds_left),
            ..Default::default()
        };
        AppTimeoutsMapProto {
            application_timeout_type: kind,
            application_timeout: field(timeout),
            ..Default::default()
        }
    }
}

fn shown_label(label: Option<&str>) -> String {
    label.map_or(NO_LABEL, |label| if label.trim().is_empty() { DEFAULT_PARTITION } else { label }).into()
}

pub(super) fn attempt_state(attempt: &Attempt) -> YarnApplicationAttemptStateProto {
    use YarnApplicationAttemptStateProto::*;
    match attempt.phase {
        Phase::Scheduled => APP_ATTEMPT_SCHEDULED,
        Phase::Allocated => APP_ATTEMPT_ALLOCATED,
        Phase::Launched => APP_ATTEMPT_LAUNCHED,
        Phase::Running(_) => APP_ATTEMPT_RUNNING,
        Phase::Finishing(_) => APP_ATTEMPT_FINISHING,
        Phase::Finished => APP_ATTEMPT_FINISHED,
        Phase::Failed { .. } => APP_ATTEMPT_FAILED,
        Phase::Killed => APP_ATTEMPT_KILLED,
    }
}

pub(super) fn state(application: &Application) -> YarnApplicationStateProto {
    match application.life {
        Life::Ended { outcome: Outcome::Failed, .. } => YarnApplicationStateProto::FAILED,
        Life::Ended { outcome: Outcome::Killed, .. } => YarnApplicationStateProto::KILLED,
        _ if application.is_decided() => YarnApplicationStateProto::FINISHED,
        _ if matches!(application.attempt().phase, Phase::Running(_)) => YarnApplicationStateProto::RUNNING,
        _ => YarnApplicationStateProto::ACCEPTED,
    }
}

pub(super) fn final_status(application: &Application) -> FinalApplicationStatusProto {
    let verdict = application.attempts.back().and_then(|attempt| attempt.final_status);
    verdict.unwrap_or(match application.life {
        Life::Ended { outcome: Outcome::Killed, .. } => FinalApplicationStatusProto::APP_KILLED,
        _ if application.is_decided() => FinalApplicationStatusProto::APP_FAILED,
        _ => FinalApplicationStatusProto::APP_UNDEFINED,
    })
}

pub(super) fn master_address(attempt: Option<&Attempt>) -> (String, i32) {
    attempt.and_then(Attempt::reachable_address).cloned().unwrap_or_else(|| (UNAVAILABLE.into(), -1))
}
