//! The memory and descriptors of the daemons that live through the whole run.

use std::thread::sleep;
use std::time::Duration;

use compat_tests::usage::anonymous_kibibytes;
use compat_tests::{Cluster, Daemon};
use procfs::process::Process;

use crate::faults::long_lived;

const INTERVAL: Duration = Duration::from_secs(10);
const FIGURES: [&str; 2] = ["MiB", "descriptors"];
/// What each figure may grow by, besides a tenth.
const SLACK: [usize; 2] = [4, 16];

#[derive(Default)]
pub struct Memory {
    /// Each daemon's figures at each time.
    samples: Vec<[[usize; 2]; 3]>,
}

fn figures(daemon: &Daemon) -> [usize; 2] {
    let process = Process::new(daemon.pid().cast_signed()).unwrap();
    [anonymous_kibibytes(daemon.pid()) as usize >> 10, process.fd_count().unwrap()]
}

impl Memory {
    pub fn sample(&mut self, cluster: &Cluster) -> String {
        sleep(INTERVAL);
        let (daemons, sample) = (long_lived(cluster), long_lived(cluster).map(figures));
        self.samples.push(sample);
        format!("{FIGURES:?} of {:?}: {sample:?}", daemons.map(Daemon::name))
    }

    /// Compares the peak of the last third with that of the third before, by when caches are full.
    pub fn assert_flat(&self) {
        let third = self.samples.len() / 3;
        for (daemon, figure) in (0..3).flat_map(|daemon| [(daemon, 0), (daemon, 1)]) {
            let values = Vec::from_iter(self.samples.iter().map(|sample| sample[daemon][figure]));
            let (before, after) = (values[third..2 * third].iter().max(), values[2 * third..].iter().max());
            let (before, after) = (*before.unwrap(), *after.unwrap());
            assert!(after <= before + before / 10 + SLACK[figure], "{} grew: {values:?}", FIGURES[figure]);
        }
    }
}
