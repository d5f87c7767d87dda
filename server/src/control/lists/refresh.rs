//! Downloads lists from their sources. Whatever goes wrong, the last good entries stay in force.

use super::{
    feeds::{self, Download, INTERVAL},
    store::{Parsed, Target},
};
use crate::{
    control::{Control, secrets},
    http::{Actor, Error, Result},
};
use analysis::lists::has_shrunk;
use api::ListStatus;
use chrono::TimeDelta;
use policy::{List, review::number_in_words};

/// A list whose control plane ends in the midst of its refresh is due again then.
const CLAIM: TimeDelta = TimeDelta::minutes(10);
/// For a list whose source is being downloaded for another.
const MOMENT: TimeDelta = TimeDelta::seconds(2);

/// Who wants a list refreshed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Due,
    /// `force` takes a download that has shrunk.
    ByHand {
        force: bool,
    },
}

/// Claims one list at a time, so any number of these can run side by side. The tenant with the
/// fewest lists due goes first, so that nobody waits for another's hundred slow feeds.
pub async fn refresh_due(control: &Control) -> Result<()> {
    loop {
        let claim = sqlx::query_as(
            "UPDATE lists SET next_check_at = now() + $1
             WHERE id = (
                SELECT id FROM lists due WHERE next_check_at <= now()
                ORDER BY (SELECT count(*) FROM lists WHERE tenant_id = due.tenant_id AND next_check_at <= now()), next_check_at
                LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
             RETURNING tenant_id, name",
        );
        let claimed: Option<(Option<i64>, String)> = claim.bind(CLAIM).fetch_optional(&control.db).await?;
        let Some((tenant, name)) = claimed else { return Ok(()) };
        let tenant = match tenant {
            Some(id) => Some(control.tenant_ref(id).await?),
            None => None,
        };
        let list = Target::find(&control.db, tenant.as_ref(), &name).await?;
        list.refresh(control, &Actor::system("Tidegate"), Occasion::Due).await?;
    }
}

impl Target {
    pub(super) async fn refresh(&self, control: &Control, actor: &Actor, occasion: Occasion) -> Result<ListStatus> {
        let source =
            self.status.source.as_deref().ok_or(Error::conflict("This list has no `source` to refresh from."))?;
        let url = match (List::secret_in(source), &self.tenant) {
            (Some(name), Some(tenant)) => secrets::value(control, tenant, name).await?.unwrap_or_default(),
            _ => source.into(),
        };
        let Some(Download { asked_at, outcome }) = feeds::download(control, &url, occasion != Occasion::Due).await?
        else {
            let postpone = sqlx::query("UPDATE lists SET next_check_at = now() + $3 WHERE id = $1 AND source = $2");
            postpone.bind(self.id).bind(source).bind(MOMENT).execute(&control.db).await?;
            return self.status_now(&control.db).await;
        };
        let force = occasion == Occasion::ByHand { force: true };
        let outcome =
            match outcome.and_then(|parsed| if force { Ok(parsed) } else { self.unless_shrunk(parsed, source) }) {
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
            "UPDATE lists SET checked_at = $4, error = $3, next_check_at = $5 WHERE id = $1 AND source = $2",
        );
        note.bind(self.id)
            .bind(source)
            .bind(error)
            .bind(asked_at)
            .bind(asked_at + INTERVAL)
            .execute(&control.db)
            .await?;
        self.status_now(&control.db).await
    }

    fn unless_shrunk(&self, parsed: Parsed, source: &str) -> Result<Parsed, String> {
        let before = self.status.contents.as_ref().filter(|_| self.is_from(source));
        match before.filter(|before| has_shrunk(before, &parsed.contents)) {
            Some(before) => Err(format!(
                "its entries fell from {} to {}; if that is right, refresh it with `force`",
                number_in_words(before.entries),
                number_in_words(parsed.contents.entries)
            )),
            None => Ok(parsed),
        }
    }

    fn is_from(&self, source: &str) -> bool {
        self.imported_from.as_deref() == Some(source)
    }
}
