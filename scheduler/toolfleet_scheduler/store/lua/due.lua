-- What a scheduler has to do now. It writes nothing.
--
-- request: most (of each kind; -1 for all).
-- answer:  due timers, continuations left behind, steps whose lease has run out, and when the next timer is due.

local function due(key)
  return call('ZRANGEBYSCORE', key, '-inf', now, 'LIMIT', 0, request.most)
end

local next_timer = call('ZRANGEBYSCORE', 'tf:timers', now, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
return answer(due('tf:timers'), due('tf:continuations'), due('tf:leases'), next_timer or false)
