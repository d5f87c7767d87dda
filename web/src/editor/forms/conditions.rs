//! The fields of a `match`, which rules, their exceptions and lists all have.

use leptos::prelude::*;
use serde_json::{Value, json};

use super::{list_names, tier_names};
use crate::{editor::Workspace, ui::*};

const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

#[component]
pub fn Conditions(form: Form, workspace: Workspace, #[prop(into)] at: String) -> impl IntoView {
    let at = |field: &str| format!("{at}/{field}");
    let [hosts, tiers, lists, headers, attributes] = ["hosts", "tiers", "lists", "headers", "attributes"].map(at);
    let has_more = untrack(|| [&hosts, &tiers, &lists, &headers, &attributes].iter().any(|at| !form.get(at).is_null()));
    let list_names = list_names(workspace);
    let offers_lists = !list_names.is_empty() || untrack(|| !form.get(&lists).is_null());
    view! {
        <TextField
            at=at("paths")
            label="Paths"
            entry=Entry::Lines
            placeholder="Any path"
            hint="One to a line. `{id}` is one segment, a final `/*` is that path and all below it, and `/**/*.css` is every path that ends so."
        />
        <ChipsField
            at=at("methods")
            label="Methods"
            choices=METHODS.map(String::from).into()
            hint="Pick none for any method."
        />
        <details class="disclosure" open=has_more>
            <summary>"Hosts, tiers, lists, headers and attributes"</summary>
            <div class="stack">
                <TextField at=hosts label="Hosts" entry=Entry::Words placeholder="api.example.com, *.example.org" />
                <ChipsField at=tiers label="Tiers" choices=tier_names(workspace) />
                {offers_lists.then(|| view! { <ChipsField at=lists label="Callers on a list" choices=list_names /> })}
                <div class="columns">
                    <TextField
                        at=headers
                        label="Headers"
                        entry=Entry::RepeatedPairs
                        placeholder="name: value"
                        hint="`*` is any characters, as in `user-agent: *bot*`."
                    />
                    <TextField
                        at=attributes
                        label="Attributes"
                        entry=Entry::RepeatedPairs
                        placeholder="name: value"
                        hint="As your app sends them. `*` is any characters."
                    />
                </div>
            </div>
        </details>
    }
    .into_any()
}

#[component]
pub fn Exceptions(form: Form, workspace: Workspace) -> impl IntoView {
    let all = move || form.get("/except").as_array().cloned().unwrap_or_default();
    let count = Memo::new(move |_| all().len());
    let change = move |change: &dyn Fn(&mut Vec<Value>)| {
        let mut exceptions = all();
        change(&mut exceptions);
        form.set("/except", exceptions.into());
    };
    let exception = move |index: usize| {
        view! {
            <fieldset class="exception stack" aria-label=format!("Exception {}", index + 1)>
                <div class="row">
                    <h3 class="grow">"Except for"</h3>
                    <Button
                        label="Remove exception"
                        look=Look::IconOnly
                        icon=Icon::TRASH
                        on_click=move || change(&|exceptions| drop(exceptions.remove(index)))
                    />
                </div>
                <Conditions form workspace at=format!("/except/{index}") />
            </fieldset>
        }
    };
    view! {
        {move || (0..count.get()).map(exception).collect_view()}
        <div class="row">
            <Button
                label="Add an exception"
                icon=Icon::PLUS
                on_click=move || change(&|exceptions| exceptions.push(json!({})))
            />
        </div>
    }
    .into_any()
}
