-- Settles an attempt with its account. Follows records.lua.
-- Returns the pair and trackers that track.lua must settle it with, as JSON: a result need not
-- repeat its check's fingerprint, so only the reservation knows them. Nothing, if it does not count.

local FAMILIAR_FOR, MAX_FAMILIAR = 30 * 86400000, 16

local account, familiar = load_account('account'), load('familiar', {})
local own, shared = budget_of(account, call.pair), budget_of(account, UNFAMILIAR)
local answer = { pair = call.pair, trackers = call.trackers }
if #keep(own.marks, is_this_call) + #keep(shared.marks, is_this_call) > 0 then return cjson.encode(answer) end

local budget, reservation = own, release(own.marks, call.pair)
if not reservation then
  -- A result that names only the proxy is for one of the attempts that came through it.
  budget, reservation = shared, release(shared.marks, call.pair) or (call.is_proxy and release(shared.marks))
end
if reservation then
  answer = { pair = reservation[PAIR], trackers = reservation[PENDING] }
elseif (familiar[call.pair] or 0) > now then
  budget = own
end

local function befriend()
  local count, oldest = 0, nil
  for pair, ends in pairs(familiar) do
    if ends <= now or pair == call.pair then
      familiar[pair] = nil
    else
      count = count + 1
      if not oldest or ends < familiar[oldest] then oldest = pair end
    end
  end
  if count >= MAX_FAMILIAR then familiar[oldest] = nil end
  familiar[call.pair] = now + FAMILIAR_FOR
  save('familiar', familiar, now + FAMILIAR_FOR)
end

if not call.success then
  -- No password was tried if the last word to this address was a challenge, whatever the app says.
  local unfounded = not reservation and ((load_tracker('address').challenged or 0) > now or fullness('account') >= 0.5)
  if unfounded or (budget.locked > now and not reservation) then return nil end
  if budget.locked <= now then table.insert(budget.marks, { now + call.window, call.id, answer.pair }) end
  if #keep(budget.marks, function(mark) return not mark[PENDING] end) >= call.lock_after then
    budget.marks, budget.locked, account.name = {}, now + call.lock_for, call.sealed_name
  end
elseif not call.is_proxy then
  -- Others' failures stay, or each sign-in of the owner would give an attacker a new budget.
  shared.marks, own.marks, own.locked = without_failures_of(shared.marks, call.pair), without_failures_of(own.marks, call.pair), 0
  if bookings.familiar or fullness('familiar') < 1 then befriend() end
end
if key.account then save_account(account) end
return cjson.encode(answer)
