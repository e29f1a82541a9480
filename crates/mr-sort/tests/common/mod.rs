//! A job's maps and reducers on one node, with a real shuffle service.

use std::path::PathBuf;
use std::sync::Arc;

use heddle_conf::Configuration;
use heddle_formats::KeyOrder;
use heddle_mr_protocol::{CompletionEvent, CompletionStatus, TaskAttemptId};
use heddle_mr_sort::{Meter, Placement, ReadAhead, ShuffleSource, SortTask};
use heddle_shuffle::{ShuffleOptions, ShuffleServer};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// A token whose password is `secret`.
const SERVICE_DATA: &[u8] = b"\x02id\x06secret\x0dmapreduce.job\x00";

pub fn attempt(kind: char, index: u32, number: u32) -> TaskAttemptId {
    format!("attempt_17_0003_{kind}_{index:06}_{number}").parse().unwrap()
}

pub struct Node {
    _runtime: Runtime,
    _folder: TempDir,
    pub local_dirs: Vec<PathBuf>,
    pub address: String,
}

impl Node {
    pub fn start() -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (_inside, folder) = (runtime.enter(), TempDir::new().unwrap());
        let application = attempt('m', 0, 0).job().application();
        let disks = ["disk0", "disk1", "disk2"].map(|disk| folder.path().join(disk));
        let local_dirs = disks.iter().map(|disk| disk.join(format!("usercache/ada/appcache/{application}")));
        let local_dirs = local_dirs.collect();
        let options = ShuffleOptions::from_conf(&Configuration::defaults()).unwrap();
        let server = ShuffleServer::bind("127.0.0.1:0".parse().unwrap(), options, disks.into()).unwrap();
        server.handle().add_application(application, "ada", SERVICE_DATA).unwrap();
        let address = format!("http://127.0.0.1:{}", server.handle().port());
        runtime.spawn(server.serve(std::future::pending()));
        Self { _runtime: runtime, _folder: folder, local_dirs, address }
    }

    pub fn task(&self, attempt: TaskAttemptId, order: Arc<dyn KeyOrder>) -> SortTask {
        SortTask { attempt, local_dirs: self.local_dirs.clone(), order, meter: Meter::default() }
    }

    pub fn success(&self, attempt: TaskAttemptId) -> CompletionEvent {
        let (status, address) = (CompletionStatus::Succeeded, self.address.clone());
        CompletionEvent { id: 0, attempt, status, address, run_time_millis: 1 }
    }
}

/// For a reducer on `own_host`, whose fetches must all succeed.
pub fn source(maps: u32, container_bytes: u64, own_host: &str) -> ShuffleSource {
    ShuffleSource {
        maps,
        secret: "secret".into(),
        container_bytes,
        placement: Placement::Cluster { own_host: own_host.into() },
        read_ahead: ReadAhead::default(),
        on_fetch_failure: Box::new(|map| panic!("a fetch of {map} has failed")),
    }
}
