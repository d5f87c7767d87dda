//! What a webhook is sent, and how that is signed: Standard Webhooks 1.0.

use api::{Alert, WebhookFormat};
use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use serde_json::json;

#[derive(Clone, Copy)]
pub(super) enum Event {
    Opened,
    Resolved,
    Test,
}

impl Event {
    pub fn name(self) -> &'static str {
        match self {
            Self::Opened => "alert.opened",
            Self::Resolved => "alert.resolved",
            Self::Test => "webhook.test",
        }
    }
}

pub(super) struct Message<'a> {
    pub event: Event,
    pub public_url: &'a str,
    pub tenant: &'a str,
    /// Absent in a test.
    pub alert: Option<&'a Alert>,
}

impl Message<'_> {
    pub fn body(&self, format: WebhookFormat) -> String {
        let Self { event, public_url, tenant, alert } = self;
        let page = alert.map(|alert| format!("/{}", alert.id)).unwrap_or_default();
        let url = format!("{}/t/{tenant}/alerts{page}", public_url.trim_end_matches('/'));
        let body = match format {
            WebhookFormat::Standard => {
                json!({"type": event.name(), "timestamp": Utc::now(), "data": {"tenant": tenant, "url": url, "alert": alert}})
            }
            WebhookFormat::Slack => {
                let (title, summary) = alert
                    .map_or(("This webhook works", "Alerts will arrive here."), |alert| (&alert.title, &alert.summary));
                let (label, lead) = match event {
                    Event::Opened => ("Alert", ""),
                    Event::Resolved => ("Resolved", "At its worst: "),
                    Event::Test => ("Test", ""),
                };
                let text = format!("*{label}* in {tenant}: <{url}|{}>\n{lead}{}", for_slack(title), for_slack(summary));
                json!({"text": text, "unfurl_links": false})
            }
        };
        body.to_string()
    }
}

/// Callers make up paths, and a path must not become a link or a mention.
fn for_slack(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}")
        .replace("://", ":\u{200b}//")
}

pub(super) fn secret_of(key: &[u8]) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(key))
}

pub(super) fn signature(key: &[u8], id: &str, timestamp: &str, body: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_standards_own_libraries() {
        let key = BASE64_STANDARD.decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let signed = signature(&key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", r#"{"test": 2432232314}"#);
        assert_eq!(signed, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }

    #[test]
    fn a_path_stays_text_in_slack() {
        assert_eq!(for_slack("/<!channel>&@here"), "/&lt;!channel&gt;&amp;@\u{200b}here");
    }
}
