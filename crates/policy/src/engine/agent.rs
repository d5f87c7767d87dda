//! Callers who say that they are crawlers or monitors. Anyone can say so, so no decision rests on it.

use aho_corasick::AhoCorasick;
use std::sync::LazyLock;

// In the spellings that occur, because a search without letter case is several times slower.
const OF_MONITORS: &str = "onitor ptime Pingdom StatusCake Site24x7 kube-probe HealthCheck Health-Check health-check \
    GoogleHC Synthetic Blackbox check_http Zabbix NewRelicPinger";
const OF_CRAWLERS: &str = "bot Bot BOT rawler pider Slurp +http archiver externalhit Feedfetcher Mediapartners";
const MAX_NAME_BYTES: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agent<'a> {
    /// Only letters, digits, dots, hyphens and underscores.
    pub name: &'a str,
    pub is_monitor: bool,
}

impl<'a> Agent<'a> {
    pub fn named_in(user_agent: &'a str) -> Option<Self> {
        static MARKS: LazyLock<[AhoCorasick; 2]> = LazyLock::new(|| {
            let search = |marks: &[&str]| {
                let mut builder = AhoCorasick::builder();
                builder.match_kind(aho_corasick::MatchKind::LeftmostFirst);
                builder.build(marks.iter().flat_map(|marks| marks.split_whitespace())).expect("the marks are few")
            };
            [search(&[OF_MONITORS, OF_CRAWLERS]), search(&[OF_MONITORS])]
        });
        let [any, of_monitors] = &*MARKS;
        let mut marks = any.find_iter(user_agent).map(|mark| mark.start());
        let mark = marks.find(|mark| !is_a_make_of_phone(user_agent, *mark))?;
        let start = match user_agent.rfind("compatible; ") {
            Some(place) if !user_agent[place..].starts_with("compatible; MSIE") => place + "compatible; ".len(),
            _ if user_agent.starts_with("Mozilla/") => start_of_name(user_agent, mark),
            _ => 0,
        };
        let name = user_agent[start..].split(|c| !is_in_name(c)).find(|word| !word.is_empty())?;
        Some(Self { name: &name[..name.len().min(MAX_NAME_BYTES)], is_monitor: of_monitors.is_match(user_agent) })
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

fn is_a_make_of_phone(user_agent: &str, mark: usize) -> bool {
    user_agent.get(mark.saturating_sub(2)..mark + 3).is_some_and(|word| word.eq_ignore_ascii_case("cubot"))
}

/// Of the word with the mark, or of the site if the mark is in a URL.
fn start_of_name(user_agent: &str, mark: usize) -> usize {
    let start = user_agent[..mark].rfind([' ', '(', ';']).map_or(0, |gap| gap + 1);
    let text = user_agent[start..].trim_start_matches('+');
    match text.strip_prefix("http://").or_else(|| text.strip_prefix("https://")) {
        Some(site) => user_agent.len() - site.len(),
        None => user_agent[..mark].trim_end_matches(is_in_name).len(),
    }
}

#[test]
fn crawlers_and_monitors_are_named_and_browsers_are_not() {
    let named = |text| Agent::named_in(text).map(|agent| (agent.name, agent.is_monitor));
    for (text, name, is_monitor) in [
        ("Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", "Googlebot", false),
        ("Mozilla/5.0 (compatible; Yahoo! Slurp; http://help.yahoo.com/help/us/ysearch/slurp)", "Yahoo", false),
        ("Mozilla/5.0 (Macintosh) Safari/605.1.15 (Applebot/0.1)", "Applebot", false),
        ("Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)", "UptimeRobot", true),
        ("jetmon/1.0 (Jetpack Site Uptime Monitor by WordPress.com)", "jetmon", true),
        ("kube-probe/1.31", "kube-probe", true),
        ("Mozilla/5.0 (X11) Chrome/140.0 (+https://seo.example/about)", "seo.example", false),
        ("Mozilla/5.0 (Finder-0.9 http://find.example/robot.html)", "find.example", false),
    ] {
        assert_eq!(named(text), Some((name, is_monitor)));
    }
    let phones = ["Mozilla/5.0 (Linux; Android 9; CUBOT_X19)", "Dalvik/2.1.0 (Linux; U; Android 6.0; CUBOT MAX)"];
    for text in phones.into_iter().chain(["Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0", "curl/8", ""]) {
        assert_eq!(named(text), None, "{text}");
    }
}
