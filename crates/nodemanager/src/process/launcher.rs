//! Asks for supervisors.
//!
//! A fork of the daemon would copy the page tables of a large process, and an exec for each container would cost
//! as much as its shell. So one small process, started once, forks them all.

use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
    sendmsg, shutdown, socketpair,
};
use serde::{Deserialize, Serialize};

use super::record::PrivateFolder;
use crate::roles;

/// Still this very executable after an upgrade has replaced its file.
const OWN_EXECUTABLE: &str = "/proc/self/exe";
pub const MAX_REQUEST_BYTES: usize = 128 << 10;
/// The record, the pipe to the daemon, and the main process's input and error output.
pub const DESCRIPTORS: usize = 4;

/// A container's main process.
#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub executable: PathBuf,
    pub arguments: Vec<OsString>,
    pub work_dir: PathBuf,
    pub private_folder: PrivateFolder,
    pub nice_adjustment: i32,
    pub cgroup_files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Launcher(Mutex<Option<Forker>>);

struct Forker {
    process: Child,
    requests: OwnedFd,
}

impl Launcher {
    /// Blocks.
    pub(super) fn request(
        &self,
        program: &Program,
        descriptors: [BorrowedFd; DESCRIPTORS],
    ) -> io::Result<()> {
        let request = serde_json::to_vec(program)?;
        if request.len() > MAX_REQUEST_BYTES {
            return Err(Errno::TOOBIG.into());
        }
        let mut forker = self.0.lock();
        match forker.as_ref().map(|forker| forker.send(&request, &descriptors)) {
            None | Some(Err(Errno::PIPE | Errno::CONNRESET)) => {
                Ok(forker.insert(Forker::start()?).send(&request, &descriptors)?)
            }
            Some(sent) => Ok(sent?),
        }
    }
}

impl Forker {
    fn start() -> io::Result<Self> {
        let (requests, theirs) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        let process = Command::new(OWN_EXECUTABLE)
            .arg0("heddle")
            .arg(roles::SUPERVISE)
            .env_clear()
            .stdin(theirs)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { process, requests })
    }

    fn send(&self, request: &[u8], descriptors: &[BorrowedFd]) -> Result<(), Errno> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTORS))];
        let mut rights = SendAncillaryBuffer::new(&mut space);
        rights.push(SendAncillaryMessage::ScmRights(descriptors));
        retry_on_intr(|| sendmsg(&self.requests, &[IoSlice::new(request)], &mut rights, SendFlags::NOSIGNAL))
            .map(drop)
    }
}

impl Drop for Forker {
    /// It ends once it has served the requests under way. Supervisors live on.
    fn drop(&mut self) {
        _ = shutdown(&self.requests, Shutdown::Both);
        _ = self.process.wait();
    }
}
