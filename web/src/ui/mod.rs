//! The components that every page is built from. None of them knows about policies or tenants.

mod button;
mod dialog;
mod form;
mod icon;
mod layout;
mod status;
mod table;
mod text;
mod toast;

pub use button::*;
pub use dialog::*;
pub use form::*;
pub use icon::*;
pub use layout::*;
pub use status::*;
pub use table::*;
pub use text::*;
pub use toast::*;
