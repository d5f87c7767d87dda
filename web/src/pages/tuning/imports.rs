//! Access logs as a source of history.

use api::{Import, MAX_LOG_BYTES, Role};
use leptos::prelude::*;
use serde_json::Value;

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
    let (added, summary) = (import.added(), import.summary);
    let caveats = [
        (summary.skipped, "line", "could not be read"),
        (import.known_lines, "line", "had been imported before"),
        (import.seen_by_limiters, "request", "had been counted by a limiter"),
        (import.overlapping, "request", "fell in the time of an earlier log"),
        (import.out_of_range, "request", "fell outside the time that is kept"),
        (summary.forwarded_untrusted, "request", "came through a proxy that the policy does not trust"),
    ];
    let caveats = caveats
        .into_iter()
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, what)| note(Tone::Warning, &format!("{} {what}", format::counted(count, noun))));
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
            {numbers([format::count(added)])}
            <td>{time(import.created_at)}</td>
            <td class="muted">{import.created_by}</td>
        </tr>
    }
    .into_any()
}

#[component]
fn ImportDialog(tenant: Tenant, imports: Paged<Import>) -> impl IntoView {
    let send = move |file: web_sys::File, fields: Value| async move {
        let path = browser::with_query(
            &tenant.api("/imports"),
            &[
                ("name", Some(&file.name())),
                ("fields", fields["fields"].as_str()),
                ("overlap", fields["overlap"].as_str()),
            ],
        );
        let import: Import = Call::post_file(path, file).json().await?;
        toast(format!("Added {}.", format::counted(import.added(), "request")));
        imports.reload();
        Ok(())
    };
    let overlaps = options([
        ("", "Do not import it"),
        ("add", "Add it: it is another server's"),
        ("skip", "Skip the time that is covered"),
    ]);
    view! {
        <UploadDialog
            title="Import a log"
            hint="Common, combined, JSON lines, AWS ALB or CSV; gzipped or not. Importing it twice counts it once."
            most_bytes=MAX_LOG_BYTES
            advice="Compress it with gzip, or use `tidegate import-log`."
            send
        >
            <SelectField at="/overlap" label="If it overlaps an earlier log" options=overlaps />
            <TextField
                at="/fields"
                label="Field names"
                placeholder="ip=client.address,time=when"
                hint="Only for JSON or CSV with names of its own."
            />
        </UploadDialog>
    }
    .into_any()
}
