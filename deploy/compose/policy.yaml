# The sample tenant's first policy. From then on, change it in the dashboard.
rules:
  - {name: default, key: [client], limit: 10, window: 1m}
