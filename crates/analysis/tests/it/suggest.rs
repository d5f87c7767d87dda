use crate::{START, call, rules, samples};
use policy::review::{lint, sentence};
use tidegate_analysis::{
    DAY,
    simulate::{Call, Scenario, Simulation},
    suggest::Suggester,
};

/// Whatever the traffic, the policy must draw no warning.
fn suggest<'a>(calls: impl IntoIterator<Item = Call<'a>>) -> String {
    let mut suggester = Suggester::default();
    samples(&rules("{}"), calls).iter().for_each(|sample| suggester.see(sample));
    let yaml = suggester.finish(&["192.0.2.0/24".parse().unwrap()]).unwrap();
    assert_eq!(lint(rules(&yaml).policy()), [], "{yaml}");
    yaml
}

/// Forty visitors ask once each, and one address asks three times a second.
fn hammered(method: &'static str, path: &'static str) -> impl Iterator<Item = Call<'static>> {
    let visitors = (0..40).map(|host| Call { address: [203, 0, 113, host].into(), ..call(host.into()) });
    visitors.chain((0..180).map(|nth| call(nth / 3))).map(move |call| Call { method, path: path.into(), ..call })
}

fn sentences(yaml: &str) -> Vec<String> {
    rules(yaml).policy().rules.iter().map(|rule| format!("{}: {}", rule.name, sentence(rule))).collect()
}

#[test]
fn guessing_and_hammering_get_rules_of_their_own() {
    let yaml = suggest(hammered("POST", "//xmlrpc.php").chain(hammered("GET", "/default/17")));
    let expected = [
        "default-2: 10 a minute per IP, for GET /default/{id}",
        "xmlrpc: 5 a minute per IP, for POST /xmlrpc.php",
        "default: 60 a minute per client, for all requests",
        "global: 1,500 a minute in total, for all requests",
    ];
    assert_eq!(sentences(&yaml), expected);
    assert!(yaml.contains("a password-guessing attack: 1 of the addresses made 82% of the requests"), "{yaml}");
    assert_eq!(rules(&yaml).policy().trusted_proxies.len(), 1);
}

#[test]
fn a_path_that_a_caller_made_up_cannot_write_the_policy() {
    let made_up = ["/login%22]}", "/login/*", "/login/{x}", "/:login"];
    let yaml = suggest(made_up.into_iter().flat_map(|path| hammered("POST", path)).chain(hammered("GET\"", "/a")));
    assert_eq!(sentences(&yaml).len(), 2, "{yaml}");
}

#[test]
fn the_simulated_shop_gets_a_rule_for_its_sign_in() {
    let simulation = Simulation::new(&Scenario { eventful: true, ..Scenario::demo(START..START) });
    let rules = sentences(&suggest(simulation.calls(START..START + DAY)));
    assert!(rules.iter().any(|rule| rule.ends_with("for POST /auth/login")), "{rules:?}");
}

#[test]
fn a_scanner_does_not_push_out_a_busy_endpoint() {
    let word = |nth: u64| nth.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect::<String>();
    let scan = (0..9000).map(|nth| Call { path: format!("/{}", word(nth)).into(), ..call(nth / 100) });
    assert!(sentences(&suggest(scan.chain(hammered("POST", "/login"))))[0].starts_with("login: 5 a minute"));
}
