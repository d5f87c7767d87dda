#!lua flags=no-writes
-- Reads a snapshot in one step, without the parts that the limiter has.
--
-- KEYS[1]  the snapshot
-- ARGV     the hashes of the parts to leave out
-- Returns each other field and its value.

local held, fields = {}, {}
for _, hash in ipairs(ARGV) do held[hash] = true end
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  if not held[field] then
    fields[#fields + 1] = field
    fields[#fields + 1] = redis.call('HGET', KEYS[1], field)
  end
end
return fields
