//! Just enough HTTP/2 for one call at a time. A full client would cost as much as the server under test.

use crate::Answer;
use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const METHOD: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

// Frame types, then flags.
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GO_AWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

/// The fields of Envoy's `RateLimitResponse` that are checked.
#[derive(Message)]
struct Reply {
    #[prost(int32, tag = "1")]
    overall_code: i32,
    #[prost(message, repeated, tag = "2")]
    statuses: Vec<DescriptorStatus>,
}

#[derive(Message)]
struct DescriptorStatus {
    #[prost(uint32, tag = "3")]
    limit_remaining: u32,
}

pub struct Connection {
    stream: TcpStream,
    call: u32,
    /// HPACK: in full for the first call, and by their places in the table after it.
    headers: [Vec<u8>; 2],
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
}

impl Connection {
    pub fn new(stream: TcpStream, key: &str) -> Self {
        let fields = [
            (":path", METHOD),
            (":authority", "bench"),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
            ("x-tidegate-key", key),
        ];
        let post_over_http = vec![0x83, 0x86];
        let mut headers = [post_over_http.clone(), post_over_http];
        for (place, (name, value)) in (62..67).rev().zip(fields) {
            headers[0]
                .extend([&[0x40, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat());
            headers[1].push(0x80 | place);
        }
        let mut outgoing = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
        frame(&mut outgoing, SETTINGS, 0, 0, &[]);
        frame(&mut outgoing, WINDOW_UPDATE, 0, 0, &[&(1_u32 << 30).to_be_bytes()]);
        Self { stream, call: 1, headers, outgoing, incoming: Vec::with_capacity(4096) }
    }

    pub async fn ask(&mut self, message: &[u8]) -> Result<Answer> {
        frame(&mut self.outgoing, HEADERS, END_HEADERS, self.call, &[&self.headers[usize::from(self.call > 1)]]);
        frame(&mut self.outgoing, DATA, END_STREAM, self.call, &[&[0], &(message.len() as u32).to_be_bytes(), message]);
        self.call += 2;
        self.stream.write_all(&self.outgoing).await?;
        self.outgoing.clear();

        let mut answer = Answer { status: 503, remaining: None };
        loop {
            let Some((kind, flags, payload)) = whole_frame(&self.incoming) else {
                ensure!(self.stream.read_buf(&mut self.incoming).await? > 0, "the server hung up");
                continue;
            };
            match kind {
                DATA => {
                    let reply = Reply::decode(payload.get(5..).context("a message came in pieces")?)?;
                    answer.status = if reply.overall_code == 1 { 200 } else { 429 };
                    answer.remaining = reply.statuses.first().map(|status| status.limit_remaining.into());
                }
                SETTINGS if flags != ACK => frame(&mut self.outgoing, SETTINGS, ACK, 0, &[]),
                PING => frame(&mut self.outgoing, PING, ACK, 0, &[payload]),
                RESET | GO_AWAY => bail!("the server broke off"),
                _ => {}
            }
            self.incoming.drain(..9 + payload.len());
            if kind == HEADERS && flags & END_STREAM != 0 {
                return Ok(answer);
            }
        }
    }
}

fn frame(bytes: &mut Vec<u8>, kind: u8, flags: u8, call: u32, payload: &[&[u8]]) {
    let length = payload.iter().map(|part| part.len() as u32).sum::<u32>().to_be_bytes();
    for part in [&length[1..], &[kind, flags], &call.to_be_bytes()].iter().chain(payload) {
        bytes.extend_from_slice(part);
    }
}

fn whole_frame(bytes: &[u8]) -> Option<(u8, u8, &[u8])> {
    let (&[high, middle, low, kind, flags, ..], rest) = bytes.split_first_chunk::<9>()?;
    Some((kind, flags, rest.get(..u32::from_be_bytes([0, high, middle, low]) as usize)?))
}
