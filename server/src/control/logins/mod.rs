//! What guards a tenant's logins: counts, locks, and the switch that challenges unfamiliar addresses.

pub mod counts;
pub mod switch;
