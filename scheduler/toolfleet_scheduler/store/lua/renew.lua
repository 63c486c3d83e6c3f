-- The heartbeat of a worker or scheduler.
--
-- request: member (its id), description, lease (seconds), claims (each a run, a path and a token).
-- answer:  the tokens that it no longer holds.

call('HSET', 'tf:members', request.member, request.description)
call('ZADD', 'tf:heartbeats', now + request.lease, request.member)
local gone = {}
for _, held in ipairs(request.claims) do
  local run, path, token = unpack(held)
  if call('HGET', 'tf:run:' .. run, 'claim:' .. path) == token then
    call('ZADD', 'tf:leases', now + request.lease, run .. '/' .. path)
  else
    gone[#gone + 1] = token
  end
end
return answer(gone)
