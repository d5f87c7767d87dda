-- For wrk: checks from 20,000 clients in turn. Takes the check key as its argument.

local CLIENTS = 20000
local PATHS = { '/api/items/1042', '/api/search?q=tide', '/api/orders', '/api/users/77/profile' }

local requests, sent = {}, 0

function init(args)
  local headers = { ['Content-Type'] = 'application/json', ['Authorization'] = 'Bearer ' .. args[1] }
  for client = 1, CLIENTS do
    local body = string.format('{"method":"GET","path":"%s","ip":"198.18.%d.%d","user":"user-%d"}',
      PATHS[client % #PATHS + 1], math.floor(client / 250), client % 250 + 1, client)
    requests[client] = wrk.format('POST', nil, headers, body)
  end
end

function request()
  sent = sent + 1
  return requests[sent % CLIENTS + 1]
end

-- Requests, requests a second, p50 and p99 in milliseconds, and answers that were not 200.
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('result %d %.0f %.2f %.2f %d\n', summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
