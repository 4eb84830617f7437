-- Does one operation on the record KEYS[1], atomically.
--
-- A record is a hash, whose field "holders" lists the nodes that have opened it, each followed by a
-- space. A removed record is a string for a while. The reply is the record's fields, the number of
-- holders that got the notice, -1 if the record is missing, or -2 if it was removed.
local key = KEYS[1]
local operation, node, channels, ttl, notice = unpack(ARGV, 1, 5)

local kind = redis.call('TYPE', key).ok
if kind == 'string' then
  return -2
end
local holders = kind == 'hash' and redis.call('HGET', key, 'holders') or ''
local is_holder = string.find(' ' .. holders, ' ' .. node .. ' ', 1, true)

-- Keeps the holders for whose channels `reaches` is true, and counts them.
local function keep_holders(reaches)
  local kept = {}
  for holder in string.gmatch(holders, '%S+') do
    if reaches(channels .. holder) then
      kept[#kept + 1] = holder .. ' '
    end
  end
  holders = table.concat(kept)
  return #kept
end

local function publish(channel)
  return redis.call('PUBLISH', channel, notice) > 0
end

-- The remaining arguments are pairs. A value starts with "=", and an empty one deletes its field.
local function write_fields()
  for index = 6, #ARGV, 2 do
    if ARGV[index + 1] == '' then
      redis.call('HDEL', key, ARGV[index])
    else
      redis.call('HSET', key, ARGV[index], string.sub(ARGV[index + 1], 2))
    end
  end
end

local function keep_alive()
  if redis.call('PTTL', key) < tonumber(ttl) then
    redis.call('PEXPIRE', key, ttl)
  end
end

if operation == 'remove' then
  redis.call('SET', key, '', 'PX', ttl)
  return keep_holders(publish)
end

if operation == 'open' then
  if kind == 'none' then
    if #ARGV == 5 then
      return -1
    end
    write_fields()
  end
  if not is_holder then
    -- Each restart of a replica leaves a name behind.
    if #holders > 4096 then
      keep_holders(function(channel)
        return redis.call('PUBSUB', 'NUMSUB', channel)[2] > 0
      end)
    end
    redis.call('HSET', key, 'holders', holders .. node .. ' ')
  end
  keep_alive()
  return redis.call('HGETALL', key)
end

if not is_holder then
  return -1
end
write_fields()
keep_alive()
if notice == '' then
  return 0
end
local before = holders
local reached = keep_holders(publish)
if holders ~= before then
  redis.call('HSET', key, 'holders', holders)
end
return reached
