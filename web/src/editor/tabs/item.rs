//! What the tabs share: the row of a list or a login, and the buttons that open a form.

use leptos::prelude::*;
use policy::{Policy, review::Section};

use crate::{editor::Workspace, ui::*};

/// The form for the part at a place, or else for a new one.
type PartDialog = fn(Workspace, Option<usize>) -> AnyView;

pub struct Item<'a> {
    pub section: Section,
    /// To the section.
    pub pointer: &'static str,
    pub place: usize,
    pub name: &'a str,
    pub badge: Option<AnyView>,
    pub words: String,
    pub description: Option<String>,
    pub dialog: PartDialog,
    pub remove: fn(&mut Policy, usize),
}

impl Item<'_> {
    pub fn view(self, workspace: Workspace) -> AnyView {
        let Self { section, pointer, place, name, badge, words, description, dialog, remove } = self;
        let editable = workspace.is_editable();
        let (verb, icon) = if editable { ("Edit", Icon::DRAFT) } else { ("View", Icon::SEARCH) };
        let (open, delete) = (format!("{verb} {name}"), format!("Delete {name}"));
        let remove = move || workspace.edit(|policy| remove(policy, place));
        view! {
            <li class="item">
                <div class="item-name">{name.to_owned()} {badge} {workspace.change_badge(section, name)}</div>
                <div class="item-text">
                    <p>{message(&words)}</p>
                    {description.map(aside)}
                    {workspace.notes(&format!("{pointer}/{place}"))}
                </div>
                <div class="item-actions">
                    {editable
                        .then(|| {
                            view! { <Button label=delete look=Look::IconOnly icon=Icon::TRASH on_click=remove /> }
                        })} <DialogButton label=open look=Look::IconOnly icon>
                        {dialog(workspace, Some(place))}
                    </DialogButton>
                </div>
            </li>
        }
        .into_any()
    }
}

pub fn add_button(workspace: Workspace, label: &'static str, dialog: PartDialog) -> AnyView {
    workspace.if_editable(move || {
        view! {
            <DialogButton label icon=Icon::PLUS>
                {dialog(workspace, None)}
            </DialogButton>
        }
    })
}

/// For a card of settings.
pub fn edit_button(workspace: Workspace, label: &'static str, dialog: fn(Workspace) -> AnyView) -> AnyView {
    workspace.if_editable(move || {
        view! {
            <DialogButton label look=Look::IconOnly icon=Icon::DRAFT>
                {dialog(workspace)}
            </DialogButton>
        }
    })
}
