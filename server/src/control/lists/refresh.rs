//! Downloads lists from their sources. Whatever goes wrong, the last good entries stay in force.

use super::store::{Parsed, Target};
use crate::{
    control::{Control, secrets},
    http::{Actor, Error, Result},
};
use analysis::lists::has_shrunk;
use api::{ListStatus, MAX_LIST_BYTES};
use policy::{List, review::number_in_words};

/// In seconds. Spamhaus asks for no more than one download an hour.
const INTERVAL: i32 = 3_600;
const AFTER_A_FAILURE: i32 = 600;

/// Claims one list at a time, so any number of these can run side by side. The tenant with the
/// fewest lists due goes first, so that nobody waits for another's hundred slow feeds.
pub async fn refresh_due(control: &Control) -> Result<()> {
    loop {
        let claim = sqlx::query_as(
            "UPDATE lists SET next_check_at = now() + $1 * interval '1 second'
             WHERE id = (
                SELECT id FROM lists due WHERE next_check_at <= now()
                ORDER BY (SELECT count(*) FROM lists WHERE tenant_id = due.tenant_id AND next_check_at <= now()), next_check_at
                LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
             RETURNING tenant_id, name",
        );
        let claimed: Option<(Option<i64>, String)> = claim.bind(AFTER_A_FAILURE).fetch_optional(&control.db).await?;
        let Some((tenant, name)) = claimed else { return Ok(()) };
        let tenant = match tenant {
            Some(id) => Some(control.tenant_ref(id).await?),
            None => None,
        };
        let list = Target::find(&control.db, tenant.as_ref(), &name).await?;
        list.refresh(control, &Actor::system("Tidegate"), false).await?;
    }
}

impl Target {
    pub(super) async fn refresh(&self, control: &Control, actor: &Actor, force: bool) -> Result<ListStatus> {
        let source =
            self.status.source.as_deref().ok_or(Error::conflict("This list has no `source` to refresh from."))?;
        let outcome = match self.download(control, source, force).await? {
            Ok(parsed) if self.is_from(source) && self.hash.as_ref() == Some(&parsed.packed.hash) => Ok(()),
            Ok(parsed) => self.store(control, actor, parsed, Some(source)).await?,
            Err(reason) => Err(reason),
        };
        let error = outcome.err().map(|reason| format!("The download was not taken: {reason}."));
        if let Some(error) = &error {
            let tenant = self.tenant.as_ref().map(|tenant| tenant.slug.as_str());
            tracing::warn!(tenant, list = self.status.name, error, "cannot refresh a list; keeping the last good one");
        }
        let note = sqlx::query(
            "UPDATE lists SET checked_at = now(), error = $3, next_check_at = now() + $4 * interval '1 second' WHERE id = $1 AND source = $2",
        );
        let pause = if error.is_some() { AFTER_A_FAILURE } else { INTERVAL };
        note.bind(self.id).bind(source).bind(error).bind(pause).execute(&control.db).await?;
        self.status_now(&control.db).await
    }

    async fn download(&self, control: &Control, source: &str, force: bool) -> Result<Result<Parsed, String>> {
        let url = match (List::secret_in(source), &self.tenant) {
            (Some(name), Some(tenant)) => secrets::value(control, tenant, name).await?.unwrap_or_default(),
            _ => source.into(),
        };
        let parsed = match control.limiter().config().outbound.download(&url, MAX_LIST_BYTES).await {
            Ok(file) => Parsed::of(file.into()).await?.map_err(|reason| reason.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let before = self.status.contents.as_ref().filter(|_| self.is_from(source) && !force);
        Ok(parsed.and_then(|parsed| match before.filter(|before| has_shrunk(before, &parsed.contents)) {
            Some(before) => Err(format!(
                "its entries fell from {} to {}; if that is right, refresh it with `force`",
                number_in_words(before.entries),
                number_in_words(parsed.contents.entries)
            )),
            None => Ok(parsed),
        }))
    }

    fn is_from(&self, source: &str) -> bool {
        self.imported_from.as_deref() == Some(source)
    }
}
