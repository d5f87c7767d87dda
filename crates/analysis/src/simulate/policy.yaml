# A shop's API, with limits that were set at launch and have not been touched since.
documentation_url: https://docs.example.com/limits
tiers:
  - {name: free, multiplier: 1}
  - {name: pro, multiplier: 2}
  - {name: enterprise, multiplier: 4}
lists:
  - {name: internal-tools, description: The old build servers., action: allow, entries: [192.0.2.0/28]}
rules:
  - {name: global, key: [], limit: 5000, window: 1m}
  - {name: per-ip, key: [ip], limit: 180, window: 1m}
  - {name: login, layer: endpoint, match: {methods: [POST], paths: [/auth/login]}, key: [ip], limit: 10, window: 1m}
  - {name: status, layer: endpoint, match: {paths: [/status]}, key: [ip], limit: 50, window: 1h}
  - {name: search, layer: endpoint, match: {paths: [/api/search]}, key: [client], limit: 120, window: 1m,
     tier_limits: {pro: 150, enterprise: 180}}
  - {name: legacy-export, layer: endpoint, match: {paths: [/v1/export/*]}, key: [user], limit: 5, window: 1h}
  - {name: tighter-default, layer: endpoint, mode: shadow, key: [client], limit: 25, window: 1m}
  - {name: default, layer: endpoint, key: [client], limit: 40, window: 1m}
