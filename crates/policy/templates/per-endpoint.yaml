tiers:
  - {name: authenticated, multiplier: 2}
lists:
  - name: internal-tools
    description: Monitors and internal tools skip every rule. Add their addresses, or user:ID.
    action: allow
rules:
  # The rules share a layer, so each request is counted by the first that applies.
  - {name: auth, layer: endpoint, match: {paths: [/auth/*]}, key: [ip], limit: 10, window: 1m}
  - {name: content, layer: endpoint, match: {paths: [/api/content/*]}, key: [client], limit: 200, window: 1m}
  - {name: default, layer: endpoint, key: [client], limit: 100, window: 1m}
