//! Folds samples into profiles, in memory that follows the callers.

use super::{Caller, CallerId, Day, Others, Profile, endpoint, recent::Recent};
use crate::{DAY, HOUR, MINUTE, census::Census, conduct::could_be_abusive, fixed_hash};
use foldhash::HashMap;
use policy::{ANONYMOUS, Sample, Subject, engine::caller_network};
use std::cmp::Reverse;

/// Of a day's callers, so many of those who may be abusive keep a profile, and so many of the rest.
const KEPT: Quota = Quota { suspects: 6_000, others: 2_000 };
/// Beyond this many in a day, the lightest lose theirs early.
const MAX_OPEN: usize = 200_000;
const KEPT_OPEN: Quota = Quota { suspects: MAX_OPEN / 4, others: MAX_OPEN / 4 };
const KEPT_ENDPOINTS: usize = 12;
const EXACT_PATHS: usize = 112;

#[derive(Clone, Copy)]
struct Quota {
    suspects: usize,
    others: usize,
}

#[derive(Debug)]
pub struct Profiler {
    ipv6_prefix: u8,
    day: u64,
    open: HashMap<CallerId, Box<Open>>,
    /// Of those who came in the last hour of the day before, so that midnight cuts no window in two.
    carried: HashMap<CallerId, Windows>,
    /// By address.
    by_users: HashMap<CallerId, u64>,
    others: Others,
    /// The present request's.
    endpoint: String,
}

#[derive(Debug)]
struct Open {
    caller: Caller,
    paths: Census<(), EXACT_PATHS>,
    windows: Windows,
    /// The requests that named its agent, less those that named none.
    agent_lead: i64,
}

#[derive(Debug, Default)]
struct Windows {
    pages: Recent,
    /// By the hash of their names.
    endpoints: Vec<(u64, Recent)>,
}

impl Windows {
    /// If there are many, a new endpoint takes the place of the one that has been idle longest.
    fn of_endpoint(&mut self, name: &str) -> &mut Recent {
        let hash = fixed_hash(name);
        let place = self.endpoints.iter().position(|(own, _)| *own == hash).unwrap_or_else(|| {
            if self.endpoints.len() > 3 * KEPT_ENDPOINTS {
                let idlest = (0..self.endpoints.len()).min_by_key(|nth| self.endpoints[*nth].1.last);
                self.endpoints.swap_remove(idlest.unwrap_or(0));
            }
            // Most callers use one or two.
            self.endpoints.reserve_exact(1);
            self.endpoints.push((hash, Recent::default()));
            self.endpoints.len() - 1
        });
        &mut self.endpoints[place].1
    }
}

impl Profiler {
    pub fn new(ipv6_prefix: u8) -> Self {
        let (carried, open, by_users, others, endpoint) = Default::default();
        Self { ipv6_prefix, carried, day: 0, open, by_users, others, endpoint }
    }

    /// Takes samples in order of time. The first of a day ends the day before, which is returned.
    pub fn see(&mut self, sample: &Sample) -> Option<Day> {
        let ended = (sample.at / DAY > self.day).then(|| self.take()).filter(|day| !day.callers.is_empty());
        self.day = self.day.max(sample.at / DAY);
        if self.open.len() > MAX_OPEN {
            for id in self.beyond(KEPT_OPEN) {
                self.others.add(&self.open.remove(&id).expect("it was just found").caller.profile);
            }
            self.by_users.retain(|address, _| self.open.contains_key(address));
        }

        // Rules count a browser's preflights apart.
        if sample.request().preflight_for.is_some() {
            return ended;
        }
        let address = CallerId::around(sample.address, self.ipv6_prefix);
        let user = Self::user_behind(sample, &mut self.endpoint);
        let is_signed_in = sample.user.is_some() && !matches!(sample.status(), Some(400..500));
        if is_signed_in && (self.by_users.len() < MAX_OPEN || self.open.contains_key(&address)) {
            *self.by_users.entry(address).or_default() += 1;
        }
        let id = user.map_or(address, CallerId::user);
        let open = self
            .open
            .entry(id)
            .or_insert_with(|| Open::new(user, sample, self.ipv6_prefix, self.carried.remove(&id).unwrap_or_default()));
        open.introduce(sample, user.is_some() || sample.user.is_none());
        if self.endpoint.is_empty() {
            open.caller.profile.assets += 1;
        } else {
            open.count(sample, &self.endpoint);
        }
        ended
    }

    /// Who is held to account for a request, if not its address. Writes its endpoint, or nothing for an asset.
    pub(crate) fn user_behind<'s>(sample: &'s Sample, name: &mut String) -> Option<&'s str> {
        name.clear();
        if !endpoint::is_asset(&sample.method, &sample.path) {
            endpoint::write_name(&sample.method, &sample.path, name);
        }
        // Whoever signs in may give any name.
        sample.user.as_deref().filter(|_| !endpoint::is_sign_in(name))
    }

    /// The day so far. Windows stay open.
    pub fn take(&mut self) -> Day {
        let day = self.so_far();
        let open = self.open.drain().map(|(id, open)| (id, open.windows));
        self.carried = open.filter(|(_, windows)| windows.pages.last + HOUR >= (self.day + 1) * DAY).collect();
        (self.by_users, self.others) = Default::default();
        day
    }

    pub fn so_far(&self) -> Day {
        let (mut others, dropped) = (self.others.clone(), self.beyond(KEPT));
        dropped.iter().for_each(|id| others.add(&self.open[id].caller.profile));
        let mut kept: Vec<_> = self.open.iter().filter(|(id, _)| dropped.binary_search(id).is_err()).collect();
        kept.sort_unstable_by_key(|(id, _)| **id);
        let callers = kept.into_iter().map(|(id, open)| open.closed(self.by_users.get(id).copied().unwrap_or(0)));
        Day { number: self.day, callers: callers.collect(), others }
    }

    /// The callers who do not fit the quota, in order of their ids.
    fn beyond(&self, quota: Quota) -> Vec<CallerId> {
        let (mut suspects, mut others) = (Vec::new(), Vec::new());
        for (id, open) in &self.open {
            let profile = &open.caller.profile;
            let is_suspect = could_be_abusive(profile, open.paths.count());
            if is_suspect { &mut suspects } else { &mut others }.push((Reverse(profile.pages.day), *id));
        }
        let mut beyond = Vec::new();
        for (mut callers, kept) in [(suspects, quota.suspects), (others, quota.others)] {
            if callers.len() > kept {
                callers.select_nth_unstable(kept);
                beyond.extend(callers[kept..].iter().map(|(_, id)| *id));
            }
        }
        beyond.sort_unstable();
        beyond
    }
}

impl Open {
    fn new(user: Option<&str>, sample: &Sample, ipv6_prefix: u8, windows: Windows) -> Box<Self> {
        let address = || Subject::Network(caller_network(sample.address, ipv6_prefix));
        let subject = user.map_or_else(address, |user| Subject::User(user.into()));
        let profile = Profile { tier: ANONYMOUS.into(), ..Profile::default() };
        let caller = Caller { subject, address: sample.address, profile };
        Box::new(Self { caller, paths: Census::default(), windows, agent_lead: 0 })
    }

    /// Notes who the caller says that it is.
    fn introduce(&mut self, sample: &Sample, has_its_tier: bool) {
        let (Caller { address, profile, .. }, agent) = (&mut self.caller, sample.agent());
        *address = sample.address;
        if has_its_tier && profile.tier != sample.tier {
            profile.tier.clone_from(&sample.tier);
        }
        self.agent_lead += if agent.is_some() { 1 } else { -1 };
        if profile.agent.is_none() {
            profile.agent = agent.map(|agent| (agent.name.into(), agent.is_monitor));
        }
    }

    fn count(&mut self, sample: &Sample, name: &str) {
        let (profile, status) = (&mut self.caller.profile, sample.status());
        // A 429 is a limit's doing, and a 499 means that the caller did not wait.
        let failed = u64::from(status.is_some_and(|status| matches!(status, 400..=428 | 430..=498)));
        profile.hours[(sample.at % DAY / HOUR) as usize] += 1;
        profile.minutes += u32::from(self.windows.pages.last / MINUTE != sample.at / MINUTE);
        profile.answered += u64::from(status.is_some());
        profile.failed += failed;
        profile.denied += u64::from(matches!(status, Some(401 | 403)));
        profile.partial += u64::from(status == Some(206));
        self.windows.pages.count(sample.at, sample.cost, &mut profile.pages);
        self.paths.add(&sample.path);

        if profile.endpoints.len() > 3 * KEPT_ENDPOINTS {
            profile.keep_endpoints(2 * KEPT_ENDPOINTS);
        }
        let endpoint = profile.endpoint(name);
        endpoint.requests += 1;
        endpoint.failed += failed;
        self.windows.of_endpoint(name).count(sample.at, sample.cost, &mut endpoint.usage);
    }

    fn closed(&self, by_users: u64) -> Caller {
        let mut caller = self.caller.clone();
        let profile = &mut caller.profile;
        profile.agent.take_if(|_| self.agent_lead <= 0);
        (profile.paths, profile.by_users) = (self.paths.count().min(profile.requests()), by_users);
        profile.keep_endpoints(KEPT_ENDPOINTS);
        caller
    }
}
