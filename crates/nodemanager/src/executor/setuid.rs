//! The daemon's side of `heddle-executor`.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use heddle_conf::keys::executor as keys;
use heddle_conf::keys::nodemanager::ENV_WHITELIST;
use heddle_conf::{ConfError, Configuration};
use heddle_executor::{PROGRAM, Request, Run, Target, USER_FOLDER_MODE};
use heddle_java_regex::Regex;
use nix::unistd::{Gid, Group, Uid, User, getegid, geteuid, getgroups};
use rustix::process::Signal;
use tracing::warn;

use crate::roles;

const CLASS: &str = ".linuxcontainerexecutor";
/// Beside the whitelist, what a child needs to read the site's files and reach its file systems.
const SITE_VARIABLES: [&str; 8] = [
    "HADOOP_CLASSPATH",
    "HADOOP_COMMON_HOME",
    "HADOOP_CONF_DIR",
    "HADOOP_HOME",
    "HADOOP_YARN_HOME",
    "JAVA_HOME",
    "KRB5_CONFIG",
    "LD_LIBRARY_PATH",
];
/// Keeps a command line far below the kernel's limit.
const TARGETS_PER_CALL: usize = 2000;

pub struct Setuid {
    pub program: PathBuf,
    pub heddle: PathBuf,
    variables: Vec<(OsString, OsString)>,
    /// Under Kerberos, where names are proven, there is neither this nor a shared account.
    user_pattern: Option<Regex>,
    /// The one account for all users, if the site limits them to one.
    shared_account: Option<String>,
}

impl Setuid {
    /// `None` unless the site asks for `LinuxContainerExecutor`.
    pub fn from_conf(conf: &Configuration) -> Result<Option<Self>, ConfError> {
        if !conf.get(&keys::CLASS)?.to_ascii_lowercase().ends_with(CLASS) {
            return Ok(None);
        }
        let environment = conf.environment();
        let default = || Some(Path::new(environment.var("HADOOP_YARN_HOME")?).join("bin").join(PROGRAM));
        let stock = (conf.get(&keys::PATH)?.or_else(default))
            .ok_or_else(|| conf.invalid(&keys::PATH, "must be set, since HADOOP_YARN_HOME is not"))?;
        let program = std::path::absolute(stock.with_file_name(PROGRAM));
        let pattern = heddle_java_regex::whole(&conf.get(&keys::USER_PATTERN)?, heddle_java_regex::compile);
        let is_secure = heddle_kerberos::is_enabled(conf)?;
        let whitelist = conf.get(&ENV_WHITELIST)?;
        let is_passed_on =
            |name: &String| whitelist.contains(name) || SITE_VARIABLES.contains(&name.as_str());
        Ok(Some(Self {
            program: program.map_err(|error| conf.invalid(&keys::PATH, error))?,
            heddle: std::env::current_exe().map_err(|error| conf.invalid(&keys::CLASS, error))?,
            variables: (environment.vars().iter())
                .filter(|(name, _)| is_passed_on(name))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            user_pattern: (!is_secure)
                .then_some(pattern)
                .transpose()
                .map_err(|error| conf.invalid(&keys::USER_PATTERN, error))?,
            shared_account: (!is_secure && conf.get(&keys::LIMIT_USERS)?)
                .then_some(conf.get(&keys::LOCAL_USER)?),
        }))
    }

    pub(super) fn check(&self, conf: &Configuration, roots: &[PathBuf]) -> Result<(), ConfError> {
        let group = self.call(&Request::Check).map_err(|reason| conf.invalid(&keys::CLASS, reason))?;
        if conf.get(&keys::GROUP)?.is_some_and(|own| own != group) {
            return Err(conf.invalid(&keys::GROUP, format!("container-executor.cfg names the group {group}")));
        }
        let is_member = |gid: Gid| getegid() == gid || getgroups().is_ok_and(|own| own.contains(&gid));
        let own_user = geteuid();
        if !own_user.is_root()
            && !Group::from_name(&group).ok().flatten().is_some_and(|own| is_member(own.gid))
        {
            return Err(
                conf.invalid(&keys::GROUP, format!("add the NodeManager's user to the group {group}"))
            );
        }
        let is_foreign =
            |root: &&PathBuf| root.metadata().is_ok_and(|found| found.uid() != own_user.as_raw());
        if let Some(root) = roots.iter().find(is_foreign) {
            let reason = format!("{} must be owned by the NodeManager's user", root.display());
            return Err(conf.invalid(&keys::CLASS, reason));
        }
        let Some(account) = &self.shared_account else {
            if !heddle_kerberos::is_enabled(conf)? {
                warn!(
                    "{} is false: without Kerberos, anyone can run containers as any user",
                    keys::LIMIT_USERS
                );
            }
            return Ok(());
        };
        let trial = self.call(&Request::Run(self.heddle(account, &[roles::NOTHING])));
        trial.map(drop).map_err(|reason| conf.invalid(&keys::LOCAL_USER, reason))
    }

    /// The account that runs the containers of `user`.
    pub fn account_of<'a>(&'a self, user: &'a str) -> io::Result<&'a str> {
        if self.user_pattern.as_ref().is_some_and(|pattern| !pattern.is_match(user).unwrap_or(false)) {
            return Err(io::Error::other(format!(
                "Invalid user name '{user}', it must match {}",
                keys::USER_PATTERN
            )));
        }
        Ok(self.shared_account.as_deref().unwrap_or(user))
    }

    pub fn heddle(&self, account: &str, arguments: &[&str]) -> Run {
        Run {
            user: account.into(),
            program: self.heddle.clone(),
            arguments: arguments.iter().map(OsString::from).collect(),
            variables: self.variables.clone(),
            ..Run::default()
        }
    }

    /// Whether a folder exists, and is not yet as [`Run::folders`] leaves it.
    pub fn needs_handing_over(folder: &Path) -> bool {
        let is_handed = |uid, mode| uid != geteuid().as_raw() && mode & 0o7777 == USER_FOLDER_MODE;
        folder.symlink_metadata().is_ok_and(|found| !is_handed(found.uid(), found.mode()))
    }

    pub fn piped(&self, run: Run) -> tokio::process::Command {
        let mut command = self.command(&Request::Run(run));
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.into()
    }

    /// Returns how many were reached. Blocks.
    pub(super) fn signal(&self, owner: u32, signal: Signal, targets: Vec<Target>) -> usize {
        let send = |targets: &[Target]| {
            let request = Request::Signal { user: account_name(owner)?, signal, targets: targets.into() };
            self.call(&request).map(|count| count.parse().unwrap_or(0))
        };
        let sent = targets.chunks(TARGETS_PER_CALL).map(send).sum::<Result<usize, String>>();
        sent.inspect_err(|reason| warn!("cannot signal a container: {reason}")).unwrap_or(0)
    }

    fn command(&self, request: &Request) -> Command {
        let mut command = Command::new(&self.program);
        command.args(request.to_arguments()).env_clear();
        command
    }

    fn call(&self, request: &Request) -> Result<String, String> {
        let program = self.program.display();
        let output = self.command(request).output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => format!(
                "{program} is missing. As root, with the group that container-executor.cfg names, run: \
                 install -o root -g GROUP -m 6050 {PROGRAM} {program}"
            ),
            ErrorKind::PermissionDenied => format!(
                "cannot run {program}: {error}. It needs mode 6050, and a group that the NodeManager's user is in"
            ),
            _ => format!("cannot run {program}: {error}"),
        })?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }
}

pub(super) fn account_name(uid: u32) -> Result<String, String> {
    let user = User::from_uid(Uid::from_raw(uid)).ok().flatten();
    user.map(|user| user.name).ok_or_else(|| format!("no user has the id {uid}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setuid(limits_users: bool) -> Setuid {
        let mut conf = Configuration::from_pairs([(keys::CLASS.name(), "a.LinuxContainerExecutor")]);
        conf.set(keys::PATH.name(), "/opt/bin/container-executor")
            .set(keys::LIMIT_USERS.name(), limits_users);
        Setuid::from_conf(&conf).unwrap().unwrap()
    }

    #[test]
    fn under_kerberos_each_user_has_their_own_account() {
        let mut conf = Configuration::from_pairs([(keys::CLASS.name(), "a.LinuxContainerExecutor")]);
        conf.set(keys::PATH.name(), "/opt/bin/container-executor")
            .set("hadoop.security.authentication", "kerberos");
        assert_eq!(
            Setuid::from_conf(&conf).unwrap().unwrap().account_of(r"CORP\alice").unwrap(),
            r"CORP\alice"
        );
    }

    #[test]
    fn the_program_lies_beside_stocks_and_a_user_maps_to_an_account() {
        let (limited, free) = (setuid(true), setuid(false));
        assert_eq!(free.program, Path::new("/opt/bin/heddle-executor"));
        assert_eq!(limited.account_of("a.b@c$").unwrap(), "nobody");
        assert_eq!(free.account_of("alice").unwrap(), "alice");
        for user in ["-x", "a b", "a\n", ""] {
            assert!(limited.account_of(user).is_err() && free.account_of(user).is_err(), "{user:?}");
        }
    }
}
