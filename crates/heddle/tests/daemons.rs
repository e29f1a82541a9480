//! How the daemons and `heddle local` start, refuse to start, and stop.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

fn heddle(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
    command.args(arguments).env_remove("HADOOP_CONF_DIR").env_remove("HEDDLE_LOG");
    command
}

/// A folder on whose settings either daemon would start, but for `extra`.
fn folder(extra: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    let ports = ["address", "scheduler.address", "resource-tracker.address", "admin.address"]
        .map(|key| (format!("yarn.resourcemanager.{key}"), "127.0.0.1:0".to_owned()));
    let folders = ["local", "log"]
        .map(|kind| (format!("yarn.nodemanager.{kind}-dirs"), dir.path().join(kind).display().to_string()));
    let extra = [("yarn.nodemanager.webapp.address", "127.0.0.1:0")].iter().chain(extra);
    let extra = extra.map(|(key, value)| (key.to_string(), value.to_string()));
    fs::write(
        dir.path().join("yarn-site.xml"),
        heddle_conf::to_xml(ports.into_iter().chain(folders).chain(extra)),
    )
    .unwrap();
    dir
}

/// The one message with which a daemon gives up.
fn refusal(daemon: &str, dir: &TempDir) -> String {
    let output = heddle(&[daemon]).arg("--config").arg(dir.path()).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    message
}

fn terminate(child: &Child) {
    kill_process(Pid::from_child(child), Signal::TERM).unwrap();
}

fn stdout(output: &Output) -> &str {
    str::from_utf8(&output.stdout).unwrap().trim_end()
}

#[test]
fn a_taken_port_is_named_by_its_key() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (daemon, key) in [
        ("resourcemanager", "yarn.resourcemanager.admin.address"),
        ("nodemanager", "yarn.nodemanager.address"),
    ] {
        let message = refusal(daemon, &folder(&[(key, &address)]));
        assert!(message.contains(key) && message.contains("in use"), "{message}");
    }
}

#[test]
fn broken_xml_is_named_by_file_and_line() {
    let dir = folder(&[]);
    fs::write(dir.path().join("core-site.xml"), "<configuration>\n<property>\n</configuration>").unwrap();
    for daemon in ["resourcemanager", "nodemanager"] {
        assert!(refusal(daemon, &dir).contains("core-site.xml:3"));
    }
}

#[test]
fn an_unwritable_folder_is_named_by_its_key() {
    let message = refusal("nodemanager", &folder(&[("yarn.nodemanager.log-dirs", "/dev/null/logs")]));
    assert!(message.contains("yarn.nodemanager.log-dirs"), "{message}");
}

#[test]
fn kerberos_without_a_principal_stops_both_daemons() {
    let dir = folder(&[("hadoop.security.authentication", "kerberos")]);
    for daemon in ["resourcemanager", "nodemanager"] {
        assert!(refusal(daemon, &dir).contains(&format!("yarn.{daemon}.principal")));
    }
}

#[test]
fn a_node_refuses_a_resource_manager_that_is_too_old() {
    let key = "yarn.nodemanager.resourcemanager.minimum.version";
    for (minimum, is_refused) in [("3.10", true), ("3.3.6", false), ("EqualToNM", false)] {
        let dir = folder(&[(key, minimum)]);
        let output = heddle(&["local", "--config"]).arg(dir.path()).args(["--", "true"]).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!((!output.status.success(), log.contains(key)), (is_refused, is_refused), "{log}");
    }
}

#[test]
fn the_resource_manager_stops_cleanly_on_sigterm() {
    let dir = folder(&[]);
    let mut daemon = heddle(&["resourcemanager"])
        .env("HADOOP_CONF_DIR", dir.path())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(daemon.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("is serving")));
    terminate(&daemon);
    assert_eq!(daemon.wait().unwrap().code(), Some(0));
}

#[test]
fn local_gives_its_command_a_cluster_and_leaves_nothing_behind() {
    let script = r#"port=$("$0" config get yarn.resourcemanager.address) && echo >"/dev/tcp/${port/://}" && echo "$HADOOP_CONF_DIR"; exit 7"#;
    let output =
        heddle(&["local", "--", "bash", "-c", script, env!("CARGO_BIN_EXE_heddle")]).output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    assert!(
        stdout(&output).ends_with("/conf") && !Path::new(stdout(&output)).parent().unwrap().exists(),
        "{output:?}"
    );
    assert_eq!(heddle(&["local", "--", "no-such-program"]).output().unwrap().status.code(), Some(127));
}

#[test]
fn local_passes_a_signal_on_to_its_command() {
    let mut local = heddle(&["local", "--", "sh", "-c", "echo up; exec sleep 60"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(local.stdout.take().unwrap()).lines().next();
    terminate(&local);
    assert_eq!(local.wait().unwrap().code(), Some(128 + Signal::TERM.as_raw()));
}

#[test]
fn local_names_the_job_that_its_end_cuts_off() {
    let home = TempDir::new().unwrap();
    let endless = [env!("CARGO_BIN_EXE_heddle"), "examples", "pi", "1", "1000000000000000"];
    let mut local = heddle(&["local", "--"]);
    let mut local = local.args(endless).current_dir(&home).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(local.stderr.take().unwrap()).lines().map(Result::unwrap);
    let started = said.find(|line| line.contains("Running job: ")).unwrap();
    kill_process(Pid::from_child(&local), Signal::INT).unwrap();
    let said: Vec<_> = said.collect();
    let number = started.split_once("job_").unwrap().1;
    let notice = format!("heddle: application_{number} has not finished, and stops with the cluster");
    assert!(said.contains(&notice), "{said:?}");
    assert_eq!(local.wait().unwrap().code(), Some(130));
}

#[test]
fn local_takes_a_folders_tuning_and_never_its_hosts() {
    let base = folder(&[
        ("yarn.nodemanager.resource.memory-mb", "3072"),
        ("yarn.resourcemanager.ha.enabled", "true"),
        ("yarn.nodemanager.bind-host", "0.0.0.0"),
        ("hadoop.security.authentication", "kerberos"),
        ("fs.defaultFS", "hdfs://localhost:1"),
    ]);
    let script = r#"for key in yarn.nodemanager.resource.memory-mb fs.defaultFS yarn.nodemanager.bind-host; do "$0" config get $key; done"#;
    let mut local = heddle(&["local", "--", "sh", "-c", script, env!("CARGO_BIN_EXE_heddle")]);
    assert_eq!(stdout(&local.env("HADOOP_CONF_DIR", base.path()).output().unwrap()), "3072\nfile:///");
    assert!(!base.path().join("local").exists());
}

#[test]
fn local_keeps_the_folder_that_it_is_given_and_spares_a_strangers() {
    let home = TempDir::new().unwrap();
    let run = || heddle(&["local", "--dir", home.path().to_str().unwrap(), "--", "true"]).output().unwrap();
    assert!(run().status.success() && run().status.success());
    fs::remove_file(home.path().join("conf/.heddle-local")).unwrap();
    assert!(String::from_utf8(run().stderr).unwrap().contains("would be written over"));
}

#[test]
fn local_has_the_same_ports_and_store_after_a_restart() {
    let home = TempDir::new().unwrap();
    let get = [env!("CARGO_BIN_EXE_heddle"), "config", "get", "yarn.resourcemanager.scheduler.address"];
    let run = || heddle(&["local", "--dir", home.path().to_str().unwrap(), "--"]).args(get).output().unwrap();
    let epoch = || fs::read(home.path().join("state/FSRMStateRoot/EpochNode")).unwrap();
    let (first, first_epoch) = (run(), epoch());
    assert!(stdout(&first).starts_with("127.0.0.1:") && !stdout(&first).ends_with(":0"), "{first:?}");
    assert_eq!(stdout(&run()), stdout(&first));
    assert_ne!(epoch(), first_epoch);
}

#[test]
fn local_keeps_clients_from_the_sites_own_cluster() {
    let (base, home) = (folder(&[("fs.default.name", "hdfs://localhost:1")]), TempDir::new().unwrap());
    let pinned = format!("export KEPT=kept HADOOP_CONF_DIR={0} YARN_CONF_DIR={0}", base.path().display());
    fs::write(base.path().join("hadoop-env.sh"), pinned).unwrap();
    let run = |script: &str, base: Option<&Path>| {
        let mut local = heddle(&["local", "--dir", home.path().to_str().unwrap(), "--", "sh", "-c", script]);
        local.arg(env!("CARGO_BIN_EXE_heddle")).env("YARN_CONF_DIR", "/elsewhere");
        stdout(&local.envs(base.map(|base| ("HADOOP_CONF_DIR", base))).output().unwrap()).to_owned()
    };
    let script = r#"printf %s "$YARN_CONF_DIR"; . "$HADOOP_CONF_DIR/hadoop-env.sh"
        echo "$KEPT $HADOOP_CONF_DIR$YARN_CONF_DIR"; "$0" config get fs.defaultFS"#;
    assert_eq!(run(script, Some(base.path())), format!("kept {}/conf\nfile:///", home.path().display()));
    assert_eq!(run(r#"test -e "$HADOOP_CONF_DIR/hadoop-env.sh" || echo gone"#, None), "gone");
}

#[test]
fn local_leaves_a_running_clusters_folder_as_it_is() {
    let script =
        r#"cd "$HADOOP_CONF_DIR"; before=$(cat *); "$0" local --dir .. -- true; test "$before" = "$(cat *)""#;
    let output = heddle(&["local", "--", "sh", "-c", script, env!("CARGO_BIN_EXE_heddle")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8(output.stderr).unwrap().contains("another local cluster is using"));
}

#[test]
fn explain_says_that_an_application_is_unknown() {
    let explain = [env!("CARGO_BIN_EXE_heddle"), "explain", "job_1_0001"];
    let output = heddle(&["local", "--"]).args(explain).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("not know application_1_0001"), "{message}");
}

#[test]
fn a_daemon_tells_systemd_how_it_is_and_logs_json_to_a_file() {
    let dir = folder(&[("yarn.resourcemanager.webapp.address", "127.0.0.1:0")]);
    let (log, socket) = (dir.path().join("daemon.log"), dir.path().join("notify"));
    let systemd = UnixDatagram::bind(&socket).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let hear = || {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8(message[..length].to_vec()).unwrap()
    };
    let mut command = heddle(&["resourcemanager", "--log-format", "json", "--log-file"]);
    command.arg(&log).arg("--config").arg(dir.path()).env("NOTIFY_SOCKET", &socket);
    let daemon = command.stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(hear(), "READY=1\n");
    terminate(&daemon);
    assert_eq!(hear(), "STOPPING=1\n");
    let output = daemon.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");

    // A refusal to start reaches the file too.
    fs::write(dir.path().join("core-site.xml"), "<configuration>").unwrap();
    assert_eq!(command.output().unwrap().status.code(), Some(1));
    let lines = fs::read_to_string(log).unwrap();
    let lines: Vec<serde_json::Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let has = |level: &str, words| {
        lines.iter().any(|it| it["level"] == level && it["message"].as_str().unwrap().contains(words))
    };
    assert!(has("INFO", "stopping on signal 15") && has("ERROR", "core-site.xml"), "{lines:?}");
}

#[test]
fn completions_and_man_pages_have_the_public_commands_alone() {
    let script = heddle(&["completions", "bash"]).output().unwrap();
    assert!(stdout(&script).contains("--log-format") && !stdout(&script).contains("man-pages"));
    let dir = TempDir::new().unwrap();
    assert!(heddle(&["man-pages"]).arg(dir.path()).status().unwrap().success());
    let exists = |name| dir.path().join(name).exists();
    assert_eq!(["heddle.1", "heddle-config-check.1", "heddle-java.1"].map(exists), [true, true, false]);
}
