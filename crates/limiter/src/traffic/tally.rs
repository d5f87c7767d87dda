//! Adds up one tenant's decisions under one policy, in bounded memory.

use super::{CountRow, Counts, Outcomes, RefusedCallers, Samples, proxies::looks_like_a_proxy, refusals::Refusals};
use foldhash::HashMap;
use policy::{Mode, Outcome, Plan, Request, Rules, SECOND, Sample, Verdict, engine::Caller};
use smallvec::SmallVec;

/// Stands for the routes beyond a cap.
pub const OTHER_ROUTE: &str = "(other)";

const MAX_MADE_UP_ROUTES: usize = 200;
const MAX_ROUTE_BYTES: usize = 120;
const MAX_KINDS: usize = 20_000;

/// A decision, as it is recorded.
pub struct Decided<'a> {
    pub request: &'a Request<'a>,
    pub caller: &'a Caller<'a>,
    pub normal_path: &'a str,
    pub plan: &'a Plan,
    pub verdict: &'a Verdict,
}

/// Decisions that count alike. One look-up a decision, however many rules applied.
#[derive(PartialEq, Eq, Hash)]
struct KindOfDecision {
    minute: u32,
    route: u32,
    tier: u8,
    outcome: Outcome,
    /// Those that it counts under, each with whether it would have refused.
    rules: SmallVec<[(u16, bool); 4]>,
    shadow_refused: bool,
    proxied: bool,
}

pub struct Tally {
    sample_level: u8,
    max_samples: usize,
    /// Each with its number, and whether it is a pattern.
    routes: HashMap<Box<str>, (u32, bool)>,
    made_up_routes: usize,
    kinds: HashMap<KindOfDecision, u64>,
    refusals: Refusals,
    samples: Vec<Sample>,
    due: Due,
}

/// How many decisions there were to report, of each kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Due {
    pub decided: u64,
    pub refused: u64,
    pub sampled: u64,
}

/// A finished tally.
pub struct Traffic {
    pub counts: Counts,
    pub callers: RefusedCallers,
    pub samples: Samples,
    pub due: Due,
}

impl Tally {
    /// Keeps the requests of one client in 2^`sample_level`, up to a number.
    pub fn new(sample_level: u8, max_samples: usize) -> Self {
        let routes = [(OTHER_ROUTE.into(), (0, true))].into_iter().collect();
        Self {
            sample_level,
            max_samples,
            routes,
            made_up_routes: 0,
            kinds: HashMap::default(),
            refusals: Refusals::default(),
            samples: Vec::new(),
            due: Due::default(),
        }
    }

    /// `rules` must be the same in every call, and in [`Self::finish`].
    pub fn record(&mut self, rules: &Rules, decided: &Decided) {
        let Decided { request, caller, normal_path, plan, verdict } = *decided;
        let minute = (request.now / (60 * SECOND)) as u32;
        let route = self.route_number(&rules.route(plan, normal_path), || rules.route_pattern(plan).is_some());
        self.due.decided += 1;
        let kind = KindOfDecision {
            minute,
            route,
            tier: plan.tier,
            outcome: verdict.outcome,
            rules: counted_rules(plan, verdict),
            shadow_refused: verdict.spared || (verdict.outcome == Outcome::Allowed && !verdict.would_refuse.is_empty()),
            proxied: looks_like_a_proxy(request, caller),
        };
        if self.kinds.len() < MAX_KINDS || self.kinds.contains_key(&kind) {
            *self.kinds.entry(kind).or_default() += 1;
        }
        if verdict.outcome.is_refusal() {
            self.due.refused += 1;
            self.refusals.record(rules, decided, minute, route);
        }
        if self.sample_level == 0 || rules.sample_rank(caller.user.as_deref(), caller.address) >= self.sample_level {
            self.due.sampled += 1;
            if self.samples.len() < self.max_samples {
                self.samples.push(rules.sample(request, caller, normal_path, verdict));
            }
        }
    }

    /// From now on, a new route would count as [`OTHER_ROUTE`].
    pub fn is_out_of_routes(&self) -> bool {
        self.made_up_routes >= MAX_MADE_UP_ROUTES
    }

    fn route_number(&mut self, route: &str, is_pattern: impl FnOnce() -> bool) -> u32 {
        if let Some((number, _)) = self.routes.get(route) {
            return *number;
        }
        let is_pattern = is_pattern();
        if !is_pattern && (self.is_out_of_routes() || route.len() > MAX_ROUTE_BYTES || route.contains(char::is_control))
        {
            return 0;
        }
        self.made_up_routes += usize::from(!is_pattern);
        let number = self.routes.len() as u32;
        self.routes.insert(route.into(), (number, is_pattern));
        number
    }

    pub fn finish(self, rules: &Rules) -> Traffic {
        let mut sums: HashMap<(u32, Option<u16>, u32, u8), Outcomes> = HashMap::default();
        for (kind, count) in &self.kinds {
            let whole = sums.entry((kind.minute, None, kind.route, kind.tier)).or_default();
            whole.add(kind.outcome, kind.shadow_refused, *count);
            whole.proxied += if kind.proxied { *count } else { 0 };
            for (rule, would_refuse) in &kind.rules {
                let sum = sums.entry((kind.minute, Some(*rule), kind.route, kind.tier)).or_default();
                // A shadow rule has no share in another's refusal.
                if *would_refuse && kind.outcome == Outcome::Limited {
                    sum.shadow_refused += count
                } else {
                    sum.add(kind.outcome, *would_refuse, *count)
                }
            }
        }
        let routes: HashMap<u32, (&str, bool)> =
            self.routes.iter().map(|(route, (number, is_pattern))| (*number, (&**route, *is_pattern))).collect();
        let row = |((minute, rule, route, tier), outcomes): ((u32, Option<u16>, u32, u8), Outcomes)| {
            let (rule, (route, is_pattern)) = (rule.map(|index| rules.rule(index)), routes[&route]);
            CountRow {
                minute,
                rule: rule.map(|rule| rule.name.clone()).unwrap_or_default(),
                layer: rule
                    .filter(|rule| rule.mode == Mode::Enforce)
                    .map(|rule| rule.layer_name().into())
                    .unwrap_or_default(),
                route: route.into(),
                is_pattern,
                tier: rules.tier_name(tier).into(),
                outcomes,
            }
        };
        Traffic {
            counts: Counts { rows: sums.into_iter().map(row).collect(), keys: Vec::new() },
            callers: self.refusals.finish(rules, |route| routes[&route].0),
            samples: Samples { level: self.sample_level, recorded: rules.recorded().clone(), samples: self.samples },
            due: self.due,
        }
    }
}

/// A request that passes counts under every rule that applied; a refused one under the rule that it was told of.
fn counted_rules(plan: &Plan, verdict: &Verdict) -> SmallVec<[(u16, bool); 4]> {
    let steps = plan.steps.iter();
    match verdict.outcome {
        Outcome::Allowed => steps.map(|step| (step.rule, verdict.would_refuse.contains(&step.rule))).collect(),
        Outcome::Unavailable => {
            steps.filter(|step| !step.shadow && step.op.is_some()).map(|step| (step.rule, false)).collect()
        }
        Outcome::Limited | Outcome::Blocked | Outcome::Challenge | Outcome::Locked => verdict
            .quota
            .iter()
            .map(|quota| (quota.rule, false))
            .chain(verdict.would_refuse.iter().map(|rule| (*rule, true)))
            .collect(),
    }
}

impl Outcomes {
    fn add(&mut self, outcome: Outcome, shadow_refused: bool, count: u64) {
        *match outcome {
            Outcome::Allowed => &mut self.allowed,
            Outcome::Limited => &mut self.limited,
            Outcome::Blocked | Outcome::Locked => &mut self.blocked,
            Outcome::Challenge => &mut self.challenged,
            Outcome::Unavailable => &mut self.unavailable,
        } += count;
        self.shadow_refused += if shadow_refused { count } else { 0 };
    }

    pub fn requests(&self) -> u64 {
        self.allowed + self.limited + self.blocked + self.challenged + self.unavailable
    }
}
