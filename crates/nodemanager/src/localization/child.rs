//! Downloads private and application resources in child processes that run as their user.
//!
//! A child serves one download at a time, as a line of JSON each way. It stays for a while, since a container
//! may bring hundreds of jars. Closing its input stops its download and ends it.

use std::collections::HashMap;
use std::io::{self, BufRead, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use heddle_conf::Configuration;
use heddle_conf::keys::localization as keys;
use heddle_executor::Run;
use heddle_fs::{FileSystems, Location};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::LocalizeError;
use super::cache::{Order, Stored};
use super::download::Downloader;
use super::layout::Layout;
use super::resource::{Form, Request, Resource, Scope};
use crate::executor::{Executor, Setuid};
use crate::folders::Subfolder;
use crate::roles;
use crate::tokens::Owner;

const IDLE_LIFE: Duration = Duration::from_secs(5);
/// For a child to stop its download and remove what it wrote.
const STOP_PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Job {
    owner: Owner,
    application: Option<String>,
    /// Scheme, authority and path.
    source: [String; 3],
    timestamp: i64,
    form: Form,
    local_folders: Vec<PathBuf>,
    shelf: usize,
    number: usize,
}

type Reply = Result<Stored, String>;

pub struct Children {
    executor: Executor,
    /// By user, each with the time at which it ends.
    idle: Mutex<HashMap<String, Vec<(Instant, Worker)>>>,
}

struct Worker {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Children {
    pub fn new(executor: Executor) -> Arc<Self> {
        Arc::new(Self { executor, idle: Mutex::default() })
    }

    /// As [`Downloader::download`].
    pub async fn download(
        self: &Arc<Self>,
        setuid: &Setuid,
        request: &Request,
        owner: &Owner,
        order: &Order,
        layout: &Layout,
    ) -> Result<Stored, LocalizeError> {
        let turn = order.cancel.run_until_cancelled(order.downloads.turn()).await;
        let _turn = turn.ok_or(LocalizeError::Cancelled)?;
        let job = Job::new(request, owner, order.shelf, layout);
        match self.carry_out(setuid, &job, &order.cancel).await {
            Ok(reply) => reply.map_err(LocalizeError::OfChild),
            Err(cause) => {
                Err(LocalizeError::OfChild(format!("Cannot localize {}: {cause}", request.resource.location)))
            }
        }
    }

    async fn carry_out(
        self: &Arc<Self>,
        setuid: &Setuid,
        job: &Job,
        cancel: &CancellationToken,
    ) -> io::Result<Reply> {
        let account = setuid.account_of(&job.owner.user)?;
        let (user, local_folders) = (job.owner.user.clone(), job.local_folders.clone());
        let folders = spawn_blocking(move || folders_to_hand_over(&user, &local_folders)).await??;
        let mut worker = match folders.is_empty().then(|| self.take_idle(&job.owner.user)).flatten() {
            Some(worker) => worker,
            None => Worker::start(setuid, Run { folders, ..setuid.heddle(account, &[roles::LOCALIZE]) })?,
        };
        let mut line = Vec::new();
        if cancel.run_until_cancelled(worker.ask(job, &mut line)).await.is_none() {
            worker.process.stdin = None;
            // The download may have ended meanwhile, and then the cache must learn of it.
            _ = timeout(STOP_PATIENCE, worker.read_reply(&mut line)).await;
        }
        let Ok(reply) = serde_json::from_slice::<Reply>(&line) else {
            self.executor.kill(&worker.process).await;
            return Err(io::Error::other(worker.last_words().await));
        };
        if worker.process.stdin.is_some() {
            self.keep_idle(job.owner.user.clone(), worker);
        }
        match reply {
            Ok(stored) if !job.may_have_written(&stored) => {
                Err(io::Error::other("it lies outside the cache"))
            }
            reply => Ok(reply),
        }
    }

    fn take_idle(&self, user: &str) -> Option<Worker> {
        let mut idle = self.idle.lock();
        let workers = idle.get_mut(user)?;
        workers.retain_mut(|(_, worker)| matches!(worker.process.try_wait(), Ok(None)));
        workers.pop().map(|(_, worker)| worker)
    }

    fn keep_idle(self: &Arc<Self>, user: String, worker: Worker) {
        let (children, ends) = (Arc::downgrade(self), Instant::now() + IDLE_LIFE);
        self.idle.lock().entry(user).or_default().push((ends, worker));
        tokio::spawn(async move {
            sleep_until(ends).await;
            if let Some(children) = children.upgrade() {
                children.idle.lock().retain(|_, workers| {
                    workers.retain(|(its_end, _)| *its_end > ends);
                    !workers.is_empty()
                });
            }
        });
    }
}

/// Fails only if the user's folder can be made on no disk.
fn folders_to_hand_over(user: &str, local_folders: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    let folder = Subfolder::of_user(user);
    local_folders.iter().map(|root| folder.create_below(root)).reduce(Result::or).transpose()?;
    Ok(folder.below_each(local_folders).into_iter().filter(|path| Setuid::needs_handing_over(path)).collect())
}

impl Worker {
    fn start(setuid: &Setuid, run: Run) -> io::Result<Self> {
        let mut process = setuid.piped(run).stderr(Stdio::piped()).spawn()?;
        let replies = BufReader::new(process.stdout.take().ok_or(ErrorKind::BrokenPipe)?);
        Ok(Self { process, replies })
    }

    /// Leaves `line` incomplete if the child has failed.
    async fn ask(&mut self, job: &Job, line: &mut Vec<u8>) {
        if let Some((input, text)) = self.process.stdin.as_mut().zip(serde_json::to_string(job).ok())
            && input.write_all((text + "\n").as_bytes()).await.is_ok()
        {
            self.read_reply(line).await;
        }
    }

    async fn read_reply(&mut self, line: &mut Vec<u8>) {
        _ = (&mut self.replies).take(MAX_REPLY_BYTES).read_until(b'\n', line).await;
    }

    async fn last_words(mut self) -> String {
        let mut text = vec![0; MAX_REPLY_BYTES as usize];
        let read = async { self.process.stderr.as_mut()?.read(&mut text).await.ok() };
        match timeout(STOP_PATIENCE, read).await {
            Ok(Some(length @ 1..)) => String::from_utf8_lossy(&text[..length]).trim().into(),
            _ => "its process was ended".into(),
        }
    }
}

impl Job {
    fn new(request: &Request, owner: &Owner, shelf: usize, layout: &Layout) -> Self {
        let Resource { location, timestamp, form } = request.resource.clone();
        Self {
            owner: owner.clone(),
            application: match request.scope {
                Scope::Application(_, id) => Some(id.to_string()),
                _ => None,
            },
            source: [location.scheme(), location.authority(), location.path()].map(Into::into),
            timestamp,
            form,
            local_folders: layout.good_folders().to_vec(),
            shelf,
            number: layout.take_number(),
        }
    }

    /// The user controls the child, and the daemon will link to these paths and delete them.
    fn may_have_written(&self, stored: &Stored) -> bool {
        let lies_in = |path: &Path, folder: &Path| {
            let is_plain = |rest: &Path| rest.components().all(|part| matches!(part, Component::Normal(_)));
            path != folder && path.strip_prefix(folder).is_ok_and(is_plain)
        };
        self.local_folders.contains(&stored.local_folder)
            && lies_in(&stored.folder, &Subfolder::of_user(&self.owner.user).below(&stored.local_folder))
            && lies_in(&stored.path, &stored.folder)
            && stored.size.max(stored.length) <= disk_size(&stored.local_folder)
    }

    async fn download(self, downloader: &Downloader, cancel: &CancellationToken) -> Reply {
        let Self { owner, application, source: [scheme, authority, file], timestamp, form, .. } = self;
        let (who, user) = (owner.identity(), owner.user);
        let (scope, cache) = match application.and_then(|id| id.parse().ok()) {
            Some(id) => (Scope::Application(user.clone(), id), Subfolder::application_cache(&user, id)),
            None => (Scope::Private(user.clone()), Subfolder::user_file_cache(&user)),
        };
        let cache = cache.per_user(true);
        self.local_folders.iter().for_each(|root| _ = cache.create_below(root));
        let location = Location::new(&scheme, &authority, &file).map_err(|error| error.to_string())?;
        downloader.layout.set_good_folders(self.local_folders);
        downloader.layout.set_next_number(self.number);
        let request = Request { scope, resource: Resource { location, timestamp, form } };
        downloader.fetch(&request, &who, self.shelf, cancel).await.map_err(|error| error.to_string())
    }
}

/// A larger claim would overflow the cache's sums.
fn disk_size(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(0, |disk| disk.f_blocks.saturating_mul(disk.f_frsize))
}

/// The child. It reads the site's files as its user, as stock's localizer does.
pub fn localize_as_user() -> io::Result<()> {
    let folder = std::env::var_os("HADOOP_CONF_DIR").ok_or(ErrorKind::NotFound)?;
    let conf = Configuration::load(folder).map_err(io::Error::other)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let _entered = runtime.enter();
    let downloader = Downloader::new(
        FileSystems::with_helper(&conf).map_err(io::Error::other)?,
        Layout::new(Vec::new()),
        conf.get(&keys::MAX_UNPACKED_SIZE).map_err(io::Error::other)?.0,
    );
    let (cancel, (sender, jobs)) = (CancellationToken::new(), std::sync::mpsc::channel());
    let cancel_at_end = cancel.clone().drop_guard();
    std::thread::spawn(move || {
        io::stdin().lock().lines().map_while(Result::ok).for_each(|line| _ = sender.send(line));
        drop(cancel_at_end);
    });
    for line in jobs {
        let reply = runtime.block_on(serde_json::from_str::<Job>(&line)?.download(&downloader, &cancel));
        writeln!(io::stdout(), "{}", serde_json::to_string(&reply)?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_cannot_claim_what_is_not_in_its_users_cache() {
        let disk = tempfile::tempdir().unwrap();
        let location = Location::new("file", "", "/a").unwrap();
        let resource = Resource { location, timestamp: 0, form: Form::Plain };
        let request = Request { scope: Scope::Private("alice".into()), resource };
        let owner = Owner { user: "alice".into(), tokens: Default::default() };
        let job = Job::new(&request, &owner, 0, &Layout::new(vec![disk.path().into()]));
        let claims = |folder: &str, name: &str, size| {
            let folder = disk.path().join(folder);
            let path = folder.join(name);
            job.may_have_written(&Stored { local_folder: disk.path().into(), folder, path, length: 1, size })
        };
        assert!(claims("usercache/alice/filecache/10", "a", 1));
        assert!(!claims("usercache/alice/filecache/10", "a", u64::MAX));
        assert!(!claims("usercache/alice/filecache/10", "../../../bob", 1));
        for folder in
            ["usercache/alice", "usercache/bob/filecache/10", "usercache/alice/../bob", "filecache/10"]
        {
            assert!(!claims(folder, "a", 1), "{folder}");
        }
    }
}
