-- Takes claims away, which fences their workers out, and leaves a continuation to recover each step.
--
-- request: a list of run, path, event, and either the token that its worker gives up, or false for a lease that ran out.
-- answer:  the continuations to plan.

for _, lease in ipairs(request) do
  local run, path, event, token = unpack(lease)
  local key, ref = 'tf:run:' .. run, run .. '/' .. path
  local claim, ends = call('HGET', key, 'claim:' .. path), call('ZSCORE', 'tf:leases', ref)
  if ends and (token and claim == token or not token and tonumber(ends) <= now) then
    call('ZREM', 'tf:leases', ref)
    if claim then
      call('HDEL', key, 'claim:' .. path)
      call('HSET', key, 'lost:' .. path, claim)
      add_continuation(event)
    end
  end
end
return answer(handed_back)
