//! What the false-positive cases have to say about limits.

use crate::{control::traffic::samples, error::Result};
use analysis::{recommend::Marks, replay::Replay};
use api::{CaseState, RefusedAgain};
use db::{
    Db, TenantId,
    cases::{KeptTraffic, Verdict},
};
use policy::{Rules, Subject};
use tokio::task::spawn_blocking;

/// The latest so many confirmed cases are replayed, since a person is waiting.
const MAX_CASES: i64 = 200;

/// The confirmed cases whose kept traffic this draft refuses.
pub(super) async fn refused_again(db: &Db, tenant: TenantId, draft: &Rules, live: &Rules) -> Result<Vec<RefusedAgain>> {
    let cases = db::cases::kept_traffic(db, tenant, MAX_CASES).await?;
    let [draft, live] = [draft, live].map(|rules| Rules::in_context(rules.policy().clone(), rules.context().clone()));
    let replay = move |KeptTraffic { id, caller, traffic }| {
        let mut replay = Replay::new(&draft, Some(&live), 1);
        samples::decode(&traffic)?.samples.iter().for_each(|sample| _ = replay.see(sample));
        let result = replay.finish();
        let strictest = result.refused_callers.groups.into_iter().max_by_key(|group| group.requests);
        let live_requests = result.comparison.map_or(0, |comparison| comparison.live_refused);
        Ok(strictest.map(|group| RefusedAgain {
            case: id.into(),
            caller,
            rule: group.rule,
            requests: result.refused,
            live_requests,
        }))
    };
    spawn_blocking(move || cases.into_iter().map(replay).filter_map(Result::transpose).collect()).await?
}

pub(super) async fn marks(db: &Db, tenant: TenantId) -> Result<Marks> {
    let mut marks = Marks::default();
    for Verdict { caller, state, abusive, .. } in db::cases::verdicts(db, tenant).await? {
        if abusive {
            marks.abusive.extend(caller.parse::<Subject>());
        } else if state == CaseState::Confirmed {
            marks.innocent.extend(caller.parse::<Subject>());
        }
    }
    Ok(marks)
}

/// Those confirmed, and those whom Tidegate itself suspects. Anyone can file a report, so that is not enough.
pub(super) async fn innocent(db: &Db, tenant: TenantId) -> Result<Vec<String>> {
    let is_innocent =
        |case: &Verdict| case.state == CaseState::Confirmed || case.state == CaseState::Open && case.is_suspected;
    Ok(db::cases::verdicts(db, tenant).await?.into_iter().filter(is_innocent).map(|case| case.caller).collect())
}
