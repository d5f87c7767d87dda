//! Who changed what, for one tenant or for all.

use api::{AuditEntry, endpoints::*};
use leptos::prelude::*;
use serde_json::Value;

use crate::{client::Paged, format, shell::Tenant, ui::*};

const LINES_LISTED: usize = 3;

#[component]
pub fn AuditPage() -> impl IntoView {
    let search = RwSignal::new(String::new());
    let entries = Paged::search(ListTenantAudit::url(Tenant::current()), search);
    log("Audit log", "Every change to this tenant. Entries can be neither edited nor removed.", entries, search, false)
}

#[component]
pub fn GlobalAuditPage() -> impl IntoView {
    let search = RwSignal::new(String::new());
    let entries = Paged::search(ListAllAudit::url(), search);
    log("All activity", "Every change to every tenant, and to users.", entries, search, true)
}

fn log(
    title: &'static str,
    about: &'static str,
    entries: Paged<AuditEntry>,
    search: RwSignal<String>,
    name_tenants: bool,
) -> AnyView {
    let table = entries.table(
        "Audit log",
        &["When", "Who", "Action", "What", ""],
        move |entry| row(entry, name_tenants),
        || empty(Icon::LIST, "No entry matches", "Search by person, action or name."),
    );
    view! {
        <Page title about=move || about actions=move || view! { <Search label="Search the log" text=search /> }>
            <Card flush=true>{table}</Card>
        </Page>
    }
    .into_any()
}

fn row(entry: AuditEntry, name_tenant: bool) -> AnyView {
    let tenant = entry.tenant.clone().filter(|_| name_tenant).map(|slug| view! { <p class="muted small">{slug}</p> });
    let lines = paragraphs(entry.summary.lines().take(LINES_LISTED));
    let more = entry.summary.lines().skip(LINES_LISTED).count();
    let more = (more > 0).then(|| format!("and {}", format::counted(more, "more change")));
    let subject = entry.subject.as_ref().map(|subject| format!("For {subject}"));
    let (at, actor, action, label) =
        (entry.at, entry.actor.clone(), entry.action.clone(), format!("Details of entry {}", entry.id));
    view! {
        <tr>
            <td>{time(at)}</td>
            <td>{actor}</td>
            <td>
                <code class="nowrap">{action}</code>
                {tenant}
            </td>
            <td class="prose">{lines} <p class="muted">{more.or(subject)}</p></td>
            <td class="actions">
                <DialogButton label look=Look::IconOnly icon=Icon::SEARCH>
                    {details(entry.clone())}
                </DialogButton>
            </td>
        </tr>
    }
    .into_any()
}

fn paragraphs<'a>(lines: impl Iterator<Item = &'a str>) -> AnyView {
    lines.map(|line| view! { <p>{line.to_owned()}</p> }).collect_view().into_any()
}

fn details(entry: AuditEntry) -> AnyView {
    let about = [
        ("When", Some(format::date_time(entry.at))),
        ("Who", Some(entry.actor)),
        ("Tenant", entry.tenant),
        ("Target", Some(entry.target)),
        ("Caller", entry.subject),
        ("Request", entry.request_id),
    ];
    let about = known_facts(about);
    let lines = paragraphs(entry.summary.lines());
    let state = |label: &'static str, value: Option<Value>| {
        value.map(|value| {
            view! {
                <div class="stack tight">
                    <h3>{label}</h3>
                    <Snippet label text=format!("{value:#}") />
                </div>
            }
        })
    };
    view! {
        <Dialog title=entry.action size=Size::Wide>
            <div class="dialog-body stack" tabindex="0">
                <div>{lines}</div>
                {about}
                <div class="columns">{state("Before", entry.before)} {state("After", entry.after)}</div>
            </div>
        </Dialog>
    }
    .into_any()
}
