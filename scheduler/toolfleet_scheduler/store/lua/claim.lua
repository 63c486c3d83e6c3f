-- Gives a queued step to the worker that has its message.
--
-- request: run, path, queue, token, lease (seconds).
-- answer:  the cells that it usually reads; false if the step is not to be had.

return answer(claim(request.run, request.path, request.queue, request.token, request.lease))
