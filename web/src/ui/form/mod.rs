//! Forms over a JSON value. Fields name their place in it by pointer, which is also how the API
//! and the `policy` crate name what is wrong, so every message finds its field.

mod entry;
mod fields;
mod frame;
mod pointer;
mod upload;

use std::{pin::Pin, sync::Arc};

use leptos::{prelude::*, task::spawn_local_scoped_with_cancellation};
use policy::Problem;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::{Call, Failure};
pub use entry::Entry;
pub use fields::*;
pub use frame::*;
pub use pointer::is_within;
pub use upload::*;

type Submit = Arc<dyn Fn(Value) -> Pin<Box<dyn Future<Output = Result<(), Failure>>>> + Send + Sync>;

#[derive(Clone, Copy)]
pub struct Form {
    pub value: RwSignal<Value>,
    initial: StoredValue<Value>,
    submit: StoredValue<Submit>,
    owner: StoredValue<WeakOwner>,
    /// Found while typing.
    problems: Signal<Vec<Problem>>,
    /// The answer to the last submission, if it was refused.
    failure: RwSignal<Option<Failure>>,
    attempted: RwSignal<bool>,
    busy: RwSignal<bool>,
    /// The pointers of the fields on screen.
    fields: RwSignal<Vec<String>>,
}

impl Form {
    pub fn new<Done>(initial: Value, submit: impl Fn(Value) -> Done + Send + Sync + 'static) -> Self
    where
        Done: Future<Output = Result<(), Failure>> + 'static,
    {
        Self::erased(initial, Arc::new(move |value| Box::pin(submit(value))))
    }

    /// For something whose `/name` goes in the URL. `put` gets the name, and the other fields. A form that
    /// starts without a name is for a new thing, and replaces nothing.
    pub fn named<Answer: DeserializeOwned + 'static>(
        initial: Value,
        put: impl Fn(String, Value) -> Call<Answer> + Send + Sync + 'static,
        on_saved: impl Fn(Answer) + Copy + Send + Sync + 'static,
    ) -> Self {
        let is_new = initial["name"].is_null();
        let form = Self::new(initial, move |mut fields| {
            let name = Entry::Text.show(&fields["name"]);
            pointer::set(&mut fields, "/name", Value::Null);
            let call = if is_new { put(name, fields).if_absent() } else { put(name, fields) };
            async move { call.await.map(on_saved).map_err(blame_the_name) }
        });
        let problem = move || policy::checked_name(&form.text("/name")).err().map(|why| Problem::new("/name", why));
        form.checked_by(Signal::derive(move || problem().into_iter().collect()))
    }

    fn erased(initial: Value, submit: Submit) -> Self {
        Self {
            value: RwSignal::new(initial.clone()),
            initial: StoredValue::new(initial),
            submit: StoredValue::new(submit),
            owner: StoredValue::new(Owner::current().unwrap_or_default().downgrade()),
            problems: Signal::stored(Vec::new()),
            failure: RwSignal::default(),
            attempted: RwSignal::default(),
            busy: RwSignal::default(),
            fields: RwSignal::default(),
        }
    }

    /// Shows these problems as the user types, and refuses to submit while there are any.
    pub fn checked_by(self, problems: Signal<Vec<Problem>>) -> Self {
        Self { problems, ..self }
    }

    pub fn get(self, at: &str) -> Value {
        self.value.read().pointer(at).cloned().unwrap_or_default()
    }

    pub fn text(self, at: &str) -> String {
        Entry::Text.show(&self.get(at))
    }

    /// Null removes the field.
    pub fn set(self, at: &str, value: Value) {
        pointer::set(&mut self.value.write(), at, value);
        if let Some(failure) = self.failure.write().as_mut() {
            failure.errors.retain(|problem| !pointer::is_within(&problem.pointer, at));
        }
        self.failure.update(|failure| drop(failure.take_if(|failure| failure.errors.is_empty())));
    }

    /// Removes a field whenever it ceases to apply.
    pub fn clear_unless(self, at: &'static str, applies: Memo<bool>) {
        Effect::new(move || {
            if !applies.get() && untrack(|| !self.get(at).is_null()) {
                self.set(at, Value::Null);
            }
        });
    }

    /// Gives a field the value that it starts with.
    fn preset(self, at: &str, value: Value) {
        pointer::set(&mut self.initial.write_value(), at, value.clone());
        self.set(at, value);
    }

    /// Returns to how the form began.
    fn reset(self) {
        self.value.set(self.initial.get_value());
        self.attempted.set(false);
    }

    pub fn is_changed(self) -> bool {
        *self.value.read() != *self.initial.read_value()
    }

    fn all_problems(self) -> Vec<Problem> {
        let refused = self.failure.read().as_ref().map(|failure| failure.errors.clone());
        [self.problems.get(), refused.unwrap_or_default()].concat()
    }

    /// The problems that no field on screen shows.
    fn stray_problems(self) -> Vec<Problem> {
        let fields = self.fields.read();
        let mut problems = self.all_problems();
        problems.retain(|problem| !fields.iter().any(|at| pointer::is_within(&problem.pointer, at)));
        problems
    }

    /// Submits, unless there are problems, and then tells `finished` whether that succeeded.
    fn send(self, finished: impl FnOnce(bool) + 'static) {
        self.attempted.set(true);
        if !self.problems.read_untracked().is_empty() {
            return finished(false);
        }
        let Some(owner) = self.owner.read_value().upgrade().filter(|_| !self.busy.get_untracked()) else { return };
        self.busy.set(true);
        let work = untrack(|| self.submit.get_value()(self.value.get()));
        owner.with(|| {
            spawn_local_scoped_with_cancellation(async move {
                let failure = work.await.err();
                let succeeded = failure.is_none();
                self.failure.try_set(failure);
                self.busy.try_set(false);
                finished(succeeded);
            })
        });
    }
}

/// Puts the news that a new thing exists already beside its name.
fn blame_the_name(mut failure: Failure) -> Failure {
    if failure.status == 412 {
        failure.errors.push(Problem::new("/name", "is already taken"));
    }
    failure
}
