-- Put before the scripts that answer with cells, so that the planner need not ask for them.

-- The fields of a run's hash that planning any event of this step reads.
local function lineage_fields(path)
  local fields = {'spec', 'paused', 'lane', 'step:', 'step:' .. path}
  for slash in string.gmatch(path, '()/') do fields[#fields + 1] = 'step:' .. string.sub(path, 1, slash - 1) end
  return fields
end

-- A large value is read apart: Lua would copy and hash it, and it is often not needed.
local function add_if_small(fields, key, field, bytes)
  if call('HSTRLEN', key, field) <= bytes then fields[#fields + 1] = field end
end

local function cells_of(key, fields)
  return {fields, call('HMGET', key, unpack(fields))}
end
