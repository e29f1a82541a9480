//! The NodeManager with real users, cgroups, small disks and restarts. Needs root.

mod job_soak;
mod limits;
mod logs;
mod recovery;
mod services;
mod soak;
mod users;
