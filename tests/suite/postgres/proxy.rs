//! A loopback proxy that can lose a commit or its reply.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

#[derive(Clone, Copy)]
pub enum Loss {
    /// The server commits, and the client never hears.
    Reply,
    /// The client sees a broken connection, while the server keeps the transaction open.
    Request,
}

/// Forwards to `server`, and loses the commit with this number. Returns its port, and the commits
/// still to pass.
pub fn start(server: u16, loss: Loss, commit: i64) -> (u16, Arc<AtomicI64>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let countdown = Arc::new(AtomicI64::new(commit));
    let port = listener.local_addr().unwrap().port();
    let left = Arc::clone(&countdown);
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let upstream = TcpStream::connect(("127.0.0.1", server)).unwrap();
            [&client, &upstream]
                .iter()
                .for_each(|stream| stream.set_nodelay(true).unwrap());
            let mut replies = upstream.try_clone().unwrap();
            let mut to_client = client.try_clone().unwrap();
            let left = Arc::clone(&left);
            thread::spawn(move || std::io::copy(&mut replies, &mut to_client));
            thread::spawn(move || forward(client, upstream, loss, &left));
        }
    });
    (port, countdown)
}

fn forward(mut client: TcpStream, mut upstream: TcpStream, loss: Loss, left: &AtomicI64) {
    let mut buffer = vec![0; 1 << 16];
    let mut committing = vec![b"COMMIT\0".to_vec()];
    while let Ok(count @ 1..) = client.read(&mut buffer) {
        let place_of = |part: &[u8]| {
            buffer[..count]
                .windows(part.len())
                .position(|bytes| bytes == part)
        };
        let is_lost = committing.iter().any(|sign| place_of(sign).is_some())
            && left.fetch_sub(1, SeqCst) == 1;
        // A clean chunk commits in one prepared statement, which a Bind message then calls by name.
        if let Some(end) = place_of(b"\0WITH batch_written") {
            let start = buffer[..end]
                .iter()
                .rposition(|byte| *byte == b's')
                .unwrap();
            committing.push([b"\0", &buffer[start..=end]].concat());
        }
        if is_lost {
            client.shutdown(Shutdown::Both).unwrap();
        }
        if !(is_lost && matches!(loss, Loss::Request))
            && upstream.write_all(&buffer[..count]).is_err()
        {
            break;
        }
        if is_lost {
            return std::mem::forget(upstream);
        }
    }
    let _ = upstream.shutdown(Shutdown::Both);
}
