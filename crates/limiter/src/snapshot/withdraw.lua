#!lua flags=allow-oom
-- Withdraws a snapshot that is damaged, or older than one that a limiter has. Its head becomes a
-- bare stamp: no limiter loads that, and the control plane publishes anew, whole and above it.
--
-- KEYS[1]  the snapshot
-- ARGV[1]  the lowest stamp that may stay

local stamp = string.match(redis.call('HGET', KEYS[1], 'head') or '', '^%d+')
if stamp and tonumber(stamp) < tonumber(ARGV[1]) then redis.call('HSET', KEYS[1], 'head', ARGV[1]) end
