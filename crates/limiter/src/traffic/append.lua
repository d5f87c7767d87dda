-- Adds a batch to a stream, and drops the oldest tenths while the stream has outgrown its cap.
--
-- Not every Redis can say how large a key is. So each entry also holds how many bytes were added
-- before it since the stream was last empty, and the stream's size is read off its two ends.
--
-- KEYS[1]  the stream
-- ARGV     the field, the batch, and the cap in bytes

local ENTRY_OVERHEAD = 64
local stream = KEYS[1]

-- An entry of release 0.1.0 has no offset.
local function span_of(entry)
  if not entry then return 0, 0 end
  local _, batch, _, offset = unpack(entry[2])
  return (offset or 0) + 0, (offset or 0) + #batch + ENTRY_OVERHEAD
end

local _, offset = span_of(redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1])
redis.call('XADD', stream, '*', ARGV[1], ARGV[2], 'offset', string.format('%d', offset))

local length, last_byte = redis.call('XLEN', stream), offset + #ARGV[2] + ENTRY_OVERHEAD
while length > 1 and last_byte - span_of(redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]) > ARGV[3] + 0 do
  length = math.floor(length * 0.9)
  redis.call('XTRIM', stream, 'MAXLEN', length)
end
