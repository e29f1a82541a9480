//! Which rack a node is in.
//!
//! Masters work out racks for themselves and name them in their requests, so this must give the answers
//! that Hadoop gives. That is why hosts are looked up by address, never by name.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_conf::keys::resourcemanager as keys;
use heddle_conf::word_files::{lines_of_words, read_text};
use heddle_conf::{ConfError, Configuration};
use tokio::process::Command;
use tokio::sync::Semaphore;
use tracing::warn;

const DEFAULT_RACK: &str = "/default-rack";
const SCRIPT_CLASS: &str = "org.apache.hadoop.net.ScriptBasedMapping";
const TABLE_CLASS: &str = "org.apache.hadoop.net.TableMapping";
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(30);
/// A whole cluster registers at once after a restart.
const CONCURRENT_SCRIPTS: usize = 16;

pub enum Topology {
    Table(HashMap<IpAddr, String>),
    Script { path: PathBuf, turns: Semaphore },
}

impl Topology {
    pub fn from_conf(conf: &Configuration) -> Result<Self, ConfError> {
        let class = conf.get(&keys::TOPOLOGY_CLASS)?;
        if class.starts_with(SCRIPT_CLASS) {
            if let Some(path) = conf.get(&keys::TOPOLOGY_SCRIPT)? {
                return Ok(Self::Script { path, turns: Semaphore::new(CONCURRENT_SCRIPTS) });
            }
        } else if class != TABLE_CLASS {
            warn!("{}: Heddle cannot load {class}; every node is in {DEFAULT_RACK}", keys::TOPOLOGY_CLASS);
        } else if let Some(path) = conf.get(&keys::TOPOLOGY_TABLE)? {
            return Ok(Self::Table(read_table(&path)));
        }
        Ok(Self::Table(HashMap::new()))
    }

    /// A host that has no address is in the default rack.
    pub async fn rack_of_host(&self, host: &str) -> String {
        if matches!(self, Self::Table(racks) if racks.is_empty()) {
            return DEFAULT_RACK.into();
        }
        match heddle_rpc::resolve((host, 0)).await {
            Ok(address) => self.rack_of(address.ip()).await,
            Err(_) => DEFAULT_RACK.into(),
        }
    }

    /// A node whose rack cannot be found still serves, from the default rack.
    pub async fn rack_of(&self, address: IpAddr) -> String {
        let rack = match self {
            Self::Table(racks) => racks.get(&address).cloned(),
            Self::Script { path, turns } => {
                let _turn = turns.acquire().await;
                let rack = run_script(path, address).await;
                rack.inspect_err(|error| warn!("{} failed for {address}: {error}", path.display())).ok()
            }
        };
        rack.map_or(DEFAULT_RACK.into(), |rack| format!("/{}", rack.trim_matches('/')))
    }
}

fn read_table(path: &Path) -> HashMap<IpAddr, String> {
    let text = read_text(path).unwrap_or_else(|error| {
        warn!("cannot read {}: {error}; every node is in {DEFAULT_RACK}", path.display());
        String::new()
    });
    let mut racks = HashMap::new();
    for words in lines_of_words(&text) {
        match words[..] {
            [] => {}
            [address, rack] if let Ok(address) = address.parse() => _ = racks.insert(address, rack.into()),
            _ => warn!(
                "{}: skipping {:?}, which is not an IP address and a rack",
                path.display(),
                words.join(" ")
            ),
        }
    }
    racks
}

async fn run_script(path: &Path, address: IpAddr) -> io::Result<String> {
    let printed = heddle_script::output(Command::new(path).arg(address.to_string()), SCRIPT_TIMEOUT).await?;
    match printed.split_whitespace().collect::<Vec<_>>()[..] {
        [rack] => Ok(rack.into()),
        _ => Err(io::Error::other(format!("expected one rack, and it printed {printed:?}"))),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    async fn racks(pairs: [(&str, &str); 2]) -> [String; 3] {
        let topology = Topology::from_conf(&Configuration::from_pairs(pairs)).unwrap();
        let rack = |last| topology.rack_of([127, 0, 0, last].into());
        [topology.rack_of_host("localhost").await, rack(2).await, rack(3).await]
    }

    #[tokio::test]
    async fn a_script_and_a_table_name_racks_and_the_rest_get_the_default() {
        let dir = tempfile::tempdir().unwrap();
        let (script, table) = (dir.path().join("script"), dir.path().join("table"));
        fs::write(
            &script,
            "#!/bin/sh\ncase $1 in *.1) echo /a;; *.2) printf ' /dc/b/ ';; *) exit 3;; esac\n",
        )
        .unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(&table, "# racks\r\n127.0.0.1\t/a\r\n127.0.0.2  /dc/b # new\r\n127.0.0.3\r\n").unwrap();

        let class = keys::TOPOLOGY_CLASS.name();
        let by_script = [(class, SCRIPT_CLASS), (keys::TOPOLOGY_SCRIPT.name(), script.to_str().unwrap())];
        let by_table = [(class, TABLE_CLASS), (keys::TOPOLOGY_TABLE.name(), table.to_str().unwrap())];
        assert_eq!(racks(by_script).await, ["/a", "/dc/b", DEFAULT_RACK]);
        assert_eq!(racks(by_table).await, ["/a", "/dc/b", DEFAULT_RACK]);
    }
}
