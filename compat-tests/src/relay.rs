//! A network that fails at a chosen moment.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Hangs up in place of the answer to the first request that holds `mark`. Gives its address, and whether it has.
pub async fn relay_that_loses_one_answer(
    server: SocketAddr,
    mark: &'static [u8],
) -> (SocketAddr, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, has_cut) = (listener.local_addr().unwrap(), Arc::new(AtomicBool::new(false)));
    let relay = move |mut client: TcpStream, has_cut: Arc<AtomicBool>| async move {
        let mut server = TcpStream::connect(server).await?;
        let (mut request, mut answer, mut is_doomed) = (Vec::new(), Vec::new(), false);
        loop {
            tokio::select! {
                Ok(1..) = client.read_buf(&mut request) => {
                    let is_marked = request.windows(mark.len()).any(|window| window == mark);
                    is_doomed |= is_marked && !has_cut.swap(true, Ordering::SeqCst);
                    server.write_all(&std::mem::take(&mut request)).await?;
                }
                Ok(1..) = server.read_buf(&mut answer) => {
                    if is_doomed {
                        break;
                    }
                    client.write_all(&std::mem::take(&mut answer)).await?;
                }
                else => break,
            }
        }
        std::io::Result::Ok(())
    };
    let flag = has_cut.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, flag.clone()));
        }
    });
    (address, has_cut)
}
