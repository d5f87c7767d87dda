# Traefik's static configuration. Start it beside tidegate.yml with: traefik --configFile traefik.yml

entryPoints:
  web:
    address: "${PROXY_HOST}:${PROXY_PORT}"
    # Behind a load balancer or CDN, name it here and in the policy's trusted_proxies.
    # forwardedHeaders: {trustedIPs: [10.1.0.0/24]}

  # forwardAuth has no timeout, retry or second address, and answers 500 when it fails.
  # So it asks this entry point, whose router has all of those. Keep it on loopback.
  tidegate:
    address: "127.0.0.1:${RELAY_PORT}"
    asDefault: false
    forwardedHeaders: {trustedIPs: [127.0.0.1]}

# Answers 200 in place of the limiters, if you choose that in tidegate.yml.
ping:
  manualRouting: true

providers:
  file:
    filename: tidegate.yml

global:
  checkNewVersion: false
  sendAnonymousUsage: false
