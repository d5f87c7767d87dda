//! What the limits did: from the totals, through the callers who were refused, to one caller's requests.

mod breakdown;
mod caller;
mod closeness;
mod overview;
mod plots;
mod refused;
mod selection;

use leptos::prelude::*;

use crate::{shell::Tenant, ui::*};
pub use caller::{TimelinePage, timeline_link, timeline_link_around};
pub use closeness::ClosenessPage;
pub use overview::TrafficPage;
pub use plots::{TimeAxis, outcomes};
pub use refused::RefusedPage;
pub use selection::Selection;

/// The heading, period, filters and tabs that the traffic pages share.
#[component]
fn TrafficFrame(tenant: Tenant, selection: Selection, children: Children) -> impl IntoView {
    let tabs = [("Overview", ""), ("Refused callers", "/refused"), ("Headroom", "/headroom")];
    let tabs = tabs.map(|(label, path)| (label, tenant.link(&format!("/traffic{path}")))).into();
    view! {
        <Page
            title="Traffic"
            about=|| "Every decision, counted exactly, as it happens."
            actions=move || selection.range_picker()
        >
            <Tabs label="Views of the traffic" tabs keep_query=true />
            {selection.filters()}
            {children()}
        </Page>
    }
    .into_any()
}
