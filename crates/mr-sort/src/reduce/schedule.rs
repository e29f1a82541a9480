//! Decides what to fetch next, and what a failure means. No I/O and no clock.

use std::collections::VecDeque;
use std::time::Instant;

use foldhash::HashMap;
use heddle_mr_protocol::{CompletionEvent, CompletionStatus, TaskAttemptId, TaskKind};
use heddle_shuffle::MAX_MAPS_PER_FETCH;

use crate::options::RetryOptions;

/// The master reruns a map long before this, unless it has reason to blame the reducer.
const MAX_FAILURES: u32 = 30;
/// One less than the reports after which a master reruns a map.
const FAILURES_OF_A_LOST_NODE: u32 = 2;

#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub map: TaskAttemptId,
    failures: u32,
    not_before: Option<Instant>,
    /// It was in a request that failed for a map unknown.
    is_suspect: bool,
}

/// The maps of one request. The node is left alone until the batch is handed back.
#[derive(Debug)]
pub struct Batch {
    pub address: String,
    /// Those not yet fetched.
    pub maps: VecDeque<Wanted>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The node has asked us to come back later.
    Busy,
    /// The node did not answer, or not as it should.
    Node,
    /// One of the batch's outputs is missing.
    SomeMap,
    /// The output that was being read is damaged.
    FirstMap,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Tell the master of these, if any, and go on.
    Report(Vec<TaskAttemptId>),
    GiveUp(String),
}

#[derive(Default)]
struct Node {
    wanted: VecDeque<Wanted>,
    is_busy: bool,
    contact: Contact,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Contact {
    #[default]
    Untried,
    Good,
    Lost {
        since: Instant,
        reports: u32,
    },
}

pub struct Schedule {
    retry: RetryOptions,
    is_done: Vec<bool>,
    remaining: usize,
    /// For each attempt of which an event has been seen, whether its output still counts.
    is_live: HashMap<(u32, u32), bool>,
    nodes: HashMap<String, Node>,
    /// The idle nodes that have something wanted, in turn.
    queue: VecDeque<String>,
}

impl Schedule {
    pub fn new(maps: usize, retry: RetryOptions) -> Self {
        let (is_live, nodes, queue) = Default::default();
        Self { retry, is_done: vec![false; maps], remaining: maps, is_live, nodes, queue }
    }

    pub fn is_complete(&self) -> bool {
        self.remaining == 0
    }

    /// How many nodes have been named so far.
    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    pub fn event(&mut self, event: &CompletionEvent) {
        let map = event.attempt;
        if map.kind() != TaskKind::Map || self.is_done.get(map.task.index as usize) != Some(&false) {
            return;
        }
        match event.status {
            CompletionStatus::Succeeded if !self.is_live.contains_key(&key(map)) => {
                self.is_live.insert(key(map), true);
                let node = self.nodes.entry(event.address.clone()).or_default();
                if node.wanted.is_empty() && !node.is_busy {
                    self.queue.push_back(event.address.clone());
                }
                node.wanted.push_back(Wanted { map, failures: 0, not_before: None, is_suspect: false });
            }
            CompletionStatus::Succeeded => {}
            CompletionStatus::Failed | CompletionStatus::Killed | CompletionStatus::Obsolete => {
                self.is_live.insert(key(map), false);
            }
            CompletionStatus::TaskFailed => _ = self.complete(map),
        }
    }

    /// False if the map was done already, and this output must be dropped.
    pub fn complete(&mut self, map: TaskAttemptId) -> bool {
        let is_first = !std::mem::replace(&mut self.is_done[map.task.index as usize], true);
        self.remaining -= usize::from(is_first);
        is_first
    }

    fn is_wanted(&self, map: TaskAttemptId) -> bool {
        !self.is_done[map.task.index as usize] && self.is_live[&key(map)]
    }

    /// The next request, or else when to ask again if nothing happens before.
    pub fn next(&mut self, now: Instant) -> Result<Batch, Option<Instant>> {
        let mut wake = None;
        for _ in 0..self.queue.len() {
            let Some(address) = self.queue.pop_front() else { break };
            let mut wanted = std::mem::take(&mut self.node(&address).wanted);
            let maps = self.take_due(&mut wanted, now);
            let is_idle = maps.is_empty();
            if is_idle && !wanted.is_empty() {
                wake = wanted.iter().filter_map(|wanted| wanted.not_before).chain(wake).min();
                self.queue.push_back(address.clone());
            }
            let node = self.node(&address);
            (node.wanted, node.is_busy) = (wanted, !is_idle);
            if !is_idle {
                return Ok(Batch { address, maps });
            }
        }
        Err(wake)
    }

    fn take_due(&self, queue: &mut VecDeque<Wanted>, now: Instant) -> VecDeque<Wanted> {
        let mut due = VecDeque::new();
        for _ in 0..queue.len() {
            let Some(wanted) = queue.pop_front().filter(|wanted| self.is_wanted(wanted.map)) else {
                continue;
            };
            if wanted.not_before.is_some_and(|time| time > now) || (wanted.is_suspect && !due.is_empty()) {
                queue.push_back(wanted);
                continue;
            }
            due.push_back(wanted);
            if wanted.is_suspect || due.len() == MAX_MAPS_PER_FETCH {
                break;
            }
        }
        due
    }

    /// Ends a batch that has met no fault. `was_remote` if the node's service answered.
    pub fn finish(&mut self, batch: Batch, was_remote: bool) {
        if was_remote {
            self.node(&batch.address).contact = Contact::Good;
        }
        self.release(batch);
    }

    pub fn fail(&mut self, mut batch: Batch, fault: Fault, now: Instant) -> Verdict {
        let mut blamed = 0;
        match fault {
            Fault::Busy => self.postpone(&mut batch, now),
            Fault::Node => blamed = self.lose_node(&mut batch, now),
            Fault::SomeMap if batch.maps.len() > 1 => {
                batch.maps.iter_mut().for_each(|map| map.is_suspect = true)
            }
            Fault::SomeMap | Fault::FirstMap => blamed = 1,
        }
        let mut reports = Vec::new();
        let mut hopeless = None;
        for wanted in batch.maps.iter_mut().take(blamed).filter(|wanted| self.is_wanted(wanted.map)) {
            let delay = self.retry.first_delay.saturating_mul(1 << wanted.failures.min(20));
            wanted.not_before = Some(now + delay.min(self.retry.max_delay));
            wanted.failures += 1;
            wanted.is_suspect |= fault != Fault::Node;
            hopeless = hopeless.or((wanted.failures >= MAX_FAILURES).then_some(wanted.map));
            reports.push(wanted.map);
        }
        self.finish(batch, fault != Fault::Node);
        let hopeless = hopeless.map(|map| format!("{MAX_FAILURES} fetches of {map} have failed"));
        hopeless.or_else(|| self.isolation()).map_or(Verdict::Report(reports), Verdict::GiveUp)
    }

    /// Puts off everything on the batch's node, with no blame.
    fn postpone(&mut self, batch: &mut Batch, now: Instant) {
        let later = Some(now + self.retry.first_delay);
        batch.maps.append(&mut self.node(&batch.address).wanted);
        batch.maps.iter_mut().for_each(|wanted| wanted.not_before = wanted.not_before.max(later));
    }

    /// Returns how many of the batch's maps to blame, having added all others of the node that are due.
    fn lose_node(&mut self, batch: &mut Batch, now: Instant) -> usize {
        let grace = self.retry.grace;
        let node = self.node(&batch.address);
        let (since, reports) = match node.contact {
            Contact::Lost { since, reports } => (since, reports),
            Contact::Untried | Contact::Good => (now, 0),
        };
        let is_excused = now < since + grace;
        node.contact = Contact::Lost { since, reports: reports + u32::from(!is_excused) };
        if is_excused {
            self.postpone(batch, now);
            return 0;
        }
        let (due, later): (VecDeque<_>, _) =
            node.wanted.drain(..).partition(|wanted| wanted.not_before.is_none_or(|time| time <= now));
        node.wanted = later;
        batch.maps.extend(due);
        batch.maps.len()
    }

    /// When most nodes seem lost, it is likelier that this one is. Rerunning their maps would not help.
    fn isolation(&self) -> Option<String> {
        let is_lost = |node: &&Node| {
            matches!(node.contact, Contact::Lost { reports: FAILURES_OF_A_LOST_NODE.., .. })
                && (node.is_busy || node.wanted.iter().any(|wanted| self.is_wanted(wanted.map)))
        };
        let lost = self.nodes.values().filter(is_lost).count();
        let good = self.nodes.values().filter(|node| node.contact == Contact::Good).count();
        (lost >= 2 && lost > good).then(|| {
            format!(
                "{lost} nodes cannot be reached and only {good} can, so the fault seems to lie with this one"
            )
        })
    }

    fn release(&mut self, batch: Batch) {
        let node = self.node(&batch.address);
        node.is_busy = false;
        node.wanted.extend(batch.maps);
        if !node.wanted.is_empty() {
            self.queue.push_back(batch.address);
        }
    }

    fn node(&mut self, address: &str) -> &mut Node {
        self.nodes.get_mut(address).expect("nodes are never forgotten")
    }
}

/// Short, so that the table of a wide job stays in the cache.
fn key(map: TaskAttemptId) -> (u32, u32) {
    (map.task.index, map.number)
}

#[cfg(test)]
mod tests;
