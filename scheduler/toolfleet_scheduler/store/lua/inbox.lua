-- Reads a step's inbox. A collection starts no item until that is planned, so each further read would slow it.
--
-- request: run, path, most.
-- answer:  the segments of the children that have ended unheard, and the cells that hearing of them usually reads.

local key, path = 'tf:run:' .. request.run, request.path
local segments = call('LRANGE', 'tf:inbox:' .. request.run .. '/' .. path, 0, request.most - 1)
local fields = lineage_fields(path)
for _, segment in ipairs(segments) do fields[#fields + 1] = 'step:' .. path .. '/' .. segment end
add_if_small(fields, key, 'input:', 4096)

local step = cjson.decode(call('HGET', key, 'step:' .. path) or '{}')
if step.kind == 'collection' and step.state then
  local next_chunk = math.floor((step.state.started or 0) / (step.state.chunk or 1))
  add_if_small(fields, key, 'items:' .. path .. '#' .. next_chunk, 65536)
end
return answer(segments, cells_of(key, fields))
