//! The signed-in user's own settings.

use api::endpoints::*;
use leptos::prelude::*;
use serde_json::json;

use crate::{
    client::Call,
    shell::{Session, theme},
    ui::*,
};

#[component]
pub fn AccountPage() -> impl IntoView {
    let session = Session::details();
    let has_password = session.user.is_some_and(|user| user.has_password);
    let about = format!("Signed in as {}, to Tidegate {}.", session.name, session.release);
    let selected = RwSignal::new(theme::current());
    let on_select = move |choice| {
        theme::apply(choice);
        selected.set(choice);
    };
    view! {
        <Page title="Account" about=move || about.clone()>
            <div class="columns wide">
                {has_password.then(PasswordCard)} <Card title="Appearance" about="For this browser.">
                    <Segments label="Theme" options=theme::ALL.into() selected on_select />
                </Card>
            </div>
        </Page>
    }
    .into_any()
}

#[component]
fn PasswordCard() -> impl IntoView {
    let form = Form::new(json!({}), |body| async move {
        Call::form(ChangePassword::url(), &body).await?;
        toast("Password changed.");
        Ok(())
    });
    view! {
        <Card title="Password" about="Changing it signs you out everywhere else.">
            <InlineForm form action="Change password" resets=true>
                <TextField at="/current_password" label="Current password" entry=Entry::Password required=true />
                <NewPasswordField at="/new_password" />
            </InlineForm>
        </Card>
    }
    .into_any()
}

#[component]
pub fn NewPasswordField(at: &'static str) -> impl IntoView {
    let hint = format!("At least {} characters.", api::MIN_PASSWORD_CHARS);
    view! { <TextField at label="New password" entry=Entry::NewPassword required=true hint /> }
}
