-- Deletes records, and takes them off their ledger. Follows records.lua.

for role in pairs(key) do
  if role ~= 'ledger' and role ~= 'familiar_ledger' then save(role, load(role), 0) end
end
