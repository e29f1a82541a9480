//! Users' groups, behind a cache.

use std::collections::HashMap;
use std::ffi::CString;
use std::io;
use std::num::NonZeroUsize;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use heddle_conf::keys::security as keys;
use heddle_conf::{ConfError, Configuration};
use heddle_records::Timing;
use lru::LruCache;
use nix::unistd::{Group, User, getgrouplist};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;
use tracing::warn;

const CACHED_USERS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();
/// Callers choose their names, so only names of a real length are worth a look-up and a place in the cache.
const LONGEST_NAME: usize = 256;
/// A directory server that hangs ties up no more threads or connections than this.
const CONCURRENT_LOOKUPS: usize = 8;
/// While no newer ones can be had, groups stay in use for this many times their life in the cache.
const GRACE: u32 = 10;
/// A longer life would overflow the clock.
const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);

/// Where groups come from.
pub trait GroupSource: Send + Sync + 'static {
    /// An unknown user has none. An error means that the source cannot tell now.
    fn groups_of<'a>(&'a self, user: &'a str) -> BoxFuture<'a, io::Result<Vec<String>>>;
}

/// The operating system's name service.
pub struct SystemGroups;

impl GroupSource for SystemGroups {
    fn groups_of<'a>(&'a self, user: &'a str) -> BoxFuture<'a, io::Result<Vec<String>>> {
        let user = user.to_owned();
        Box::pin(async move { tokio::task::spawn_blocking(move || system_groups(&user)).await? })
    }
}

pub struct Groups {
    fixed: HashMap<String, Arc<[String]>>,
    reloads_in_background: bool,
    cache: Mutex<LruCache<String, Arc<Slot>>>,
    finder: Arc<Finder>,
}

/// Callers that ask for one user together share a slot, and so one look-up.
#[derive(Default)]
struct Slot {
    earlier: Option<Found>,
    found: OnceCell<Found>,
}

#[derive(Clone)]
struct Found {
    groups: Arc<[String]>,
    look_again: Instant,
    usable_until: Instant,
}

struct Finder {
    source: Box<dyn GroupSource>,
    keep: Duration,
    keep_empty: Duration,
    slow: Duration,
    turns: Semaphore,
    timing: Mutex<Timing>,
}

impl Groups {
    /// From the operating system, whatever `hadoop.security.group.mapping` says.
    pub fn from_conf(conf: &Configuration) -> Result<Self, ConfError> {
        Self::new(conf, Box::new(SystemGroups))
    }

    pub fn new(conf: &Configuration, source: Box<dyn GroupSource>) -> Result<Self, ConfError> {
        let fixed = parse_fixed(&conf.get(&keys::STATIC_GROUPS)?.unwrap_or_default())
            .ok_or_else(|| conf.invalid(&keys::STATIC_GROUPS, "expected user=group,group;user=group"))?;
        let finder = Finder {
            source,
            keep: conf.get(&keys::GROUP_CACHE)?.min(CENTURY),
            keep_empty: conf.get(&keys::NEGATIVE_GROUP_CACHE)?.unwrap_or_default().min(CENTURY),
            slow: conf.get(&keys::SLOW_GROUP_LOOKUP)?,
            turns: Semaphore::new(CONCURRENT_LOOKUPS),
            timing: Mutex::default(),
        };
        Ok(Self {
            fixed,
            reloads_in_background: conf.get(&keys::BACKGROUND_GROUP_RELOAD)?,
            cache: Mutex::new(LruCache::sparse(CACHED_USERS)),
            finder: Arc::new(finder),
        })
    }

    /// The primary group comes first. An unknown user has none.
    pub async fn of(&self, user: &str) -> Arc<[String]> {
        if let Some(groups) = self.fixed.get(user) {
            return groups.clone();
        }
        if user.len() > LONGEST_NAME {
            return Arc::default();
        }
        let (slot, is_new) = self.slot(user);
        match slot.usable().filter(|_| self.reloads_in_background && !slot.found.initialized()) {
            Some(earlier) => {
                if is_new {
                    let (finder, slot, user) = (self.finder.clone(), slot.clone(), user.to_owned());
                    tokio::spawn(async move { finder.fill(&slot, &user).await });
                }
                earlier.groups.clone()
            }
            None => self.finder.fill(&slot, user).await,
        }
    }

    /// The look-ups that the cache has not saved.
    pub fn timing(&self) -> Timing {
        *self.finder.timing.lock()
    }

    /// Forgets what is cached.
    pub fn refresh(&self) {
        self.cache.lock().clear();
    }

    /// Also tells whether the slot has just replaced an outdated one.
    fn slot(&self, user: &str) -> (Arc<Slot>, bool) {
        let mut cache = self.cache.lock();
        let slot = cache.get_or_insert_mut_ref(user, Arc::default);
        let earlier = slot.found.get().filter(|found| found.look_again <= Instant::now()).cloned();
        let is_new = earlier.is_some();
        if is_new {
            *slot = Arc::new(Slot { earlier, found: OnceCell::new() });
        }
        (slot.clone(), is_new)
    }
}

impl Slot {
    fn usable(&self) -> Option<&Found> {
        self.earlier.as_ref().filter(|found| !found.groups.is_empty() && Instant::now() < found.usable_until)
    }
}

impl Finder {
    async fn fill(&self, slot: &Slot, user: &str) -> Arc<[String]> {
        slot.found.get_or_init(|| self.look_up(slot, user)).await.groups.clone()
    }

    async fn look_up(&self, slot: &Slot, user: &str) -> Found {
        let _turn = self.turns.acquire().await;
        let begun = Instant::now();
        // The LDAP library panics on a malformed entry.
        let outcome = AssertUnwindSafe(self.source.groups_of(user)).catch_unwind().await;
        let (taken, now) = (begun.elapsed(), Instant::now());
        self.timing.lock().add(taken);
        if taken > self.slow {
            warn!("looking up the groups of {user:?} took {taken:.1?}");
        }
        match outcome.unwrap_or_else(|_| Err(io::Error::other("the answer makes no sense"))) {
            Ok(groups) => {
                let keep = if groups.is_empty() { self.keep_empty } else { self.keep };
                Found { groups: groups.into(), look_again: now + keep, usable_until: now + keep * GRACE }
            }
            Err(error) => {
                warn!("cannot look up the groups of {user:?}: {error}");
                let none =
                    Found { groups: Arc::default(), look_again: now, usable_until: now + self.keep_empty };
                let found = slot.usable().cloned().unwrap_or(none);
                Found { look_again: found.usable_until.min(now + self.keep_empty), ..found }
            }
        }
    }
}

fn parse_fixed(text: &str) -> Option<HashMap<String, Arc<[String]>>> {
    let entries = text.split(';').map(str::trim).filter(|entry| !entry.is_empty());
    entries
        .map(|entry| {
            let (user, groups) = entry.split_once('=').unwrap_or((entry, ""));
            let names = groups.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from);
            (!user.is_empty() && !groups.contains('=')).then(|| (user.trim().into(), names.collect()))
        })
        .collect()
}

/// Groups that have only a number are left out, as in Hadoop.
fn system_groups(name: &str) -> io::Result<Vec<String>> {
    let Some(user) = User::from_name(name)? else { return Ok(Vec::new()) };
    let mut names = Vec::new();
    for id in [user.gid].into_iter().chain(getgrouplist(&CString::new(name)?, user.gid)?) {
        if let Some(group) = Group::from_gid(id)?.filter(|group| !names.contains(&group.name)) {
            names.push(group.name);
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

    use tokio::time::sleep;

    use super::*;

    fn groups(pairs: &[(&str, &str)]) -> Result<Groups, ConfError> {
        Groups::from_conf(&Configuration::from_pairs(pairs.iter().copied()))
    }

    #[tokio::test]
    async fn the_system_gives_what_id_prints() {
        let printed =
            String::from_utf8(Command::new("id").args(["-Gn", "root"]).output().unwrap().stdout).unwrap();
        let groups = groups(&[]).unwrap();
        assert_eq!(groups.of("root").await.join(" "), printed.trim());
        for stranger in ["dr.who", "no such user", "root; id", "root\0", ""] {
            assert!(groups.of(stranger).await.is_empty(), "{stranger:?}");
        }
    }

    #[tokio::test]
    async fn fixed_groups_win() {
        let key = keys::STATIC_GROUPS.name();
        let fixed = groups(&[(key, "root=;\n  alice=b, a;")]).unwrap();
        assert!(fixed.of("root").await.is_empty());
        assert_eq!(*fixed.of("alice").await, ["b", "a"]);
        assert!(groups(&[(key, "a=b,c=d")]).err().unwrap().to_string().contains(key));
    }

    /// Its one group is the number of the look-up.
    #[derive(Default)]
    struct Counter {
        lookups: AtomicUsize,
        is_down: AtomicBool,
    }

    impl GroupSource for Arc<Counter> {
        fn groups_of<'a>(&'a self, _: &'a str) -> BoxFuture<'a, io::Result<Vec<String>>> {
            Box::pin(async {
                sleep(Duration::from_millis(1)).await;
                let number = self.lookups.fetch_add(1, Relaxed).to_string();
                if self.is_down.load(Relaxed) { Err(io::Error::other("down")) } else { Ok(vec![number]) }
            })
        }
    }

    const LIFE: Duration = Duration::from_secs(300);

    fn counted(in_background: bool) -> (Groups, Arc<Counter>) {
        let conf = Configuration::from_pairs([(keys::BACKGROUND_GROUP_RELOAD.name(), in_background)]);
        let counter = Arc::<Counter>::default();
        (Groups::new(&conf, Box::new(counter.clone())).unwrap(), counter)
    }

    #[tokio::test(start_paused = true)]
    async fn look_ups_are_shared_until_they_expire_or_are_refreshed() {
        let (groups, _) = counted(false);
        let (first, second) = tokio::join!(groups.of("alice"), groups.of("alice"));
        assert_eq!([&first[0], &second[0], &groups.of("alice").await[0]], ["0"; 3]);
        groups.refresh();
        assert_eq!(*groups.of("alice").await, ["1"]);
        sleep(LIFE).await;
        assert_eq!(*groups.of("alice").await, ["2"]);
    }

    #[tokio::test(start_paused = true)]
    async fn groups_outlast_a_short_outage_but_not_a_long_one() {
        let (groups, counter) = counted(false);
        groups.of("alice").await;
        counter.is_down.store(true, Relaxed);
        for _ in 1..GRACE {
            sleep(LIFE).await;
            assert_eq!(*groups.of("alice").await, ["0"]);
        }
        sleep(LIFE).await;
        assert!(groups.of("alice").await.is_empty());
        counter.is_down.store(false, Relaxed);
        sleep(LIFE).await;
        assert_eq!(*groups.of("alice").await, ["11"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_reload_in_the_background_keeps_nobody_waiting() {
        let (groups, _) = counted(true);
        groups.of("alice").await;
        sleep(LIFE).await;
        assert_eq!([&groups.of("alice").await[0], &groups.of("alice").await[0]], ["0"; 2]);
        sleep(LIFE / 2).await;
        assert_eq!(*groups.of("alice").await, ["1"]);
        sleep(LIFE * GRACE).await;
        assert_eq!(*groups.of("alice").await, ["2"]);
    }
}
