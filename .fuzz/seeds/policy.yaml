trusted_proxies: [10.1.0.0/24, "list:cdn"]
documentation_url: https://docs.example.com/limits
jwt:
  - {issuer: "https://auth.example.com", audience: api, jwks_url: "https://auth.example.com/jwks.json", tier_claim: plan}
tiers:
  - {name: authenticated, multiplier: 2}
  - {name: pro, multiplier: 10}
lists:
  - {name: monitoring, action: allow, entries: [192.0.2.0/28, "user:healthcheck"]}
  - {name: cdn, action: none, entries: [198.51.100.0/24]}
rules:
  - {name: global, key: [], limit: 10000, window: 1m}
  - {name: auth, layer: endpoint, match: {methods: [POST], paths: [/auth/login]}, key: [ip], limit: 10, window: 1m,
     penalty: {after: 3, duration: 10m, max: 1d}}
  - {name: tighter-default, layer: endpoint, mode: shadow, key: [client], limit: 50, window: 1m}
  - {name: default, layer: endpoint, key: [client], limit: 100, window: 1m, tier_limits: {pro: unlimited}}
logins: [{name: password, challenge_after: 3, lock_for: 15m, spike: {factor: 5, action: challenge}}]
timezone: Europe/Berlin
