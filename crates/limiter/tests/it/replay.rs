//! A replay foretells just what the limiter does.

use crate::rig::{ALGORITHMS, Rig, START, tenant};
use analysis::{
    HOUR,
    replay::Replay,
    simulate::{POLICY_YAML, Scenario, Simulation},
};
use policy::Verdict;

#[tokio::test]
async fn a_replay_agrees_with_the_limiter_decision_for_decision() {
    let simulation = Simulation::new(&Scenario { ordinary: 30, eventful: true, ..Scenario::demo(START..START) });
    let calls: Vec<_> = simulation.calls(START + 8 * HOUR..START + 18 * HOUR).collect();
    for algorithm in ALGORITHMS {
        let rig = Rig::new();
        let tenant = tenant("shop", &POLICY_YAML.replace("window: ", &format!("algorithm: {algorithm}, window: ")));
        let mut replay = Replay::new(&tenant.rules, None, 1);
        let told = |verdict: Verdict| (verdict.outcome, verdict.quota, verdict.would_refuse);
        for call in &calls {
            rig.limiter.clock().inject(call.at);
            let live = rig.lane.decide(tenant.clone(), &call.request()).await.verdict;
            let replayed = replay.see(&tenant.rules.sample_undecided(&call.request()));
            assert_eq!(told(replayed), told(live), "{algorithm}: {call:?}");
        }
        let result = replay.finish();
        assert!(result.allowed > 500 && result.refused > 100, "{algorithm}: {result:?}");
    }
}
