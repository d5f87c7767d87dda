//! The dashboard's files, compiled from `web/` at build time and embedded already compressed.
//!
//! This is a crate of its own so that editing the server never rebuilds the wasm.

/// One file, in both of the encodings that browsers accept.
#[derive(Debug)]
pub struct Asset {
    pub content_type: &'static str,
    pub gzip: &'static [u8],
    pub brotli: &'static [u8],
    /// Whether the URL names the content, so that a browser may keep it for ever.
    pub immutable: bool,
}

include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The file at a path such as `/assets/app-HASH.js`.
pub fn asset(path: &str) -> Option<&'static Asset> {
    ASSETS.iter().find(|(url, _)| *url == path).map(|(_, asset)| asset)
}

/// The page for every dashboard URL. In a build without the dashboard it says how to add it.
pub fn index() -> &'static Asset {
    &INDEX
}
