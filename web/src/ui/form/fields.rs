//! The fields of a form. Each finds its [`Form`] in the context, and its value at the pointer `at`.

use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::TimeDelta;
use leptos::prelude::*;
use serde_json::Value;

use super::{Entry, Form, pointer};
use crate::{format, ui::message};

/// One field's link to its form.
#[derive(Clone, Copy)]
struct Binding {
    form: Form,
    at: StoredValue<String>,
    id: usize,
    error: Memo<Option<String>>,
}

impl Binding {
    fn new(at: String) -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let form: Form = expect_context();
        form.fields.write().push(at.clone());
        let registered = at.clone();
        on_cleanup(move || {
            form.fields
                .try_update(|fields| fields.iter().position(|at| *at == registered).map(|index| fields.remove(index)));
        });

        let at = StoredValue::new(at);
        let error = Memo::new(move |_| {
            let at = at.read_value();
            // A blank field is not scolded before the user has had a chance to fill it.
            if form.get(&at).is_null() && !form.attempted.get() {
                return None;
            }
            let problem = form.all_problems().into_iter().find(|problem| pointer::is_within(&problem.pointer, &at))?;
            Some(match form.get(&problem.pointer) {
                Value::String(item) if problem.pointer != *at && !item.is_empty() => {
                    format!("`{item}`: {}", problem.detail)
                }
                _ => format::capitalized(&problem.detail),
            })
        });
        Self { form, at, id: NEXT_ID.fetch_add(1, Ordering::Relaxed), error }
    }

    fn get(self) -> Value {
        self.form.get(&self.at.read_value())
    }

    fn set(self, value: Value) {
        self.form.set(&self.at.read_value(), value);
    }

    fn control_id(self) -> String {
        format!("field-{}", self.id)
    }

    fn note_id(self) -> String {
        format!("note-{}", self.id)
    }

    fn invalid(self) -> impl Fn() -> Option<&'static str> + Copy {
        move || self.error.read().is_some().then_some("true")
    }

    /// The error if there is one, and otherwise the hint.
    fn note(self, hint: MaybeProp<String>) -> AnyView {
        let text = move || self.error.get().or_else(|| hint.get()).map(|text| message(&text));
        view! {
            <p class="field-note" class:invalid=move || self.error.read().is_some() id=self.note_id()>
                {text}
            </p>
        }
        .into_any()
    }

    fn labelled(self, label: String, control: AnyView, hint: MaybeProp<String>) -> AnyView {
        view! {
            <div class="field">
                <label for=self.control_id()>{label}</label>
                {control}
                {self.note(hint)}
            </div>
        }
        .into_any()
    }
}

#[component]
pub fn TextField(
    #[prop(into)] at: String,
    #[prop(into)] label: String,
    #[prop(optional)] entry: Entry,
    #[prop(optional, into)] hint: MaybeProp<String>,
    #[prop(optional, into)] placeholder: MaybeProp<String>,
    #[prop(optional)] required: bool,
    #[prop(optional)] autofocus: bool,
    /// Values to offer while typing.
    #[prop(optional)]
    suggestions: Vec<String>,
) -> impl IntoView {
    let field = Binding::new(at);
    let typed = StoredValue::new(String::new());
    // What was typed stays as it was typed, unless something else changes the value.
    let text = move || {
        let (value, typed) = (field.get(), typed.get_value());
        if entry.read(&typed) == value { typed } else { entry.show(&value) }
    };
    let input = move |event| {
        typed.set_value(event_target_value(&event));
        field.set(entry.read(&typed.read_value()));
    };
    let class = if entry.is_code() { "input mono" } else { "input" };
    let control = if entry.is_multiline() {
        view! {
            <textarea
                class=class
                id=field.control_id()
                placeholder=move || placeholder.get()
                required=required
                autofocus=autofocus
                spellcheck="false"
                aria-invalid=field.invalid()
                aria-describedby=field.note_id()
                prop:value=text
                on:input=input
            />
        }
        .into_any()
    } else {
        let (kind, autocomplete) = entry.input_hints();
        let list = (!suggestions.is_empty()).then(|| format!("suggestions-{}", field.id));
        let options = suggestions.into_iter().map(|value| view! { <option value=value /> }).collect_view();
        view! {
            <input
                class=class
                id=field.control_id()
                type=kind
                list=list.clone()
                placeholder=move || placeholder.get()
                required=required
                autofocus=autofocus
                autocomplete=autocomplete
                autocapitalize="none"
                spellcheck="false"
                aria-invalid=field.invalid()
                aria-describedby=field.note_id()
                prop:value=text
                on:input=input
            />
            {list.map(|id| view! { <datalist id=id>{options}</datalist> })}
        }
        .into_any()
    };
    field.labelled(label, control, hint)
}

/// The name of a new thing, in a [`Form::named`].
pub fn name_field() -> AnyView {
    view! { <TextField at="/name" label="Name" autofocus=true /> }.into_any()
}

/// The options of a [`SelectField`], as value and label. An empty value leaves the field out.
pub fn options<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<(String, String)> {
    pairs.into_iter().map(|(value, label)| (value.into(), label.into())).collect()
}

#[component]
pub fn SelectField(
    #[prop(into)] at: String,
    #[prop(into)] label: String,
    options: Vec<(String, String)>,
    #[prop(optional, into)] hint: MaybeProp<String>,
) -> impl IntoView {
    let field = Binding::new(at);
    let option = move |(value, label): (String, String)| {
        let this = Entry::Text.read(&value);
        view! {
            <option value=value prop:selected=move || field.get() == this>
                {label}
            </option>
        }
    };
    let control = view! {
        <select
            class="input"
            id=field.control_id()
            aria-invalid=field.invalid()
            aria-describedby=field.note_id()
            on:change=move |event| field.set(Entry::Text.read(&event_target_value(&event)))
        >
            {options.into_iter().map(option).collect_view()}
        </select>
    };
    field.labelled(label, control.into_any(), hint)
}

/// A time to come, picked as a distance from now.
#[component]
pub fn ExpiryField(
    #[prop(default = "Expires")] label: &'static str,
    /// In hours.
    choices: &'static [i64],
    #[prop(optional)] never: bool,
) -> impl IntoView {
    const AT: &str = "/expires_at";
    let form: Form = expect_context();
    let current = untrack(|| form.text(AT));
    let kept = current.parse().ok().map(|at| (current, format::date_time(at)));
    let choice = |hours: &i64| {
        (
            format::rfc3339(format::now() + TimeDelta::hours(*hours)),
            format!("In {}", format::duration(hours.unsigned_abs() * 3600)),
        )
    };
    let never = never.then(|| (String::new(), "Never".into()));
    let options: Vec<_> = kept.into_iter().chain(choices.iter().map(choice)).chain(never.clone()).collect();
    if never.is_none() {
        form.preset(AT, options[0].0.clone().into());
    }
    view! { <SelectField at=AT label options /> }
}

#[component]
pub fn CheckField(
    #[prop(into)] at: String,
    #[prop(into)] label: String,
    /// What leaving the field out means.
    #[prop(optional)]
    default: bool,
    #[prop(optional, into)] hint: MaybeProp<String>,
) -> impl IntoView {
    let field = Binding::new(at);
    view! {
        <div class="field">
            <label class="checkbox">
                <input
                    type="checkbox"
                    aria-describedby=field.note_id()
                    prop:checked=move || field.get().as_bool().unwrap_or(default)
                    on:change=move |event| field.set(event_target_checked(&event).into())
                />
                {label}
            </label>
            {field.note(hint)}
        </div>
    }
    .into_any()
}

/// A list, picked from a few choices. Values that it already holds become choices too.
#[component]
pub fn ChipsField(
    #[prop(into)] at: String,
    label: &'static str,
    mut choices: Vec<String>,
    /// How a choice is shown.
    #[prop(default = str::to_owned)]
    words: fn(&str) -> String,
    #[prop(optional, into)] hint: MaybeProp<String>,
) -> impl IntoView {
    let field = Binding::new(at);
    let chosen = move || serde_json::from_value::<Vec<String>>(field.get()).unwrap_or_default();
    let unlisted: Vec<_> = untrack(chosen).into_iter().filter(|value| !choices.contains(value)).collect();
    choices.extend(unlisted);
    let chip = move |choice: String| {
        let choice = StoredValue::new(choice);
        let position = move || chosen().iter().position(|value| *value == *choice.read_value());
        let toggle = move |_| {
            let mut values = chosen();
            match position() {
                Some(position) => drop(values.remove(position)),
                None => values.push(choice.get_value()),
            }
            field.set(if values.is_empty() { Value::Null } else { values.into() });
        };
        view! {
            <button type="button" class="chip" aria-pressed=move || position().is_some().to_string() on:click=toggle>
                {words(&choice.read_value())}
            </button>
        }
    };
    view! {
        <fieldset class="field" aria-describedby=field.note_id()>
            <legend>{label}</legend>
            <div class="chips">{choices.into_iter().map(chip).collect_view()}</div>
            {field.note(hint)}
        </fieldset>
    }
    .into_any()
}
