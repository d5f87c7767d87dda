-- Runs a batch of one tenant's decisions, each atomically and in order. The arithmetic is the twin
-- of the policy crate's `algorithm` module, where it is explained. Change them together.
--
-- KEYS     the batcher's receipt, the tenant's ledger, then each distinct counter
-- ARGV[1]  MessagePack values, as batch.rs writes them:
--   sequence  of this batch; a repeat gets the first answer again
--   deadline  after which the batch is not run
--   injected  the time for counters, or 0 for Redis's own
--   linger    milliseconds for which a key outlives its state
--   budget    bytes that the tenant's counters may take
--   meters    {algorithm, limit, window, slice or burst, ledger grain, penalty or false, calendar boundaries...}
--             a penalty is {4, strikes, first shut-out, longest shut-out, ledger grain}
--   records   the key of each counter under a penalty, to the key of its caller's record
--   work      for each decision: operations, cost, 1 if it spends;
--             then for each operation: key, meter, role (0 enforces; 1 is a shadow; n + 1 displaces the nth)
--
-- Returns a MessagePack array: Redis's time, then `left` and `after` for each operation and, under
-- a penalty, its conduct: -1 is clear, -2 is shut out, and else how long no refusal is a strike. A decision
-- that found no room in the budget has -1 as its first `left`. A late batch has the time alone.

local call, pack, unpack_at = redis.call, struct.pack, struct.unpack
local floor, ceil, max = math.floor, math.ceil, math.max

local RECEIPT, LEDGER = 1, 2
local FIXED, SLIDING, BUCKET, PENALTY = 1, 2, 3, 4
local ENTRY, ENTRY_BYTES, FIRST_ENTRY = '<I7I5', 12, 6
local KEY_OVERHEAD = 120
local CENTURY = 3.2e15

local sequence, deadline, injected, linger, budget, meters, records, work = cmsgpack.unpack(ARGV[1])
local stored = call('MGET', unpack(KEYS))
local applied = stored[RECEIPT] and unpack_at('<I7', stored[RECEIPT]) or 0
if applied == sequence then return string.sub(stored[RECEIPT], 8) end

local time = call('TIME')
time = time[1] * 1000000 + time[2]
-- A copy that a broken connection held up may come after its successor.
if time > deadline or applied > sequence then
  return cmsgpack.pack({ time })
end
local now = injected > 0 and injected or time

-- By key. `used` includes this batch's charges. `mark` and `extra` are, for a fixed window, its end
-- and nothing; for a log, the offset of its first live entry and the usage that was stored; for a
-- bucket, its stamp and carry. `charged` is the meter that first charged the key.
local used, mark, extra, joins, charged = {}, {}, {}, {}, {}

-- Each algorithm reads a counter into `left` and `after`, and writes it as a value and its expiry,
-- also returning the expiry of the value that it replaces.
local read, write = {}, {}

local function window_end(meter)
  for i = 7, #meter do
    if meter[i] > now then return meter[i] end
  end
  return now - now % meter[3] + meter[3]
end

read[FIXED] = function(key, meter, cost)
  if not charged[key] then
    local ends, count = 0, 0
    if stored[key] then ends, count = unpack_at(ENTRY, stored[key]) end
    if now >= ends then ends, count = window_end(meter), 0 end
    used[key], mark[key] = count, ends
  end
  local limit = meter[2]
  local left = limit - used[key]
  return left > 0 and left or 0, cost > limit and 0 or mark[key] - now
end

write[FIXED] = function(key)
  return pack(ENTRY, mark[key], used[key]), mark[key], stored[key] and unpack_at(ENTRY, stored[key])
end

read[SLIDING] = function(key, meter, cost)
  local limit, window = meter[2], meter[3]
  local log = stored[key] or ''
  local last = #log - ENTRY_BYTES + 1
  if not charged[key] then
    local count, at = last > 0 and unpack_at('<I5', log) or 0, FIRST_ENTRY
    while at <= last do
      local stamp, hits = unpack_at(ENTRY, log, at)
      if stamp + window > now then break end
      count, at = count - hits, at + ENTRY_BYTES
    end
    used[key], mark[key], extra[key] = count, at, count
    joins[key] = at <= last and unpack_at(ENTRY, log, last) >= now - now % meter[4]
  end
  local left = max(limit - used[key], 0)
  if cost > limit then return left, 0 end

  local awaited = cost <= left and 1 or used[key] + cost - limit
  local restamped = joins[key] and (cost <= left or charged[key])
  for at = mark[key], last, ENTRY_BYTES do
    local stamp, hits = unpack_at(ENTRY, log, at)
    if at == last and restamped then return left, max(stamp, now) + window - now end
    awaited = awaited - hits
    if awaited <= 0 then return left, stamp + window - now end
  end
  return left, window
end

write[SLIDING] = function(key, meter)
  local log, stamp, hits = stored[key], now, used[key] - extra[key]
  if not log then return pack('<I5I7I5', hits, stamp, hits), stamp + meter[3] end
  local kept = #log
  local last_stamp, last_hits = unpack_at(ENTRY, log, kept - ENTRY_BYTES + 1)
  if joins[key] then stamp, hits, kept = max(last_stamp, now), hits + last_hits, kept - ENTRY_BYTES end
  local value = pack('<I5', used[key]) .. string.sub(log, mark[key], kept) .. pack(ENTRY, stamp, hits)
  return value, stamp + meter[3], last_stamp + meter[3]
end

local function time_to_gain(meter, tokens, carry)
  return math.min(max(ceil((tokens * meter[3] - carry) / meter[2]), 1), CENTURY)
end

read[BUCKET] = function(key, meter, cost)
  local burst = meter[4]
  if not charged[key] then
    local stamp, missing, carry = 0, 0, 0
    if stored[key] then stamp, missing, carry = unpack_at('<I7I5I6', stored[key]) end
    local progress = max(now - stamp, 0) * meter[2] + carry
    local gained = floor(progress / meter[3])
    mark[key] = max(stamp, now)
    if gained >= missing then
      used[key], extra[key] = 0, 0
    else
      used[key], extra[key] = missing - gained, max(progress - gained * meter[3], 0)
    end
  end
  local left = max(burst - used[key], 0)
  if cost > burst then return left, 0 end
  return left, time_to_gain(meter, cost <= left and 1 or used[key] + cost - burst, extra[key]) + (mark[key] - now)
end

write[BUCKET] = function(key, meter)
  local was_full_at
  if stored[key] then
    local stamp, missing, carry = unpack_at('<I7I5I6', stored[key])
    was_full_at = stamp + time_to_gain(meter, missing, carry)
  end
  local full_at = mark[key] + time_to_gain(meter, used[key], extra[key])
  return pack('<I7I5I6', mark[key], used[key], extra[key]), full_at, was_full_at
end

-- The ledger maps a time, in seconds, to the bytes that will have expired by then. New counters
-- stop at three quarters of the budget, which leaves those who have one room to go on.
local ledger, held = stored[LEDGER] and cmsgpack.unpack(stored[LEDGER]) or {}, 0
for slot, bytes in pairs(ledger) do
  if slot * 1000000 <= now or bytes <= 0 then ledger[slot] = nil else held = held + bytes end
end
local crowded, full = held >= budget * 0.75, held >= budget

local changed, changes = {}, 0

-- A record is strikes, the time of the next, the last shut-out's length and end, and its own expiry.
local RECORD = '<I2I7I6I7I7'

write[PENALTY] = function(key)
  return pack(RECORD, unpack(used[key])), used[key][5], stored[key] and (select(5, unpack_at(RECORD, stored[key])))
end

local function strike(key, record, meter)
  local penalty = meter[6]
  local first, longest = penalty[3], penalty[4]
  local strikes, next_strike, served, shut_until = unpack(record)
  local strikes_last = max(meter[3], first)
  strikes = now < next_strike + strikes_last and strikes + 1 or 1
  next_strike = meter[1] == FIXED and window_end(meter) or now + meter[3]
  if strikes >= penalty[2] then
    served = math.min(max(now < shut_until + longest and 2 * served or 0, first), longest)
    strikes, shut_until = 0, now + served
  end
  used[key] = { strikes, next_strike, served, shut_until, max(next_strike + strikes_last, shut_until + longest) }
  changes = changes + 1
  changed[changes], charged[key] = key, penalty
  return used[key]
end

local function judge(key, meter, cost, spends, left, after)
  local record = used[key] or (stored[key] and { unpack_at(RECORD, stored[key]) }) or { 0, 0, 0, 0 }
  local can_fit = cost <= meter[meter[1] == BUCKET and 4 or 2]
  local refused = can_fit and cost > left
  if spends and refused and now >= record[4] and now >= record[2] and (stored[key] or not crowded) then
    record = strike(key, record, meter)
  end
  if now < record[4] and can_fit then return 0, max(refused and after or 0, record[4] - now), -2 end
  return left, after, refused and math.min(max(record[2] - now, 0), 1000000) or -1
end

local answer, length = { time }, 1
local at, work_length = 1, #work
while at <= work_length do
  local operations, cost, spends = work[at], work[at + 1], work[at + 2] == 1
  local first, start = at + 3, length
  at = first + 3 * operations

  local misfits, misfit, no_room = 0, 0, false
  for op = first, at - 1, 3 do
    local key, meter = work[op], meters[work[op + 1]]
    local left, after = read[meter[1]](key, meter, cost)
    if meter[6] then
      left, after, answer[length + 3] = judge(records[key], meter, cost, spends, left, after)
    end
    answer[length + 1], answer[length + 2], length = left, after, length + (meter[6] and 3 or 2)
    if cost > left and work[op + 2] == 0 then misfits, misfit = misfits + 1, (op - first) / 3 + 1 end
    if crowded and not charged[key] and (not stored[key] or (full and meter[1] == SLIDING)) then
      -- A shadow rule just goes uncounted: the request must go on as if it were absent.
      if work[op + 2] == 0 then no_room = true else work[op] = false end
    end
  end

  if spends and no_room and misfits == 0 then
    answer[start + 1] = -1
  elseif spends and misfits <= 1 then
    for op = first, at - 1, 3 do
      local key = work[op]
      if key and cost <= answer[start + 1] and (misfits == 0 or work[op + 2] == misfit + 1) then
        used[key] = used[key] + cost
        if not charged[key] then
          changes = changes + 1
          changed[changes], charged[key] = key, meters[work[op + 1]]
        end
      end
      start = start + (meters[work[op + 1]][6] and 3 or 2)
    end
  end
end

answer = cmsgpack.pack(answer)
if changes == 0 then return answer end

-- Turning a number into text is slow, and most keys of a batch live equally long.
local lifetimes = {}
local function set(key, value, expires)
  local lifetime = lifetimes[expires]
  if not lifetime then
    lifetime = string.format('%d', ceil((expires - now) / 1000) + linger)
    lifetimes[expires] = lifetime
  end
  call('SET', KEYS[key], value, 'PX', lifetime)
end

-- If Redis is full, this first write fails, and so nothing is charged.
set(RECEIPT, pack('<I7', sequence) .. answer, now + deadline - time + 1000000)

local booked = false
for i = 1, changes do
  local key = changed[i]
  local meter, old = charged[key], stored[key]
  local value, expires, expired = write[meter[1]](key, meter)
  if expires == expired and #value == #old then
    call('SET', KEYS[key], value, 'KEEPTTL')
  else
    set(key, value, expires)
    local grain, size = meter[5], KEY_OVERHEAD + #KEYS[key]
    local slot, old_slot = ceil(expires / 1000000 / grain) * grain, old and ceil(expired / 1000000 / grain) * grain
    if slot ~= old_slot or #value ~= #old then
      if old and ledger[old_slot] then ledger[old_slot] = ledger[old_slot] - size - #old end
      ledger[slot], booked = (ledger[slot] or 0) + size + #value, true
    end
  end
end

if booked then
  local latest = 0
  for slot in pairs(ledger) do latest = max(latest, slot) end
  set(LEDGER, cmsgpack.pack(ledger), latest * 1000000)
end
return answer
