-- Put before the scripts that give steps to workers.

-- What performing a step and planning its outcome usually read: the fields of the run's hash, and their values.
local function usual_cells(key, path)
  local fields = lineage_fields(path)
  for _, name in ipairs({'claim:', 'lost:', 'placement:'}) do fields[#fields + 1] = name .. path end
  add_if_small(fields, key, 'input:', 4096)
  add_if_small(fields, key, 'input:' .. path, 65536)
  return cells_of(key, fields)
end

-- False if the step is not to be had from that queue. Repeated with the same token, it answers the same.
local function claim(run, path, queue, token, lease)
  local key, ref = 'tf:run:' .. run, run .. '/' .. path
  local ticket_field, claim_field = 'ticket:' .. path, 'claim:' .. path
  local ticket, holder = unpack(call('HMGET', key, ticket_field, claim_field))
  if holder or not ticket then return holder == token and usual_cells(key, path) end
  ticket = cjson.decode(ticket)
  -- An old copy of its message may lie in a queue whose workers cannot adopt it.
  if ticket.queue ~= queue then return false end
  call('HDEL', key, ticket_field)
  call('HSET', key, claim_field, token)
  call('ZREM', 'tf:ready:' .. queue, ref)
  call('ZADD', 'tf:leases', now + lease, ref)
  if ticket.permit then call('ZADD', 'tf:timers', now + ticket.period, ticket.permit) end
  local event = string.format('{"type":"step","at":%.6f,"path":%s,"status":"running"}', now, cjson.encode(path))
  call('RPUSH', 'tf:events:' .. run, event)
  call('PUBLISH', 'tf:events:' .. run, '')
  return usual_cells(key, path)
end

local function step_named_by(message)
  return string.match(cjson.decode(message).headers.step, '^([^/]+)/(.+)$')
end

-- Takes and claims the oldest message of the first queue that has one. Celery gets any that is stale or not ours.
local function pick_up(queues, token, lease)
  for _, queue in ipairs(queues) do
    local message = call('LINDEX', queue, -1)
    if message then
      local is_ours, run, path = pcall(step_named_by, message)
      local cells = is_ours and run and claim(run, path, queue, token, lease)
      return cells and {call('RPOP', queue), run, path, cells} or false
    end
  end
  return false
end
