# Name a caller's plan as the check's `tier`, or in a token's claim. A user without one gets what `free` gets.
tiers:
  - {name: free, multiplier: 1}
  - {name: pro, multiplier: 10}
  - {name: enterprise, multiplier: 100}
rules:
  - {name: rate, key: [client], limit: 60, window: 1m, tier_limits: {anonymous: 20}}
  - {name: monthly-quota, key: [user], limit: 10000, window: month, tier_limits: {pro: 1000000, enterprise: unlimited}}
