//! A web server on loopback, standing in for whatever Tidegate fetches from.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

/// It ends with the runtime that started it.
#[derive(Clone)]
pub struct Web {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    answers: HashMap<String, String>,
    requests: Vec<(String, String)>,
}

impl Web {
    pub async fn start() -> Self {
        Self::start_on("127.0.0.1").await
    }

    pub async fn start_on(loopback: &str) -> Self {
        let listener = TcpListener::bind((loopback, 0)).await.unwrap();
        let web = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let server = web.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(server.clone().respond(stream));
            }
        });
        web
    }

    /// From now on, answers this path with this JSON. Returns its URL.
    pub fn serve(&self, path: &str, json: impl ToString) -> String {
        self.answer(path, "200 OK\r\nContent-Type: application/json", &json.to_string())
    }

    /// [`Self::serve`], with a status such as `400 Bad Request`.
    pub fn refuse(&self, path: &str, status: &str, json: impl ToString) -> String {
        self.answer(path, status, &json.to_string())
    }

    /// [`Self::serve`], for HTML.
    pub fn page(&self, path: &str, html: &str) -> String {
        self.answer(path, "200 OK\r\nContent-Type: text/html", html)
    }

    pub fn redirect(&self, path: &str, to: &str) -> String {
        self.answer(path, &format!("302 Found\r\nLocation: {to}"), "")
    }

    /// The body of each request for this path so far.
    pub fn requests(&self, path: &str) -> Vec<String> {
        let state = self.state.lock().unwrap();
        state.requests.iter().filter(|(own, _)| own == path).map(|(_, body)| body.clone()).collect()
    }

    fn answer(&self, path: &str, head: &str, body: &str) -> String {
        self.state.lock().unwrap().answers.insert(path.into(), response(head, body));
        format!("{}{path}", self.url)
    }

    async fn respond(self, stream: TcpStream) -> std::io::Result<()> {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while stream.read_line(&mut head).await? > "\r\n".len() {}
        let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        stream.read_exact(&mut body).await?;

        let path = head.split([' ', '?']).nth(1).unwrap_or_default();
        let answer = {
            let mut state = self.state.lock().unwrap();
            state.requests.push((path.into(), String::from_utf8_lossy(&body).into()));
            state.answers.get(path).cloned().unwrap_or(response("404 Not Found", ""))
        };
        stream.write_all(answer.as_bytes()).await
    }
}

fn response(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
}
