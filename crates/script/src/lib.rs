//! Runs a site's scripts. One that is given up takes the processes that it has started with it.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdout, Command};

/// Kills its process group when dropped, unless it has been waited for.
pub struct Running(Child);

impl Running {
    /// Also gives the script's standard output.
    pub fn start(command: &mut Command) -> io::Result<(Self, ChildStdout)> {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let output = child.stdout.take().expect("it is piped");
        Ok((Self(child), output))
    }

    pub async fn wait(mut self) -> io::Result<ExitStatus> {
        self.0.wait().await
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// What a script prints, if it succeeds in time. The error of one that fails has its standard error.
pub async fn output(command: &mut Command, patience: Duration) -> io::Result<String> {
    let run = async {
        let (mut script, output) = Running::start(command.stderr(Stdio::piped()))?;
        let complaint = script.0.stderr.take().expect("it is piped");
        let (printed, complaint) = tokio::try_join!(text(output), text(complaint))?;
        match script.wait().await? {
            status if status.success() => Ok(printed),
            status => Err(io::Error::other(format!("{status}: {}", complaint.trim()))),
        }
    };
    tokio::time::timeout(patience, run).await?
}

async fn text(mut pipe: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    async fn shell(text: &str) -> io::Result<String> {
        output(Command::new("sh").args(["-c", text]), Duration::MAX).await
    }

    #[tokio::test]
    async fn only_a_script_that_succeeds_is_heard() {
        assert_eq!(shell("echo a; echo b >&2").await.unwrap(), "a\n");
        assert_eq!(shell("echo a; echo b >&2; exit 3").await.unwrap_err().to_string(), "exit status: 3: b");
    }

    #[tokio::test]
    async fn a_script_that_is_given_up_leaves_no_child() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "flock $0 sh -c 'echo; exec sleep 600' &"]).arg(file.path());
        let (script, mut output) = Running::start(&mut command).unwrap();
        output.read_u8().await.unwrap();
        assert!(File::open(&file).unwrap().try_lock().is_err());
        drop(script);
        tokio::time::timeout(Duration::from_secs(60), text(output)).await.unwrap().unwrap();
    }
}
