//! The names under which Redis knows an attempt's account, address and fingerprint.

use super::{
    Account, Attempt,
    records::{Call, MILLISECOND},
};
use crate::{Tenant, digest::Digester};
use ipnet::IpNet;
use policy::{Login, Micros, SECOND, Window, engine::Caller};
use serde::Deserialize;
use std::collections::BTreeMap;

/// A tracker keeps this many marks past the threshold. Pushing others' marks out with one's own
/// takes as many solved challenges.
const SPARE_MARKS: u32 = 16;

pub(super) fn span(window: Window) -> Micros {
    Micros::from(window.nominal_seconds()) * SECOND
}

/// Each login has records of its own. Were they shared, knowing a password would make every
/// address of a botnet familiar for the one-time code.
pub(super) struct RecordNames<'a> {
    digester: Digester,
    login: &'a str,
}

impl<'a> RecordNames<'a> {
    pub fn new(tenant: &Tenant, login: &'a str) -> Self {
        Self { digester: tenant.digester, login }
    }

    pub fn locks(&self) -> String {
        self.digester.of(&["locks", self.login])
    }

    pub fn account(&self, account: &Account) -> String {
        self.digester.of(&["account", self.login, &account.likeness()])
    }

    pub fn familiar(&self, account: &Account) -> String {
        self.digester.of(&["familiar", self.login, account.as_str()])
    }

    /// Of the tracker of what counts as one caller.
    pub fn address(&self, network: IpNet) -> String {
        self.digester.of(&["address", self.login, &network.to_string()])
    }

    /// Adds the account's record, and the index that it is in while it is locked.
    pub fn on_account<'c>(&self, call: Call<'c>, account: Option<&Account>) -> Call<'c> {
        let name = account.map(|account| self.account(account));
        call.ledgers().key("locks", Some(&self.locks())).key("account", name.as_deref()).with("account", name)
    }
}

/// Where an attempt leaves marks, besides on its account.
#[derive(Deserialize)]
pub(super) struct Tracking {
    /// Stands for this account at this address.
    pub pair: String,
    /// By role: `address` or `fingerprint`.
    trackers: BTreeMap<String, String>,
}

impl Tracking {
    pub fn is_empty(&self) -> bool {
        self.trackers.is_empty()
    }

    pub fn declare<'c>(&self, call: Call<'c>) -> Call<'c> {
        self.trackers.iter().fold(call, |call, (role, name)| call.key(role, Some(name)))
    }
}

pub(super) struct AttemptKeys<'a> {
    pub login: &'a Login,
    pub names: RecordNames<'a>,
    pub account: Option<Account>,
    pub tracking: Tracking,
    address: String,
    is_proxy: bool,
}

impl<'a> AttemptKeys<'a> {
    pub fn new(names: RecordNames<'a>, login: &'a Login, attempt: &Attempt, caller: &Caller) -> Self {
        let (account, address) = (Account::named(attempt.account), names.address(caller.network));
        let name = |role: &str, text: &str| names.digester.of(&[role, &login.name, text]);
        let pair = name("pair", &format!("{} {}", caller.network, account.as_ref().map_or("", Account::as_str)));
        // A proxy stands for everyone behind it, and a blank fingerprint for nobody.
        let fingerprint = attempt.fingerprint.map(str::trim).filter(|text| !text.is_empty());
        let tracked = [
            ("address", (!caller.is_proxy).then(|| address.clone())),
            ("fingerprint", fingerprint.map(|text| name("fingerprint", text))),
        ];
        let tracked = tracked.into_iter().filter(|_| login.challenge_after.is_some());
        let trackers = tracked.filter_map(|(role, name)| Some((role.into(), name?))).collect();
        Self { login, account, tracking: Tracking { pair, trackers }, address, is_proxy: caller.is_proxy, names }
    }

    /// Adds the login's settings, and whose marks are meant.
    pub fn describe<'c>(&self, call: Call<'c>, tracking: &Tracking) -> Call<'c> {
        let Login { challenge_after, lock_after, window, lock_for, .. } = self.login;
        call.with("challenge_after", challenge_after)
            .with("lock_after", lock_after)
            .with("window", span(*window) / MILLISECOND)
            .with("lock_for", span(*lock_for) / MILLISECOND)
            .with("tracked", challenge_after.unwrap_or(0) + SPARE_MARKS)
            .with("is_proxy", self.is_proxy)
            .with("pair", &tracking.pair)
            .with("trackers", &tracking.trackers)
    }

    /// Adds all that a check or a result needs.
    pub fn declare<'c>(&self, call: Call<'c>) -> Call<'c> {
        let familiar = self.account.as_ref().filter(|_| !self.is_proxy).map(|account| self.names.familiar(account));
        self.describe(self.names.on_account(call, self.account.as_ref()), &self.tracking)
            .key("familiar", familiar.as_deref())
            .key("address", Some(&self.address))
            .key("fingerprint", self.tracking.trackers.get("fingerprint").map(String::as_str))
    }
}
