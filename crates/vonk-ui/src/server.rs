//! Serves pages on loopback, behind a path that cannot be guessed.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::{History, LiveHistory, html};

/// As in Spark, this many further ports are tried. After that, any free one will do.
const MAX_RETRIES: u16 = 16;
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_CONNECTIONS: usize = 32;

type Pages = dyn Fn(&str) -> Option<String> + Send + Sync;

/// A running server. It stops when it is dropped.
pub struct Server {
    address: SocketAddr,
    secret: String,
    is_stopped: Arc<AtomicBool>,
    acceptor: Option<JoinHandle<()>>,
}

impl Server {
    /// Serves a running application, on `port` or the next free one.
    pub fn live(history: LiveHistory, port: u16) -> io::Result<Self> {
        Self::start(
            port,
            Arc::new(move |path| path.is_empty().then(|| html::page(&history.report(), true))),
        )
    }

    /// Serves the logs whose names `list` gives at the time of each request, in that order.
    pub fn history(
        list: impl Fn() -> Vec<OsString> + Send + Sync + 'static,
        read: impl Fn(&OsStr) -> Result<History, String> + Send + Sync + 'static,
        port: u16,
    ) -> io::Result<Self> {
        // A request only chooses among the names, and never makes a path.
        let link = |name: &OsString| -> String {
            name.as_encoded_bytes().iter().map(|byte| format!("{byte:02x}")).collect()
        };
        let pages = move |path: &str| {
            let names = list();
            if path.is_empty() {
                let entry = |name| (link(name), name.to_string_lossy().into());
                return Some(html::index(names.iter().map(entry)));
            }
            Some(match read(names.iter().find(|name| link(name) == path)?) {
                Ok(history) => history.report().to_html(),
                Err(error) => html::notice(&error),
            })
        };
        Self::start(port, Arc::new(pages))
    }

    fn start(port: u16, pages: Arc<Pages>) -> io::Result<Self> {
        let ports = (port..=port.saturating_add(MAX_RETRIES)).chain([0]);
        let listener = TcpListener::bind(
            &ports.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))).collect::<Vec<_>>()[..],
        )?;
        let address = listener.local_addr()?;
        let secret = format!("/{:032x}/", rand::random::<u128>());
        let is_stopped = Arc::new(AtomicBool::new(false));

        let stops = is_stopped.clone();
        let site = Arc::new((secret.clone(), pages));
        let accept = move || {
            for connection in listener.incoming().take_while(|_| !stops.load(Relaxed)) {
                let (Ok(connection), ..=MOST_CONNECTIONS) = (connection, Arc::strong_count(&site))
                else {
                    std::thread::sleep(Duration::from_millis(10));
                    continue;
                };
                let site = site.clone();
                let _ = std::thread::Builder::new()
                    .spawn(move || answer(connection, &site.0, &*site.1));
            }
        };
        let acceptor = Some(std::thread::Builder::new().name("vonk-ui".into()).spawn(accept)?);
        Ok(Self { address, secret, is_stopped, acceptor })
    }

    /// Where to point a browser.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.secret)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Relaxed);
        // A connection is what wakes the thread that accepts them.
        if TcpStream::connect_timeout(&self.address, Duration::from_secs(1)).is_ok() {
            self.acceptor.take().map(JoinHandle::join);
        }
    }
}

fn answer(mut connection: TcpStream, secret: &str, pages: &Pages) -> io::Result<()> {
    connection
        .set_read_timeout(Some(PATIENCE))
        .and(connection.set_write_timeout(Some(PATIENCE)))?;
    let mut received = vec![0; 64 << 10];
    let mut length = 0;
    let (status, body) = loop {
        match connection.read(&mut received[length..])? {
            0 => return Ok(()),
            more => length += more,
        }
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&received[..length]).map_err(io::Error::other)?.is_complete() {
            break respond(&request, secret, pages);
        }
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {}\r\n\
         Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\nConnection: close\r\n\r\n",
        body.len()
    );
    connection.write_all((head + &body).as_bytes())
}

fn respond(
    request: &httparse::Request<'_, '_>,
    secret: &str,
    pages: &Pages,
) -> (&'static str, String) {
    // Another site's name can be made to point at loopback, but its pages cannot hide that name.
    // Any port will do, since a tunnel may change it.
    let host = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("host"));
    let name = host.and_then(|host| host.value.split(|&byte| byte == b':').next());
    if !matches!(name, Some(b"127.0.0.1" | b"localhost")) {
        return ("403 Forbidden", html::notice("This page answers only to localhost."));
    }
    let path = request
        .path
        .filter(|_| request.method == Some("GET"))
        .and_then(|path| path.strip_prefix(secret));
    match path.and_then(pages) {
        Some(page) => ("200 OK", page),
        None => (
            "404 Not Found",
            html::notice("There is no such page. Use the whole address that vonk gave."),
        ),
    }
}
