-- The head of every login script: its arguments, and records that expire and are kept within a budget.
-- Times are in milliseconds. A script may be sent twice, so each knows a repeat by the call's `id`.
--
-- KEYS     the records that the call may touch
-- ARGV[1]  JSON, as records.rs writes it; its `roles` say what each key is

local call = cjson.decode(ARGV[1])
local key = {}
for i, role in ipairs(call.roles) do key[role] = KEYS[i] end

local time = redis.call('TIME')
local now = call.injected or time[1] * 1000 + math.floor(time[2] / 1000)

-- What Redis spends on a key, and on a lock's place in the index.
local KEY_OVERHEAD, INDEX_OVERHEAD = 120, 120
-- Whose budget it is, if not one familiar address's.
local UNFAMILIAR = '*'
-- A mark is a failure or, while PENDING holds its trackers' names, an attempt whose result is not in.
local ENDS, ID, PAIR, PENDING = 1, 2, 3, 4

local function lifetime(ends)
  return string.format('%d', ends - now + call.linger)
end

-- A ledger maps a time to the bytes that will have expired by then. Familiar addresses have their
-- own, so that no flood of attempts pushes them out.
local ledgers = {}
local function ledger_of(role)
  local name = role == 'familiar' and key.familiar_ledger or key.ledger
  if not ledgers[name] then
    local stored = redis.call('GET', name)
    ledgers[name] = stored and cmsgpack.unpack(stored) or {}
  end
  return ledgers[name], name
end

-- How much of its budget the ledger of this role has used, from 0 to 1 or a little more.
local function fullness(role)
  local held = 0
  for slot, bytes in pairs((ledger_of(role))) do
    if slot > now then held = held + bytes end
  end
  return held / call.budget
end

local bookings = {}
local function load(role, blank)
  local stored = key[role] and redis.call('GET', key[role])
  if not stored then return blank end
  local slot, bytes, record = cmsgpack.unpack(stored)
  bookings[role] = { slot, bytes }
  return record
end

-- Writes a record that was loaded, or deletes it if it has ended.
local function save(role, record, ends)
  local old = bookings[role]
  if not key[role] or (ends <= now and not old) then return end
  local ledger, ledger_key = ledger_of(role)
  if old and ledger[old[1]] then ledger[old[1]] = ledger[old[1]] - old[2] end
  if ends <= now then
    redis.call('DEL', key[role])
  else
    local value, grain = cmsgpack.pack(record), 1024
    while grain * 8 < ends - now do grain = grain * 2 end
    local slot = math.ceil(ends / grain) * grain
    local bytes = KEY_OVERHEAD + #key[role] + #value + (record.name and INDEX_OVERHEAD or 0)
    redis.call('SET', key[role], cmsgpack.pack(slot, bytes) .. value, 'PX', lifetime(ends))
    ledger[slot] = (ledger[slot] or 0) + bytes
  end
  local latest = now + 1
  for slot, bytes in pairs(ledger) do
    if slot <= now or bytes <= 0 then ledger[slot] = nil else latest = math.max(latest, slot) end
  end
  redis.call('SET', ledger_key, cmsgpack.pack(ledger), 'PX', lifetime(latest))
end

local function keep(marks, wanted)
  local kept = {}
  for _, mark in ipairs(marks) do
    if wanted(mark) then kept[#kept + 1] = mark end
  end
  return kept
end

local function is_live(mark) return mark[ENDS] > now end
local function is_this_call(mark) return mark[ID] == call.id end

local function last_end(marks, ends)
  for _, mark in ipairs(marks) do ends = math.max(ends, mark[ENDS]) end
  return ends
end

-- Removes and returns the oldest pending mark of a pair, or of anybody.
local function release(marks, pair)
  for i, mark in ipairs(marks) do
    if mark[PENDING] and (not pair or mark[PAIR] == pair) then return table.remove(marks, i) end
  end
end

local function without_failures_of(marks, pair)
  return keep(marks, function(mark) return mark[PENDING] or mark[PAIR] ~= pair end)
end

-- An account has budgets, each of marks and the end of its lock. Only while one is locked does it
-- hold its name, sealed.
local function load_account(role)
  local account = load(role, { budgets = {} })
  for _, budget in pairs(account.budgets) do budget.marks = keep(budget.marks, is_live) end
  return account
end

local function budget_of(account, owner)
  account.budgets[owner] = account.budgets[owner] or { marks = {}, locked = 0 }
  return account.budgets[owner]
end

local function save_account(account)
  local ends, locked = 0, 0
  for owner, budget in pairs(account.budgets) do
    ends, locked = last_end(budget.marks, ends), math.max(locked, budget.locked)
    if #budget.marks == 0 and budget.locked <= now then account.budgets[owner] = nil end
  end
  local is_indexed = account.name
  if locked <= now then account.name = nil end
  save('account', account, math.max(ends, locked))
  if not is_indexed then return end
  redis.call('ZADD', key.locks, locked, call.account)
  redis.call('ZREMRANGEBYSCORE', key.locks, '-inf', now)
  local last = redis.call('ZRANGE', key.locks, -1, -1, 'WITHSCORES')[2]
  if last then redis.call('PEXPIRE', key.locks, lifetime(tonumber(last))) end
end

-- A tracker holds the latest marks of an address or a fingerprint, over all accounts.
local function load_tracker(role)
  local tracker = load(role, { marks = {} })
  tracker.marks = keep(tracker.marks, is_live)
  return tracker
end

local function save_tracker(role, tracker)
  while #tracker.marks > call.tracked do table.remove(tracker.marks, 1) end
  save(role, tracker, last_end(tracker.marks, tracker.challenged or 0))
end

-- Whether this call is the first to use the solution.
local function claim_solution()
  local claim = load('solution')
  if not claim then save('solution', { call.id }, call.solution_ends) end
  return not claim or claim[1] == call.id
end

