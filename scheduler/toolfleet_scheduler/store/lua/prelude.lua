-- Put before every script. A script's first argument is MessagePack, and users' JSON stays an opaque string in it.
local request = cmsgpack.unpack(ARGV[1])
local call = redis.call

local clock = call('TIME')
local now = clock[1] + clock[2] / 1e6 + (call('GET', 'tf:clock') or 0)

-- How long the committer of a continuation has before a scheduler plans it too.
local GRACE = 2

-- The runs whose status may have changed, and the continuations that the caller should plan.
local touched, handed_back = {}, {}

local function add_busy(run, change)
  if change == 0 then
    touched[run] = true
    return
  end
  while run do
    local key = 'tf:run:' .. run
    local found = call('HMGET', key, 'created', 'parent')
    if not found[1] then return end
    touched[run] = true
    call('HINCRBY', key, 'busy', change)
    run = found[2]
  end
end

local function run_of(event)
  return string.match(event, '^%["([^"]*)"')
end

local function add_continuation(event, due)
  if call('ZADD', 'tf:continuations', 'NX', due or now + GRACE, event) == 1 then
    add_busy(run_of(event), 1)
    handed_back[#handed_back + 1] = event
  end
end

local function remove_continuation(event)
  if call('ZREM', 'tf:continuations', event) == 1 then add_busy(run_of(event), -1) end
end

local function refresh_status(run)
  local key = 'tf:run:' .. run
  local old, ended, paused, busy, workflow, created =
    unpack(call('HMGET', key, 'status', 'ended', 'paused', 'busy', 'workflow', 'created'))
  local new = ended or (paused and 'paused') or (tonumber(busy or 0) > 0 and 'running') or 'waiting'
  if not created or new == old then return end
  for _, index in ipairs({'tf:runs:*:', 'tf:runs:' .. workflow .. ':'}) do
    if old then call('ZREM', index .. old, run) else call('ZADD', index .. '*', created, run) end
    call('ZADD', index .. new, created, run)
  end
  if ended then call('HINCRBY', 'tf:totals', 'runs ' .. workflow .. ' ' .. new, 1) end
  call('HSET', key, 'status', new)
  call('RPUSH', 'tf:events:' .. run, string.format('{"type":"run","at":%.6f,"status":"%s"}', now, new))
  call('PUBLISH', 'tf:events:' .. run, '')
  call('PUBLISH', 'tf:status:' .. run, new)
end

-- Every script answers with the time first. A Lua number would be cut to an integer.
local function answer(...)
  for run in pairs(touched) do refresh_status(run) end
  return {string.format('%.6f', now), ...}
end
