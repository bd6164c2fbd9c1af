//! The language server, on the compiler's own parser and checker. It runs no SQL of the user's,
//! downloads nothing and connects to no database.

mod completion;
mod cursor;
mod describer;
mod diagnostics;
mod highlight;
mod hover;
mod navigation;
mod outline;
mod positions;
mod requests;
mod signature;
mod spellings;
mod workspace;

use std::io::{self, BufReader, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument, Exit,
    Notification as Kind, PublishDiagnostics, ShowMessage,
};
use lsp_types::request::{Initialize, Request as _, Shutdown};
use lsp_types::{InitializeParams, MessageType, ShowMessageParams};
use serde_json::{Value, json};

use describer::{Described, Describer};
use requests::{Client, Refusal};
use spellings::Spellings;
use workspace::Workspace;

/// How often the files behind the open documents are looked at for changes.
const POLL: Duration = Duration::from_millis(500);

enum Event {
    Message(Message),
    Described(Described),
    Closed(io::Result<()>),
}

struct Server<W> {
    output: W,
    /// `None` until it has introduced itself.
    client: Option<Client>,
    shutting_down: bool,
    workspace: Workspace,
    published: diagnostics::Published,
    spellings: Spellings,
}

/// Serves one editor until it leaves, and says whether it first asked for a shutdown.
pub fn serve(input: impl Read + Send + 'static, output: impl Write) -> io::Result<bool> {
    let (sender, events) = mpsc::channel();
    let described = sender.clone();
    let describer = Describer::start(move |result| _ = described.send(Event::Described(result)));
    std::thread::spawn(move || {
        let mut input = BufReader::new(input);
        let end = loop {
            match Message::read(&mut input) {
                Ok(Some(message)) => _ = sender.send(Event::Message(message)),
                end => break end.map(drop),
            }
        };
        _ = sender.send(Event::Closed(end));
    });

    let workspace = Workspace::new(describer);
    let mut server = Server {
        output,
        client: None,
        shutting_down: false,
        workspace,
        published: Default::default(),
        spellings: Spellings::default(),
    };
    let mut polled = Instant::now();
    loop {
        // Checking waits until the queue is empty, so that a burst of edits is checked once.
        let event = match events.try_recv() {
            Ok(event) => Ok(event),
            Err(_) => {
                server.publish()?;
                events.recv_timeout(POLL.saturating_sub(polled.elapsed()))
            }
        };
        match event {
            Ok(Event::Message(Message::Request(request))) => server.respond(request)?,
            Ok(Event::Message(Message::Notification(notice))) if notice.method == Exit::METHOD => break,
            Ok(Event::Message(Message::Notification(notice))) => _ = guarded(|| server.notice(notice)),
            Ok(Event::Message(Message::Response(_))) => {}
            Ok(Event::Described(described)) => server.described(described)?,
            Ok(Event::Closed(end)) => return end.map(|()| server.shutting_down),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                server.workspace.poll();
                polled = Instant::now();
            }
        }
    }
    Ok(server.shutting_down)
}

/// Turns a panic, which has printed itself to the editor's log, into a refusal.
fn guarded<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err((ErrorCode::InternalError, "mapc failed on this; its log says where".to_owned()))
    })
}

impl<W: Write> Server<W> {
    fn respond(&mut self, request: Request) -> io::Result<()> {
        let params = self.spellings.incoming(request.params);
        let response = match guarded(|| self.answer(&request.method, params)) {
            Ok(result) => Response::new_ok(request.id, self.spellings.outgoing(result)),
            Err((code, message)) => Response::new_err(request.id, code as i32, message),
        };
        Message::from(response).write(&mut self.output)
    }

    fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        match (method, &self.client) {
            _ if self.shutting_down => Err((ErrorCode::InvalidRequest, "the server is shutting down".into())),
            (Initialize::METHOD, _) => {
                self.client = Some(Client::new(&requests::read::<InitializeParams>(params)?));
                Ok(requests::introduction())
            }
            (_, None) => Err((ErrorCode::ServerNotInitialized, "`initialize` comes first".into())),
            (Shutdown::METHOD, _) => {
                self.shutting_down = true;
                Ok(Value::Null)
            }
            (_, Some(client)) => {
                self.workspace.refresh();
                requests::answer(&self.workspace, client, method, params)
            }
        }
    }

    fn notice(&mut self, Notification { method, params }: Notification) -> Result<(), Refusal> {
        let params = self.spellings.incoming(params);
        match method.as_str() {
            DidOpenTextDocument::METHOD => self.workspace.open(requests::read(params)?),
            DidChangeTextDocument::METHOD => self.workspace.change(requests::read(params)?),
            DidCloseTextDocument::METHOD => self.workspace.close(requests::read(params)?),
            DidSaveTextDocument::METHOD => self.workspace.saved(),
            _ => {}
        }
        Ok(())
    }

    fn notify<N: Kind>(&mut self, params: N::Params) -> io::Result<()> {
        let params = self.spellings.outgoing(json!(params));
        Message::from(Notification::new(N::METHOD.to_owned(), params)).write(&mut self.output)
    }

    fn described(&mut self, described: Described) -> io::Result<()> {
        if let Some(message) = described.trouble.clone() {
            self.notify::<ShowMessage>(ShowMessageParams { typ: MessageType::WARNING, message })?;
        }
        self.workspace.described(described);
        Ok(())
    }

    fn publish(&mut self) -> io::Result<()> {
        let changes = guarded(|| {
            self.workspace.refresh();
            Ok(self.published.changes(&mut self.workspace))
        });
        changes
            .unwrap_or_default()
            .into_iter()
            .try_for_each(|params| self.notify::<PublishDiagnostics>(params))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_response() {
        let refusal = guarded::<()>(|| panic!("a fault in a handler"));
        assert!(matches!(refusal, Err((ErrorCode::InternalError, _))));
    }
}
