//! An HTTP proxy on loopback. Whichever host a client asks for, its tunnel leads to one port of loopback.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use crate::{RUNTIME, free_port};

/// It stops when dropped.
pub struct Proxy {
    pub port: u16,
    tunnels: Arc<AtomicUsize>,
    _task: JoinSet<()>,
}

impl Proxy {
    pub fn start(target: u16) -> Self {
        let (port, tunnels) = (free_port(), Arc::<AtomicUsize>::default());
        let listener = RUNTIME.block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
        let counted = tunnels.clone();
        let accept = async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                counted.fetch_add(1, Ordering::Relaxed);
                connections.spawn(tunnel(client, target));
            }
        };
        let mut task = JoinSet::new();
        task.spawn_on(accept, RUNTIME.handle());
        Self {
            port,
            tunnels,
            _task: task,
        }
    }

    /// Whether anyone has connected since the last time that this was asked.
    pub fn was_used(&self) -> bool {
        self.tunnels.swap(0, Ordering::Relaxed) > 0
    }
}

async fn tunnel(client: TcpStream, target: u16) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    assert!(head.starts_with("CONNECT "), "{head}");
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}
