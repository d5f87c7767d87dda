-- Describes those of the accounts that are locked. Follows records.lua.
-- Returns for each: its sealed name, when its last lock ends, 1 if it is locked for unfamiliar
-- addresses, and for how many familiar ones it is.

local locks = {}
for _, role in ipairs(call.roles) do
  local account, ends, unfamiliar, familiar = load_account(role), 0, 0, 0
  for owner, budget in pairs(account.budgets) do
    if budget.locked > now then
      ends = math.max(ends, budget.locked)
      if owner == UNFAMILIAR then unfamiliar = 1 else familiar = familiar + 1 end
    end
  end
  if ends > 0 then locks[#locks + 1] = { account.name, ends, unfamiliar, familiar } end
end
return locks
