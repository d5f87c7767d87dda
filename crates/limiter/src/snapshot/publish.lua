#!lua flags=allow-oom
-- Replaces a tenant's snapshot, unless someone else has since it was read. It runs while Redis is
-- full, too: a change of rules may be the very thing that ends the flood.
--
-- KEYS[1]  the snapshot
-- ARGV     the head that was read, or ''; the new head; then each part's hash and its bytes,
--          or '' for a part that Redis should have already
-- Returns 1 if it published.

if (redis.call('HGET', KEYS[1], 'head') or '') ~= ARGV[1] then return 0 end

local wanted = { head = true }
for i = 3, #ARGV, 2 do
  if ARGV[i + 1] == '' and redis.call('HEXISTS', KEYS[1], ARGV[i]) == 0 then
    -- With a bare stamp for a head, the next attempt sends every part.
    redis.call('HSET', KEYS[1], 'head', string.match(ARGV[2], '^%d+'))
    return 0
  end
  wanted[ARGV[i]] = true
end

for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  if not wanted[field] then redis.call('HDEL', KEYS[1], field) end
end
for i = 3, #ARGV, 2 do
  if ARGV[i + 1] ~= '' then redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
redis.call('HSET', KEYS[1], 'head', ARGV[2])
return 1
