//! The working copy as YAML.

use std::time::Duration;

use leptos::{html, prelude::*};
use policy::Problem;

use crate::{browser, editor::Workspace, ui::*};

const READ_AFTER: Duration = Duration::from_millis(300);

#[component]
pub fn YamlTab() -> impl IntoView {
    let workspace = Workspace::current();
    let area = NodeRef::<html::Textarea>::new();
    let text = Memo::new(move |_| workspace.yaml());
    let lines = Memo::new(move |_| text.read().matches('\n').count() + 1);
    // Reading a large policy takes longer than a keystroke may, so it waits for a pause.
    Effect::new(move || {
        text.track();
        browser::after(READ_AFTER, move || workspace.read_yaml());
    });

    let band = |problem: &Problem| {
        problem.line.map(|line| view! { <i class="yaml-band" style:top=format!("{}lh", line.saturating_sub(1)) /> })
    };
    let listed = move |problem: Problem| {
        let line = problem.line.unwrap_or(1);
        let place = format!("Line {line}, column {}", problem.column.unwrap_or(1));
        let go = move |_| area.get_untracked().into_iter().for_each(|area| select_line(&area, line as usize));
        view! {
            <li>
                <button type="button" class="link" on:click=go>
                    {place}
                </button>
                ": "
                {message(&problem.detail)}
            </li>
        }
    };
    let hint = "The same working copy as the other tabs. Comments are not kept when you publish.";
    let status = move || match workspace.yaml_problems.get() {
        problems if problems.is_empty() => view! { <p class="muted small">{hint}</p> }.into_any(),
        problems => view! {
            <Notice tone=Tone::Bad>
                <ul class="yaml-problems">{problems.into_iter().map(listed).collect_view()}</ul>
            </Notice>
        }
        .into_any(),
    };
    view! {
        <div class="yaml card">
            <div class="yaml-page">
                {move || workspace.yaml_problems.read().iter().map(band).collect_view()}
                <pre class="yaml-gutter" aria-hidden="true">
                    {move || (1..=lines.get()).map(|line| format!("{line}\n")).collect::<String>()}
                </pre>
                <textarea
                    node_ref=area
                    aria-label="Policy as YAML"
                    aria-describedby="yaml-status"
                    wrap="off"
                    spellcheck="false"
                    autocapitalize="none"
                    readonly=!workspace.may_edit
                    rows=move || lines.get() + 1
                    prop:value=move || text.get()
                    on:input=move |event| workspace.type_yaml(event_target_value(&event))
                    on:blur=move |_| workspace.read_yaml()
                />
            </div>
        </div>
        <div id="yaml-status">{status}</div>
    }
    .into_any()
}

fn select_line(area: &web_sys::HtmlTextAreaElement, line: usize) {
    let text = area.value();
    let end_of = |lines: usize| text.split_inclusive('\n').take(lines).flat_map(str::encode_utf16).count() as u32;
    drop(area.set_selection_range(end_of(line.saturating_sub(1)), end_of(line).saturating_sub(1)));
    drop(area.focus());
}
