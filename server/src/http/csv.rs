//! Tables for spreadsheets.

use super::Reply;
use crate::error::{Error, Result};
use actix_web::http::header::ContentDisposition;

/// A download, whose first row is the header. Callers choose much of the text, so none of it may become a formula.
pub fn csv_download(
    file_name: &str,
    rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>,
) -> Result<Reply<String>> {
    // Without the byte order mark, Excel reads UTF-8 as another encoding.
    let mut writer = csv::Writer::from_writer("\u{feff}".as_bytes().to_vec());
    for row in rows {
        writer.write_record(row.into_iter().map(as_text)).map_err(Error::internal)?;
    }
    let body = writer.into_inner().map_err(Error::internal)?;
    Ok(Reply::written_as("text/csv; charset=utf-8", body).with_header(ContentDisposition::attachment(file_name)))
}

fn as_text(cell: String) -> String {
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}") } else { cell }
}
