//! A dialog that sends a file.

use leptos::{html, prelude::*};
use policy::Problem;
use serde_json::{Value, json};
use web_sys::File;

use super::{Form, FormDialog};
use crate::client::Failure;

/// Its children are further fields, whose values `send` gets with the file.
#[component]
pub fn UploadDialog<Done: Future<Output = Result<(), Failure>> + 'static>(
    #[prop(into)] title: String,
    hint: &'static str,
    most_bytes: usize,
    /// What to do with a larger file.
    advice: &'static str,
    #[prop(default = "Import")] action: &'static str,
    send: impl Fn(File, Value) -> Done + Send + Sync + 'static,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let input = NodeRef::<html::Input>::new();
    let file = move || input.get_untracked()?.files()?.get(0);
    let problems = RwSignal::new(Vec::new());
    let form = Form::new(json!({}), move |fields| send(file().expect("the browser requires a file"), fields));
    let check_size = move |_| {
        let too_large = file().is_some_and(|file| file.size() > most_bytes as f64);
        let detail = format!("The file must be at most {} MiB. {advice}", most_bytes >> 20);
        problems.set(too_large.then(|| Problem::new("", detail)).into_iter().collect());
    };
    view! {
        <FormDialog form=form.checked_by(problems.into()) title action>
            <div class="field">
                <label for="upload">"File"</label>
                <input
                    id="upload"
                    class="input"
                    type="file"
                    required
                    aria-describedby="upload-hint"
                    node_ref=input
                    on:change=check_size
                />
                <p id="upload-hint" class="field-note">
                    {hint}
                </p>
            </div>
            {children.map(|children| children())}
        </FormDialog>
    }
    .into_any()
}
