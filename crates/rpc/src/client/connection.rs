//! The task behind a client: connects when there are calls, and matches answers to them.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, Sleep, sleep_until, timeout};

use super::{Call, CallError, Target, handshake};
use crate::frame::{self, call_id};
use crate::wire::Wire;

/// No further call is sent while this many are unanswered, or while this many bytes wait to be written.
const MAX_WAITING: usize = 4096;
const MAX_UNSENT: usize = 1 << 20;

/// Ends when the last handle is dropped.
pub async fn run(target: Arc<Target>, mut calls: Receiver<Call>) {
    while let Some(first) = calls.recv().await {
        if first.reply.is_closed() {
            continue;
        }
        let connected =
            Box::pin(timeout(target.options.connect_timeout, handshake::connect(&target, first.protocol)))
                .await;
        match connected.unwrap_or_else(|_| Err(target.unreachable(io::ErrorKind::TimedOut.into()))) {
            Ok(wire) => Connection::new(&target, wire).carry(first, &mut calls).await,
            Err(error) => {
                let queued: Vec<_> = (0..calls.len()).map_while(|_| calls.try_recv().ok()).collect();
                fail(queued.into_iter().chain([first]), &error);
            }
        }
    }
}

fn fail(calls: impl IntoIterator<Item = Call>, error: &CallError) {
    for call in calls {
        // The caller may have stopped waiting.
        let _ = call.reply.send(Err(error.clone()));
    }
}

struct Connection<'a> {
    target: &'a Target,
    wire: Wire,
    /// By id, and so by age. A repeated call keeps its place, and may delay the others' timeouts until its own.
    waiting: BTreeMap<i32, Call>,
    last_sent: Instant,
    last_heard: Option<Instant>,
}

/// What a step came to: `Break` closes a connection that is no longer needed, and `Continue` says whether
/// anything happened.
type Step = Result<ControlFlow<(), bool>, CallError>;

impl<'a> Connection<'a> {
    fn new(target: &'a Target, wire: Wire) -> Self {
        Self { target, wire, waiting: BTreeMap::new(), last_sent: Instant::now(), last_heard: None }
    }

    async fn carry(mut self, first: Call, calls: &mut Receiver<Call>) {
        self.target.is_broken.send_replace(false);
        self.send(first);
        let mut timer = pin!(sleep_until(self.last_sent));
        let outcome = poll_fn(|cx| {
            loop {
                match self.step(cx, calls, timer.as_mut())? {
                    Continue(true) => {}
                    Continue(false) => return Poll::Pending,
                    Break(()) => return Poll::Ready(Ok(())),
                }
            }
        });
        if let Err(error) = outcome.await {
            self.target.is_broken.send_replace(true);
            fail(self.waiting.into_values(), &error);
        }
    }

    fn step(&mut self, cx: &mut Context, calls: &mut Receiver<Call>, timer: Pin<&mut Sleep>) -> Step {
        // Reading comes first: a server that refuses us says why, and a failed write would hide that.
        if self.receive(cx)? {
            return Ok(Continue(true));
        }
        while self.waiting.len() < MAX_WAITING && self.wire.unsent() < MAX_UNSENT {
            match calls.poll_recv(cx) {
                Poll::Ready(Some(call)) => self.send(call),
                Poll::Ready(None) => return Ok(Break(())),
                Poll::Pending => break,
            }
        }
        if self.wire.poll_send(cx).map_err(|error| self.target.lost(error))?.is_ready() {
            return Ok(Continue(true));
        }
        self.watch_time(cx, timer)
    }

    fn send(&mut self, mut call: Call) {
        if !call.reply.is_closed() {
            self.wire.queue(std::mem::take(&mut call.frame));
            self.last_sent = Instant::now();
            self.waiting.insert(call.id, call);
        }
    }

    fn receive(&mut self, cx: &mut Context) -> Result<bool, CallError> {
        if self.wire.poll_receive(cx).map_err(|error| self.target.lost(error))?.is_pending() {
            return Ok(false);
        }
        self.last_heard = Some(Instant::now());
        let too_long = |error| {
            self.target.confused(format!("{error} (ipc.maximum.response.length); is this an RPC port?"))
        };
        while let Some(length) = self.wire.whole_frame(self.target.options.max_response).map_err(too_long)? {
            let (id, outcome) = self.target.read_response(&self.wire.take_frame(length))?;
            if let Some(call) = self.waiting.remove(&id) {
                let _ = call.reply.send(outcome.map_err(CallError::Remote));
            }
        }
        Ok(true)
    }

    /// Closes an idle connection, times out the oldest call, or pings, whichever is due.
    fn watch_time(&mut self, cx: &mut Context, timer: Pin<&mut Sleep>) -> Step {
        let (options, now) = (&self.target.options, Instant::now());
        let Some(oldest) = self.waiting.first_entry() else {
            let idle_at =
                self.last_heard.unwrap_or(self.last_sent).max(self.last_sent) + options.idle_timeout;
            return Ok(if now >= idle_at { Break(()) } else { Continue(wake_by(idle_at, cx, timer)) });
        };
        let made = oldest.get().made;
        if let Some(after) = options.call_timeout.filter(|&after| now >= made + after) {
            let error = CallError::Timeout { address: self.target.address.clone(), after };
            // Silence since the call was made condemns the connection. Otherwise only the call is slow.
            if self.last_heard.is_none_or(|heard| heard <= made) {
                return Err(error);
            }
            fail([oldest.remove()], &error);
            return Ok(Continue(true));
        }
        let ping_at = options.ping_interval.map(|interval| self.last_sent + interval);
        if ping_at.is_some_and(|at| now >= at) {
            self.wire.queue(frame::encode(&[&self.target.header(call_id::PING)]));
            self.last_sent = now;
            return Ok(Continue(true));
        }
        let next = ping_at.into_iter().chain(options.call_timeout.map(|after| made + after)).min();
        Ok(Continue(next.is_some_and(|at| wake_by(at, cx, timer))))
    }
}

/// Arranges a wake-up at or before `deadline`, and tells whether it is already due. An earlier timer is left
/// alone, so most calls never touch it.
fn wake_by(deadline: Instant, cx: &mut Context, mut timer: Pin<&mut Sleep>) -> bool {
    if timer.is_elapsed() || deadline < timer.deadline() {
        timer.as_mut().reset(deadline);
    }
    timer.poll(cx).is_ready()
}
