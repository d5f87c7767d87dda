//! How ordinary callers behave, to hold a heavy one against.

use super::{Caller, signs::Rhythm};
use crate::{
    profile::{Day, Profile, endpoint},
    share,
};
use foldhash::{HashMap, HashSet};
use policy::ANONYMOUS;

/// No one caller's day weighs more than so many requests, or the heavy would be their own measure.
const MOST_WEIGHT: f64 = 100.0;
/// Rarer endpoints are lumped together.
const LEAST_SHARE: f64 = 0.01;
const LEAST_OVERLAP: f64 = 0.8;

#[derive(Debug)]
pub(super) struct Crowd<'d> {
    /// Each endpoint's share of the requests.
    mix: HashMap<&'d str, f64>,
    assets_per_request: f64,
    signs_in: bool,
    pub has_a_night: bool,
}

impl<'d> Crowd<'d> {
    pub fn of(callers: &[Caller<'d>]) -> Self {
        let visits = callers.iter().flat_map(|caller| &caller.visits).filter(|visit| visit.sign.is_none());
        let (mut mix, mut hours, mut assets) = (HashMap::<_, f64>::default(), [0.0; 24], 0.0);
        let mut anonymous = 0.0;
        for profile in visits.map(|visit| visit.profile).filter(|profile| profile.agent.is_none()) {
            let weight = (MOST_WEIGHT / profile.requests().max(1) as f64).min(1.0);
            for own in &profile.endpoints {
                *mix.entry(own.name.as_str()).or_default() += weight * own.requests as f64;
            }
            hours.iter_mut().zip(profile.hours).for_each(|(all, own)| *all += weight * f64::from(own));
            let signing_in =
                profile.endpoints.iter().filter(|own| endpoint::is_sign_in(&own.name)).map(|own| own.requests);
            if profile.tier == ANONYMOUS {
                anonymous += weight * profile.requests().saturating_sub(signing_in.sum()) as f64;
            }
            assets += weight * profile.assets as f64;
        }
        let requests = hours.iter().sum::<f64>().max(1.0);
        mix.values_mut().for_each(|weight| *weight /= requests);
        mix.retain(|_, share| *share >= LEAST_SHARE);
        let all = Profile { hours: hours.map(|weight| weight as u32), ..Profile::default() };
        Self {
            mix,
            assets_per_request: assets / requests,
            signs_in: anonymous < 0.02 * requests,
            has_a_night: !Rhythm::of(&all).never_sleeps(),
        }
    }

    /// Whether it loads the assets that a browser would, where the crowd does.
    pub fn browses_alike(&self, profile: &Profile) -> bool {
        self.assets_per_request < 0.5 || share(profile.assets, profile.requests()) >= self.assets_per_request / 10.0
    }

    /// Whether an anonymous caller is plainly none of the customers: they all sign in, or it takes people's pages
    /// without a browser.
    pub fn is_foreign(&self, profile: &Profile) -> bool {
        let reads_pages = profile.endpoints.first().is_some_and(|main| !endpoint::is_for_programs(&main.name));
        self.signs_in || (reads_pages && !self.browses_alike(profile))
    }

    /// Whether the endpoint is a good part of what the crowd asks for.
    pub fn favours(&self, endpoint: &str) -> bool {
        self.mix.get(endpoint).is_some_and(|share| *share >= 0.1)
    }

    /// Whether it asks for what the crowd asks for, in about the same parts.
    pub fn resembles(&self, profile: &Profile) -> bool {
        let (mut overlap, mut rare, mut unlisted, mut unmatched) = (0.0, 0.0, 1.0, 1.0);
        for own in &profile.endpoints {
            let part = share(own.requests, profile.requests());
            match self.mix.get(own.name.as_str()) {
                Some(usual) => (overlap, unmatched) = (overlap + usual.min(part), unmatched - usual),
                None => rare += part,
            }
            unlisted -= part;
        }
        // Its rare endpoints can stand for the crowd's, and those beyond its list for any that are left.
        let on_rare = (1.0 - self.mix.values().sum::<f64>()).min(rare);
        self.browses_alike(profile) && overlap + on_rare + f64::min(unlisted, unmatched - on_rare) >= LEAST_OVERLAP
    }
}

/// Endpoints that people post to once or twice: by their name, or by what browsers do there.
/// How often the others post does not matter, or spammers would set the norm.
pub(super) fn forms<'d>(days: &[&'d Day]) -> HashSet<&'d str> {
    let mut posts: HashMap<&str, (u64, u64)> = HashMap::default();
    for profile in days.iter().flat_map(|day| &day.callers).map(|caller| &caller.profile) {
        for own in profile.endpoints.iter().filter(|own| endpoint::is_post(&own.name)) {
            let (browsers, sparing) = posts.entry(&own.name).or_default();
            *browsers += u64::from(profile.assets > 0);
            *sparing += u64::from(profile.assets > 0 && own.requests <= 2);
        }
    }
    posts.retain(|name, (browsers, sparing)| {
        endpoint::is_sign_in(name)
            || endpoint::is_named_like_a_form(name)
            || (*sparing >= 3 && 4 * *sparing >= 3 * *browsers)
    });
    posts.into_keys().collect()
}
