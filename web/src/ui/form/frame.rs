//! What goes around a form's fields: the submit button, and the errors that belong to no field.

use leptos::{context::Provider, ev, html, prelude::*};
use serde_json::Value;
use wasm_bindgen::JsCast;

use super::Form;
use crate::{
    client::{Call, Failure, describe},
    format,
    ui::{Button, Dialog, DialogButton, Dismiss, Icon, Look, Notice, Size, Tone, message},
};

/// A form in the flow of a page.
#[component]
pub fn InlineForm(
    form: Form,
    action: &'static str,
    /// Stretches the button across the form.
    #[prop(optional)]
    wide: bool,
    /// Empties the form once it has been submitted successfully.
    #[prop(optional)]
    resets: bool,
    #[prop(default = Look::Primary)] look: Look,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    frame(
        form,
        move || {
            if resets {
                form.reset()
            }
        },
        move || {
            view! {
                <div class="stack">
                    {errors(form)} {children.map(|children| children())}
                    <div class=if wide { "stack" } else { "row" }>{submit_button(form, action.into(), look)}</div>
                </div>
            }
        },
    )
}

/// A form in a dialog, which closes once it has been submitted successfully.
#[component]
pub fn FormDialog(
    form: Form,
    #[prop(into)] title: String,
    #[prop(into)] action: String,
    #[prop(default = Look::Primary)] look: Look,
    #[prop(optional)] size: Size,
    /// Shows the fields without letting them be changed.
    #[prop(optional)]
    read_only: bool,
    /// Stays in view above the fields.
    #[prop(optional, into)]
    summary: Option<ViewFn>,
    children: Children,
) -> impl IntoView {
    let dismiss = Dismiss::current();
    let content = move || {
        view! {
            {summary.map(|summary| summary.run())}
            <div class="dialog-body" tabindex=read_only.then_some("0")>
                <fieldset class="stack" disabled=read_only>
                    {errors(form)}
                    {children()}
                </fieldset>
            </div>
            <div class="dialog-footer" hidden=read_only>
                <Button label="Cancel" on_click=move || dismiss.run() />
                {(!read_only).then(|| submit_button(form, action, look))}
            </div>
        }
    };
    view! {
        <Dialog title size unsaved=Signal::derive(move || form.is_changed())>
            {frame(form, move || dismiss.run(), content)}
        </Dialog>
    }
    .into_any()
}

/// A dialog that asks before doing something that is hard to undo.
#[component]
pub fn Confirm<Done: Future<Output = Result<(), Failure>> + 'static>(
    #[prop(into)] title: String,
    #[prop(into)] text: String,
    action: &'static str,
    #[prop(default = Look::Danger)] look: Look,
    on_confirm: impl Fn() -> Done + Send + Sync + 'static,
) -> impl IntoView {
    let form = Form::new(Value::Null, move |_| on_confirm());
    confirmation(form, title, text, action, look)
}

fn confirmation(form: Form, title: String, text: String, action: &'static str, look: Look) -> AnyView {
    view! {
        <FormDialog form title action look>
            <p>{text}</p>
        </FormDialog>
    }
    .into_any()
}

fn frame<View: IntoView + 'static>(
    form: Form,
    on_success: impl Fn() + Copy + Send + 'static,
    content: impl FnOnce() -> View + Send + 'static,
) -> AnyView {
    let element = NodeRef::<html::Form>::new();
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let element = element.get_untracked();
        form.send(move |succeeded| match element {
            _ if succeeded => on_success(),
            Some(element) => request_animation_frame(move || reveal_first_error(&element)),
            None => {}
        });
    };
    view! {
        <form node_ref=element on:submit=submit>
            <Provider value=form>{content()}</Provider>
        </form>
    }
    .into_any()
}

fn reveal_first_error(form: &web_sys::Element) {
    let Ok(Some(error)) = form.query_selector("[role=alert], [aria-invalid]") else { return };
    if let Ok(Some(section)) = error.closest("details") {
        drop(section.set_attribute("open", ""));
    }
    error.scroll_into_view_with_bool(false);
    drop(error.unchecked_into::<web_sys::HtmlElement>().focus());
}

fn submit_button(form: Form, action: String, look: Look) -> AnyView {
    // Not `disabled`, which would drop the focus; `send` ignores a second click.
    view! {
        <button type="submit" class=look.class() aria-busy=move || form.busy.get().to_string()>
            {action}
        </button>
    }
    .into_any()
}

fn errors(form: Form) -> AnyView {
    let notice = move || {
        let failure = form.failure.get().filter(|failure| failure.errors.is_empty());
        let strays = form.stray_problems().into_iter().filter(|_| form.attempted.get());
        let lines: Vec<_> = failure.iter().map(describe).chain(strays.map(|problem| problem.to_string())).collect();
        (!lines.is_empty()).then(|| {
            let lines = lines.iter().map(|line| view! { <p>{message(&format::capitalized(line))}</p> }).collect_view();
            view! { <Notice tone=Tone::Bad>{lines}</Notice> }
        })
    };
    notice.into_any()
}

/// A button that deletes something, after asking.
#[component]
pub fn DeleteButton(
    /// Such as "Revoke".
    action: &'static str,
    #[prop(into)] name: String,
    /// What will follow from it.
    text: &'static str,
    call: Call<()>,
    #[prop(into)] on_deleted: Callback<()>,
    #[prop(default = Look::IconOnly)] look: Look,
) -> impl IntoView {
    let (label, call) = (format!("{action} {name}"), StoredValue::new(call));
    let title = format!("{label}?");
    let delete = move || async move { call.get_value().await.map(|()| on_deleted.run(())) };
    view! {
        <DialogButton label look icon=Icon::TRASH>
            <Confirm title=title.clone() text action on_confirm=delete />
        </DialogButton>
    }
    .into_any()
}
