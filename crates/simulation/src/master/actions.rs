//! The doing of what a job asks.

use std::rc::Rc;

use hadoop_protos::yarn::{StartContainerRequestProto, StartContainersRequestProto};
use heddle_history::Event as Entry;
use heddle_mr_job::{Action, Event, Offer, Outcome};
use heddle_mr_master::pure::{commit_once, shuffle_port};
use heddle_records::{ContainerId, NodeId};

use super::Master;
use crate::network::Backoff;
use crate::process::note;
use crate::timeline::unless;

impl Master {
    pub(super) fn begin(self: &Rc<Self>, action: Action) {
        let (master, process) = (self.clone(), &self.process);
        match action {
            Action::Record(entry) => self.record(*entry),
            Action::Launch { container, node, attempt } => {
                note!(process, "launches {container} on {node} for {attempt}");
                process.spawn(master.launch(container, node));
            }
            Action::Stop { container, node, .. } => {
                let node = self.nodes.borrow()[&node].clone();
                process.spawn(async move { _ = node.stop(container).await });
            }
            Action::SetUpJob => process.spawn(async move {
                let outcome = master.mount.set_up_job().await;
                master.handle(Event::JobSetUp(outcome.map_err(Into::into)));
            }),
            Action::AbortAttempt(attempt) => process.spawn(async move {
                _ = master.mount.abort_task(attempt).await;
                master.handle(Event::AttemptAborted(attempt));
            }),
            Action::CommitJob => {
                self.is_committing.set(true);
                process.spawn(master.commit_job());
            }
            Action::AbortJob(_) => process.spawn(async move {
                master.mount.world.tempt_master(&master);
                _ = master.mount.abort_job().await;
                master.handle(Event::JobAborted);
            }),
            Action::Finish(outcome) => {
                note!(process, "ends its job as {outcome:?}");
                if outcome == Outcome::Succeeded {
                    self.mount.submission.announce_success();
                }
            }
        }
    }

    async fn launch(self: Rc<Self>, container: ContainerId, node: NodeId) {
        let token = self.container_tokens.borrow_mut().remove(&container);
        let order = StartContainerRequestProto { container_token: token.into(), ..Default::default() };
        let request =
            StartContainersRequestProto { start_container_request: vec![order], ..Default::default() };
        let (client, mut backoff) = (self.nodes.borrow()[&node].clone(), Backoff::new());
        let start = async {
            loop {
                match client.start(request.clone()).await {
                    Ok(response) => return shuffle_port(&response, &node).map_err(|error| error.to_string()),
                    Err(error) if !error.is_unavailable() => return Err(error.to_string()),
                    Err(_) => self.process.time.sleep(backoff.next()).await,
                }
            }
        };
        let unwanted = self.changed.until(|| self.job.borrow().offer(container) == Offer::Exit);
        if let Some(result) = unless(start, unwanted).await {
            self.handle(Event::Launched { container, result });
        }
    }

    async fn commit_job(self: Rc<Self>) {
        let mount = &self.mount;
        note!(self.process, "commits its job");
        mount.world.tempt_master(&self);
        let tasks = self.job.borrow().committed_tasks();
        let outcome = commit_once(mount, self.flushed(), mount.commit_job(&tasks)).await;
        if outcome.is_err() {
            self.process.witness("a job's commit fails");
            mount.submission.is_excused.set(true);
        }
        self.is_committing.set(false);
        self.handle(Event::JobCommitted(outcome.map_err(Into::into)));
    }

    fn record(self: &Rc<Self>, entry: Entry) {
        match &entry {
            Entry::AttemptFinished(end) => note!(self.process, "{} has succeeded", end.attempt),
            Entry::AttemptUnsuccessful(end) => {
                note!(self.process, "{} is {:?}: {}", end.attempt, end.failure, end.error);
                let causes = [
                    ("Too many fetch failures", "a map's output is lost"),
                    ("task timeout", "an attempt times out"),
                    ("Speculation", "an attempt loses to another"),
                ];
                let cause = causes.into_iter().find(|(words, _)| end.error.contains(words));
                cause.inspect(|(_, what)| self.process.time.count(what));
            }
            _ => {}
        }
        self.history.borrow_mut().push(entry);
        if !self.is_history_cut.get() && !self.is_recording.replace(true) {
            self.process.spawn(self.clone().write_history());
        }
    }

    async fn write_history(self: Rc<Self>) {
        while !self.is_history_cut.get() && !self.history.borrow().is_empty() {
            self.is_history_cut.set(self.mount.append_history(self.history.take()).await.is_err());
        }
        self.is_recording.set(false);
        self.changed.notify();
    }

    pub(super) async fn flushed(&self) {
        self.changed.until(|| !self.is_recording.get()).await;
    }
}
