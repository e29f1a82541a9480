//! What a process has taken of the machine.

use procfs::process::Process;

pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = Process::new(pid.cast_signed()).and_then(|process| process.stat()).unwrap();
    (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
}

pub fn peak_mebibytes(pid: u32) -> f64 {
    let status = Process::new(pid.cast_signed()).and_then(|process| process.status()).unwrap();
    status.vmhwm.unwrap() as f64 / 1024.0
}

pub fn anonymous_kibibytes(pid: u32) -> u64 {
    Process::new(pid.cast_signed()).and_then(|process| process.status()).unwrap().rssanon.unwrap()
}
