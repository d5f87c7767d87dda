//! Access logs as a source of history.

use api::{Import, MAX_LOG_BYTES, Role};
use leptos::{html, prelude::*};
use policy::Problem;
use serde_json::json;

use crate::{
    browser,
    client::{Call, Paged},
    format,
    shell::Tenant,
    ui::*,
};

#[component]
pub fn ImportsPage() -> impl IntoView {
    let tenant = Tenant::current();
    let imports = Paged::get(tenant.api("/imports"));
    let actions = move || {
        tenant.may(Role::Editor).then(|| {
            view! {
                <DialogButton label="Import a log" look=Look::Primary icon=Icon::PLUS>
                    <ImportDialog tenant imports />
                </DialogButton>
            }
        })
    };
    let none = || {
        empty(
            Icon::UPLOAD,
            "No logs imported",
            "With a log you can replay a policy and get recommendations before any app is connected.",
        )
    };
    let table = imports.table("Imported logs", &["Log", "Covers", "#Requests", "Imported", "By"], row, none);
    view! {
        <Page
            title="Imported logs"
            about=|| "Past traffic, for charts, replays and reports. The live policy judges it in shadow mode."
            actions
        >
            <Card flush=true>{table}</Card>
        </Page>
    }
    .into_any()
}

fn row(import: Import) -> AnyView {
    let summary = import.summary;
    let caveats = [
        (summary.skipped, "line", "could not be read"),
        (import.known_lines, "line", "had been imported before"),
        (import.out_of_range, "request", "fell outside the time that is kept"),
        (summary.forwarded_untrusted, "request", "came through a proxy that the policy does not trust"),
    ];
    let caveats = caveats
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, what)| note(Tone::Warning, &format!("{} {what}", format::counted(count as usize, noun))));
    let skipped = summary
        .first_skipped
        .into_iter()
        .map(|line| view! { <li>{format!("Line {}, {}: ", line.line, line.reason)} <code>{line.text}</code></li> })
        .collect_view();
    let skipped = (!skipped.is_empty()).then(|| {
        view! {
            <details class="disclosure">
                <summary>"The first unreadable lines"</summary>
                <ul class="small">{skipped}</ul>
            </details>
        }
    });
    let span = import.from.zip(import.to).map_or("Nothing new".into(), |(from, to)| {
        format!("{} to {}", format::day(from.date_naive()), format::day(to.date_naive()))
    });
    view! {
        <tr>
            <td class="prose">
                <strong>{import.name}</strong>
                {caveats.collect_view()}
                {skipped}
            </td>
            <td class="nowrap">{span}</td>
            {numbers([format::count(summary.requests)])}
            <td>{time(import.created_at)}</td>
            <td class="muted">{import.created_by}</td>
        </tr>
    }
    .into_any()
}

#[component]
fn ImportDialog(tenant: Tenant, imports: Paged<Import>) -> impl IntoView {
    let input = NodeRef::<html::Input>::new();
    let file = move || input.get_untracked()?.files()?.get(0);
    let problems = RwSignal::new(Vec::new());
    let form = Form::new(json!({}), move |body| async move {
        let Some(file) = file() else { return Ok(()) };
        let path = browser::with_query(
            &tenant.api("/imports"),
            &[("name", Some(&file.name())), ("fields", body["fields"].as_str())],
        );
        let import: Import = Call::upload(path, file).json().await?;
        toast(format!("Read {}.", format::counted(import.summary.requests as usize, "request")));
        imports.reload();
        Ok(())
    })
    .checked_by(problems.into());
    let check_size = move |_| {
        let too_large = file().is_some_and(|file| file.size() > MAX_LOG_BYTES as f64);
        let detail = format!(
            "The file must be at most {} MiB. Compress it with gzip, or use `tidegate import-log`.",
            MAX_LOG_BYTES >> 20
        );
        problems.set(too_large.then(|| Problem::new("", detail)).into_iter().collect());
    };
    view! {
        <FormDialog form title="Import a log" action="Import">
            <div class="field">
                <label for="log-file">"File"</label>
                <input id="log-file" class="input" type="file" required node_ref=input on:change=check_size />
                <p class="field-note">
                    "Common, combined, JSON lines, AWS ALB or CSV; gzipped or not. Importing it twice counts it once."
                </p>
            </div>
            <TextField
                at="/fields"
                label="Field names"
                placeholder="ip=client.address,time=when"
                hint="Only for JSON or CSV with names of its own."
            />
        </FormDialog>
    }
    .into_any()
}
