//! Reports on attempts and their containers.

use hadoop_protos::yarn::*;
use heddle_conf::addresses::Scheme;
use heddle_records::{ApplicationId, AttemptId, ContainerId, field};

use super::application::{Application, Attempt};
use super::application_reports::{attempt_state, master_address};
use super::audit::Deed;
use super::containers::Container;
use super::{Cluster, Requester, priority_field};
use crate::refusal::Refusal;

impl Cluster {
    /// `attempt` is named in a refusal where that is what was asked for.
    fn viewable(
        &self,
        requester: &Requester,
        id: ApplicationId,
        attempt: Option<AttemptId>,
        operation: &'static str,
    ) -> Result<&Application, Refusal> {
        let refusal = || {
            let what =
                attempt.map_or_else(|| format!("application {id}"), |attempt| format!("attempt {attempt}"));
            Refusal::MayNotView { user: requester.user().into(), what }
        };
        let found =
            self.known(id).and_then(|it| self.may_view(requester, it).then_some(it).ok_or_else(refusal));
        requester.audited(Deed::Read(operation), id, found)
    }

    pub fn attempt_report(
        &self,
        requester: &Requester,
        id: AttemptId,
    ) -> Result<ApplicationAttemptReportProto, Refusal> {
        let application =
            self.viewable(requester, id.application, Some(id), "Get Application Attempt Report")?;
        Ok(self
            .describe_attempt(application, application.find_attempt(id).ok_or(Refusal::UnknownAttempt(id))?))
    }

    pub fn attempt_reports(
        &self,
        requester: &Requester,
        id: ApplicationId,
    ) -> Result<Vec<ApplicationAttemptReportProto>, Refusal> {
        let application = self.viewable(requester, id, None, "Get Application Attempts")?;
        Ok(application.attempts.iter().map(|attempt| self.describe_attempt(application, attempt)).collect())
    }

    fn describe_attempt(
        &self,
        application: &Application,
        attempt: &Attempt,
    ) -> ApplicationAttemptReportProto {
        let (host, rpc_port) = master_address(Some(attempt));
        let (tracking_url, original_url) = self.tracking_urls(application, attempt);
        ApplicationAttemptReportProto {
            application_attempt_id: field(attempt.id),
            host: Some(host),
            rpc_port: Some(rpc_port),
            tracking_url: Some(tracking_url),
            original_tracking_url: Some(original_url),
            diagnostics: Some(self.reported_diagnostics(application, attempt)),
            yarn_application_attempt_state: Some(attempt_state(attempt).into()),
            am_container_id: attempt.master.map(Into::into).into(),
            startTime: Some(attempt.start_time.0),
            finishTime: Some(attempt.finish_time.unwrap_or_default().0),
            ..Default::default()
        }
    }

    /// Only live containers are known.
    pub fn container_report(
        &self,
        requester: &Requester,
        id: ContainerId,
    ) -> Result<ContainerReportProto, Refusal> {
        let application = self.viewable(requester, id.application(), None, "Get Container Report")?;
        application.find_attempt(id.attempt).ok_or(Refusal::UnknownAttempt(id.attempt))?;
        Ok(describe_container(
            self.settings.scheme,
            application,
            application.container(id).ok_or(Refusal::UnknownContainer(id))?,
        ))
    }

    /// As in Hadoop, all the application's live containers, whichever attempt is named.
    pub fn container_reports(
        &self,
        requester: &Requester,
        id: AttemptId,
    ) -> Result<Vec<ContainerReportProto>, Refusal> {
        let application = self.viewable(requester, id.application, None, "Get Containers")?;
        application.find_attempt(id).ok_or(Refusal::UnknownAttempt(id))?;
        let containers = application.live().into_iter().flat_map(|live| live.containers.values());
        let mut containers: Vec<_> = containers.collect();
        containers.sort_unstable_by_key(|container| container.assignment.id);
        Ok(containers
            .into_iter()
            .map(|container| describe_container(self.settings.scheme, application, container))
            .collect())
    }
}

fn describe_container(
    scheme: Scheme,
    application: &Application,
    container: &Container,
) -> ContainerReportProto {
    let (assignment, user) = (&container.assignment, &application.submission.user);
    let web = format!("{scheme}://{}", assignment.node.http_address);
    ContainerReportProto {
        container_id: field(assignment.id),
        resource: field(assignment.resource),
        node_id: field(&assignment.node.id),
        priority: priority_field(assignment.priority),
        creation_time: Some(assignment.created.0),
        finish_time: Some(0),
        log_url: Some(format!("{web}/node/containerlogs/{}/{user}", assignment.id)),
        node_http_address: Some(web),
        container_exit_status: Some(0),
        container_state: Some(ContainerStateProto::C_RUNNING.into()),
        ..Default::default()
    }
}
