//! What the machine is told, and what it asks for.

use std::time::{Duration, Instant};

use heddle_conf::HostPort;

pub type SessionId = i64;

#[derive(Clone, Debug)]
pub enum Event {
    Order(Order),
    /// A client has called, and the answer must rest on what is true from now on.
    Asked,
    /// [`Machine::deadline`](super::machine::Machine::deadline) has come.
    Tick,
    Opened {
        session: SessionId,
        timeout: Duration,
    },
    Disconnected,
    Reconnected,
    /// The session has expired, is closed, or could not be opened.
    Ended,
    /// A contender has come or gone.
    Changed,
    /// The answer to the one request in flight.
    Reply(Reply),
    /// What a connection to a leader's port found. `started` is set where it answers [`Action::Probe`].
    Port {
        leader: SessionId,
        state: PortState,
        started: Option<Instant>,
    },
}

/// See the methods of [`Elector`](super::Elector).
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Resign,
    Leave,
    StandAside,
    /// Undoes the two above. Only the simulation does so.
    Rejoin,
    Seize,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Seen(View),
    Written,
    /// The connection dropped, so a write may have been applied or not.
    Lost,
    /// Nothing was applied.
    Rejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortState {
    Reached,
    Refused,
    Silent,
}

/// The election as it stood at some moment after the request was sent.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub leader: Option<Leader>,
    /// Whether this session has an election node.
    pub entered: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leader {
    pub session: SessionId,
    /// The name of its election node.
    pub node: String,
    pub id: String,
    /// From its marker. Only a Heddle leader with a fenced store has one.
    pub port: Option<HostPort>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Replaces any session, and whatever it has in flight. Answered by `Opened` or `Ended`.
    Open,
    /// Closes the session, which removes its nodes. Answered by `Ended`.
    Close,
    Send(Request),
    /// Keeps watch on this leader's port from now on, or on none.
    Watch(Option<(SessionId, HostPort)>),
    /// Finds out now whether the process behind the watched port answers.
    Probe,
}

/// Each write is one multi-operation.
#[derive(Clone, Debug)]
pub enum Request {
    Look,
    /// Creates our election node and marker.
    Enter,
    /// Deletes this leader's election node and marker, or neither.
    Evict(Leader),
    /// Deletes every election node ahead of ours, and enters if we have not.
    Seize,
}
