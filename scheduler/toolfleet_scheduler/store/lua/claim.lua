-- Gives a queued step to a worker. Repeated with the same token, it answers the same.
--
-- request: run, path, token, lease (seconds), fields (of the run's hash, to return).
-- answer:  nothing more if the step is not to be had; else the fields, and the run's input if that is small.

local key, ref = 'tf:run:' .. request.run, request.run .. '/' .. request.path
local ticket_field, claim_field = 'ticket:' .. request.path, 'claim:' .. request.path
local ticket, claim = unpack(call('HMGET', key, ticket_field, claim_field))
if ticket and not claim then
  ticket = cjson.decode(ticket)
  call('HDEL', key, ticket_field)
  call('HSET', key, claim_field, request.token)
  call('ZREM', 'tf:ready:' .. ticket.queue, ref)
  call('ZADD', 'tf:leases', now + request.lease, ref)
  if ticket.permit then call('ZADD', 'tf:timers', now + ticket.period, ticket.permit) end
  local event = string.format('{"type":"step","at":%.6f,"path":%s,"status":"running"}', now, cjson.encode(request.path))
  call('RPUSH', 'tf:events:' .. request.run, event)
  call('PUBLISH', 'tf:events:' .. request.run, '')
elseif claim ~= request.token then
  return answer()
end
local input = call('HSTRLEN', key, 'input:') <= 4096 and call('HGET', key, 'input:')
return answer(call('HMGET', key, unpack(request.fields)), input)
