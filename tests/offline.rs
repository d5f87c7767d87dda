//! `tidegate replay` and `tidegate suggest`, which need no server.

use crate::support::*;
use std::{fs::File, process::Command};

/// An address guesses a password every second for two minutes, while thirty others try once.
fn log() -> String {
    let line = |host: u32, second: u32| {
        let time = format!("31/Jan/2026:12:{:02}:{:02} +0000", second / 60, second % 60);
        format!("198.51.100.{host} - - [{time}] \"POST //xmlrpc.php HTTP/1.1\" 200 5 \"-\" \"curl\"\n")
    };
    (0..120).map(|second| line(7, second)).chain((100..130).map(|host| line(host, 0))).collect::<String>() + "noise\n"
}

/// Whether it succeeded, its output, and its errors.
fn run(command: &mut Command) -> (bool, String, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn replay_prints_json_for_scripts_and_tables_for_people() {
    let scratch = Scratch::default();
    let policy =
        scratch.write("policy.yaml", "rules: [{name: api, key: [ip], limit: 30, window: 1m, algorithm: fixed_window}]");
    let log = scratch.write("access.log", log());

    let (_, json, warnings) =
        run(tidegate(&["replay", "--json", "--policy", &policy]).stdin(File::open(&log).unwrap()));
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json!([json["requests"], json["skipped"], json["allowed"], json["refused"]]), json!([150, 1, 90, 60]));
    assert_eq!(
        json!([json["rules"][0]["name"], json["rules"][0]["refused"], json["rules"][0]["clients"]]),
        json!(["api", 60, 1])
    );
    assert!(warnings.contains("standard input:151: it fits no known layout"), "{warnings}");
    assert!(warnings.contains("client 198.51.100.7, user none, method POST"), "{warnings}");
    assert_eq!(json["readings"][0]["layout"], "combined");

    let (_, text, _) =
        run(&mut tidegate(&["replay", "--policy", &policy, "--against", &scratch.write("live.yaml", "{}"), &log]));
    assert!(text.contains("Callers newly refused: 1 (3.2%).") && text.contains("198.51.100.7"), "{text}");
}

#[test]
fn replay_takes_the_files_that_lists_import() {
    let scratch = Scratch::default();
    let policy = scratch.write("policy.yaml", "lists: [{name: feed, action: block}]");
    let (log, list) =
        (scratch.write("access.log", log()), format!("feed={}", scratch.write("feed.txt", "198.51.100.7")));
    let (_, json, _) = run(&mut tidegate(&["replay", "--json", "--policy", &policy, "--list", &list, &log]));
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["refused"], 120);
}

#[test]
fn the_live_policy_keeps_the_tiers_and_lists_that_the_draft_drops() {
    let scratch = Scratch::default();
    let rules = "rules: [{name: api, key: [client], limit: 1, window: 1m}]";
    let dropped = "tiers: [{name: pro, multiplier: 9}]
lists: [{name: tools, action: allow, match: {headers: {x-tool: [ci]}}}]";
    let (draft, live) = (scratch.write("draft.yaml", rules), scratch.write("live.yaml", format!("{dropped}\n{rules}")));
    let rows = "1769860800,198.51.100.1,/,ada,pro,\n1769860800,198.51.100.2,/,,,ci\n".repeat(2);
    let log = scratch.write("log.csv", format!("time,ip,path,user,tier,x-tool\n{rows}"));
    let list = format!("tools={}", scratch.write("tools.txt", "198.51.100.2"));
    let (_, text, errors) =
        run(&mut tidegate(&["replay", "--policy", &draft, "--against", &live, "--list", &list, &log]));
    assert!(text.contains("Callers newly refused: 2 "), "{text}{errors}");
}

#[test]
fn a_log_that_is_named_twice_counts_once() {
    let scratch = Scratch::default();
    let log = scratch.write("access.log", log());
    let (_, policy, _) = run(tidegate(&["suggest", &log, "access.log"]).current_dir(scratch.path()));
    assert!(policy.starts_with("# Suggested from 150 requests"), "{policy}");
}

#[test]
fn a_bad_value_is_wrong_usage() {
    for args in [
        "replay --policy policy.yaml --list feed",
        "control --trusted-proxies list:cdn",
        "policy get --tenant shop --key tg_key --url example",
    ] {
        let output = tidegate(&Vec::from_iter(args.split(' '))).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{args}");
        assert!(String::from_utf8(output.stderr).unwrap().contains("must be"), "{args}");
    }
}

#[test]
fn a_suggested_policy_stops_the_attack_and_nobody_else() {
    let scratch = Scratch::default();
    let log = scratch.write("access.log", log());
    let policy = scratch.write("policy.yaml", run(&mut tidegate(&["suggest", &log])).1);
    let json: Value =
        serde_json::from_str(&run(&mut tidegate(&["replay", "--json", "--policy", &policy, &log])).1).unwrap();
    let attacker = json!({"caller": "198.51.100.7", "tier": "anonymous", "rule": "xmlrpc-hourly", "requests": 110});
    assert_eq!(json["refused_callers"]["heaviest"], json!([attacker]));
}

#[test]
fn what_cannot_be_read_is_an_error_that_names_it() {
    let scratch = Scratch::default();
    let (notes, empty) = (scratch.write("notes.txt", "Dear diary\n"), scratch.write("empty.log", ""));
    for (args, message) in [
        (["suggest", &notes], "notes.txt is in an unknown log format"),
        (["suggest", &empty], "holds no requests"),
        (["suggest", "missing.log"], "cannot read missing.log"),
        (["suggest", scratch.path().to_str().unwrap()], "it is a folder"),
        (["suggest", "--field=colour=red"], "must be FIELD=NAME"),
    ] {
        let (succeeded, output, errors) = run(&mut tidegate(&args));
        assert!(!succeeded && output.is_empty() && errors.contains(message), "{errors}");
    }
}
