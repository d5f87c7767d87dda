//! What a request costs the tenant, from which reports work out the cost avoided.

use crate::{
    checks::Checks,
    control::{
        access::{Access, Admin, Viewer},
        reconciler::commit,
    },
    error::Result,
    http::{Body, Routes},
};
use api::{Price, endpoints};

const MAX_PRICE: f64 = 1_000_000.0;

pub(super) fn routes(routes: &mut Routes) {
    routes.on::<endpoints::GetPrice>().to(get_price);
    routes.on::<endpoints::SetPrice>().to(set_price);
    routes.on::<endpoints::DeletePrice>().to(delete_price);
}

async fn get_price(access: Access<Viewer>) -> Result<Option<Price>> {
    Ok(db::prices::find(&access.db, access.tenant.id).await?)
}

async fn set_price(access: Access<Admin>, body: Body) -> Result<Price> {
    let Price { per_request, currency } = body.json().await?;
    let (price, mut checks) =
        (Price { per_request, currency: currency.trim().to_ascii_uppercase() }, Checks::default());
    checks.that(
        per_request > 0.0 && per_request <= MAX_PRICE,
        "/per_request",
        format!("must be above 0 and at most {MAX_PRICE}"),
    );
    let is_code = price.currency.len() == 3 && price.currency.bytes().all(|b| b.is_ascii_uppercase());
    checks.that(is_code, "/currency", "must be three letters, such as USD");
    checks.finish()?;

    let mut change = access.change().await?;
    let before = db::prices::find(&change, access.tenant.id).await?;
    db::prices::set(&change, &price).await?;
    let summary = format!("Set the price of a request to {per_request} {}", price.currency);
    change.record("price.set", "price", summary).before(before).after(&price);
    commit(change).await.map(|()| price)
}

async fn delete_price(access: Access<Admin>) -> Result<()> {
    let mut change = access.change().await?;
    let before = db::prices::delete(&change).await?;
    change.record("price.delete", "price", "Removed the price of a request").before(before);
    commit(change).await
}
