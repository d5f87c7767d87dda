#!lua flags=allow-oom
-- Writes stamps to the index, and logs that. Only a control plane begins the log: one of release
-- 0.1.0 logs nothing, and while there is no log, readers do not rely on one.
--
-- KEYS  the index, and its log
-- ARGV  1 if the log may be begun; then each slug and its stamp

-- A reader that falls further behind reads the whole index.
local LOG_LENGTH = 1000

local logs = ARGV[1] == '1' or redis.call('XLEN', KEYS[2]) > 0
for i = 2, #ARGV, 2 do
  redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  if logs then redis.call('XADD', KEYS[2], 'MAXLEN', '~', LOG_LENGTH, '*', ARGV[i], ARGV[i + 1]) end
end
