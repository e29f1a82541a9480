//! One run of the helper JVM, from its start to its death.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream as StdUnixStream;
use std::path::{self, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use heddle_conf::keys::job_master::COMMITTER_TIMEOUT;
use heddle_records::java_commands::{HELPER_CLASS, MASTER_CLASS};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::codec::{Framed, LengthDelimitedCodec};
use tracing::{info, warn};

use super::HelperError;
use super::wire::{News, Verb};

/// Without `.jar`, so that no wildcard of the job's takes it up.
const JAR_NAME: &str = ".heddle-helper";
const TAIL_BYTES: usize = 4096;
/// A process that the JVM has started may keep its outputs open.
const DRAIN_TIME: Duration = Duration::from_secs(1);

pub struct Call {
    pub verb: Verb,
    pub body: Bytes,
    pub answer: oneshot::Sender<Result<Bytes, HelperError>>,
}

#[derive(Clone)]
pub struct Launch {
    command: Vec<OsString>,
    class_path: String,
    pub folder: PathBuf,
    pub patience: Option<Duration>,
}

/// The calls that await their answers.
#[derive(Default)]
struct Pending {
    calls: HashMap<u32, Call>,
    count: u32,
    /// When they last advanced, while one of them can stall.
    advanced: Option<Instant>,
    stacks: String,
}

/// The end of what the JVM has printed.
#[derive(Clone, Default)]
struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Launch {
    pub fn new(master: &[OsString], class_path: &str, patience: Option<Duration>) -> Self {
        let word = |word: &OsString| if word == MASTER_CLASS { HELPER_CLASS.into() } else { word.clone() };
        let command = master.iter().map(word).collect();
        Self { command, class_path: class_path.into(), folder: ".".into(), patience }
    }

    pub async fn run(
        self,
        mut queue: mpsc::UnboundedReceiver<Call>,
        loss: watch::Sender<Option<HelperError>>,
    ) {
        let mut pending = Pending::default();
        let end = self.supervise(&mut queue, &mut pending).await;
        let error = HelperError::Lost(end.unwrap_or_else(|error| format!("cannot be run: {error}")));
        if pending.calls.values().all(|call| call.verb != Verb::Exit) {
            warn!("{error}");
        }
        // In one step, so that a caller sees both or neither.
        loss.send_modify(|first| {
            first.get_or_insert(error.clone());
            queue.close();
        });
        pending.calls.into_values().for_each(|call| _ = call.answer.send(Err(error.clone())));
    }

    /// Says how the JVM has ended.
    async fn supervise(
        &self,
        queue: &mut mpsc::UnboundedReceiver<Call>,
        pending: &mut Pending,
    ) -> io::Result<String> {
        let (mut child, socket) = self.spawn()?;
        info!("started the helper JVM");
        let tail = Tail::default();
        let copies = [
            child.stdout.take().map(|pipe| tokio::spawn(tail.clone().copy(pipe, io::stdout()))),
            child.stderr.take().map(|pipe| tokio::spawn(tail.clone().copy(pipe, io::stderr()))),
        ];
        let end = tokio::select! {
            biased;
            limit = self.converse(socket, queue, pending) => {
                child.kill().await?;
                pending.describe_stall(limit)
            }
            status = child.wait() => format!("has ended with {}.", status?),
        };
        _ = timeout(DRAIN_TIME, futures::future::join_all(copies.into_iter().flatten())).await;
        Ok(end + &tail.describe())
    }

    fn spawn(&self) -> io::Result<(Child, UnixStream)> {
        let jar = path::absolute(self.folder.join(JAR_NAME))?;
        std::fs::write(&jar, heddle_jvm::MASTER_JAR)?;
        let (program, arguments) = self.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let (ours, theirs) = StdUnixStream::pair()?;
        let child = Command::new(program)
            .args(arguments)
            .current_dir(&self.folder)
            .env("CLASSPATH", format!("{}:{}", self.class_path, jar.display()))
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        ours.set_nonblocking(true)?;
        Ok((child, UnixStream::from_std(ours)?))
    }

    /// Returns only when a call has stood still for too long, and then gives that time.
    async fn converse(
        &self,
        socket: UnixStream,
        queue: &mut mpsc::UnboundedReceiver<Call>,
        pending: &mut Pending,
    ) -> Duration {
        let (mut sink, frames) = Framed::new(socket, LengthDelimitedCodec::new()).split();
        let mut frames = frames.fuse();
        // A JVM that has stopped reading must not hold up the clock below.
        let (outbox, mut unsent) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(frame) = unsent.recv().await
                && sink.send(frame).await.is_ok()
            {}
        });
        loop {
            let stall = pending.advanced.zip(self.patience);
            let stalled = async move {
                let Some((since, limit)) = stall else { return std::future::pending().await };
                sleep_until(since + limit).await;
                limit
            };
            tokio::select! {
                Some(call) = queue.recv() => drop(outbox.send(pending.add(call))),
                Some(frame) = frames.next() => {
                    if let Some(news) = frame.ok().and_then(|frame| News::parse(frame.freeze())) {
                        pending.accept(news);
                    }
                }
                limit = stalled => return limit,
            }
        }
    }
}

impl Pending {
    fn add(&mut self, call: Call) -> Bytes {
        self.count += 1;
        if call.verb.can_stall() {
            self.advanced.get_or_insert_with(Instant::now);
        }
        let frame = call.verb.frame(self.count, &call.body);
        self.calls.insert(self.count, call);
        frame
    }

    fn accept(&mut self, news: News) {
        let (call, answer) = match news {
            News::Returned { call, value } => (call, Ok(value)),
            News::Threw { call, trace } => (call, Err(HelperError::Threw(trace))),
            News::Running { has_advanced, stacks } => {
                self.advanced =
                    self.advanced.map(|before| if has_advanced { Instant::now() } else { before });
                return self.stacks = stacks;
            }
        };
        _ = self.calls.remove(&call).map(|call| call.answer.send(answer));
        self.advanced = self.calls.values().any(|call| call.verb.can_stall()).then(Instant::now);
        self.stacks.clear();
    }

    fn describe_stall(&self, limit: Duration) -> String {
        let (seconds, stacks) = (limit.as_secs(), &self.stacks);
        format!("was killed, because a call stood still for {seconds} s ({COMMITTER_TIMEOUT}).{stacks}")
    }
}

impl Tail {
    /// The container's logs get everything, as they would from Hadoop's master.
    async fn copy(self, mut pipe: impl AsyncRead + Unpin, mut log: impl Write) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            _ = log.write_all(&buffer[..length]).and_then(|()| log.flush());
            let mut tail = self.0.lock();
            tail.extend(&buffer[..length]);
            let surplus = tail.len().saturating_sub(TAIL_BYTES);
            tail.drain(..surplus);
        }
    }

    fn describe(&self) -> String {
        let mut tail = self.0.lock();
        match String::from_utf8_lossy(tail.make_contiguous()).trim() {
            "" => String::new(),
            text => format!("\nIts last output:\n{text}"),
        }
    }
}
