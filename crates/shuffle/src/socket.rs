//! A reducer's socket, plain or under TLS. The `try_` calls never wait, so any thread may make them.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Write};

use heddle_tls::Acceptor;
use heddle_tls::rustls::ServerConnection;
use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::sendfile;
use rustix::io::Errno;
use rustix::net::{SendFlags, Shutdown, send, shutdown};
use tokio::io::Interest;
use tokio::net::TcpStream;

const READ_BYTES: usize = 2048;
/// How long a thread waits for a full socket to drain. A quick reducer then costs no changes of threads.
const DRAIN_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 5_000_000 };

pub struct Socket {
    /// Only to wait on.
    pub tcp: TcpStream,
    tls: Option<Box<Mutex<ServerConnection>>>,
}

impl Socket {
    pub async fn accept(tcp: TcpStream, acceptor: Option<&Acceptor>) -> io::Result<Self> {
        let Some(acceptor) = acceptor else { return Ok(Self { tcp, tls: None }) };
        // Boxed, or every plain connection's task would be as large as a handshake.
        let (tcp, tls) = Box::pin(acceptor.accept(tcp)).await?.into_inner();
        Ok(Self { tcp, tls: Some(Box::new(Mutex::new(tls))) })
    }

    pub fn is_plain(&self) -> bool {
        self.tls.is_none()
    }

    fn tls(&self) -> Option<MutexGuard<'_, ServerConnection>> {
        self.tls.as_ref().map(|tls| tls.lock())
    }

    /// Appends to `input`, and gives how much. Zero means that the reducer has closed its side.
    pub async fn read(&self, input: &mut Vec<u8>) -> io::Result<usize> {
        loop {
            match self.try_read(input) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.tcp.readable().await?,
                outcome => return outcome,
            }
        }
    }

    fn try_read(&self, input: &mut Vec<u8>) -> io::Result<usize> {
        let Some(mut tls) = self.tls() else {
            input.reserve(READ_BYTES);
            return self.tcp.try_read_buf(input);
        };
        let mut buffer = [0; READ_BYTES];
        loop {
            match tls.reader().read(&mut buffer) {
                Ok(count) => return input.write(&buffer[..count]),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(0),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) => {}
            }
            tls.read_tls(&mut Unwaiting(&self.tcp))?;
            tls.process_new_packets().map_err(io::Error::other)?;
        }
    }

    /// Takes some of `bytes`. They are out only after [`Self::try_flush`].
    pub fn try_send(&self, bytes: &[u8], more_follows: bool) -> io::Result<usize> {
        self.try_flush()?;
        if let Some(mut tls) = self.tls() {
            return tls.writer().write(bytes);
        }
        let mut flags = SendFlags::NOSIGNAL;
        flags.set(SendFlags::MORE, more_follows);
        self.tcp.try_io(Interest::WRITABLE, || Ok(send(&self.tcp, bytes, flags)?))
    }

    /// Sends part of a file over a plain socket. If that is full, waits a moment, provided that `may_wait`.
    pub fn send_file(
        &self,
        file: &File,
        position: &mut u64,
        length: usize,
        may_wait: impl Fn() -> bool,
    ) -> io::Result<usize> {
        let mut send = || sendfile(&self.tcp, file, Some(position), length);
        let drains = || poll(&mut [PollFd::new(&self.tcp, PollFlags::OUT)], Some(&DRAIN_TIME)) == Ok(1);
        self.tcp.try_io(Interest::WRITABLE, || match send() {
            Err(Errno::AGAIN) if may_wait() && drains() => Ok(send()?),
            outcome => Ok(outcome?),
        })
    }

    pub fn try_flush(&self) -> io::Result<()> {
        let Some(mut tls) = self.tls() else { return Ok(()) };
        while tls.wants_write() {
            tls.write_tls(&mut Unwaiting(&self.tcp))?;
        }
        Ok(())
    }

    /// Sends the last bytes, and closes this side.
    pub async fn finish(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.when_writable(|| self.try_send(bytes, false)).await?..];
        }
        if let Some(mut tls) = self.tls() {
            tls.send_close_notify();
        }
        self.when_writable(|| self.try_flush()).await?;
        Ok(shutdown(&self.tcp, Shutdown::Write)?)
    }

    async fn when_writable<T>(&self, attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
        loop {
            match attempt() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.tcp.writable().await?,
                outcome => return outcome,
            }
        }
    }
}

struct Unwaiting<'a>(&'a TcpStream);

impl Read for Unwaiting<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.try_read(buffer)
    }
}

impl Write for Unwaiting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_write(bytes)
    }

    fn write_vectored(&mut self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.try_write_vectored(pieces)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
