-- Adds a batch to a stream, and drops the oldest tenth if the stream has outgrown its cap.
--
-- KEYS[1]  the stream
-- ARGV     the field, the batch, and the cap in bytes

redis.call('XADD', KEYS[1], '*', ARGV[1], ARGV[2])
if redis.call('MEMORY', 'USAGE', KEYS[1]) > tonumber(ARGV[3]) then
  redis.call('XTRIM', KEYS[1], 'MAXLEN', math.floor(redis.call('XLEN', KEYS[1]) * 0.9))
end
