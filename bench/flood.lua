-- For wrk: each check has a new address and path. Takes the check key, and a number to start from.

local headers, sent

function init(args)
  headers, sent = { ['Authorization'] = 'Bearer ' .. args[1] }, tonumber(args[2])
end

function request()
  sent = sent + 1
  -- In letters, or the path would be folded as an id.
  local path = tostring(sent):gsub('%d', function(digit) return string.char(97 + digit) end)
  local body = string.format('{"path":"/%s","ip":"2001:db8:%x:%x::1"}', path, math.floor(sent / 65536), sent % 65536)
  return wrk.format('POST', nil, headers, body)
end
