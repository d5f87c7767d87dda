-- Decides an attempt, and reserves it if it may go ahead. Follows records.lua.
-- Returns {'allowed', 1 if it took room that is short}, {'locked', wait}, {'challenge', failures past the
-- threshold}, {'full', 0} or {'past share', 0}.

-- How long an attempt waits for its result, and an unsolved challenge is remembered.
local RESERVED_FOR = 30000
-- From here on, a stranger must pay for the memory that an attempt takes.
local CROWDED = 0.5

local account = load_account('account')
local is_familiar = (load('familiar', {})[call.pair] or 0) > now
local budget = budget_of(account, is_familiar and call.pair or UNFAMILIAR)
local trackers = { address = load_tracker('address'), fingerprint = load_tracker('fingerprint') }

if #keep(budget.marks, is_this_call) + #keep(trackers.address.marks, is_this_call) > 0 then
  return { 'allowed', 0 }
end
if budget.locked > now then return { 'locked', budget.locked - now } end
local failures = #budget.marks
if failures >= call.lock_after then
  table.sort(budget.marks, function(a, b) return a[ENDS] < b[ENDS] end)
  return { 'locked', budget.marks[failures - call.lock_after + 1][ENDS] - now }
end

-- A familiar address answers only for its own failures at this account.
local threshold, used = call.challenge_after or math.huge, fullness('account')
if is_familiar then
  threshold = math.max(threshold, 1)
else
  for role in pairs(call.trackers) do failures = math.max(failures, #trackers[role].marks) end
end
local is_crowded = used >= CROWDED and not is_familiar
local is_doubted = call.listed or failures >= threshold or is_crowded or (call.under_attack and not is_familiar)

if is_crowded and call.past_share then return { 'past share', 0 } end
local is_full = used >= 1 and not is_familiar
if is_full and (key.solution or call.trusted) then return { 'full', 0 } end
if is_doubted and not call.trusted and not (key.solution and claim_solution()) then
  if used < CROWDED then
    trackers.address.challenged = now + RESERVED_FOR
    save_tracker('address', trackers.address)
  end
  return { 'challenge', math.max(failures - threshold, 0) }
end

table.insert(budget.marks, { now + RESERVED_FOR, call.id, call.pair, call.trackers })
save_account(account)
trackers.address.challenged = nil
for role, tracker in pairs(trackers) do
  if call.trackers[role] then table.insert(tracker.marks, { now + RESERVED_FOR, call.id, call.pair, true }) end
  save_tracker(role, tracker)
end
return { 'allowed', is_crowded and 1 or 0 }
