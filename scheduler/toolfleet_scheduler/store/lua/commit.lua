-- Applies one decision of the planner. Scripts do not roll back, so every check comes before the first write.
--
-- request: see `store.commits.Commit`.
-- answer:  'done', the continuations to plan and what it picked up; 'conflict'; 'repeated'; or 'no-bundle' and its hash.

local function conflicts()
  for _, cell in ipairs(request.expected or {}) do
    if call('HGET', cell[1], cell[2]) ~= cell[3] then return true end
  end
  for _, event in ipairs(request.fired or {}) do
    local due = call('ZSCORE', 'tf:timers', event)
    if not due or tonumber(due) > now then return true end
  end
  for _, event in ipairs(request.continued or {}) do
    if not call('ZSCORE', 'tf:continuations', event) then return true end
  end
  for _, inbox in ipairs(request.drained or {}) do
    if call('LINDEX', inbox.key, 0) ~= inbox.first then return true end
  end
  return false
end

local function admit_waiters(gate)
  local holders, waiters = 'tf:gate-holders:' .. gate, 'tf:gate-waiters:' .. gate
  local limit = tonumber(call('HGET', 'tf:gate-limits', gate) or 0)
  -- Bounded, in case a deploy has raised the limit a long way.
  for _ = 1, math.min(limit - call('SCARD', holders), 256) do
    local permit = call('ZPOPMIN', waiters)[1]
    if not permit then break end
    call('SADD', holders, permit)
    add_continuation(permit)
  end
  if call('EXISTS', holders) == 0 then call('HDEL', 'tf:gate-limits', gate) end
end

local function pass_gate(action, gate, limit, permit)
  local waiters = 'tf:gate-waiters:' .. gate
  if action == 'acquire' then
    local last = call('ZRANGE', waiters, -1, -1, 'WITHSCORES')[2]
    call('HSET', 'tf:gate-limits', gate, limit)
    call('ZADD', waiters, 'NX', (last or 0) + 1, permit)
  else
    call('ZREM', waiters, permit)
    call('SREM', 'tf:gate-holders:' .. gate, permit)
    remove_continuation(permit)
  end
  admit_waiters(gate)
end

local function pin(bundle, change, text)
  if text then call('HSETNX', 'tf:bundles', bundle, text) end
  if call('HINCRBY', 'tf:bundle-uses', bundle, change) <= 0 then
    call('HDEL', 'tf:bundle-uses', bundle)
    call('HDEL', 'tf:bundles', bundle)
  end
end

if request.receipt and call('HEXISTS', unpack(request.receipt)) == 1 then return answer('repeated') end
if conflicts() then return answer('conflict') end
for _, use in ipairs(request.pins or {}) do
  if use[2] > 0 and not use[3] and call('HEXISTS', 'tf:bundles', use[1]) == 0 then
    return answer('no-bundle', use[1])
  end
end

if request.receipt then call('HSET', request.receipt[1], request.receipt[2], 1) end
for _, event in ipairs(request.fired or {}) do call('ZREM', 'tf:timers', event) end
for _, event in ipairs(request.continued or {}) do remove_continuation(event) end
for _, command in ipairs(request.commands or {}) do call(unpack(command)) end
for number, cell in ipairs(request.large or {}) do call('HSET', cell[1], cell[2], ARGV[number + 1]) end
for _, append in ipairs(request.appends or {}) do
  call('HSET', append[1], append[2] .. '#' .. call('HINCRBY', append[1], append[2], 1), append[3])
end
for _, inbox in ipairs(request.drained or {}) do
  call('LTRIM', inbox.key, inbox.count, -1)
  if call('EXISTS', inbox.key) == 1 then add_continuation(inbox.event) end
end
for _, event in ipairs(request.continuations or {}) do add_continuation(event) end
for _, passage in ipairs(request.gates or {}) do pass_gate(unpack(passage)) end
for _, use in ipairs(request.pins or {}) do pin(unpack(use)) end
for run, change in pairs(request.busy or {}) do add_busy(run, change) end
-- A committer that has continuations to plan would keep its next step waiting.
return answer('done', handed_back, request.pickup and #handed_back == 0 and pick_up(unpack(request.pickup)) or false)
