//! Compresses files, and writes the Rust source that embeds them.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hasher},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Result;
use brotli::enc::BrotliEncoderParams;
use flate2::{Compression, write::GzEncoder};

pub struct Bundle {
    out_dir: PathBuf,
    /// Whether small files matter more than a quick build.
    release: bool,
    entries: Vec<String>,
}

impl Bundle {
    pub fn new(out_dir: &Path, release: bool) -> Self {
        Self { out_dir: out_dir.into(), release, entries: Vec::new() }
    }

    /// Adds the file with this extension, and returns its URL, which changes whenever it does.
    pub fn add(&mut self, extension: &str, content_type: &str, content: &[u8]) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        hasher.write(content);
        let url = format!("/assets/app-{:016x}.{extension}", hasher.finish());
        let asset = self.embed(extension, content_type, content, true)?;
        self.entries.push(format!("({url:?}, {asset})"));
        Ok(url)
    }

    pub fn finish(self, index: &str) -> Result<()> {
        let index = self.embed("html", "text/html; charset=utf-8", index.as_bytes(), false)?;
        let source = format!(
            "static INDEX: Asset = {index};\nstatic ASSETS: &[(&str, Asset)] = &[{}];\n",
            self.entries.join(", ")
        );
        Ok(fs::write(self.out_dir.join("assets.rs"), source)?)
    }

    /// Writes both compressed forms, and returns an `Asset` expression that includes them.
    fn embed(&self, name: &str, content_type: &str, mut content: &[u8], immutable: bool) -> Result<String> {
        let (level, quality) = if self.release { (Compression::best(), 11) } else { (Compression::fast(), 0) };

        let gzip = self.out_dir.join(format!("{name}.gz"));
        let mut encoder = GzEncoder::new(File::create(&gzip)?, level);
        encoder.write_all(content)?;
        encoder.finish()?;

        let brotli = self.out_dir.join(format!("{name}.br"));
        let params = BrotliEncoderParams { quality, lgwin: 24, ..Default::default() };
        brotli::BrotliCompress(&mut content, &mut File::create(&brotli)?, &params)?;

        Ok(format!(
            "Asset {{ content_type: {content_type:?}, gzip: include_bytes!({gzip:?}), \
             brotli: include_bytes!({brotli:?}), immutable: {immutable} }}"
        ))
    }
}
