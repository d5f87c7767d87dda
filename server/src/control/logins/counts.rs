//! Stores limiters' counts of login attempts.

use crate::error::Result;
use api::LoginCounts;
use db::{
    KeyId, TenantId, Transaction,
    login_counts::Row,
    time::{Grain, Time},
};
use limiter::traffic::{LoginEvent, LoginRow, LoginTraffic};

fn counts_of(event: LoginEvent, count: i64) -> LoginCounts {
    let attempts = LoginCounts { attempts: count, ..LoginCounts::default() };
    match event {
        LoginEvent::Allowed | LoginEvent::Unavailable => attempts,
        LoginEvent::Solved => LoginCounts { solved: count, ..attempts },
        LoginEvent::Challenged => LoginCounts { challenged: count, ..attempts },
        LoginEvent::Locked => LoginCounts { locked: count, ..attempts },
        LoginEvent::Blocked => LoginCounts { blocked: count, ..attempts },
        LoginEvent::Failure => LoginCounts { failures: count, ..LoginCounts::default() },
        LoginEvent::Success => LoginCounts { successes: count, ..LoginCounts::default() },
    }
}

impl crate::control::traffic::Stored for LoginTraffic {
    async fn store(transaction: &Transaction, reports: Vec<(TenantId, Self)>, _: Time) -> Result<()> {
        let (mut rows, mut keys) = (Vec::new(), Vec::new());
        for (tenant_id, traffic) in reports {
            rows.extend(traffic.rows.into_iter().map(|LoginRow { second, login, event, count }| Row {
                tenant_id,
                login,
                at: Grain::Second.nth(second as i64),
                counts: counts_of(event, count as i64),
            }));
            keys.extend(traffic.keys.into_iter().map(KeyId::from));
        }
        db::login_counts::add(transaction, &rows).await?;
        Ok(db::keys::note_use(transaction, &keys).await?)
    }
}
