//! What each caller did each day. These rows are written and deleted with the day's peaks.

use crate::{Change, Db, Result, TenantId, Transaction, column};
use chrono::NaiveDate;
use policy::Subject;

pub struct Row {
    /// Both are empty in the row for the light callers who have none of their own.
    pub subject: String,
    pub address: String,
    pub data: Vec<u8>,
}

/// The day must have peaks.
pub async fn add(transaction: &Transaction, tenant: TenantId, day: NaiveDate, rows: &[Row]) -> Result<()> {
    let insert = sqlx::query!(
        "INSERT INTO profiles SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::bytea[])",
        tenant.0,
        day,
        column(rows, |row| &row.subject) as _,
        column(rows, |row| &row.address) as _,
        column(rows, |row| &row.data) as _
    );
    insert.execute(transaction.db()).await?;
    Ok(())
}

pub async fn of_day(db: &Db, tenant: TenantId, day: NaiveDate) -> Result<Vec<Row>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT subject, address, data FROM profiles WHERE tenant_id = $1 AND day = $2",
        tenant.0,
        day
    );
    Ok(query.fetch_all(db).await?)
}

pub async fn erase_caller(change: &Change, subject: &Subject) -> Result<()> {
    let delete = sqlx::query!(
        "DELETE FROM profiles WHERE tenant_id = $1 AND (is_within(subject, $2) OR is_within(address, $2))",
        change.tenant().id.0,
        subject.to_string()
    );
    delete.execute(change.db()).await?;
    Ok(())
}
