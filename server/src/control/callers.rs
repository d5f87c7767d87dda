//! Questions about one request or one caller, answered by the limiter's own planning and counters.

use super::{Control, overrides, policies, reconciler::Part, time};
use crate::http::{Access, Body, Effect, Error, Result, Standing, Support, Viewer};
use actix_web::{
    post,
    web::{Data, Json},
};
use api::{
    CallerCounter, CallerQuery, CallerReset, CallerStatus, ResolvedCaller, TextOrNumber, Trial, TrialRequest, TriedRule,
};
use limiter::{Tenant, identity::Verifier, response};
use policy::{
    Limit, Outcome, Request, Rules, Verdict,
    algorithm::{Charge, PenaltyState},
    engine::{self, Caller, Identity},
    parse_address, settle,
};
use std::{
    borrow::Cow,
    collections::BTreeMap,
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};
use utoipa_actix_web::service_config::ServiceConfig;

/// A person is waiting, not a request, so a key set may take its time.
const KEY_SET_PATIENCE: Duration = Duration::from_secs(5);
const COUNTERS_AT_ONCE: usize = 1_000;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(try_request).service(look_up_caller).service(reset_caller);
}

/// A query, read and with its token verified.
struct Asked<'a> {
    query: &'a CallerQuery,
    peer: Option<IpAddr>,
    user: Option<String>,
    headers: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    attributes: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    token: Option<Arc<Identity>>,
    token_error: Option<String>,
    now: policy::Micros,
}

impl<'a> Asked<'a> {
    /// `at` is the query's pointer in the body.
    async fn new(control: &Control, verifier: &Verifier, query: &'a CallerQuery, at: &str) -> Result<Self> {
        let ip = query.ip.as_deref().filter(|ip| !ip.trim().is_empty());
        // A network, as the charts name an IPv6 caller, stands for its first address.
        let address = |ip: &str| parse_address(ip).or_else(|| Some(ip.trim().parse::<ipnet::IpNet>().ok()?.addr()));
        let peer = ip
            .map(|ip| address(ip).ok_or_else(|| Error::field(&format!("{at}/ip"), "must be an IPv4 or IPv6 address")))
            .transpose()?;
        let fields = |map: &'a BTreeMap<String, TextOrNumber>| {
            map.iter().map(|(name, value)| (name.trim().into(), value.to_string().into())).collect()
        };
        let (headers, attributes, now) =
            (fields(&query.headers), fields(&query.attributes), control.limiter().clock().now());
        let user = query.user.as_ref().map(ToString::to_string).filter(|user| !user.trim().is_empty());
        let mut asked = Self { query, peer, user, headers, attributes, token: None, token_error: None, now };
        match verifier.identify(&asked.request("", ""), KEY_SET_PATIENCE).await {
            Some(Ok(identity)) => asked.token = Some(identity),
            Some(Err(error)) => asked.token_error = Some(format!("The token is not believed: {error}.")),
            None => {}
        }
        Ok(asked)
    }

    /// With this method and path unless the query gives its own.
    fn request(&self, method: &'a str, path: &'a str) -> Request<'_> {
        let given = |field: &'a Option<String>| field.as_deref().filter(|text| !text.trim().is_empty());
        let CallerQuery { tier, host, cost, .. } = self.query;
        let peer = self.peer.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        Request {
            host: given(host),
            headers: &self.headers,
            attributes: &self.attributes,
            user: self.user.as_deref(),
            tier: given(tier),
            token: self.token.as_deref(),
            cost: cost.map_or(1, u64::from),
            peek: true,
            ..Request::new(
                given(&self.query.method).unwrap_or(method),
                given(&self.query.path).unwrap_or(path),
                peer,
                self.now,
            )
        }
    }

    fn resolved(&self, rules: &Rules, caller: &Caller) -> ResolvedCaller {
        ResolvedCaller {
            address: self.peer.map(|_| policy::Subject::Network(caller.network).to_string()),
            is_proxy: caller.is_proxy,
            user: caller.user.as_deref().map(String::from),
            tier: rules.tier_name(caller.tier).into(),
            token_error: self.token_error.clone(),
        }
    }
}

/// Try a request
///
/// Says which rules apply and why, against the live counters, and spends nothing.
#[utoipa::path(tag = "Policy", request_body = TrialRequest, responses((status = 200, body = Trial)))]
#[post("/tenants/{tenant}/policy/try")]
async fn try_request(control: Data<Control>, access: Access<Viewer>, body: Body) -> Result<Json<Trial>> {
    let TrialRequest { request: query, policy } = body.large_json().await?;
    let tenant = control.live_tenant(&access.tenant.slug).await?;
    let mut draft = None;
    if let Some(document) = policy {
        let policy = policies::check(&control, &mut *control.db.acquire().await?, access.tenant.id, &document)
            .await?
            .map_err(policies::within("/policy"))?;
        draft = Some(super::lists::rules_for(&control, access.tenant.id, &tenant.rules, policy).await?);
    }
    let rules = draft.as_ref().unwrap_or(&tenant.rules);
    // Only those who could publish an issuer may have us fetch its keys, or verify with a secret on other terms.
    let issuers = if access.role >= api::Role::Editor { &rules.policy().jwt } else { &tenant.rules.policy().jwt };
    let verifier = tenant.verifier.with_issuers(issuers, &control.limiter().config().outbound);
    let asked = Asked::new(&control, &verifier, &query, "/request").await?;
    asked.peer.ok_or_else(|| Error::field("/request/ip", "is required"))?;

    let request = asked.request("GET", "/");
    let (plan, caller, path) = rules.plan_with_caller(&request);
    let readings = control.lane.peek(&tenant, &plan.charge).await?;
    let verdict = settle(&plan, Some(&readings));
    let tried = (0..).zip(engine::explain(rules, &request, &plan)).map(|(index, trace)| {
        let rule = rules.rule(index);
        let step = plan.steps.iter().find(|step| step.rule == index);
        let counted =
            step.and_then(|step| step.op).map(|op| (plan.charge.ops[usize::from(op)], readings.each[usize::from(op)]));
        TriedRule {
            name: rule.name.clone(),
            layer: rule.layer_name().into(),
            mode: rule.mode,
            applies: trace.applies,
            reason: trace.reason,
            limit: step.map(|_| counted.map_or(Limit::Unlimited, |(op, _)| Limit::Count(op.meter.capacity()))),
            window: counted.map_or(rule.window, |(op, _)| op.meter.granted_in(rule.window)),
            remaining: counted.map(|(_, reading)| reading.left),
            refuses: counted.is_some_and(|(op, reading)| op.cost > reading.left),
            override_id: trace.override_id,
        }
    });
    let detail = trial_in_words(rules, &plan, &verdict, request.cost);
    Ok(Json(Trial {
        outcome: verdict.outcome,
        detail,
        caller: asked.resolved(rules, &caller),
        path: path.into(),
        rules: tried.collect(),
    }))
}

fn trial_in_words(rules: &Rules, plan: &policy::Plan, verdict: &Verdict, cost: u64) -> String {
    match (plan.gate, verdict.quota) {
        _ if verdict.spared => "Allowed, but only because the whole tenant is in shadow mode.".into(),
        (Some(gate), _) => format!(
            "{}: {}.",
            match verdict.outcome {
                Outcome::Allowed => "Allowed",
                Outcome::Challenge => "Challenged",
                _ => "Blocked",
            },
            gate.describe(rules)
        ),
        (_, Some(quota)) if verdict.outcome == Outcome::Limited => {
            format!(
                "Refused by {}. The caller is told: {}",
                rules.rule(quota.rule).name,
                response::detail(rules, verdict, cost)
            )
        }
        _ if plan.steps.is_empty() => "Allowed: no rule applies.".into(),
        _ => "Allowed: every rule that enforces has room for it.".into(),
    }
}

/// Look up a caller
///
/// What is left under each rule, and which lists and overrides name the caller.
#[utoipa::path(tag = "Callers", request_body = CallerQuery, responses((status = 200, body = CallerStatus)))]
#[post("/tenants/{tenant}/callers/lookup")]
async fn look_up_caller(control: Data<Control>, access: Access<Viewer>, body: Body) -> Result<Json<CallerStatus>> {
    let query: CallerQuery = body.json().await?;
    let tenant = control.live_tenant(&access.tenant.slug).await?;
    status(&control, &access, &tenant, &Asked::new(&control, &tenant.verifier, &query, "").await?).await.map(Json)
}

/// Reset a caller's counters
///
/// Counters that all callers share are left as they are.
#[utoipa::path(tag = "Callers", request_body = CallerReset, responses((status = 200, body = CallerStatus)))]
#[post("/tenants/{tenant}/callers/reset")]
async fn reset_caller(control: Data<Control>, access: Access<Support>, body: Body) -> Result<Json<CallerStatus>> {
    let CallerReset { caller: query, rule: only } = body.json().await?;
    let tenant = control.live_tenant(&access.tenant.slug).await?;
    let asked = Asked::new(&control, &tenant.verifier, &query, "/caller").await?;
    let before = status(&control, &access, &tenant, &asked).await?;

    let (rules, request) = (&tenant.rules, asked.request("", ""));
    let is_wanted = |rule: &policy::Rule| rule.is_per_caller() && only.as_ref().is_none_or(|name| *name == rule.name);
    let counters = engine::counters(rules, &request).into_iter().filter(|counter| is_wanted(rules.rule(counter.rule)));
    let ops: Vec<_> = counters.filter_map(|counter| counter.op.ok()).collect();
    if only.is_some() && ops.is_empty() {
        return Err(Error::field("/rule", "must name a rule under which this caller has a counter of its own"));
    }
    let reset = control.change(&access, async |change| {
        Effect::Begun.note();
        control.lane.reset(&tenant, &ops).await?;
        let was_used = |counter: &&CallerCounter| {
            counter.refills_at.is_some() && rules.policy().rule(&counter.rule).is_some_and(is_wanted)
        };
        let remaining: BTreeMap<_, _> =
            before.counters.iter().filter(was_used).map(|counter| (&counter.rule, counter.remaining)).collect();
        let scope = only.as_deref().unwrap_or("all rules");
        // A new snapshot is what ends the refusals that limiters remember.
        let entry = change
            .record("caller.reset", scope, format!("Reset a caller's counters under {scope}"))
            .ships(Part::Settings);
        entry.about(rules.plan_with_caller(&request).1.subject()).before(serde_json::json!({"remaining": remaining}));
        Ok(())
    });
    reset.await?;
    status(&control, &access, &tenant, &asked).await.map(Json)
}

async fn status(
    control: &Control,
    standing: &Standing,
    tenant: &Arc<Tenant>,
    asked: &Asked<'_>,
) -> Result<CallerStatus> {
    let (rules, request) = (&tenant.rules, asked.request("", ""));
    let (_, caller, _) = rules.plan_with_caller(&request);
    if asked.peer.is_none() && caller.user.is_none() && asked.headers.is_empty() && asked.attributes.is_empty() {
        return Err(Error::field("", "name the caller by `ip`, `user`, a header or an attribute"));
    }
    let mut counters = Vec::new();
    for some in engine::counters(rules, &request).chunks(COUNTERS_AT_ONCE) {
        let ops = some.iter().filter_map(|counter| counter.op.clone().ok()).collect();
        let readings = control.lane.peek(tenant, &Charge { ops, peek: true }).await?;
        let mut each = readings.each.iter();
        counters.extend(some.iter().map(|counter| {
            let (rule, read) =
                (rules.rule(counter.rule), counter.op.as_ref().ok().and_then(|op| Some((op.meter, each.next()?))));
            CallerCounter {
                rule: rule.name.clone(),
                route: counter.route.clone(),
                window: read.map_or(rule.window, |(meter, _)| meter.granted_in(rule.window)),
                limit: read.map(|(meter, _)| meter.capacity()),
                remaining: read.map(|(_, reading)| reading.left),
                refills_at: read
                    .filter(|(meter, reading)| reading.left < meter.capacity())
                    .map(|(_, reading)| time(readings.now + reading.after)),
                shut_out: read.is_some_and(|(_, reading)| reading.penalty == PenaltyState::ShutOut),
                shared: !rule.is_per_caller(),
                note: counter.op.clone().err(),
                override_id: counter.override_id.clone(),
            }
        }));
    }
    let address = asked.peer.map(|_| caller.address);
    let mut overrides = overrides::naming(&control.db, standing.tenant.id, caller.user.as_deref(), address).await?;
    overrides::flag(&control.db, standing.tenant.id, &mut overrides).await?;
    Ok(CallerStatus {
        caller: asked.resolved(rules, &caller),
        lists: engine::lists_naming(rules, &request),
        overrides,
        counters,
    })
}
