-- Deletes a queue for which no step waits.
--
-- request: the queue's name.

if call('EXISTS', 'tf:ready:' .. request) == 0 then
  call('DEL', request, '_kombu.binding.' .. request, '_kombu.binding_permanent.' .. request)
  call('SREM', 'tf:queues', request)
end
return answer()
