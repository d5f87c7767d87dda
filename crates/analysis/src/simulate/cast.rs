//! Who the simulated callers are, and on which days they come.

use super::{Dice, Scenario};
use crate::DAY;
use policy::Subject;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What a caller is up to. Each innocent kind that gets refused has an abuser who resembles it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A visitor or customer, who now and then gets carried away.
    Ordinary,
    /// Colleagues behind one address, who all come online at once.
    Office,
    /// Polls one endpoint day and night, a little faster than is allowed.
    Monitor,
    /// An app that loses its connection and retries without backing off.
    Reconnecting,
    /// A customer's integration, which has grown just past the limit.
    LongStanding,
    /// Reads the whole catalogue as fast as it can.
    Scraper,
    /// Tries stolen passwords from many addresses.
    Stuffing,
    /// Resembles an office: many accounts behind one address.
    AccountFarm,
    /// Resembles a monitor: scrapes, guesses passwords or hammers a page, on a timer.
    Metronome,
    /// Resembles a reconnect: one short burst, or a few.
    HitAndRun,
    /// Resembles a long-standing caller: scrapes from an old account, just over the limit.
    PatientScraper,
}

impl Kind {
    const REMARKABLE: [Self; 10] = [
        Self::Office,
        Self::Monitor,
        Self::Reconnecting,
        Self::LongStanding,
        Self::Scraper,
        Self::Stuffing,
        Self::AccountFarm,
        Self::Metronome,
        Self::HitAndRun,
        Self::PatientScraper,
    ];

    pub fn is_legitimate(self) -> bool {
        matches!(self, Self::Ordinary | Self::Office | Self::Monitor | Self::Reconnecting | Self::LongStanding)
    }

    /// The share of weekdays on which such a caller comes.
    fn attendance(self) -> f64 {
        match self {
            Self::Monitor | Self::Office | Self::LongStanding => 1.0,
            Self::Ordinary | Self::Reconnecting => 0.45,
            Self::PatientScraper | Self::HitAndRun | Self::Metronome => 0.15,
            Self::Scraper | Self::AccountFarm => 0.08,
            Self::Stuffing => 0.03,
        }
    }
}

#[derive(Debug)]
pub(super) struct Actor {
    pub kind: Kind,
    pub seed: u64,
    pub addresses: Vec<IpAddr>,
    pub tier: &'static str,
    users: Vec<String>,
    /// Uses so many of its accounts a day and then burns them, rather than keeping them all.
    burns: Option<usize>,
    joins_on: u64,
    attendance: f64,
}

/// Burnt accounts come round again after this many days.
const BURNER_SETS: usize = 200;

impl Actor {
    pub fn comes_on(&self, day: u64) -> bool {
        // The epoch fell on a Thursday.
        let rests = matches!(day % 7, 2 | 3);
        let at_weekends = match self.kind {
            Kind::Ordinary | Kind::Reconnecting => 0.6,
            Kind::Office => 0.0,
            _ => 1.0,
        };
        day >= self.joins_on
            && Dice::new(self.seed, !day).chance(self.attendance * if rests { at_weekends } else { 1.0 })
    }

    pub fn users_on(&self, day: u64) -> &[String] {
        self.burns.map_or(&self.users, |daily| &self.users[day as usize % BURNER_SETS * daily..][..daily])
    }

    pub fn networks(&self) -> impl Iterator<Item = Subject> {
        self.addresses.iter().map(|address| {
            let written = if address.is_ipv6() { format!("{address}/64") } else { address.to_string() };
            written.parse().expect("an address is a subject")
        })
    }
}

pub(super) fn assemble(scenario: &Scenario) -> Vec<Actor> {
    let mut casting = Casting { scenario, dice: Dice::new(scenario.seed, 0), addresses: 0, users: 1000 };
    let remarkable = Kind::REMARKABLE.into_iter().flat_map(|kind| std::iter::repeat_n(kind, scenario.of_each_kind));
    remarkable.chain(std::iter::repeat_n(Kind::Ordinary, scenario.ordinary)).map(|kind| casting.actor(kind)).collect()
}

struct Casting<'a> {
    scenario: &'a Scenario,
    dice: Dice,
    addresses: u32,
    users: u32,
}

impl Casting<'_> {
    fn actor(&mut self, kind: Kind) -> Actor {
        let dice = &mut self.dice;
        let accounts = match kind {
            Kind::Office => dice.whole(12..40),
            Kind::AccountFarm => dice.whole(8..40),
            Kind::Ordinary => dice.chance(0.7).into(),
            Kind::HitAndRun => dice.chance(0.5).into(),
            Kind::Reconnecting | Kind::LongStanding | Kind::PatientScraper => 1,
            Kind::Monitor | Kind::Scraper | Kind::Stuffing | Kind::Metronome => 0,
        } as usize;
        // Some abusers take the trouble to age their accounts.
        let burns = (matches!(kind, Kind::AccountFarm | Kind::HitAndRun) && dice.chance(0.7)).then_some(accounts);
        let tier = match kind {
            Kind::Ordinary => dice.pick(&["free", "free", "free", "free", "free", "pro", "pro", "enterprise"]),
            Kind::Office => "pro",
            _ => "free",
        };
        let addresses = if kind == Kind::Stuffing { dice.whole(4..12) } else { 1 };
        let Scenario { growth, eventful, .. } = self.scenario;
        let (first, days) = (growth.start / DAY, (growth.end - growth.start) / DAY + 1);
        // Half are there from the start, and the rest join one by one.
        let joins_on = if dice.chance(0.5) { first } else { first + dice.whole(0..days) };
        Actor {
            kind,
            seed: dice.whole(0..u64::MAX),
            tier,
            burns,
            joins_on,
            attendance: if *eventful && kind != Kind::Ordinary { 1.0 } else { kind.attendance() },
            addresses: (0..addresses).map(|_| self.address(kind)).collect(),
            users: (0..accounts * burns.map_or(1, |_| BURNER_SETS)).map(|_| self.user()).collect(),
        }
    }

    fn address(&mut self, kind: Kind) -> IpAddr {
        self.addresses += 1;
        // An odd factor scatters the addresses over the range without repeating one.
        let scattered = self.addresses.wrapping_mul(40_503) % (1 << 17);
        if kind == Kind::Ordinary && self.dice.chance(0.2) {
            Ipv6Addr::new(0x2001, 0xdb8, (scattered >> 16) as u16, scattered as u16, 0, 0, 0, 1).into()
        } else {
            Ipv4Addr::from_bits(Ipv4Addr::new(198, 18, 0, 0).to_bits() + scattered).into()
        }
    }

    fn user(&mut self) -> String {
        self.users += 1;
        format!("u{}", self.users)
    }
}
