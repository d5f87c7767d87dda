//! Erases what the login records hold of an account or an address.

use super::{
    Account,
    names::RecordNames,
    records::{Call, DELETE, FORGET},
};
use crate::{Lane, Tenant, store::StoreError};
use ipnet::IpNet;
use policy::engine::caller_network;

/// The most callers in a network that [`Lane::erase_address`] goes through: an IPv4 /16, or an IPv6 /48 of /64s.
pub const MAX_ERASED_CALLERS: usize = 1 << 16;
/// Keeps one call short, since Redis serves nobody else meanwhile.
const RECORDS_PER_CALL: usize = 256;

impl Lane {
    /// Lifts the account's locks, and forgets its failures and where it has signed in from, at every login.
    pub async fn erase_account(&self, tenant: &Tenant, account: &Account) -> Result<(), StoreError> {
        for login in &tenant.rules.policy().logins {
            let names = RecordNames::new(tenant, &login.name);
            let call = names.on_account(Call::new(self, tenant), Some(account));
            call.key("familiar", Some(&names.familiar(account))).run::<()>(&FORGET).await?;
        }
        Ok(())
    }

    /// Deletes the record of each caller in the network, with its failures over all accounts, at every login.
    ///
    /// Records are named by keyed hashes, so one is found only by trying its name. That leaves, until they expire:
    ///
    /// - the records of a network of over [`MAX_ERASED_CALLERS`], of which none is tried;
    /// - in an account's or a fingerprint's record, a hash of the address and the account together, which nobody can
    ///   test without knowing both. So the address stays familiar to an account, and its failures still count
    ///   against that account. [`Self::erase_account`] removes those.
    pub async fn erase_address(&self, tenant: &Tenant, network: IpNet) -> Result<(), StoreError> {
        let policy = tenant.rules.policy();
        let callers = callers_in(network, policy.ipv6_prefix());
        for login in &policy.logins {
            let names = RecordNames::new(tenant, &login.name);
            for some in callers.chunks(RECORDS_PER_CALL) {
                let records = some.iter().map(|caller| names.address(*caller));
                let call = records.fold(Call::new(self, tenant).ledgers(), |call, name| call.key(&name, Some(&name)));
                call.run::<()>(&DELETE).await?;
            }
        }
        Ok(())
    }
}

/// None, if there are too many.
fn callers_in(network: IpNet, ipv6_prefix: u8) -> Vec<IpNet> {
    let first = caller_network(network.network(), ipv6_prefix);
    match network.subnets(first.prefix_len()) {
        Ok(callers) if u32::from(first.prefix_len() - network.prefix_len()) <= MAX_ERASED_CALLERS.ilog2() => {
            callers.collect()
        }
        Ok(_) => Vec::new(),
        // It is a part of one caller's.
        Err(_) => vec![first],
    }
}
