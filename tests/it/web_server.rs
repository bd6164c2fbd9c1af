//! A web server on loopback that tests control.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

const OPEN_ENDED: &[u8] = b"HTTP/1.1 200 OK\r\n\r\nv\n1\n";

#[derive(Clone)]
pub enum Answer {
    /// With an `ETag`, and a 304 for those who have it.
    File(Vec<u8>),
    /// The whole response.
    Raw(String),
    /// Promises these bytes, and sends half of them.
    Half(Vec<u8>),
    Silence,
    /// The start of a body, and then silence.
    Stalled,
    /// A body with no end, so many bytes at a time.
    Endless(usize),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// In lower case.
    pub head: String,
    pub got_file: bool,
}

#[derive(Default)]
struct Site {
    /// For each path its next answers. The last one stays.
    answers: HashMap<String, Vec<Answer>>,
    requests: Vec<Request>,
    waiting: Vec<TcpStream>,
}

pub struct WebServer {
    pub url: String,
    site: Arc<Mutex<Site>>,
}

impl WebServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), site: Arc::default() };
        let site = server.site.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| answer(stream, &site)));
        server
    }

    pub fn serve(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        self.script(path, &[Answer::File(content.as_ref().into())])
    }

    pub fn script(&self, path: &str, answers: &[Answer]) -> &Self {
        self.site.lock().unwrap().answers.insert(path.into(), answers.into());
        self
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.site.lock().unwrap().requests)
    }

    /// The paths whose content was sent since the last call, sorted.
    pub fn downloads(&self) -> Vec<String> {
        let mut paths: Vec<_> =
            self.requests().into_iter().filter(|it| it.got_file).map(|it| it.path).collect();
        paths.sort();
        paths
    }
}

/// A response without a body.
pub fn status(line_and_headers: &str) -> Answer {
    Answer::Raw(format!("HTTP/1.1 {line_and_headers}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"))
}

fn answer(mut stream: TcpStream, site: &Mutex<Site>) {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n");
    // A connection that is closed with a body unread is reset.
    let length =
        head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let _ = reader.read_exact(&mut vec![0; length.unwrap_or(0)]);
    let (path, head) = (head.split(' ').nth(1).unwrap_or_default().to_owned(), head.to_lowercase());
    let mut site = site.lock().unwrap();
    let mut next =
        site.answers.get_mut(&path).map_or(status("404 Not Found"), |answers| match answers.len() {
            1 => answers[0].clone(),
            _ => answers.remove(0),
        });
    let tag =
        |content: &[u8]| format!("\"{}\"", BuildHasherDefault::<DefaultHasher>::default().hash_one(content));
    if matches!(&next, Answer::File(content) if head.contains(&format!("if-none-match: {}", tag(content)))) {
        next = status("304 Not Modified");
    }
    site.requests.push(Request { path, head, got_file: matches!(next, Answer::File(_)) });
    let _ = match &next {
        Answer::Raw(response) => stream.write_all(response.as_bytes()),
        Answer::Silence => return site.waiting.push(stream),
        Answer::Stalled => stream.write_all(OPEN_ENDED).map(|()| site.waiting.push(stream)),
        &Answer::Endless(bytes) => {
            std::thread::spawn(move || {
                let mut sent = stream.write_all(OPEN_ENDED);
                while sent.is_ok() {
                    std::thread::sleep(std::time::Duration::from_millis(20));
                    sent = stream.write_all(&vec![b'1'; bytes]);
                }
            });
            Ok(())
        }
        Answer::File(content) | Answer::Half(content) => {
            let sent = if matches!(next, Answer::Half(_)) { &content[..content.len() / 2] } else { content };
            let head = format!(
                "HTTP/1.1 200 OK\r\nETag: {}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                tag(content),
                content.len()
            );
            stream.write_all(&[head.as_bytes(), sent].concat())
        }
    };
}
