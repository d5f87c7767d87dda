-- Forgets an account's failures and locks, and its familiar addresses if their key is given.
-- Follows records.lua.

local account = load_account('account')
account.budgets = {}
save_account(account)
save('familiar', load('familiar', {}), 0)
