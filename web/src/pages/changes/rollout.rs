//! Which version each limiter enforces.

use std::time::Duration;

use api::{LimiterState, Rollout, endpoints::*};
use leptos::prelude::*;

use crate::{client::Remote, format, shell::Tenant, ui::*};

const REFRESH: Duration = Duration::from_secs(2);

#[component]
pub fn RolloutPage() -> impl IntoView {
    let tenant = Tenant::current();
    let rollout = Remote::get(move || GetRollout::url(tenant)).every(REFRESH).view(report);
    view! {
        <Page
            title="Rollout"
            about=|| "Every running limiter, and the version of this tenant's policy that it enforces."
        >
            {rollout}
        </Page>
    }
    .into_any()
}

fn report(Rollout { version, published, limiters }: Rollout) -> AnyView {
    let behind = limiters.iter().filter(|limiter| !limiter.current).count();
    let (tone, text) = match (published, limiters.len(), behind) {
        (false, ..) => (
            Tone::Warning,
            "The latest changes have not reached Redis yet. Tidegate keeps trying, and limiters keep what they have."
                .into(),
        ),
        (_, 0, _) => (Tone::Warning, format!("Version {version} is published, but no limiter is running.")),
        (_, _, 0) => (Tone::Good, format!("Every limiter enforces version {version}.")),
        (_, all, _) => (
            Tone::Warning,
            format!("Waiting for {behind} of {} to load the latest changes.", format::counted(all, "limiter")),
        ),
    };
    let columns = ["Host", "State", "#Version", "Release", "Started", "Last heard"];
    let table = (!limiters.is_empty()).then(|| {
        view! {
            <Card flush=true>
                <Table label="Limiters" columns>
                    {limiters.into_iter().map(row).collect_view()}
                </Table>
            </Card>
        }
    });
    view! {
        <Notice tone>{text}</Notice>
        {table}
    }
    .into_any()
}

fn row(limiter: LimiterState) -> AnyView {
    let state = match (&limiter.error, limiter.current) {
        (Some(_), _) => Tone::Bad.badge("Cannot load"),
        (None, true) => Tone::Good.badge("Up to date"),
        (None, false) => Tone::Warning.badge("Behind"),
    };
    view! {
        <tr>
            <th scope="row">{limiter.host} <p class="muted mono">{limiter.id}</p></th>
            <td>{state} {limiter.error.map(|error| note(Tone::Bad, &error))}</td>
            <td class="number">{limiter.version.map_or("None".into(), |version| version.to_string())}</td>
            <td>{limiter.release}</td>
            <td>{time(limiter.started_at)}</td>
            <td>{time(limiter.seen_at)}</td>
        </tr>
    }
    .into_any()
}
