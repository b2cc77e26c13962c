//! Binding and accepting, for every server of the process.

use std::{io, time::Duration};

use tokio::net::{TcpListener, TcpStream};

use crate::{
    error::{Cause, Error},
    options::Address,
};

/// Binds the address of a flag, and returns the port too.
pub async fn listen(address: Address, flag: &str) -> Result<(TcpListener, u16), Error> {
    let failed = |cause| {
        Error(Cause::Listen {
            address,
            flag: flag.to_owned(),
            cause,
        })
    };
    let listener = address.bind().await.map_err(failed)?;
    let local = listener.local_addr().map_err(failed)?;
    tracing::info!(address = %local, flag, "listening");
    Ok((listener, local.port()))
}

/// The next connection. Running out of descriptors passes, so it does not end the server.
pub(crate) async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match try_accept(listener).await {
            Ok(stream) => return stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

async fn try_accept(listener: &TcpListener) -> io::Result<TcpStream> {
    let (stream, _) = listener.accept().await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
